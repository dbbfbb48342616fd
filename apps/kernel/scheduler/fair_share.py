"""Order between tenants: weighted fair share of one meter, by borrowed virtual time.

A tenant's virtual time advances by what it is granted, over its weight: slots × time held for a gauge,
the amount for a rate or a counter. The tenant with the lowest

    effective time = virtual time - what it has borrowed

goes next: see `loans`. A tenant that starts to wait is brought up to the level, the effective time last
served, less its `credit`.
"""

from __future__ import annotations

from bisect import insort
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any, TypeAlias

from msgspec.structs import astuple

from apps.kernel.health.durations import UNKNOWN_DURATION_MS
from apps.kernel.limits.light_use import by_tenant, group_of
from apps.kernel.limits.meter import Meter
from apps.kernel.model.counters import SEPARATOR
from apps.kernel.model.values import DAY_MS, SECOND_MS
from apps.kernel.scheduler import credit, floors, loans
from apps.kernel.scheduler.flows import Flow, Standing
from apps.kernel.scheduler.open_work import OpenWork, Place
from apps.kernel.scheduler.order import ABSENT, place_of
from apps.kernel.scheduler.passing import ANYONE, Passing
from apps.kernel.structures.cells import Cells
from apps.kernel.structures.sorted_lists import take_out

_FAR_AHEAD_MS = 15 * SECOND_MS
"""Of the tenant's share. It waits about that long when it pays such a lead back."""
_FEW = credit.REQUESTS
_FORGIVEN_AFTER_MS = SECOND_MS
"""A caller that sends one request after another empties the queue for a moment each time."""


