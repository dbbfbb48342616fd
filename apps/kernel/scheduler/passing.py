"""The part of a limit that light work takes as it passes a backlog, whose estimates allow for it."""

from collections.abc import Callable
from math import exp

from msgspec import Struct

from apps.kernel.limits.light_use import group_of
from apps.kernel.limits.meter import Meter
from apps.kernel.limits.slots import Gauge
from apps.kernel.model.values import MINUTE_MS, SECOND_MS
from apps.kernel.scheduler.open_work import OpenWork

ANYONE = ""
"""In place of a tenant: the lesser ones, and work that passes its own tenant's backlog."""

_MOST, _MOST_IN_ALL = 0.5, 0.9
_MOST_TENANTS = 8
_SHORTEST_MS = 5 * SECOND_MS
"""It is never judged over less time, or one request would seem a flood."""


class Passing(Struct, array_like=True):
    """The sums fade over a window, or a minute if that is longer."""

    at: int = 0
    taken: dict[str, float] = {}
    """By tenant, since one that comes to have a backlog passes no more."""
    offered: float = 0

    @classmethod
    def before(cls, meter: Meter, first: OpenWork) -> "Passing":
        """As a queue for slots begins, what has lately been held counts as up to half a minute's measure."""
        if not (isinstance(meter, Gauge) and meter.can_be_fenced):
            return cls()
        own, now = group_of(first.admission), first.admission.decided_at
        watched_ms = min(MINUTE_MS / 2, meter.light_use.watched_ms(now) + _SHORTEST_MS)
        passing = cls(now, {}, meter.ceiling * watched_ms)
        for (tenant, rank), held in meter.light_use.parts(now).items():
            if held <= _MOST * meter.ceiling:
                passing._add(ANYONE if tenant == own[0] and rank < own[1] else tenant, held * watched_ms)
        return passing if passing.taken else cls()

    def part(self, meter: Meter, before: float, has_backlog: Callable[[str], bool]) -> float:
        """The part that light work took `before` the queue began stands in for what is not yet measured."""
        taken = sum(cost for tenant, cost in self.taken.items() if not has_backlog(tenant))
        measured = taken / self.offered if self.offered else 0
        if before:
            window_ms = meter.limit.window_ms
            known = min(1, self.offered * window_ms / max(window_ms, MINUTE_MS) / max(1, meter.ceiling))
            measured += (1 - known) * (before - measured)
        return min(_MOST_IN_ALL, measured)

    def note(self, meter: Meter, cost: float, now: int, passed_by: str | None) -> None:
        """Call at each grant. Slots offer what is granted, and a rate what time brings."""
        window_ms = meter.limit.window_ms
        per_ms, memory_ms = meter.ceiling / (window_ms or 1), max(window_ms, MINUTE_MS)
        if not self.at:
            self.at, self.offered = now, per_ms * max(_SHORTEST_MS, window_ms / 12)
        kept = exp(min(0, self.at - now) / memory_ms)
        self.at, self.taken = now, {tenant: each * kept for tenant, each in self.taken.items()}
        self.offered = self.offered * kept + (cost if meter.is_timed else per_ms * memory_ms * (1 - kept))
        if passed_by is not None:
            self._add(passed_by, cost)

    def _add(self, tenant: str, cost: float) -> None:
        taken = self.taken
        if tenant not in taken and len(taken) >= _MOST_TENANTS:
            least = min(filter(None, taken), key=taken.__getitem__)
            taken[ANYONE] = taken.get(ANYONE, 0) + taken.pop(least)
        taken[tenant] = taken.get(tenant, 0) + cost
