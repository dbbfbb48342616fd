"""Deciding scheduled requests as their time comes."""

from collections.abc import Callable
from itertools import islice

from apps.kernel.admitting.decision import decide
from apps.kernel.admitting.lifecycle import Lifecycle
from apps.kernel.admitting.new_requests import ready_to_decide
from apps.kernel.model.admission import Admission, Verdict
from apps.kernel.model.problems import Problem
from apps.kernel.model.records import SYSTEM, Detail
from apps.kernel.state.state import State

_MOST_A_TURN = 200
"""So that a turn stays short. The rest is due at once, in the next."""


def decide_those_due(state: State, lifecycle: Lifecycle, dispatch: Callable[[], None]) -> None:
    for admission in islice(state.scheduled.due(state.now), _MOST_A_TURN):
        _decide(state, lifecycle, admission)
        dispatch()


def _decide(state: State, lifecycle: Lifecycle, admission: Admission) -> None:
    now, expires_at = state.now, admission.expires_at
    try:
        work = ready_to_decide(state, admission, state.demands.of(admission))
    except Problem:
        retired = Verdict("REJECTED", "RESOURCE_RETIRED")
        lifecycle.end_unstarted(admission, retired, "end", SYSTEM, Detail(state.catalog.revision))
        return
    if not admission.request.not_before:
        # Its wait for the window was a part of its `maxWaitMs`.
        admission.expires_at = min(admission.expires_at, expires_at)
    if admission.relatives:
        state.families.withdraw(admission)
    decision = decide(state, work)
    if not (isinstance(decision, Verdict) and decision.state == "QUEUED"):
        admission.verdict, admission.revision = None, state.catalog.revision
        admission.decided_at = admission.since = now
        admission.arrival = state.journal.record(admission, "due", SYSTEM, now).number
        state.journal.has_moved_waiters = True
    lifecycle.carry_out(SYSTEM, work, decision)
