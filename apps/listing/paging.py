"""Pages of a list by its key, with no count and no offset: the last costs what the first does."""

import json
from collections.abc import Sequence
from typing import Any, Generic, NamedTuple, TypeVar

from django.core.exceptions import ValidationError
from django.db.models import F, Model, Q, QuerySet
from django.db.models.fields import tuple_lookups as tuples
from django.utils.translation import gettext as _

from apps.kernel.model.problems import invalid

Row = TypeVar("Row", bound=Model)

MOST_SCANNED = 50_000
_COMPARED = {
    (False, False): tuples.TupleGreaterThan,
    (False, True): tuples.TupleGreaterThanOrEqual,
    (True, False): tuples.TupleLessThan,
    (True, True): tuples.TupleLessThanOrEqual,
}


class Page(NamedTuple, Generic[Row]):
    """`previous` and `next` are the cursors of its neighbours, if it has them."""

    rows: list[Row]
    previous: str | None
    next: str | None


def page(
    rows: QuerySet[Row],
    order: Sequence[str],
    size: int,
    cursor: str | None = None,
    *,
    backwards: bool = False,
    among: QuerySet[Row] | None = None,
) -> Page[Row]:
    """The rows after the cursor, or before it. `order` is as for `order_by`, and ends in a unique column.

    Where a filter has no index, `among` is the rows without that filter. A page then reads at most
    `MOST_SCANNED` of them, so it may be short or empty and still have a next.
    """
    columns = [each.removeprefix("-") for each in order]
    descending = [each.startswith("-") != backwards for each in order]
    ordering = ["-" * down + column for column, down in zip(columns, descending, strict=True)]
    if cursor is not None:
        rows = _after(rows, ordering, cursor)
        among = None if among is None else _after(among, ordering, cursor)
    edge = None
    if among is not None:
        for last in among.order_by(*ordering).values_list(*columns)[MOST_SCANNED - 1 : MOST_SCANNED]:
            edge = _written(last)
            opposite = ["-" * (not down) + column for column, down in zip(columns, descending, strict=True)]
            rows = _after(rows, opposite, edge, inclusive=True)
    found = list(rows.order_by(*ordering)[: size + 1])
    shown = found[:size]
    behind = _cursor(shown[0], columns) if shown and cursor is not None else None
    ahead = _cursor(shown[-1], columns) if found[size:] else edge
    return Page(shown[::-1], ahead, behind) if backwards else Page(shown, behind, ahead)


def _after(rows: QuerySet[Row], order: list[str], cursor: str, *, inclusive: bool = False) -> QuerySet[Row]:
    """Columns that run one way and hold no nulls are compared as a row, at which an index scan can start."""
    columns = [each.removeprefix("-") for each in order]
    descending = [each.startswith("-") for each in order]
    fields = {field.name: field for field in rows.model._meta.concrete_fields if not field.null}
    try:
        values = _values(cursor, columns)
        if len(set(descending)) == 1 and fields.keys() >= set(columns) and len(columns) > 1:
            typed = tuple(
                getattr(fields[column], "output_field", fields[column]).to_python(value)
                for column, value in zip(columns, values, strict=True)
            )
            return rows.filter(_COMPARED[descending[0], inclusive](tuples.Tuple(*map(F, columns)), typed))
        return rows.filter(_beyond(list(zip(columns, descending, values, strict=True)), inclusive))
    except (ValueError, TypeError, ValidationError, RecursionError):
        raise invalid("cursor", _("This is not a page of this list.")) from None


def _beyond(keys: list[tuple[str, bool, str | None]], inclusive: bool) -> Q:
    """PostgreSQL sorts a null above every value. The last column has none."""
    (column, down, value), *rest = keys
    if not rest:
        return Q((f"{column}__{'lt' if down else 'gt'}{'e' * inclusive}", value))
    is_null = Q((f"{column}__isnull", True))
    if value is None:
        return is_null & _beyond(rest, inclusive) | (~is_null if down else Q())
    past = Q((f"{column}__lt", value)) if down else Q((f"{column}__gt", value)) | is_null
    return past | Q((column, value)) & _beyond(rest, inclusive)


def _cursor(row: Model, columns: list[str]) -> str:
    values = []
    for column in columns:
        value: Any = row
        for step in column.split("__"):
            value = None if value is None else getattr(value, step)
        values.append(value)
    return _written(values)


def _written(values: Sequence[object]) -> str:
    texts = [None if value is None else str(value) for value in values]
    return json.dumps(texts) if len(texts) > 1 else str(texts[0])


def _values(cursor: str, columns: list[str]) -> list[str | None]:
    values: list[str | None] = json.loads(cursor) if len(columns) > 1 else [cursor]
    if any(each is not None and b"\0" in str.encode(each) for each in values):
        raise ValueError(cursor)
    return values