class FairQueue:
    """The waiters that need one meter. It lasts while there are any."""

    def __init__(self, meter: Meter, cells: Cells, weights: dict[str, float]) -> None:
        self.key = SEPARATOR.join(("share", meter.key))
        self.meter = meter
        self.weights = weights
        self.flows: dict[str, Flow] = {}
        self.waiting: list[Flow] = []
        self.standings: list[Standing] = []
        self.size = self.amount = self.largest = 0
        self.weight = 0.0
        """Of the tenants that wait."""
        self.level = self.start = self._peak = 0.0
        self.passing = Passing()
        self._ended_at = self.served_at = 0
        self.since = 0
        """The number of the record at which the meter first blocked someone; 0 until it does."""
        self._cells = cells
        cells.attach(self)

    def enter(self, flow: Flow) -> None:
        """The tenant begins to wait."""
        flow.index = len(self.waiting)
        self.waiting.append(flow)
        flow.weight = self.weights.get(flow.tenant, 1)
        self.weight += flow.weight

    def withdraw(self, flow: Flow) -> None:
        self.weight -= flow.weight
        last = self.waiting.pop()
        if last is not flow:
            self.waiting[flow.index], last.index = last, flow.index

    def reweigh(self) -> None:
        for flow in self.waiting:
            flow.weight = self.weights.get(flow.tenant, 1)
        self.weight = sum(flow.weight for flow in self.waiting)

    def park(self, head: Place, number: int, *, is_owed: bool) -> None:
        """A lane that `is_owed` comes from another line that it needs, and keeps a round of credit."""
        flow = self.flows[head[4].admission.tenant]
        if not self.since and self.meter.is_shared:
            self.since = number
            if head[4].admission.decided_at >= self._ended_at + _FORGIVEN_AFTER_MS:
                # Debts of an earlier queue are forgiven: nobody who was wronged by them still waits.
                self.level = self.start = self._peak
                self.passing = Passing.before(self.meter, head[4])
            self._cells.changed[self.key] = self
        if not flow.heads.count:
            lowest = min(credit.lowest_time(self, head[4]), self.level - is_owed * loans.round_of(self, head))
            if credit.bring_up(flow, lowest):
                self._cells.changed[flow.key] = flow
        self.replace_head(flow, None, head)

    def replace_head(self, flow: Flow, old: Place | None, new: Place | None) -> None:
        flow.heads.replace(old, new)
        self.rank(flow)

    def rank(self, flow: Flow) -> None:
        if flow.standing:
            take_out(self.standings, flow.standing)
            flow.standing = None
        if flow.heads.count:
            head = flow.heads.most_urgent()
            flow.standing = (flow.time - loans.borrowed(self, head), head, flow)
            insort(self.standings, flow.standing)

    def in_order(self, now: int) -> Iterator[OpenWork]:
        """The first waiter of each lane that is parked here, as they would be served."""
        owed = floors.owed(self, now) if self.meter.limit.floors else []
        if len(self.standings) > 1:
            first = loans.not_passed(self) or [self.standings[0][2]]
            owed = list(dict.fromkeys(owed + loans.lighter(self, first, now) + first))
        for flow in chain(owed, (flow for _, _, flow in self.standings if flow not in owed)):
            for head in flow.heads.in_order(now):
                yield head[4]

    def is_first(self, work: OpenWork, now: int) -> bool:
        """Whether it is served next here, or would be if it waited here."""
        first = next(self.in_order(now), work)
        if first is work:
            return True
        place, own = place_of(work), self.flows.get(work.admission.tenant)
        if own and own.heads.count and own.heads.ranks[0] <= place[0]:
            return False
        return (
            first.admission.tenant == work.admission.tenant
            or self.effective_time(place) < self.standings[0][0]
        )

    def is_far_smaller(self, work: OpenWork, now: int) -> bool:
        """Than another tenant's first waiter, so that its turn would be over before that one's."""
        first = next(self.in_order(now), work)
        tenant, ahead = work.admission.tenant, first.admission.tenant
        if (
            tenant == ahead
            or ahead in self.meter.limit.floors
            or 4 * self.cost_of(work) > self.cost_of(first)
        ):
            return False
        return self._finish_time(work) < self._finish_time(first)

    def _finish_time(self, work: OpenWork) -> float:
        weight = self.weights.get(work.admission.tenant, 1)
        return self.effective_time(place_of(work)) + self.cost_of(work) / weight

    def effective_time(self, place: Place) -> float:
        """Of the waiter's tenant, were this waiter its first."""
        flow = self.flows.get(place[4].admission.tenant)
        if flow and flow.heads.count:
            return flow.time - loans.borrowed(self, place)
        time = max(credit.lowest_time(self, place[4]), flow.time if flow else 0.0)
        return time - loans.borrowed(self, place)

    def cost_of(self, work: OpenWork) -> float:
        return self.meter.cost(
            work.expected_use(self.meter), work.duration.typical_ms() or UNKNOWN_DURATION_MS
        )

    def note_served(self, work: OpenWork, number: int, now: int) -> None:
        """Call just before a waiter is granted."""
        flow = self.flows[work.admission.tenant]
        if self.since and self.standings:
            time, head, _ = self.standings[0]
            if head[0] != ABSENT:
                self.level, self.served_at = max(time, self.level), now
                self._cells.changed[self.key] = self
        if flow.tenant in self.meter.limit.floors:
            floors.note_served(flow, work, now)
        if flow.heads.count:
            flow.heads.note_served(work.place, number)
            self._cells.changed[flow.key] = flow

    def note_grant(self, work: OpenWork, cost: float, now: int) -> None:
        """Charge for it, whether it waited or not."""
        flow = self.flow(work.admission.tenant)
        if not flow.heads.count:
            credit.bring_up(flow, credit.lowest_time(self, work))
        if not self._uses_headway(flow, work, cost, now):
            self.charge(flow.tenant, cost - min(cost, self._forgiven(flow, work, now)))
        credit.top_up(flow, work, now)
        if (pace := self.meter.pace) and (
            (self._is_far_ahead(flow) and self._takes_over_its_share(flow, now))
            or credit.crowds(flow, work, now)
        ):
            # Or it would go on taking the headway that floods leave.
            pace.count_as_flood(work.admission, now)
        self._cells.changed[flow.key] = flow
        if self.meter.pace or self.meter.is_timed:
            self._note_passing(work, cost, now)

    def _forgiven(self, flow: Flow, work: OpenWork, now: int) -> float:
        """Work that goes first for being lighter runs up no debt, which it would later repay all at once.

        Its tenant's less urgent waiters do repay it. A duration that is only stated does not count, as most
        of it may be refunded.
        """
        if flow.time <= self.level or (self.meter.is_timed and not work.duration.own.is_trusted):
            return 0
        if self.has_less_urgent(*group_of(work.admission)):
            return 0
        return self.cost_of(work) if flow in loans.lighter(self, [], now) else 0

    def _uses_headway(self, flow: Flow, work: OpenWork, cost: float, now: int) -> bool:
        """Whether it passes a tenant that is held back after a burst, which was not charged either."""
        pace = self.meter.pace
        if pace is None or not self.standings or self._takes_over_its_share(flow, now):
            return False
        time, head, first = self.standings[0]
        return (
            first is not flow
            and time < self.effective_time(place_of(work))
            and first.time < flow.time + cost / self.weights.get(flow.tenant, 1)
            and pace.is_ahead(head[4].admission, now)
            and flow not in loans.not_passed(self)
        )

    def _is_far_ahead(self, flow: Flow) -> bool:
        if not self.standings:
            return False
        per_ms = self.meter.ceiling / self.meter.limit.window_ms / self._weight_with(flow)
        return flow.time > self.standings[0][2].time + _FAR_AHEAD_MS * per_ms

    def _takes_over_its_share(self, flow: Flow, now: int) -> bool:
        """Of the whole rate, and by more than chance. Less is granted while floods are held back."""
        assert self.meter.pace
        part = by_tenant(self.meter.pace.light_use.parts(now))[flow.tenant]
        return part > 1.1 * self.weights.get(flow.tenant, 1) / self._weight_with(flow)

    def _weight_with(self, flow: Flow) -> float:
        """Of the tenants that wait, and of this one."""
        return self.weight if flow.places else self.weight + self.weights.get(flow.tenant, 1)

    def _note_passing(self, work: OpenWork, cost: float, now: int) -> None:
        arrival = work.admission.arrival
        has_passed = any(
            len(lane.places) > _FEW and lane.places[_FEW][3] < arrival
            for flow in self.waiting[:4]
            for lane in islice(flow.backlogs, 4)
        )
        waiting = len(work.lane.places) if hasattr(work, "lane") else 0
        is_light = has_passed and waiting <= _FEW
        if pace := self.meter.pace:
            if is_light:
                pace.spread(now)
            elif waiting > _FEW:
                pace.note_backlog(work.admission, round(waiting * cost), now)
        passed_by = ANYONE if self.has_backlog(work.admission.tenant) else work.admission.tenant
        if passed_by == ANYONE and waiting and work.lane.is_kept_full:
            is_light = False  # Its own tenant's estimates count it as work that is yet to come.
        self.passing.note(self.meter, cost, now, passed_by if is_light else None)
        self._cells.changed[self.key] = self

    def has_backlog(self, tenant: str, rank: int = ABSENT) -> bool:
        """Of that rank, or more urgent."""
        places = self.flows[tenant].places if tenant in self.flows else ()
        return len(places) > _FEW and places[_FEW][0] <= rank

    def has_less_urgent(self, tenant: str, rank: int) -> bool:
        places = self.flows[tenant].places if tenant in self.flows else []
        return bool(places) and places[-1][0] > rank

    def is_flooded_by(self, tenant: str, rank: int) -> bool:
        return self.has_backlog(tenant, rank) and not credit.is_light(self.flows[tenant])

    def charge(self, tenant: str, cost: float) -> None:
        flow = self.flow(tenant)
        flow.time += cost / self.weights.get(tenant, 1)
        self._cells.changed[flow.key] = flow
        if flow.time > self._peak:
            self._peak = flow.time
            self._cells.changed[self.key] = self
        self.rank(flow)

    def end(self, now: int) -> None:
        if self.since:
            self.since, self._ended_at = 0, now
            self._cells.changed[self.key] = self
        self._cells.detach(self, now)
        for flow in self.flows.values():
            self._cells.detach(flow, now)

    def waiters(self) -> list[OpenWork]:
        return [place[4] for flow in self.waiting for place in flow.places]

    def dump(self) -> list[Any]:
        return [
            self.since,
            self.level,
            self._peak,
            self.start,
            self._ended_at,
            self.served_at,
            *astuple(self.passing),
        ]

    def load(self, value: list[Any]) -> None:
        self.since, self.level, self._peak = int(value[0]), value[1], value[2]
        start, ended_at, served_at, at, *sums = value[3:] or (self.level, 0, 0, 0)
        self.served_at = int(served_at)
        self.start, self._ended_at, self.passing = start, int(ended_at), Passing(int(at), *sums)

    def expires_at(self, now: int) -> int:
        # Later than any of its flows, whose times mean nothing without it.
        return now + 400 * DAY_MS if self._peak else now

    def flow(self, tenant: str) -> Flow:
        flow = self.flows.get(tenant)
        if flow is None:
            flow = self.flows[tenant] = Flow(self, tenant)
            self._cells.attach(flow)
        return flow


def charged_ms(expected_ms: int, held_ms: int) -> int:
    """The time that running work has been charged for: it doubles whenever the work outlasts it."""
    return expected_ms << (held_ms // expected_ms).bit_length()


Queues: TypeAlias = dict[Meter, FairQueue]
"""Of the meters that some waiter needs."""
