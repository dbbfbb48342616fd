"""The queue. One caller's waiters of one priority that need the same meters share a lane, and a lane is
parked at the meter that blocks its first waiter. When a meter gains room only its own lanes are looked at,
never the backlog."""

from bisect import insort

from apps.kernel.journal import Journal
from apps.kernel.limits.meter import Meter
from apps.kernel.scheduler.fair_share import FairQueue, Queues
from apps.kernel.scheduler.flows import Flow
from apps.kernel.scheduler.open_work import Lane, OpenWork, Place
from apps.kernel.scheduler.order import caller_of, place_of
from apps.kernel.structures.cells import Cells
from apps.kernel.structures.sorted_lists import take_out


class Lanes:
    def __init__(self, cells: Cells, journal: Journal, weights: dict[str, float]) -> None:
        self.queues: Queues = {}
        self.weights = dict(weights)
        self.unparked: dict[Lane, None] = {}
        self.woken: dict[Meter, None] = {}
        self.flexible: dict[str, dict[Lane, None]] = {}
        """By pool or fallback, the lanes whose waiters could be served elsewhere."""
        self._lanes: dict[tuple[object, ...], Lane] = {}
        self._flows: dict[Lane, list[Flow]] = {}
        """Its tenant's, at each meter that its waiters need."""
        self._emptied: dict[FairQueue, None] = {}
        self._cells = cells
        self._journal = journal

    def add(self, work: OpenWork) -> None:
        place = work.place = place_of(work)
        key = (work.demand.lane, place[0], caller_of(work))
        lane = work.lane = self._lanes.get(key) or self._open(key, work)
        flows = self._flows[lane]
        for flow, (_, amount) in zip(flows, work.hold.binding, strict=True):
            flow.join(place, amount, lane.places)
        head = lane.places[0] if lane.places else None
        insort(lane.places, place)
        lane.inflow.note_arrival()
        if len(lane.places) == 2:
            for flow in flows:
                flow.backlogs[lane] = None
        if lane.places[0] is place:
            self._new_head(lane, head)

    def remove(self, work: OpenWork) -> None:
        place, lane = work.place, work.lane
        flows = self._flows[lane]
        was_head = lane.places[0] is place
        take_out(lane.places, place)
        lane.inflow.note_departure()
        if len(lane.places) == 1:
            for flow in flows:
                del flow.backlogs[lane]
        if was_head:
            self._new_head(lane, place)
        if not lane.places:
            del self._lanes[lane.key], self._flows[lane]
            for flow in flows:
                (lanes := flow.by_caller[caller_of(work)]).remove(lane)
                if not lanes:
                    del flow.by_caller[caller_of(work)]
            for group in work.demand.groups:
                del self.flexible[group][lane]
                if not self.flexible[group]:
                    del self.flexible[group]
            self.unparked.pop(lane, None)
        for flow, (_, amount) in zip(flows, work.hold.binding, strict=True):
            flow.leave(place, amount)
            if not flow.queue.size:
                self._emptied[flow.queue] = None
        del work.place  # It points back at the work, which only the cycle collector could then free.

    def park(self, lane: Lane, meter: Meter) -> None:
        if lane.parked_at is meter:
            return
        head = lane.places[0]
        if lane.parked_at and (queue := self.queues.get(lane.parked_at)):
            queue.replace_head(queue.flows[head[4].admission.tenant], head, None)
        self.queues[meter].park(
            head, self._journal.number, is_owed=bool(lane.parked_at and lane.parked_at.can_be_fenced)
        )
        lane.parked_at = meter
        self.unparked.pop(lane, None)

    def wake(self, meter: Meter) -> None:
        if meter in self.queues:
            self.woken[meter] = None

    def depth(self, meter: Meter) -> int:
        """How many waiters need it."""
        queue = self.queues.get(meter)
        return queue.size if queue else 0

    def is_blocking(self, meter: Meter) -> bool:
        """Whether some lane is parked at it."""
        queue = self.queues.get(meter)
        return queue is not None and bool(queue.standings)

    def reweigh(self, weights: dict[str, float]) -> None:
        if weights != self.weights:
            self.weights.clear()
            self.weights.update(weights)
            for queue in self.queues.values():
                queue.reweigh()

    def by_tenant(self, needing: Meter | None) -> dict[str, list[list[Place]]]:
        """Each tenant's waiters, as lists that are each in order."""
        if needing:
            flows = self.queues[needing].waiting if needing in self.queues else []
            return {flow.tenant: [flow.places] for flow in flows}
        found: dict[str, list[list[Place]]] = {}
        for lane in self._lanes.values():
            found.setdefault(lane.places[0][4].admission.tenant, []).append(lane.places)
        return found

    def end_empty_queues(self, now: int) -> None:
        while self._emptied:
            queue, _ = self._emptied.popitem()
            if not queue.size:
                queue.end(now)
                del self.queues[queue.meter]

    def _open(self, key: tuple[object, ...], first: OpenWork) -> Lane:
        flows = []
        for meter, _ in first.hold.binding:
            if meter not in self.queues:
                self.queues[meter] = FairQueue(meter, self._cells, self.weights)
            flows.append(self.queues[meter].flow(first.admission.tenant))
        lane = self._lanes[key] = Lane(key)
        self._flows[lane] = flows
        for flow in flows:
            flow.by_caller.setdefault(caller_of(first), []).append(lane)
        self.unparked[lane] = None
        for group in first.demand.groups:
            self.flexible.setdefault(group, {})[lane] = None
        return lane

    def _new_head(self, lane: Lane, old: Place | None) -> None:
        lane.turns.clear()
        if old and lane.parked_at and (queue := self.queues.get(lane.parked_at)):
            flow = queue.flows[old[4].admission.tenant]
            queue.replace_head(flow, old, lane.places[0] if lane.places else None)
            self.woken[lane.parked_at] = None
