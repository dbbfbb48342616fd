"""What a caller is told of open work: why it waits, until when, and how far it may fan out."""

from apps.kernel.admitting.decision import expected_start, waiting_verdict
from apps.kernel.limits.gates import CircuitGate
from apps.kernel.model.admission import Admission
from apps.kernel.model.answers import Answer, LimitRef, as_stored
from apps.kernel.model.periods import to_datetime
from apps.kernel.model.values import LAST_TIME
from apps.kernel.scheduler.estimate import Estimate
from apps.kernel.scheduler.fit import waits_for
from apps.kernel.scheduler.open_work import OpenWork
from apps.kernel.scheduler.reserved_room import CAPACITY_RESERVED
from apps.kernel.scheduler.shedding import most_children
from apps.kernel.state.state import State


def answer_for(state: State, admission: Admission, expected: Estimate | None = None) -> Answer:
    answer = as_stored(admission, state.now)
    if work := state.open.get(admission.id):
        add_outlook(state, answer, work, expected)
    return answer


def add_outlook(state: State, answer: Answer, work: OpenWork, expected: Estimate | None) -> None:
    """What only the live state can tell."""
    if work.admission.state == "ADMITTED":
        for gate in work.hold.gates:
            if gate.condition.announced_band != "NORMAL":
                answer.max_children = most_children(work.hold.gates)
    elif work.admission.state == "QUEUED":
        _add_wait(state, answer, work, expected or expected_start(state, work, work.place))


def _add_wait(state: State, answer: Answer, work: OpenWork, expected: Estimate) -> None:
    now = state.now
    blocker = waits_for(state.fences, work, now)
    verdict = waiting_verdict(state, work, blocker, expected)
    answer.reason, answer.limited_by = verdict.reason, LimitRef.named(verdict.limit)
    answer.queue_position = expected.position
    if isinstance(blocker, CircuitGate) and blocker.is_down(now):
        answer.state = "WAITING_RESOURCE"
    if expected.start_at is not None and verdict.reason != CAPACITY_RESERVED:
        start_at = min(expected.start_at, LAST_TIME)
        answer.estimated_start_at = to_datetime(start_at)
        if (duration_ms := work.duration.expected_ms()) is not None:
            answer.estimated_completion_at = to_datetime(min(work.ends_at(start_at, duration_ms), LAST_TIME))
