"""The whole hours before now, in the form that `seasonal` learns from."""

from collections.abc import Sequence

from apps.insights.models import RollUp
from apps.insights.reports import queries
from apps.insights.reports.spans import Span
from apps.insights.rollups.grains import HOUR, Grain, Piece
from apps.kernel.model.periods import to_ms
from apps.kernel.model.usual_hours import LEARNED_FROM_MS
from apps.tenancy.actor import Actor


def learning_span(now: int) -> Span:
    return Span(HOUR.floor(now) - LEARNED_FROM_MS, HOUR.floor(now))


def read(
    actor: Actor, model: type[RollUp], grain: Grain, span: Span, amount: str, where: str
) -> dict[int, float]:
    """`amount` and `where` are SQL over the model's columns."""
    return read_each(actor, grain, span, [(model, amount, where)])[0]


def read_each(
    actor: Actor, grain: Grain, span: Span, sources: Sequence[tuple[type[RollUp], str, str]]
) -> list[dict[int, float]]:
    """A series for each model, amount and condition, in one query."""
    pieces = [(0, Piece(grain, *span, 1))]
    selects = [
        f"SELECT {index}, {grain.floor_sql if model.has_fresh_rows else 'starts_at'}, sum({amount})::float8"
        f" FROM {queries.rows_in(actor, model, pieces, where)} rolled GROUP BY 2"
        for index, (model, amount, where) in enumerate(sources)
    ]
    found: list[dict[int, float]] = [{} for _each in sources]
    for index, start, value in queries.fetch(" UNION ALL ".join(selects)) if selects else ():
        found[index][to_ms(start)] = value
    return found
