"""Moving waiters: away from a resource that has failed, and to one that has room to spare."""

from collections.abc import Callable
from itertools import islice

from apps.kernel.model.admission import Admission
from apps.kernel.model.problems import Problem
from apps.kernel.model.records import SYSTEM, Detail
from apps.kernel.model.values import SECOND_MS
from apps.kernel.routing.binding import bind, candidates, is_out_of_reach
from apps.kernel.routing.fitness import unfit_refusal
from apps.kernel.scheduler.fit import blocker_of, refusal_of
from apps.kernel.scheduler.open_work import OpenWork
from apps.kernel.state.state import State

_LANES_TRIED = 16


def rescue(state: State, admission: Admission) -> bool:
    """Queue a waiter that its resource has just refused on another, if one will have it."""
    if not admission.picks:
        return False
    try:
        work = bind(state, admission, state.demands.of(admission))
    except Problem:
        return False
    if work.demand.picks == admission.picks or refusal_of(work.hold.binding, state.now):
        return False
    if unfit_refusal(state, work, work.hold):
        return False
    _enqueue(state, work)
    return True


def reroute(state: State, dispatch: Callable[[], None]) -> None:
    """Call when every meter has served its own waiters."""
    flexible = state.lanes.flexible
    while state.freed:
        gate, _ = state.freed.popitem()
        if flexible and state.meters.has_room(gate, state.now):
            for group in state.catalog.groups_reaching(gate.limit.id):
                state.to_reroute.setdefault(group, False)
    while state.to_reroute and not state.journal.is_full:
        group = next(iter(state.to_reroute))
        if state.to_reroute[group]:
            _evacuate(state, group)
            dispatch()
        while _steal(state, group) and not state.journal.is_full:
            dispatch()
        if not state.journal.is_full:
            del state.to_reroute[group]


def _evacuate(state: State, group: str) -> None:
    """Waiters are spread over the other queues first, and only then served, so that fair share decides."""
    for lane in list(state.lanes.flexible.get(group, ())):
        while lane.places and not state.journal.is_full:
            work = lane.places[0][4]
            if not _is_misplaced(state, work):
                break
            moved = bind(state, work.admission, state.demands.of(work.admission), to_wait=True)
            if _is_misplaced(state, moved):
                break
            _move(state, work, moved)


def _steal(state: State, group: str) -> bool:
    """Give one waiter to a resource that can serve it now. Lanes of one priority take turns."""
    lanes = state.lanes.flexible.get(group, {})
    has_alternatives = False
    for lane in sorted(islice(lanes, _LANES_TRIED), key=lambda lane: lane.places[0][0]):
        lanes[lane] = lanes.pop(lane)
        work = lane.places[0][4]
        moved = bind(state, work.admission, state.demands.of(work.admission))
        # A member that is down says so itself when it returns; one that is off duty does not.
        has_alternatives = has_alternatives or any(
            not state.meters.gate(member).stopped_until(state.now) for member, _ in moved.passed_over or ()
        )
        if moved.demand.picks != work.demand.picks and not blocker_of(
            state.fences, moved, moved.hold.binding, state.now
        ):
            _move(state, work, moved)
            return True
    if has_alternatives:
        # Time alone, in a rate window say, can free a member that no waiter is watching.
        state.reroute_timers.set_earlier(group, state.now + SECOND_MS)
    return False


def _is_misplaced(state: State, work: OpenWork) -> bool:
    """On a resource that is down or no longer fit for it, or on a fallback that is no longer called for."""
    who = work.admission.who
    for choice, pick in zip(work.demand.choices, work.demand.picks, strict=True):
        gate = state.meters.gate(pick)
        is_selective = choice.primary or choice.standard or choice.pool.health_policy == "HEALTHY_ONLY"
        if is_out_of_reach(state, gate, who) or (is_selective and gate not in candidates(state, choice, who)):
            return True
    return False


def _move(state: State, work: OpenWork, moved: OpenWork) -> None:
    state.dequeue(work)
    _enqueue(state, moved)


def _enqueue(state: State, work: OpenWork) -> None:
    admission = work.admission
    admission.picks = work.demand.picks
    detail = Detail(state.catalog.revision, chosen=admission.picks, passed_over=work.passed_over)
    state.journal.record(admission, "move", SYSTEM, state.now, detail)
    work.passed_over = None
    state.enqueue(work)
