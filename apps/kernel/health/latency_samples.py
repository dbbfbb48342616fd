"""The durations seen at one level of concurrency, and how two such rounds compare.

Durations are compared by the mean of their logarithms, so that a few very long calls weigh little. Callers
are compared with themselves, in a few groups, so that one's long work is not taken for a slower resource.
"""

from math import log, sqrt
from typing import NamedTuple
from zlib import crc32

from msgspec import Struct

from apps.kernel.health.agreement import Who

_GROUPS = 8
_LEAST_DEVIATION = 0.08
_CLOCK_NOISE_MS = 5


class Moments(Struct, array_like=True):
    count: int = 0
    mean: float = 0
    squares: float = 0

    def add(self, value: float) -> None:
        self.count += 1
        error = value - self.mean
        self.mean += error / self.count
        self.squares += error * (value - self.mean)


class Change(NamedTuple):
    """In the logarithm of the duration, with its standard error."""

    size: float
    error: float


class Round(Struct, array_like=True):
    in_use: Moments
    by_group: dict[str, Moments]
    only_caller: int | None
    """The `mark_of` the caller, if all of it is one caller's work."""
    had_waiters: int = 0

    def add(self, who: Who, duration_ms: int, in_use: int, *, has_waiters: bool) -> None:
        mark = mark_of(who)
        self.only_caller = mark if self.only_caller == mark or not self.count else None
        self.by_group.setdefault(str(mark % _GROUPS), Moments()).add(log(duration_ms + _CLOCK_NOISE_MS))
        self.in_use.add(in_use)
        self.had_waiters += has_waiters

    @property
    def count(self) -> int:
        return self.in_use.count

    @property
    def deviation(self) -> float:
        squares = sum(each.squares for each in self.by_group.values())
        return max(_LEAST_DEVIATION, sqrt(squares / max(1, self.count - len(self.by_group))))

    @property
    def is_queued(self) -> bool:
        return 2 * self.had_waiters > self.count

    @property
    def is_steady(self) -> bool:
        """As a fixed number of workers keep it. With random arrivals the variance is the mean."""
        return self.in_use.squares / self.count < self.in_use.mean / 5

    def changes_since(self, earlier: "Round") -> list[Change]:
        """One for each group that is in both."""
        deviation = max(self.deviation, earlier.deviation)
        return [
            Change(now.mean - then.mean, deviation * sqrt(1 / now.count + 1 / then.count))
            for group, now in self.by_group.items()
            if (then := earlier.by_group.get(group))
        ]


def new_round() -> Round:
    return Round(Moments(), {}, None)


def pooled(changes: list[Change]) -> Change:
    weight = sum(each.error**-2 for each in changes) or 1e-9
    return Change(sum(each.size * each.error**-2 for each in changes) / weight, weight**-0.5)


def mark_of(who: Who) -> int:
    """It tells callers apart without storing a user's id."""
    return crc32(repr(who).encode())
