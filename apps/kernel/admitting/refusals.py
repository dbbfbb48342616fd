"""What a refusal sets off, and what else its caller might ask for."""

from apps.kernel.charging.charges import warn
from apps.kernel.model.admission import Verdict
from apps.kernel.model.requests import Caller
from apps.kernel.model.values import MINUTE_MS, SECOND_MS
from apps.kernel.monitoring.reviews import announce
from apps.kernel.routing.binding import is_out_of_reach
from apps.kernel.routing.fitness import shortfalls
from apps.kernel.scheduler.open_work import OpenWork
from apps.kernel.state.state import State


def note_refusal(state: State, work: OpenWork, verdict: Verdict) -> None:
    for counter, amount in work.hold.counters:
        if counter.limit.name == verdict.limit and amount <= counter.ceiling:
            warn(state, counter, is_refusing=verdict.reason in ("QUOTA_EXCEEDED", "BUDGET_EXCEEDED"))
    for gate in work.hold.gates:
        if gate.limit.name != verdict.limit or verdict.reason not in ("LOAD_SHED", "QUEUE_FULL"):
            continue
        condition, queue = gate.condition, gate.rules.spec.queue
        if condition.band.calm_since:
            condition.band.shed += 1
            gate.save()
        state.reviews.set_earlier(gate, state.now + SECOND_MS)
        is_escalated = verdict.reason == "QUEUE_FULL" and queue.overflow_strategy == "ESCALATE"
        if is_escalated and state.now >= condition.escalated_at + MINUTE_MS:
            condition.escalated_at = state.now
            gate.save()
            announce(state, gate, "QUEUE_THRESHOLD_EXCEEDED", queueDepth=queue.max_depth, escalated=True)


def alternatives(state: State, caller: Caller, work: OpenWork) -> list[str]:
    """Stand-ins that have room now and that the caller may ask for by name."""
    return [
        member
        for choice in work.demand.choices
        if choice.primary
        for unfit in [shortfalls(state, choice, work.admission.who)]
        for member in choice.members
        if member not in work.demand.picks
        and member not in unfit
        and (not caller.is_limited or caller.reaches(None, {member}))
        and state.meters.has_room(state.meters.gate(member), state.now)
        and not is_out_of_reach(state, state.meters.gate(member), work.admission.who)
    ]
