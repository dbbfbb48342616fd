"""The part of a limit that light work takes as it passes a backlog, whose estimates allow for it."""

from math import exp

from msgspec import Struct

from apps.kernel.limits.meter import Meter
from apps.kernel.limits.slots import Gauge
from apps.kernel.model.values import MINUTE_MS, RANK, SECOND_MS
from apps.kernel.scheduler.draining import sample
from apps.kernel.scheduler.open_work import OpenWork

_MOST = 0.5
_SHORTEST_MS = 5 * SECOND_MS
"""It is never judged over less time, or one request would seem a flood."""


class Passing(Struct, array_like=True):
    """Both sums fade over a window, or a minute if that is longer."""

    at: int = 0
    taken: float = 0
    offered: float = 0

    @classmethod
    def before(cls, meter: Meter, first: OpenWork) -> "Passing":
        """As a queue for slots begins, what others have been holding counts as half a minute's measure."""
        if not (isinstance(meter, Gauge) and meter.can_be_fenced):
            return cls()
        held = _held_by_others(meter, first)
        if not 0 < held <= _MOST * meter.ceiling:
            return cls()
        return cls(first.admission.decided_at, held * MINUTE_MS / 2, meter.ceiling * MINUTE_MS / 2)

    def part(self, meter: Meter, before: float) -> float:
        """The part that light work took `before` the queue began stands in for what is not yet measured."""
        measured = self.taken / self.offered if self.offered else 0
        if before:
            window_ms = meter.limit.window_ms
            known = min(1, self.offered * window_ms / max(window_ms, MINUTE_MS) / max(1, meter.ceiling))
            measured += (1 - known) * (before - measured)
        return min(_MOST, measured)

    def note(self, meter: Meter, cost: float, now: int, *, is_light: bool) -> None:
        """Call at each grant. Slots offer what is granted, and a rate what time brings."""
        window_ms = meter.limit.window_ms
        per_ms, memory_ms = meter.ceiling / (window_ms or 1), max(window_ms, MINUTE_MS)
        if not self.at:
            self.at, self.offered = now, per_ms * max(_SHORTEST_MS, window_ms / 12)
        kept = exp(min(0, self.at - now) / memory_ms)
        self.at, self.taken = now, self.taken * kept + cost * is_light
        self.offered = self.offered * kept + (cost if meter.is_timed else per_ms * memory_ms * (1 - kept))


def _held_by_others(gauge: Gauge, first: OpenWork) -> float:
    """By other tenants' work of the same kind, and by any that is running now and would pass that waiter."""
    admission, duration, now = first.admission, first.duration, first.admission.decided_at
    if first.demand.groups:
        return 0  # Work of its kind also runs elsewhere.
    others = max(0, duration.everyone.running(now) - duration.own.running(now))
    passing = {
        holder.duration.own: gauge.holders[holder]
        for holder in sample(list(gauge.holders))
        if (
            RANK[holder.admission.priority] < RANK[admission.priority]
            if holder.admission.tenant == admission.tenant
            else holder.duration.everyone is not duration.everyone
        )
    }
    same_kind = others * (first.hold.amount_of(gauge) or 1)
    return same_kind + sum(learned.running(now) * held for learned, held in passing.items())
