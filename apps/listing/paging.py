"""Pages of a list by its key, with no count and no offset: the last costs what the first does."""

import json
from collections.abc import Sequence
from typing import Any, Generic, NamedTuple, TypeVar

from django.core.exceptions import ValidationError
from django.db.models import Model, Q, QuerySet
from django.utils.translation import gettext as _

from apps.kernel.model.problems import invalid

Row = TypeVar("Row", bound=Model)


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
) -> Page[Row]:
    """The rows after the cursor, or before it. `order` is as for `order_by`, and ends in a unique column."""
    columns = [each.removeprefix("-") for each in order]
    descending = [each.startswith("-") != backwards for each in order]
    if cursor is not None:
        try:
            rows = rows.filter(_beyond(list(zip(columns, descending, _values(cursor, columns), strict=True))))
        except (ValueError, TypeError, ValidationError, RecursionError):
            raise invalid("cursor", _("This is not a page of this list.")) from None
    ordered = rows.order_by(*("-" * down + column for column, down in zip(columns, descending, strict=True)))
    found = list(ordered[: size + 1])
    shown = found[:size]
    behind = _cursor(shown[0], columns) if shown and cursor is not None else None
    ahead = _cursor(shown[-1], columns) if found[size:] else None
    return Page(shown[::-1], ahead, behind) if backwards else Page(shown, behind, ahead)


def _beyond(keys: list[tuple[str, bool, str | None]]) -> Q:
    """PostgreSQL sorts a null above every value. The last column has none."""
    (column, down, value), *rest = keys
    if not rest:
        return Q((f"{column}__{'lt' if down else 'gt'}", value))
    is_null = Q((f"{column}__isnull", True))
    if value is None:
        return is_null & _beyond(rest) | (~is_null if down else Q())
    past = Q((f"{column}__lt", value)) if down else Q((f"{column}__gt", value)) | is_null
    return past | Q((column, value)) & _beyond(rest)


def _cursor(row: Model, columns: list[str]) -> str:
    values = []
    for column in columns:
        value: Any = row
        for step in column.split("__"):
            value = None if value is None else getattr(value, step)
        values.append(None if value is None else str(value))
    return json.dumps(values) if len(values) > 1 else str(values[0])


def _values(cursor: str, columns: list[str]) -> list[str | None]:
    values: list[str | None] = json.loads(cursor) if len(columns) > 1 else [cursor]
    if any(each is not None and b"\0" in str.encode(each) for each in values):
        raise ValueError(cursor)
    return values
