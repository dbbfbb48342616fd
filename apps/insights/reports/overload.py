"""What became of the work received in a period. Each request has one outcome, or is still waiting."""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple, TypeAlias

from msgspec import Struct

from apps.insights.models import Flow
from apps.insights.reports import queries
from apps.insights.reports.spans import Span
from apps.insights.rollups.grains import HOUR, MINUTE, Grain, Piece, cover
from apps.insights.rollups.keeper import MINUTES_KEPT_MS
from apps.tenancy.actor import Actor

Dimension: TypeAlias = Literal["priority", "tenant", "capability", "resource", "reason", "point", "limit"]

_SUMS = ", ".join(f"coalesce(sum(sign * {name}), 0)" for name in Flow.sums)
_TURNED_AWAY = "sum(sign * (deferred + refused + expired))"
_RECEIVED = f"sum(sign * ({' + '.join(Flow.outcomes)}))"


class Counts(Struct, rename="camel", kw_only=True):
    """`received` is the sum of the seven that follow it."""

    received: int
    admitted: int
    reduced: int
    """Admitted in a reduced mode, or without an optional requirement."""
    deferred: int
    refused: int
    expired: int
    cancelled: int
    waiting: int
    mean_wait_ms: int | None
    finished: int
    """Leases that ended in the period, whenever they were received."""
    good: int
    """Those of them that succeeded within their deadline."""
    retries: int
    """Of those received, the ones that had been turned away before."""

    @property
    def turned_away(self) -> int:
        return self.deferred + self.refused + self.expired


class Group(NamedTuple):
    values: tuple[str, ...]
    counts: Counts


def whole_minutes(span: Span, now: int) -> Span:
    """The nearest period around it that the roll-ups can tell: after three days, they keep only hours."""
    first, last = (MINUTE if at > now - MINUTES_KEPT_MS else HOUR for at in span)
    return Span(first.floor(span.start), last.ceiling(span.end))


def pieces_of(span: Span) -> list[tuple[int, Piece]]:
    return [(0, each) for each in cover(*span, Flow.grains)]


def totals(actor: Actor, span: Span, filters: Mapping[str, str]) -> Counts:
    return _counts(queries.fetch(f"SELECT {_SUMS} FROM {rows_of(actor, pieces_of(span), filters)} flow")[0])


def groups(
    actor: Actor, span: Span, filters: Mapping[str, str], by: Sequence[Dimension], most: int
) -> list[Group]:
    """Those that lost the most work first. Work counts under each resource that it asked for."""
    source = f"{rows_of(actor, pieces_of(span), filters)} flow"
    if "resource" in by:
        only = {"resource": filters["resource"]} if "resource" in filters else {}
        source += f", unnest(resources) resource WHERE {queries.matching(only)}"
    names = ", ".join(f'"{each}"' for each in by)
    rows = queries.fetch(
        f"SELECT {names}, {_SUMS} FROM {source} GROUP BY {names}"
        f" HAVING {_RECEIVED} > 0 OR sum(sign * finished) > 0"
        f" ORDER BY {_TURNED_AWAY} DESC, {_RECEIVED} DESC, {names} LIMIT {most:d}"
    )
    return [Group(row[: len(by)], _counts(row[len(by) :])) for row in rows]


def series(actor: Actor, span: Span, filters: Mapping[str, str], grain: Grain) -> dict[int, Counts]:
    """By the start of each stretch, the empty ones too."""
    starts = range(grain.floor(span.start), span.end, grain.length_ms)
    pieces = [
        (start, piece)
        for start in starts
        for piece in cover(max(start, span.start), min(start + grain.length_ms, span.end), Flow.grains)
    ]
    rows = queries.fetch(f"SELECT part, {_SUMS} FROM {rows_of(actor, pieces, filters)} flow GROUP BY part")
    found = {start: sums for start, *sums in rows}
    return {start: _counts(found.get(start, [0] * len(Flow.sums))) for start in starts}


def rows_of(actor: Actor, pieces: list[tuple[int, Piece]], filters: Mapping[str, str]) -> str:
    where = queries.matching({name: value for name, value in filters.items() if name != "resource"})
    if "resource" in filters:
        where += f" AND {queries.literal(filters['resource'])} = ANY(resources)"
    return queries.rows_in(actor, Flow, pieces, where)


def _counts(row: Sequence[int]) -> Counts:
    sums = {name: int(value) for name, value in zip(Flow.sums, row, strict=True)}
    wait_ms, started = sums.pop("wait_ms"), sums["admitted"] + sums["reduced"]
    received = sum(sums[name] for name in Flow.outcomes)
    return Counts(received=received, mean_wait_ms=wait_ms // started if started else None, **sums)
