"""The open admissions, and the meters, lanes and timers that follow from them."""

from collections.abc import Callable, Collection, Iterator
from itertools import count, islice

from apps.kernel.health.durations import LearnedDurations
from apps.kernel.journal import Journal
from apps.kernel.limits.demand import Demand, Demands
from apps.kernel.limits.gates import GATE_PREFIX, Gate
from apps.kernel.limits.holds import Asker, Hold
from apps.kernel.limits.meter import Meter
from apps.kernel.limits.meters import Meters
from apps.kernel.limits.recent_use import RecentUse
from apps.kernel.model.admission import OPEN, Admission, Verdict
from apps.kernel.model.catalog import Catalog
from apps.kernel.model.counters import PLAN_PREFIX, RESERVATION_PREFIX, SEPARATOR
from apps.kernel.model.faults import Culprit
from apps.kernel.model.problems import Problem
from apps.kernel.model.values import NEVER, SECOND_MS
from apps.kernel.scheduler import deadlines
from apps.kernel.scheduler.fair_share import charged_ms
from apps.kernel.scheduler.fan_out import Families
from apps.kernel.scheduler.fences import Fences
from apps.kernel.scheduler.lanes import Lanes
from apps.kernel.scheduler.open_work import OpenWork
from apps.kernel.scheduler.shedding import SHORT_QUEUE
from apps.kernel.state.capacity_reservations import CapacityReservations
from apps.kernel.state.plans import Plans
from apps.kernel.state.rotation import Rotation
from apps.kernel.state.scheduled import Scheduled
from apps.kernel.state.unconfirmed import Unconfirmed
from apps.kernel.structures.cells import Cells, Fetch
from apps.kernel.structures.timers import Timers

_LATEST = 2000
_MOST_SHAPES = 20_000


