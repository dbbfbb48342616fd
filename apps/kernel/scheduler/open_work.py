"""An open admission, with what the kernel has worked out about it."""

from __future__ import annotations

from typing import TypeAlias

from apps.kernel.health.durations import Duration
from apps.kernel.limits.demand import Demand
from apps.kernel.limits.holds import Hold
from apps.kernel.limits.meter import Meter
from apps.kernel.model.admission import Admission
from apps.kernel.scheduler.inflow import Inflow

Place: TypeAlias = tuple[int, int, int, int, "OpenWork"]
"""A waiter's order within its tenant: rank, deadline, age, arrival. No two arrivals are equal."""
_FEW_WAITERS, _MANY_TURNS = 6, 40


class Lane:
    """Waiters that are blocked by the same things, in order: see `lanes`."""

    __slots__ = ("inflow", "key", "parked_at", "places", "turns")

    def __init__(self, key: tuple[object, ...]) -> None:
        self.key = key
        self.places: list[Place] = []
        self.parked_at: Meter | None = None
        self.inflow = Inflow()
        self.turns: set[Meter] = set()
        """The meters at which its first waiter has already been first in line, or the first that fitted."""

    @property
    def is_kept_full(self) -> bool:
        """Whether it is a backlog, or has been served for long without emptying."""
        return len(self.places) > _FEW_WAITERS or self.inflow.served > _MANY_TURNS


class OpenWork:
    __slots__ = ("admission", "demand", "duration", "hold", "lane", "passed_over", "place")

    demand: Demand
    """Set, with `place` and `lane`, only while it waits."""
    place: Place
    lane: Lane

    def __init__(self, admission: Admission, hold: Hold, duration: Duration) -> None:
        self.admission = admission
        self.hold = hold
        self.duration = duration
        self.passed_over: list[tuple[str, str]] | None = None

    def expected_use(self, meter: Meter) -> int:
        return self.hold.expected_use(meter, self.admission.priority)

    def typical_ms(self) -> float | None:
        return self.duration.typical_at_ms(self.admission.priority)

    def ends_at(self, start_at: int, duration_ms: float) -> int:
        """Of work that is not yet granted, counting only working time."""
        calendar = self.demand.terms.calendar
        return calendar.after(start_at, int(duration_ms)) if calendar else start_at + int(duration_ms)

    @property
    def keeps_its_offer(self) -> bool:
        """Whether its caller is away or not: see `admitting.absence`."""
        specs = (gate.rules.spec for gate in self.hold.gates)
        return bool(self.admission.step) or any(each.queue.claim_within_ms for each in specs)

    @classmethod
    def asking(cls, admission: Admission, demand: Demand) -> OpenWork:
        work = cls(admission, demand.hold, demand.duration)
        work.demand = demand
        return work
