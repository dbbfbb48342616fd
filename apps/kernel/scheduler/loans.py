"""Urgent work borrows from its tenant's future share, and unhurried work lends.

A loan is counted in rounds, a round being the whole meter for one typical job. It changes no virtual time,
so no priority wins a lasting share. And it passes only backlogs: a tenant that could be granted all that it
waits for, and still have had less than the borrower, goes first. Light work is no backlog: see `credit`.

No loan or credit puts a tenant before light work that has lately taken clearly less. A tenant is judged by
its most urgent waiter, and by its work that is at least as urgent. So its chat is light work to other
tenants' floods, whatever its own batch takes.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, NamedTuple

from apps.kernel.health.durations import UNKNOWN_DURATION_MS
from apps.kernel.limits.light_use import CLEARLY_MORE, MOST_PART, Group
from apps.kernel.limits.slots import Gauge
from apps.kernel.model.values import SECOND_MS
from apps.kernel.scheduler import credit
from apps.kernel.scheduler.flows import Flow
from apps.kernel.scheduler.open_work import Place
from apps.kernel.scheduler.order import ABSENT, EARNED

if TYPE_CHECKING:
    from apps.kernel.scheduler.fair_share import FairQueue

_ROUNDS_BY_RANK = (4, 2, 0, -1, -2, -(10**6))
_ROUNDS_FOR_NEAR_DEADLINE = 2
_MOST_PASSED = 32
"""How many tenants behind a borrower light work is looked for."""


def borrowed(queue: FairQueue, place: Place) -> float:
    work = place[4]
    admission = work.admission
    rounds = _ROUNDS_BY_RANK[place[0]]
    if rounds > 0 and admission.decided_at + work.demand.terms.aging_ms <= queue.served_at:
        rounds = 0  # Urgent work that has waited this long is a backlog, which pays its loan back.
    if admission.deadline and admission.deadline <= admission.decided_at + work.demand.terms.max_wait_ms:
        rounds += _ROUNDS_FOR_NEAR_DEADLINE
    loan = rounds * round_of(queue, place) if rounds else 0.0
    flow = queue.flows.get(admission.tenant)
    if flow and any(place[0] < rank < ABSENT for rank in flow.heads.ranks):
        # Its tenant's less urgent work has used up the credit, and what light work would have saved.
        credits = credit.SAVED_CREDITS if _passes_its_own(queue, admission.tenant, place[0]) else 1
        loan += credits * credit.credit_for(queue, work)
    return loan


def round_of(queue: FairQueue, place: Place) -> float:
    meter = queue.meter
    if meter.is_timed:
        return meter.ceiling * (place[4].duration.common_ms() or UNKNOWN_DURATION_MS)
    # A day's allowance is no round: there, it is one request.
    return meter.ceiling if 0 < meter.limit.window_ms <= SECOND_MS else place[4].hold.amount_of(meter) or 1


def not_passed(queue: FairQueue) -> list[Flow]:
    """The tenants that go before the one that stands first."""
    _, first, lead = queue.standings[0]
    is_light = credit.is_light(lead) or _passes_its_own(queue, lead.tenant, first[0])
    return [
        flow
        for time, head, flow in queue.standings[1:_MOST_PASSED]
        if flow.time <= lead.time and head[0] != ABSENT and _passes(flow, time, lead, is_lead_light=is_light)
    ]


def _passes_its_own(queue: FairQueue, tenant: str, rank: int) -> bool:
    """Whether the tenant has few waiters so urgent, and a backlog behind them."""
    return queue.has_backlog(tenant) and not queue.has_backlog(tenant, rank)


def _passes(flow: Flow, effective_time: float, lead: Flow, *, is_lead_light: bool) -> bool:
    """Between light work and a flood, the light work does."""
    if credit.is_light(flow) != is_lead_light:
        return not is_lead_light
    # Light work begins at the level, which is ahead of a lender by all that it lends.
    time = max(flow.time, effective_time) if is_lead_light else flow.time
    return time + asked_by(flow) <= lead.time


def asked_by(flow: Flow) -> float:
    """The virtual time that all of a tenant's waiters will cost."""
    if not flow.places:
        return 0
    meter, first = flow.queue.meter, flow.places[0][4]
    count = len(flow.places) * max(1, flow.mean_use()) / (first.expected_use(meter) or 1)
    if isinstance(meter, Gauge) and first.duration.is_guessed and not meter.held_by(flow.tenant):
        count = 1  # Its first jobs, one at a time, will show whether it is light.
    return count * flow.queue.cost_of(first) / flow.weight


