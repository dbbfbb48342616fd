"""What a model has started in the last second, since providers may check a minute's limit by the second.

A call reaches the provider some time after its grant, so it is counted for longer than a second. The more
calls set out together the more that time varies, and the first of a burst have connections to open. That
burst's own callers may wait longer still: see `first_group`.
"""

from collections import deque
from math import ceil
from typing import Any

import msgspec

from apps.kernel.limits.first_group import NEXT_GROUP_MS, SHORTEST_MS, FirstGroup
from apps.kernel.model.admission import Admission
from apps.kernel.model.values import SECOND_MS

_SPACED_MS = SECOND_MS + 25
_OPENING_MS, _REST_MS = 10 * SECOND_MS, 2 * SECOND_MS
_TICK_MS = 16
_LONG_BACKLOG = 20
"""In seconds' worth."""


class LastSecond:
    def __init__(self) -> None:
        self.worth = 0.0
        """A second's part of the limit."""
        self.taken = 0
        self.waiting = 0
        """The amount that waiters need, which the queue keeps up to date."""
        self.opening_until = 0
        """Until then a burst goes a second's worth at a time, which ends a short one a second sooner."""
        self.first_group: FirstGroup | None = None
        self._rested_at = 0
        """From then on, a start may be the first of a new burst."""
        self._starts: deque[list[int]] = deque()
        """When each leaves, and its amount. A refund is negative."""

    def is_full(self, now: int) -> bool:
        starts = self._starts
        while starts and starts[0][0] <= now:
            self.taken -= starts.popleft()[1]
        return self.taken >= self.worth

    def count(self, amount: int, now: int) -> None:
        starts = self._starts
        while starts and starts[0][0] <= now:
            self.taken -= starts.popleft()[1]
        if now >= self._rested_at and 2 * self.taken < self.worth:
            self.opening_until, leaves_at = now + _OPENING_MS, now + SHORTEST_MS
        else:
            leaves_at = now + (NEXT_GROUP_MS if now < self.opening_until else _SPACED_MS)
        if starts and leaves_at < starts[-1][0] + _TICK_MS:
            starts[-1][1] += amount
        else:
            starts.append([leaves_at, amount])
        self.taken += amount
        if self.first_group and now >= self.first_group.until:
            self.first_group = None

    def note_full(self, now: int) -> bool:
        """Gives whether that is for the first time in this burst."""
        is_first = now >= self._rested_at
        self._rested_at = max(self._rested_at, now + _REST_MS)
        return is_first

    def wait_for(self, group: FirstGroup) -> None:
        self.first_group, self._rested_at = group, group.until + _REST_MS
        leaves_by = group.filled_at + NEXT_GROUP_MS  # For others. The group holds its own callers back.
        self._starts = deque([min(at, leaves_by), amount] for at, amount in self._starts)

    def held_until(self, admission: Admission | None, now: int) -> int:
        """0 unless that work waits for the first group of its burst."""
        group = self.first_group
        at = group.goes_on_at(self.waiting / self.worth) if group and group.includes(admission) else 0
        return at if now < at else 0

    def goes_in_groups(self, at: int, backlog: float) -> bool:
        """A long backlog gains little by groups, behind which a newcomer would wait for most of a second."""
        return at < self.opening_until and backlog <= _LONG_BACKLOG * self.worth

    def opens_at(self, now: int) -> int:
        """When it has room again."""
        at, excess = now, self.taken - self.worth
        for leaves_at, amount in self._starts:
            if excess < 0:
                break
            at, excess = leaves_at, excess - amount
        return at

    def starts_at(
        self, admission: Admission | None, ahead: float, each: int, ms_each: float, now: int
    ) -> float:
        """When it lets that work start, after `ahead` in requests of about `each`."""
        at = self.opens_at(now)
        if self.first_group and self.held_until(admission, now):
            at = max(at, self.first_group.expected_at((ahead + each) / self.worth, now))
        if not ahead or at >= self.opening_until:
            return at
        together = ceil(self.worth / each) * each
        seconds = ceil((self.opening_until - at) / NEXT_GROUP_MS)
        if ahead < seconds * together:
            return at + ahead // together * NEXT_GROUP_MS
        return at + seconds * NEXT_GROUP_MS + (ahead - seconds * together) * ms_each

    def step_back(self, shift_ms: int) -> None:
        self.opening_until -= shift_ms
        self._rested_at -= shift_ms
        self._starts = deque([at - shift_ms, amount] for at, amount in self._starts)
        if self.first_group:
            self.first_group.step_back(shift_ms)

    def dump(self) -> tuple[Any, ...]:
        value = self.opening_until, self._rested_at, list(self._starts)
        return (*value, msgspec.to_builtins(self.first_group)) if self.first_group else value

    def load(self, value: list[Any]) -> None:
        self.opening_until, self._rested_at, self._starts = value[0], value[1], deque(value[2])
        self.first_group = msgspec.convert(value[3], FirstGroup) if value[3:] else None
        self.taken = sum(amount for _, amount in self._starts)