class State:
    def __init__(self, catalog: Catalog, now: int, fetch: Fetch | None = None) -> None:
        self.now = now
        self.catalog = catalog
        self.cells = Cells(fetch)
        self.journal = Journal(self.cells.changed)
        self.meters = Meters(catalog, self.cells)
        self.durations = LearnedDurations(self.cells)
        self.demands = Demands(self.meters, self.durations)
        self.lanes = Lanes(self.cells, self.journal, self.catalog.weights)
        self.queues = self.lanes.queues
        self.fences = Fences(self.queues)
        self.reservations = CapacityReservations(self.meters, self.cells, self.fences.reserved)
        self.scheduled = Scheduled()
        self.open: dict[str, OpenWork] = {}
        self.attended: Collection[str] = ()
        """The admissions for which a caller is waiting at this process."""
        self.absent: dict[str, None] = {}
        """The waiters whose callers are away."""
        self.heard_from: set[str] = set()
        """Of those, the ones that have been read at this process. A read stores nothing by itself."""
        self.offers: dict[Meter, dict[OpenWork, None]] = {}
        """Those that can be taken back, at each limit that they hold."""
        self.families = Families(self.open, self.find, self.journal)
        self.jobs: dict[str, dict[str, Admission]] = {}
        """By a provider's id for a job, the open admissions that have been handed over to it."""
        self.stranded: dict[str, tuple[Admission, Verdict]] = {}
        """Waiters that the configuration no longer has a place for. The next turn ends them."""
        self.to_recheck: dict[OpenWork, bool] = {}
        """Waiters that an edit may have outdated, and whether that is certain: see `reconfiguration`."""
        self.compared: dict[tuple[Hold, Asker], bool] = {}
        """Whether each, as worked out before the last edit, would need other meters now."""
        self.recalled: dict[str, Admission] = {}
        """Finished admissions that this turn's commands name."""
        self.expiries: Timers[OpenWork] = Timers()
        self.upkeep: Timers[OpenWork] = Timers()
        """Fair-share charges. They only reorder, so they wait for whatever turn comes next."""
        self.reviews: Timers[Gate] = Timers()
        self.rotation = Rotation(self.cells)
        self.freed: dict[Gate, None] = {}
        self.to_reroute: dict[str, bool] = {}
        """Pools and fallbacks to look at, and whether one of their resources may have failed or returned."""
        self.reroute_timers: Timers[str] = Timers()
        self.unconfirmed = Unconfirmed(self.cells)
        self.plans = Plans(self.cells)
        self.set_aside: set[Culprit] = set()
        """Left as they are stored, and tried again when the process next starts."""
        numbers = count()
        self.new_id: Callable[[int], str] = lambda now: f"own-{next(numbers)}"
        """Given the time, an id for a plan or a step."""

    @property
    def version(self) -> str:
        """Of the configuration and the records together."""
        return f"{self.catalog.revision}.{self.journal.number}"

    def give_room(self, meter: Meter) -> None:
        """After a credit, a correction or a top-up. Plans that a used-up limit stops are in no queue."""
        self.lanes.wake(meter)
        self.plans.given_room.add(meter.limit.name)

    def find(self, admission_id: str) -> Admission | None:
        if work := self.open.get(admission_id):
            return work.admission
        if stranded := self.stranded.get(admission_id):
            return stranded[0]
        ended = self.journal.admissions.get(admission_id) or self.recalled.get(admission_id)
        return self.scheduled.by_id.get(admission_id, ended)

    def restore(self, admission: Admission) -> None:
        """Take an admission as it was stored, or work it out again under a new configuration."""
        self.forget(admission.id)
        if admission.state not in OPEN or (self.set_aside and self._is_set_aside(admission)):
            return
        if admission.state != "QUEUED":
            self.hold(self.holder_for(admission))
            return
        if admission.scheduled_for:
            self.scheduled.add(admission)
            return
        found = self.demand_of_waiter(admission)
        if isinstance(found, Verdict):
            self.stranded[admission.id] = (admission, found)
            return
        self.enqueue(OpenWork.asking(admission, found))
        for group in found.groups:
            self.to_reroute[group] = True

    def demand_of_waiter(self, admission: Admission) -> Demand | Verdict:
        """A verdict if the configuration has no place for it."""
        try:
            demand = self.demands.as_bound(admission)
        except Problem:
            return Verdict("REJECTED", "RESOURCE_RETIRED")
        for meter, amount in demand.hold.binding:
            # A wallet's top-up may be among the changes that have yet to be restored.
            if (
                amount > meter.ceiling
                and meter.has_fixed_ceiling
                and (verdict := meter.refusal(amount, self.now))
            ):
                return verdict
        return demand

    def restore_cell(self, key: str, value: object, expires_at: int) -> None:
        if key.startswith(PLAN_PREFIX):
            if Culprit("plan", key.split(SEPARATOR)[1]) not in self.set_aside:
                self.plans.load(key, value)
            return
        if key.startswith(RESERVATION_PREFIX):
            self.reservations.load(value, self.now)
            return
        resource_id = key.removeprefix(GATE_PREFIX)
        gate = (
            self.meters.gate(resource_id)
            if key != resource_id and resource_id in self.catalog.resources
            else None
        )
        recent = self.cells.in_use(key)
        units = set(recent.means) if isinstance(recent, RecentUse) else None
        cell = self.cells.restore(key, value, expires_at)
        if isinstance(cell, RecentUse) and cell.means.keys() != units:
            self.note_recent_use(cell)
        if gate:
            self._wake_gates(gate)
            if gate.condition.review_at != NEVER:
                self.reviews.set_earlier(gate, gate.condition.review_at)
        elif isinstance(cell, Meter):
            self.lanes.wake(cell)
        elif cell is self.meters.pauses:
            self.wake_paused()

    def note_recent_use(self, recent: RecentUse) -> None:
        """Call when such work has come to use other units, or money, so that other limits may bind it."""
        self.demands.forget()
        self.compared.clear()
        for work in self.open.values():
            if work.admission.state == "QUEUED" and work.hold.recent.get(recent.limit.id) is recent:
                self.to_recheck.setdefault(work, False)

    def note_condition(self, gate: Gate) -> None:
        """Call after changing a resource's condition."""
        gate.save()
        self._wake_gates(gate)
        self.reviews.set(gate, self.now)

    def note_availability(self, resource_id: str) -> None:
        if self.lanes.flexible:
            self.to_reroute.update(dict.fromkeys(self.catalog.groups_reaching(resource_id), True))

    def follow_reservations(self) -> None:
        for meter in self.reservations.follow(self.now):
            self.lanes.wake(meter)

    def look_again_at_later_work(self) -> None:
        """After an edit."""
        self.scheduled.look_again(self.now)
        self.reservations.look_again(self.now)

    def wake_paused(self) -> None:
        for gate in self.meters.pauses.gates.values():
            self.lanes.wake(gate)

    def forget(self, admission_id: str) -> None:
        self.stranded.pop(admission_id, None)
        if self.scheduled.by_id:
            self.scheduled.remove(admission_id)
        if work := self.open.get(admission_id):
            if work.admission.state == "QUEUED":
                self.dequeue(work)
            else:
                self.release(work)

    def holder_for(self, granted: Admission) -> OpenWork:
        hold = self.meters.hold(Asker.of(granted, self.catalog), granted.lines)
        return OpenWork(granted, hold, self.demands.duration_of(granted, granted.picks))

    def enqueue(self, work: OpenWork) -> None:
        self.open[work.admission.id] = work
        self.lanes.add(work)
        if work.admission.absent_since:
            self.absent[work.admission.id] = None
        if work.admission.step:
            self.plans.note_open(work)
        self.families.note_waiting(work)
        self.time_waiter(work, self.journal.written_at)
        for gate in work.hold.gates:
            # A growing queue is reviewed at every few percent, so that a band is entered without delay.
            size = self.lanes.depth(gate)
            is_step = size >= SHORT_QUEUE and size % (size // 32 + 1) == 0
            self.reviews.set_earlier(gate, self.now if is_step else self.journal.written_at + SECOND_MS)

    def time_waiter(self, work: OpenWork, looked_at: int) -> None:
        self.expiries.set(work, min(work.admission.expires_at, deadlines.next_look_at(work, looked_at)))

    def dequeue(self, work: OpenWork) -> None:
        self.to_recheck.pop(work, None)
        self.lower_fence(work)
        self.lanes.remove(work)
        if work.admission.absent_since:
            del self.absent[work.admission.id]
            self.heard_from.discard(work.admission.id)
        self.families.note_left(work)
        for gate in work.hold.gates:
            self.reviews.set_earlier(gate, self.now + SECOND_MS)
        self._close(work)

    def lower_fence(self, work: OpenWork) -> None:
        if fence := self.fences.by_owner.get(work):
            self.fences.lower(fence)
            for meter in fence.amounts:
                self.lanes.wake(meter)

    def hold(self, work: OpenWork) -> None:
        admission = work.admission
        self.open[admission.id] = work
        for meter, amount in work.hold.needs:
            meter.hold(work, amount)
        if self.fences.by_quota:
            for meter, _ in work.hold.needs:
                if meter in self.fences.by_quota:
                    self._lower_fences_blocked_by(meter)
        self.time_holder(work)
        if admission.state == "OFFERED" and admission.queued_until and not work.keeps_its_offer:
            for meter, _ in work.hold.binding:
                if meter.precedence:
                    self.offers.setdefault(meter, {})[work] = None
        if admission.job:
            self.jobs.setdefault(admission.job, {})[admission.id] = admission
        if admission.step:
            self.plans.note_open(work)
        if admission.expected_ms:
            self.time_share(work, self.journal.written_at)

    def latest_grants(self, meter: Meter) -> Iterator[tuple[Admission, int]]:
        """The open grants of that meter, with their amounts, among the work that changed last."""
        for work in islice(reversed(self.open.values()), _LATEST):
            if work.admission.state != "QUEUED" and (amount := work.hold.amount_of(meter)) is not None:
                yield work.admission, amount

    def time_holder(self, work: OpenWork) -> None:
        admission = work.admission
        due_at = admission.expires_at
        for gate in work.hold.gates:
            if (
                (timeout_ms := gate.rules.spec.health.timeout_ms)
                and gate is work.hold.timed_by
                and admission.started_at
                and not (admission.is_overdue or admission.job)
            ):
                due_at = min(due_at, admission.started_at + timeout_ms + 1)
        self.expiries.set(work, due_at)

    def time_share(self, work: OpenWork, charged_until: int) -> None:
        admission = work.admission
        held_ms = max(0, charged_until - admission.granted_at)
        self.upkeep.set(work, admission.granted_at + charged_ms(admission.expected_ms, held_ms))

    def release(self, work: OpenWork) -> None:
        if work.admission.expected_ms:
            self.upkeep.clear(work)
        if job := work.admission.job:
            del self.jobs[job][work.admission.id]
            if not self.jobs[job]:
                del self.jobs[job]
        if self.offers:
            self._forget_offer(work)
        for meter, amount in work.hold.needs:
            meter.release(work, amount)
        if self.queues:
            for meter, _ in work.hold.needs:
                self.lanes.wake(meter)
        if self.lanes.flexible:
            self.freed.update(dict.fromkeys(work.hold.gates))
        self._close(work)

    def tidy(self) -> None:
        """Right after a turn: drop what was worked out for shapes of request that are no longer open."""
        if max(len(self.demands), self.cells.made // 2) > _MOST_SHAPES + len(self.open):
            self.demands.forget()
            reserved = [plan.reservation for plan in self.plans.reserving if plan.reservation]
            self.plans.forget_outlooks()
            self.meters.keep_only([work.hold for work in (*self.open.values(), *reserved)], self.now)
            self.durations.keep_only([work.duration for work in self.open.values()], self.now)
            self.cells.made = 0
            self.reservations.look_again(self.now)

    def _forget_offer(self, work: OpenWork) -> None:
        for meter, _ in work.hold.binding:
            if work in self.offers.get(meter, ()):
                del self.offers[meter][work]
                if not self.offers[meter]:
                    del self.offers[meter]

    def _lower_fences_blocked_by(self, meter: Meter) -> None:
        for owner in [fence.work for fence in self.fences.by_quota[meter]]:
            if meter.room(self.now) < (owner.hold.amount_of(meter) or 1):
                self.lower_fence(owner)

    def _wake_gates(self, gate: Gate) -> None:
        shut, gate.found_shut = gate.found_shut, {}
        if gate in self.queues:
            self.lanes.wake(gate)
            for meter in (*shut, *map(self.meters.meter, gate.rules.metered)):
                self.lanes.wake(meter)
        self.note_availability(gate.limit.id)

    def _is_set_aside(self, admission: Admission) -> bool:
        step = admission.step
        return Culprit("admission", admission.id) in self.set_aside or bool(
            step and Culprit("plan", step.plan_id) in self.set_aside
        )

    def _close(self, work: OpenWork) -> None:
        del self.open[work.admission.id]
        if work.admission.step:
            self.plans.note_closed(work)
        self.expiries.clear(work)