class _Taken(NamedTuple):
    """By one tenant's work of some rank or more urgent, for its weight."""

    lately: float
    held: float
    """Use of slots is learned only as jobs end, which alone would let a new flood take them all."""
    is_light: bool
    is_repaid: bool
    """Then going first wins it nothing, so it need not have taken clearly less."""

    def passes(self, other: _Taken) -> bool:
        return (
            self.is_light
            and self.lately * (1 if self.is_repaid else CLEARLY_MORE) < (other.lately or other.held)
            and self.held < max(other.lately, other.held)
        )


def lighter(queue: FairQueue, first: list[Flow], now: int) -> list[Flow]:
    """Those that pass all who stand before them, the lightest first."""
    if not (parts := _steady_parts(queue, now)):
        return []
    found: dict[Flow, float] = {}
    before: list[_Taken] = []
    for flow in dict.fromkeys([*first, *(flow for _, _, flow in queue.standings[:_MOST_PASSED])]):
        taken = _taken_by(_first_of(flow), queue, parts)
        if before and all(map(taken.passes, before)):
            if _first_of(flow)[1] != ABSENT:
                found[flow] = taken.lately
        elif taken.lately or taken.held:
            before.append(taken)
        else:
            break
    return sorted(found, key=found.__getitem__)


def passed_by(group: Group, queue: FairQueue, flows: Iterable[Flow], now: int) -> list[Flow]:
    parts = _steady_parts(queue, now)
    taken = _taken_by(group, queue, parts)
    if not taken.is_light:
        return []
    return [each for each in flows if taken.passes(_taken_by(_first_of(each), queue, parts))]


def left_to_backlogs(queue: FairQueue, flows: Iterable[Flow], passing: float, now: int) -> dict[Flow, float]:
    """Of each tenant's share, the part that its own light work leaves to its backlog.

    Light work takes the part `passing` of the meter, and that of tenants with no backlog comes off the top.
    """
    parts, whole = _steady_parts(queue, now), queue.meter.ceiling if queue.meter.is_timed else 1
    own_light: dict[Flow, float] = {}
    for flow in flows:
        if queue.has_backlog(flow.tenant):
            taken = _taken_by((flow.tenant, flow.places[credit.REQUESTS][0] - 1), queue, parts)
            own_light[flow] = taken.lately * flow.weight / whole if taken.is_light else 0
    shared = (1 - max(0, passing - sum(own_light.values()))) / (sum(each.weight for each in own_light) or 1)
    return {flow: max(EARNED, 1 - part / (shared * flow.weight)) for flow, part in own_light.items()}


def _first_of(flow: Flow) -> Group:
    return flow.tenant, flow.standing[1][0] if flow.standing else ABSENT


def _steady_parts(queue: FairQueue, now: int) -> Mapping[Group, float]:
    """A second's use is mostly chance."""
    use = credit.use_of(queue.meter)
    return use.steady(now) if use and use.window_ms > SECOND_MS else {}


def _taken_by(group: Group, queue: FairQueue, parts: Mapping[Group, float]) -> _Taken:
    tenant, rank = group
    meter, weight = queue.meter, queue.weights.get(tenant, 1)
    part = sum(parts.get((tenant, each), 0) for each in range(rank + 1))
    held = meter.held_by(tenant, rank) if isinstance(meter, Gauge) else 0
    if held > 2 * part > 0 and queue.is_flooded_by(tenant, rank):
        part = held  # Few jobs of a new flood have ended.
    is_light = 0 < part <= MOST_PART * (meter.ceiling if meter.is_timed else 1)
    return _Taken(part / weight, held / weight, is_light, queue.has_less_urgent(tenant, rank))
