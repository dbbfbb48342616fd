"""A review waits in the queue, holding nothing, until a reviewer comes for it.

A claim gets the most urgent that has room: by priority, deadline and risk, then tenants in turn, then age.
"""

from collections.abc import Iterable, Iterator
from heapq import heapify, heappop, heappush

from msgspec.structs import replace

from apps.kernel.admitting.decision import Wait
from apps.kernel.admitting.lifecycle import Lifecycle
from apps.kernel.limits.reviewers import AWAITING_REVIEWER
from apps.kernel.model.problems import Problem
from apps.kernel.model.values import NEVER, RANK
from apps.kernel.routing.binding import bind
from apps.kernel.scheduler.estimate import Estimate
from apps.kernel.scheduler.fit import blocker_of
from apps.kernel.scheduler.open_work import OpenWork
from apps.kernel.state.state import State


def set_aside(state: State, work: OpenWork) -> tuple[OpenWork, Wait]:
    """A review that has just been asked for and not refused, as one that waits for a reviewer."""
    admission = work.admission
    admission.awaits_reviewer = True
    waiter = OpenWork.asking(admission, state.demands.of(admission, work.demand.picks))
    return waiter, Wait(AWAITING_REVIEWER, Estimate(None, state.now, 1, None), ())


def claimable(state: State, untaken: list[OpenWork]) -> int:
    """How many of one step's reviews there is room for."""
    work = _as_taken(state, untaken[0]) if untaken else None
    if work is None or blocker_of(state.fences, work, work.hold.binding, state.now):
        return 0
    rooms = (meter.room(state.now) // amount for meter, amount in work.hold.binding if amount)
    return max(1, min(len(untaken), *rooms))


def resources_of(state: State, waiter: OpenWork) -> list[str]:
    """Those that it would use. A review holds none until it is taken."""
    work = _as_taken(state, waiter) if waiter.admission.awaits_reviewer else waiter
    return [line.resource for line in work.hold.lines] if work else []


def grant_most_urgent(
    state: State, lifecycle: Lifecycle, shelves: Iterable[dict[OpenWork, None]]
) -> Iterator[OpenWork]:
    """Each is granted as it is asked for, as an offer for the caller to collect."""
    heap = [_first_of(state, shelf) for shelf in shelves]
    heapify(heap)
    blocked: set[object] = set()
    while heap:
        urgency, waiter, shelf = heappop(heap)
        if waiter.lane in blocked:
            continue
        if urgency != _urgency(state, waiter):  # Its tenant has had a turn since.
            heappush(heap, _first_of(state, shelf))
            continue
        work = _as_taken(state, waiter)
        blocker = work and blocker_of(state.fences, work, work.hold.binding, state.now)
        if work is None or blocker:
            blocked.add(waiter.lane)
            is_contended = blocker and blocker.can_be_fenced and state.lanes.is_blocking(blocker)
            if not (work and is_contended) or waiter.admission.tenant in state.plans.reviews_in_line:
                continue
        work = _put_in_line(state, waiter, work)
        if blocker:
            continue  # Other work would take each place as it came free, so this one queues with it.
        lifecycle.grant_waiter(work)
        if work.admission.state == "OFFERED":
            yield work
        if shelf:
            heappush(heap, _first_of(state, shelf))


def _first_of(
    state: State, shelf: dict[OpenWork, None]
) -> tuple[tuple[float, ...], OpenWork, dict[OpenWork, None]]:
    """One that was handed back keeps its place."""
    first = min(shelf, key=lambda each: (step.attempt, step.item) if (step := each.admission.step) else ())
    return _urgency(state, first), first, shelf


def _urgency(state: State, waiter: OpenWork) -> tuple[float, ...]:
    admission = waiter.admission
    turn = state.meters.reviewers.turn_of(admission.tenant)
    return RANK[admission.priority], admission.deadline or NEVER, -admission.risk, turn, admission.arrival


def _as_taken(state: State, waiter: OpenWork) -> OpenWork | None:
    """A copy, on a member that has room if any has. None if an edit has just left it no place."""
    admission = replace(waiter.admission, awaits_reviewer=False)
    try:
        return bind(state, admission, state.demands.of(admission))
    except Problem:
        return None


def _put_in_line(state: State, waiter: OpenWork, taken: OpenWork) -> OpenWork:
    admission = waiter.admission
    state.meters.reviewers.note_served(admission.tenant)
    state.dequeue(waiter)
    admission.awaits_reviewer, admission.picks = False, taken.demand.picks
    taken.admission = admission
    state.journal.change(admission)
    state.enqueue(taken)
    return taken
