"""Choosing one of a capability's reduced modes for new work, in place of the full work.

The band of the full work's resources calls for the first mode at ATTENTION, the second at RESTRICTION and the
last at PROTECTION. The first that can start at once is taken, unless it is richer than that and needs a
strained resource. If none can, the work waits in the mode called for. With no band, the modes are tried only
where the full work would be turned away for lack of room or time, or a resource of its is down or
unreliable. A mode that this work may never use, for its trust say, is not counted.
"""

from copy import copy

from apps.kernel.admitting.decision import Grant, Wait, decide
from apps.kernel.health.bands import BandName
from apps.kernel.model.admission import Mode, Verdict
from apps.kernel.model.problems import Problem
from apps.kernel.model.schema import ReducedMode
from apps.kernel.routing.binding import bind, is_out_of_reach
from apps.kernel.routing.fitness import is_unfit_for_good
from apps.kernel.scheduler.open_work import OpenWork
from apps.kernel.scheduler.shedding import strained
from apps.kernel.state.state import State

_MODE_CALLED_FOR: dict[BandName, int] = {"ATTENTION": 0, "RECOVERY": 0, "RESTRICTION": 1, "PROTECTION": 99}
_PASSING_TROUBLE = (
    "RESOURCE_SATURATED",
    "RESOURCE_UNAVAILABLE",
    "RELIABILITY_TOO_LOW",
    "QUEUE_FULL",
    "LOAD_SHED",
    "DEADLINE_EXCEEDED",
)


def in_its_mode(state: State, full: OpenWork) -> OpenWork:
    """Changes nothing. CRITICAL and protected work is never reduced."""
    admission = full.admission
    capability = state.catalog.capabilities.get(admission.request.capability or "")
    modes = capability.reduced_modes if capability else ()
    if not modes or admission.priority == "CRITICAL" or admission.is_protected:
        return full
    bands = [_MODE_CALLED_FOR[gate.condition.announced_band] for gate in strained(full.hold.gates)]
    if not bands and not _has_no_way(state, full):
        return full
    usable = [work for mode in modes if (work := _work_in(state, full, mode))]
    called_for, waiting = min(max(bands, default=0), len(usable) - 1), None
    for index, work in enumerate(usable):
        if index < called_for and strained(work.hold.gates):
            continue
        decision = decide(state, work)
        if isinstance(decision, Grant):
            return work
        if index >= called_for and isinstance(decision, Wait) and not _is_down(state, work):
            waiting = waiting or work
    return waiting or full


def _has_no_way(state: State, work: OpenWork) -> bool:
    decision = decide(state, work)
    if isinstance(decision, Verdict):
        return decision.reason in _PASSING_TROUBLE
    return isinstance(decision, Wait) and _is_down(state, work)


def _is_down(state: State, work: OpenWork) -> bool:
    return any(is_out_of_reach(state, gate, work.admission.who) for gate in work.hold.gates)


def _work_in(state: State, full: OpenWork, mode: ReducedMode) -> OpenWork | None:
    """None if this caller cannot use it, or if it would leave out a person."""
    admission = copy(full.admission)
    admission.mode, admission.batch_sizes = Mode(mode.id, mode.minimum), {}
    try:
        demand = state.demands.of(admission)
        work = bind(state, admission, demand) if demand.choices else OpenWork.asking(admission, demand)
    except Problem:
        return None
    if is_unfit_for_good(state, work):
        return None
    admission.picks = work.demand.picks
    currencies = {line.currency for each in (full, work) for line in each.hold.lines if line.money}
    if admission.request.max_cost is not None and len(currencies) > 1:
        return None
    return work if _people_in(state, full) <= _people_in(state, work) else None


def _people_in(state: State, work: OpenWork) -> set[str]:
    return {
        each for each in work.demand.named_resources if state.catalog.resources[each].spec.type == "HUMAN"
    }
