"""What a model has started in the last second, since providers may check a minute's limit by the second.

A call reaches the provider some time after its grant, so it is counted for longer than a second. The more
calls set out together the more that time varies, and the first of a burst have connections to open.
"""

from collections import deque
from math import ceil
from typing import Any

from apps.kernel.model.values import SECOND_MS

_SPACED_MS, _TOGETHER_MS, _FIRST_MS = SECOND_MS + 25, SECOND_MS + 100, SECOND_MS + 350
_OPENING_MS, _REST_MS = 10 * SECOND_MS, 2 * SECOND_MS
_TICK_MS = 16


class LastSecond:
    def __init__(self) -> None:
        self.worth = 0.0
        """A second's part of the limit."""
        self.taken = 0
        self.opening_until = 0
        """Until then a burst goes a second's worth at a time, which ends a short one a second sooner."""
        self._rested_at = 0
        """From then on, a start may be the first of a new burst."""
        self._starts: deque[list[int]] = deque()
        """When each leaves, and its amount. A refund is negative."""

    def is_full(self, now: int) -> bool:
        starts = self._starts
        while starts and starts[0][0] <= now:
            self.taken -= starts.popleft()[1]
        return self.taken >= self.worth

    def count(self, amount: int, now: int) -> bool:
        """Gives whether that fills it."""
        starts = self._starts
        while starts and starts[0][0] <= now:
            self.taken -= starts.popleft()[1]
        if now >= self._rested_at and 2 * self.taken < self.worth:
            self.opening_until, leaves_at = now + _OPENING_MS, now + _FIRST_MS
        else:
            leaves_at = now + (_TOGETHER_MS if now < self.opening_until else _SPACED_MS)
        if starts and leaves_at < starts[-1][0] + _TICK_MS:
            starts[-1] = [starts[-1][0], starts[-1][1] + amount]
        else:
            starts.append([leaves_at, amount])
        self.taken += amount
        if self.taken < self.worth:
            return False
        self._rested_at = now + _REST_MS
        return True

    def opens_at(self, ahead: float, each: int, ms_each: float, now: int) -> float:
        """When it has room again, after `ahead` in requests of about `each`."""
        at, excess = now, self.taken - self.worth
        for leaves_at, amount in self._starts:
            if excess < 0:
                break
            at, excess = leaves_at, excess - amount
        if not ahead or at >= self.opening_until:
            return at
        together = ceil(self.worth / each) * each
        seconds = ceil((self.opening_until - at) / _TOGETHER_MS)
        if ahead < seconds * together:
            return at + ahead // together * _TOGETHER_MS
        return at + seconds * _TOGETHER_MS + (ahead - seconds * together) * ms_each

    def step_back(self, shift_ms: int) -> None:
        self.opening_until -= shift_ms
        self._rested_at -= shift_ms
        self._starts = deque([at - shift_ms, amount] for at, amount in self._starts)

    def dump(self) -> tuple[int, int, list[list[int]]]:
        return self.opening_until, self._rested_at, list(self._starts)

    def load(self, value: list[Any]) -> None:
        self.opening_until, self._rested_at, self._starts = value[0], value[1], deque(value[2])
        self.taken = sum(amount for _, amount in self._starts)
