"""The lengths of time that roll-ups keep, and the fewest rows of them that make up a period."""

from collections.abc import Sequence
from typing import NamedTuple

from apps.kernel.model.periods import bounds
from apps.kernel.model.values import DAY_MS, HOUR_MS, MINUTE_MS, NEVER


class Grain(NamedTuple):
    name: str
    length_ms: int
    floor_sql: str
    """The start of the stretch that holds `starts_at`."""

    def around(self, at: int) -> tuple[int, int]:
        if self is MONTH:
            return bounds("MONTH", "UTC", at)
        return at - at % self.length_ms, at - at % self.length_ms + self.length_ms

    def floor(self, at: int) -> int:
        return self.around(at)[0]

    def ceiling(self, at: int) -> int:
        return at if self.floor(at) == at else self.around(at)[1]

    def nearest(self, at: int) -> int:
        return min(self.around(at), key=lambda edge: abs(edge - at))


MINUTE = Grain("minute", MINUTE_MS, "date_trunc('minute', starts_at, 'UTC')")
QUARTER_HOUR = Grain("quarter", 15 * MINUTE_MS, "date_bin('15 minutes', starts_at, timestamptz 'epoch')")
"""Every time zone's midnight is on one of these."""
HOUR = Grain("hour", HOUR_MS, "date_trunc('hour', starts_at, 'UTC')")
DAY = Grain("day", DAY_MS, "date_trunc('day', starts_at, 'UTC')")
MONTH = Grain("month", 31 * DAY_MS, "date_trunc('month', starts_at, 'UTC')")
FOREVER = Grain("forever", NEVER, "timestamptz 'epoch'")
FRESH = "fresh"
"""In place of a grain: a quarter of an hour that has yet to be added to any. See `RollUp.has_fresh_rows`."""
LEDGER = Grain("ledger", 1, "")
"""The records themselves."""


class Piece(NamedTuple):
    grain: Grain
    start: int
    end: int
    sign: int


def cover(start: int, end: int, grains: Sequence[Grain]) -> list[Piece]:
    """Pieces that add up to the period, whose ends lie on the first grain. The grains go from fine to coarse.

    A piece may be subtracted: March in São Paulo is UTC's March, less its first three hours, plus April's.
    """
    if start >= end:
        return []
    fine, *coarser = grains
    plain = [Piece(fine, start, end, 1)]
    if not coarser or coarser[0] is FOREVER:
        return plain
    first, last = coarser[0].nearest(start), coarser[0].nearest(end)
    stepped = [*_between(fine, start, first), *cover(first, last, coarser), *_between(fine, last, end)]
    return min(plain, stepped, key=_rows)


def _between(grain: Grain, start: int, end: int) -> list[Piece]:
    return [Piece(grain, min(start, end), max(start, end), 1 if start < end else -1)] if start != end else []


def _rows(pieces: list[Piece]) -> float:
    return sum((each.end - each.start) / each.grain.length_ms for each in pieces)
