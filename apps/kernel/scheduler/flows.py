"""One tenant's part in the queue of one meter."""

from __future__ import annotations

from bisect import insort
from statistics import fmean, linear_regression
from typing import TYPE_CHECKING, Any, TypeAlias

from apps.kernel.model.counters import SEPARATOR
from apps.kernel.model.values import DAY_MS, NEVER
from apps.kernel.scheduler.inflow import Inflow
from apps.kernel.scheduler.open_work import Lane, Place
from apps.kernel.scheduler.order import Heads
from apps.kernel.structures.sorted_lists import take_out

if TYPE_CHECKING:
    from apps.kernel.scheduler.fair_share import FairQueue

Standing: TypeAlias = tuple[float, Place, "Flow"]
_FITTED_TO = 6


class Flow:
    __slots__ = (
        "amount",
        "asked_until",
        "backlogs",
        "by_caller",
        "floor_at",
        "heads",
        "index",
        "inflow",
        "is_one_lane",
        "key",
        "light_in",
        "places",
        "queue",
        "saved",
        "standing",
        "tenant",
        "time",
        "weight",
    )

    def __init__(self, queue: FairQueue, tenant: str) -> None:
        self.key = SEPARATOR.join(("share", queue.meter.key, tenant))
        self.queue = queue
        self.tenant = tenant
        self.time = 0.0
        self.saved: float = NEVER
        """Virtual time that it left unused beyond its credit, from which that is topped up."""
        self.light_in = -1
        """The `since` of the queue in which it was last served all it asked. Until then it has no credit."""
        self.asked_until = 0.0
        """When its grants since then would have been asked for by a flood; NEVER once it is one."""
        self.places: list[Place] = []
        """All its waiters that need the meter, in order."""
        self.is_one_lane = False
        """Then `places` is that lane's own list, so a batch is kept in order once and not for each meter."""
        self.amount = 0
        self.heads = Heads(queue.cost_of)
        self.backlogs: dict[Lane, None] = {}
        """Its lanes with more than one waiter."""
        self.by_caller: dict[object, list[Lane]] = {}
        self.floor_at = 0.0
        """Until when its floor has been given to it."""
        self.standing: Standing | None = None
        self.index = 0
        self.weight = 1.0
        self.inflow = Inflow()

    def join(self, place: Place, amount: int, lane: list[Place]) -> None:
        """Call just before the place is put in its lane."""
        queue = self.queue
        if not self.places:
            queue.enter(self)
            self.places, self.is_one_lane = lane, True
        elif self.places is not lane:
            if self.is_one_lane:
                self.places, self.is_one_lane = self.places.copy(), False
            insort(self.places, place)
        self.inflow.note_arrival()
        self.amount += amount
        queue.size += 1
        queue.amount += amount
        if pace := queue.meter.pace:
            pace.second.waiting = queue.amount
        if amount > queue.largest:
            queue.largest = amount

    def leave(self, place: Place, amount: int) -> None:
        """Call once the place is out of its lane."""
        queue = self.queue
        if not self.is_one_lane:
            take_out(self.places, place)
        self.amount -= amount
        queue.size -= 1
        queue.amount -= amount
        if pace := queue.meter.pace:
            pace.second.waiting = queue.amount
        self.inflow.note_departure()
        if not self.places:
            queue.withdraw(self)
            self.inflow = Inflow()

    def mean_use(self) -> float:
        """What one of its waiters is expected to take. A line is fitted to a few of them, since estimates
        may be off by a factor or by a fixed allowance for output."""
        places, meter = self.places, self.queue.meter
        mean = self.amount / len(places) if places else 0
        if not (places and places[-1][4].hold.is_misstated(meter)):
            return mean
        some = [place[4] for place in places[:: -(-len(places) // _FITTED_TO)]]
        stated = [each.hold.amount_of(meter) or 0 for each in some]
        used = [each.expected_use(meter) for each in some]
        if len(set(stated)) == 1:
            return max(0, fmean(used) + mean - stated[0])
        slope, intercept = linear_regression(stated, used)
        return max(0, slope * mean + intercept)

    def dump(self) -> list[Any]:
        return [self.time, self.floor_at, self.heads.dump(), self.saved, self.light_in, self.asked_until]

    def load(self, value: list[Any] | float) -> None:
        if isinstance(value, list):
            self.time, self.floor_at, heads, self.saved, self.light_in, self.asked_until = value
            self.heads.load(heads)
        else:
            self.time = value
        self.queue.rank(self)

    def expires_at(self, now: int) -> int:
        return now + 30 * DAY_MS if self.time or self.heads.count else now
