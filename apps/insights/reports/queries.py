"""The parts of SQL that reports share. Every value goes through `literal`."""

from collections.abc import Iterable, Mapping
from typing import Any

from django.db import connection
from django.db.models import Model

from apps.admission.ledger import marks
from apps.insights.models import RollUp
from apps.insights.rollups.grains import FRESH, Piece
from apps.kernel.model.periods import to_datetime
from apps.kernel.model.values import LABEL_PREFIX
from apps.tenancy import access
from apps.tenancy.actor import Actor


def literal(value: object) -> str:
    return _filled("%s", [value])


def time(at: int) -> str:
    return literal(to_datetime(at))


def visible(actor: Actor, model: type[Model]) -> str:
    """The table as the actor sees it, to stand after FROM."""
    rows = access.visible(actor, model).order_by()
    if actor.tenants() == frozenset():
        return f"(SELECT * FROM {model._meta.db_table} WHERE false)"
    return f"({_filled(*rows.query.sql_with_params())})"


def key_of(name: str) -> str:
    """The key of a roll-up that holds this selector."""
    return "labels" if name.startswith(LABEL_PREFIX) else name


def column(name: str) -> str:
    return marks.label("labels", name) if name.startswith(LABEL_PREFIX) else f'"{name}"'


def matching(filters: Mapping[str, object]) -> str:
    return " AND ".join([f"{column(name)} = {literal(value)}" for name, value in filters.items()] or ["true"])


def rows_in(actor: Actor, model: type[RollUp], pieces: Iterable[tuple[int, Piece]], where: str) -> str:
    """The model's rows in those pieces, each with its piece's `sign` and the `part` given with it.

    A fresh row starts at its own quarter of an hour, whatever the piece's grain.
    """
    values = ", ".join(
        f"({part:d}::bigint, '{each.grain.name}', {time(each.start)}, {time(each.end)}, {each.sign:d})"
        for part, each in pieces
    )
    grains = f"piece.grain, '{FRESH}'" if model.has_fresh_rows else "piece.grain"
    return f"""(
        SELECT piece.part, piece.sign, rolled.*
        FROM (VALUES {values or f"(0::bigint, '', {time(0)}, {time(0)}, 0)"})
            piece (part, grain, start, finish, sign),
        LATERAL (
            SELECT * FROM {visible(actor, model)} seen
            WHERE grain IN ({grains}) AND starts_at >= piece.start AND starts_at < piece.finish AND {where}
            OFFSET 0
        ) rolled
    )"""


def fetch(query: str) -> list[tuple[Any, ...]]:
    with connection.cursor() as cursor:
        cursor.execute(query)
        return list(cursor.fetchall())


def _filled(template: str, values: Any) -> str:
    return str(connection.ops.compose_sql(template, values))  # type: ignore[attr-defined]
