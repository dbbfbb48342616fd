"""Who waits, why, and until when."""

from heapq import merge, nsmallest
from itertools import islice

from msgspec import Struct

from apps.kernel.admitting.answering import answer_for
from apps.kernel.model.admission import Stoppage
from apps.kernel.model.answers import Answer
from apps.kernel.model.figures import Figures
from apps.kernel.plans.reviews import resources_of
from apps.kernel.queries.query import query
from apps.kernel.scheduler.fit import waits_for
from apps.kernel.scheduler.open_work import OpenWork
from apps.kernel.state.figures import figures_of
from apps.kernel.state.state import State


class Waiter(Struct):
    answer: Answer
    resources: list[str]
    since: int
    stoppage: Stoppage | None


class Queue(Struct):
    total: int
    waiters: list[Waiter]
    """The first few of each tenant, by place in line."""


@query
def queue(state: State, resource_id: str | None, tenants: frozenset[str] | None, most: int) -> Queue:
    if resource_id and resource_id not in state.catalog.resources:
        return Queue(0, [])
    by_tenant = {
        tenant: lanes
        for tenant, lanes in state.lanes.by_tenant(
            state.meters.gate(resource_id) if resource_id else None
        ).items()
        if tenants is None or tenant in tenants
    }
    in_turn = (
        (depth / state.catalog.weights.get(tenant, 1), place)
        for tenant, lanes in by_tenant.items()
        for depth, place in enumerate(islice(merge(*lanes), max(2, 4 * most // len(by_tenant))))
    )
    waiters = [_waiter(state, place[4]) for _, place in nsmallest(most, in_turn)]
    waiters.sort(key=lambda waiter: waiter.answer.queue_position or 0)
    return Queue(sum(len(places) for lanes in by_tenant.values() for places in lanes), waiters)


def _waiter(state: State, work: OpenWork) -> Waiter:
    resources = [line.resource for line in work.hold.lines if line.asked]
    return Waiter(answer_for(state, work.admission), resources, work.admission.since, _stoppage(state, work))


def _stoppage(state: State, work: OpenWork) -> Stoppage | None:
    return waits_for(state.fences, work, state.now).delay(state.now).stoppage


@query
def needs_of_waiter(state: State, admission_id: str) -> tuple[list[str], list[Figures], Stoppage | None]:
    """Its resources, each of its limits as that stands now, and why one takes no work."""
    if (work := state.open.get(admission_id)) is None:
        return [], [], None
    limits = [figures_of(state, *need) for need in work.hold.checked]
    return (
        resources_of(state, work),
        limits,
        _stoppage(state, work) if work.admission.state == "QUEUED" else None,
    )
