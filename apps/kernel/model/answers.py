"""An admission as its caller is told of it."""

from datetime import datetime
from typing import Any, Literal, TypeAlias

from msgspec import Struct

from apps.kernel.model.admission import OPEN, Admission, AdmissionState, Verdict
from apps.kernel.model.periods import to_datetime
from apps.kernel.model.requests import Outcome
from apps.kernel.model.values import Priority

Decision: TypeAlias = Literal["ADMIT", "QUEUE", "DEFER", "REJECT"]
PublicState: TypeAlias = Literal[
    "ADMITTED",
    "QUEUED",
    "WAITING_RESOURCE",
    "DEFERRED",
    "SHED",
    "REJECTED",
    "COMPLETED",
    "FAILED",
    "UNKNOWN",
    "CANCELLED",
    "EXPIRED",
    "LEASE_EXPIRED",
]
_DECISIONS: dict[AdmissionState, Decision] = {
    "ADMITTED": "ADMIT",
    "QUEUED": "QUEUE",
    "OFFERED": "QUEUE",
    "DEFERRED": "DEFER",
    "SHED": "DEFER",
}


class LimitRef(Struct, frozen=True, gc=False):
    kind: str
    """The kind of limit, such as a resource's or a budget."""
    id: str
    """The id of the object that sets it."""

    @classmethod
    def named(cls, name: str | None) -> "LimitRef | None":
        return cls(*name.split("/")[:2]) if name else None


class Reservation(Struct, rename="camel", omit_defaults=True, gc=False):
    reservation_id: str | None
    """The id of this hold."""
    resource_id: str
    """The resource to call."""
    quantity: int
    """The requests that it counts as."""
    batch_size: int | None = None
    """The size of batch to send, if the resource has `limits`."""


class Observation(Struct, rename="camel"):
    """What limits in OBSERVE would have answered."""

    decision: Decision
    """The decision that they would have given."""
    reason: str
    """Its reason."""
    limited_by: LimitRef | None
    """The limit that would have bound."""


class ModeGranted(Struct):
    """The reduced mode of its capability that the work is to run in, and what it must still deliver."""

    id: str
    """The mode's id in its capability."""
    minimum: str
    """The least that the work must still deliver."""


class Answer(Struct, rename="camel"):
    admission_id: str | None
    """Null for a dry run."""
    decision: Decision
    """Whether the work may run now. Anything that has ended says `REJECT`."""
    state: PublicState
    """With `ADMIT` it is `ADMITTED`. With `QUEUE` it is `QUEUED`, or `WAITING_RESOURCE` if its resource is
    down and nothing can stand in. With `DEFER` it is `DEFERRED`, or `SHED` if it was pushed out of the queue.
    With `REJECT` it is `REJECTED`, or says how it ended."""
    execution_id: str | None
    """The execution that it belongs to."""
    tenant_id: str
    """The tenant that asked."""
    priority: Priority
    """The priority that applies to it."""
    deadline: datetime | None
    """The deadline that applies to it."""
    resource_snapshot_version: str
    """The configuration's revision, and the decision's place in the records."""
    references: dict[str, Any] | None
    """As in the request."""
    reservations: list[str]
    """The ids of its holds."""
    grants: list[Reservation]
    """Each resource held. After a pool or a fallback, this says which to call."""
    omitted: tuple[str, ...]
    """The optional requirements that were left out."""
    mode: Literal["FULL", "REDUCED"]
    """`REDUCED` if it was granted less than it asked for."""
    preserved: bool
    """Whether the work is kept here, running or waiting. Deferred work is the caller's to keep."""
    reason: str | None = None
    """Why it is not running."""
    limited_by: LimitRef | None = None
    """The limit that binds, or that has cut its lease short."""
    expires_at: datetime | None = None
    """When its lease or offer ends, or it leaves the queue."""
    estimated_start_at: datetime | None = None
    """When a waiter should start. It is null while no duration is known."""
    estimated_completion_at: datetime | None = None
    """When a waiter should have finished."""
    queue_position: int | None = None
    """A waiter's place in the queue."""
    retryable: bool = False
    """Whether to ask again."""
    retry_after_ms: int | None = None
    """Ask again no sooner than this. A DEFER also sets `Retry-After`."""
    replayed: bool = False
    """Its idempotency key was already known."""
    outcome: Outcome | None = None
    """What was reported."""
    observed: Observation | None = None
    """What a limit in `OBSERVE` would have said."""
    valid_for_ms: int | None = None
    """The time left to its deadline."""
    alternatives: list[str] | None = None
    """Stand-ins with room that the caller may ask for instead."""
    passed_over: dict[str, str] | None = None
    """In a dry run: the members of a pool or fallback that would not be used, and why."""
    max_children: int | None = None
    """How far it may fan out before its children are shed, while a resource of its is overloaded."""
    plan_id: str | None = None
    """The plan that it is a step of."""
    item_id: str | None = None
    """The item of that plan."""
    step_id: str | None = None
    """The step of that plan."""
    attempt: int | None = None
    """Which attempt at that step it is."""
    max_output_tokens: int | None = None
    """With `fitToBudget`, the output that the money held pays for."""
    job_id: str | None = None
    """The job that it has been handed over to."""
    trace_id: str | None = None
    """The trace that asked for it."""
    work_class: str | None = None
    """The class that the operator's rules put it in."""
    reduced_mode: ModeGranted | None = None
    """The reduced mode in which the work must be done."""
    item_ids: list[str] | None = None
    """Of a plan's step: all the items that it is for. `itemId` is the first."""


def decision_in(state: AdmissionState) -> Decision:
    return _DECISIONS.get(state, "REJECT")


def as_stored(admission: Admission, now: int) -> Answer:
    state, request = admission.state, admission.request
    answer = Answer(
        admission.id,
        _DECISIONS.get(state, "REJECT"),
        "QUEUED" if state == "OFFERED" else state,
        request.execution_id,
        admission.tenant,
        admission.priority,
        None,
        f"{admission.revision}.{admission.grant_number or admission.arrival}",
        request.references,
        [],
        [],
        admission.omitted,
        "REDUCED" if admission.omitted or admission.mode else "FULL",
        state in OPEN,
    )
    answer.trace_id = request.trace_id
    if admission.deadline or admission.work_class or admission.step or admission.mode or admission.observed:
        _add_particulars(answer, admission, now)
    if answer.preserved:
        answer.expires_at = to_datetime(admission.expires_at)
        if admission.lease_limit:
            answer.limited_by = LimitRef.named(admission.lease_limit)
    if state == "ADMITTED":
        answer.max_output_tokens, answer.job_id = admission.most_output, admission.job
        for line in admission.lines:
            hold_id, batch_size = f"{admission.id}:{line.resource}", admission.batch_sizes.get(line.resource)
            answer.reservations.append(hold_id)
            answer.grants.append(Reservation(hold_id, line.resource, line.quantity, batch_size))
    elif state == "OFFERED":
        answer.reason, answer.estimated_start_at, answer.queue_position = "OFFERED", to_datetime(now), 1
    elif admission.verdict:
        _add_refusal(answer, admission.verdict, now)
    elif state != "QUEUED":
        report = admission.reconciliation or admission.report
        answer.reason, answer.outcome = state, report.outcome if report else None
    return answer


def _add_particulars(answer: Answer, admission: Admission, now: int) -> None:
    answer.work_class = admission.work_class
    if admission.deadline:
        answer.deadline = to_datetime(admission.deadline)
        answer.valid_for_ms = max(0, admission.deadline - now)
    if step := admission.step:
        answer.plan_id, answer.item_id, answer.step_id = step.plan_id, step.item_id, step.step_id
        answer.attempt, answer.item_ids = step.attempt, [item_id for _, item_id in step.items]
    if mode := admission.mode:
        answer.reduced_mode = ModeGranted(mode.id, mode.minimum)
    if observed := admission.observed:
        answer.observed = Observation(
            decision_in(observed.state), observed.reason, LimitRef.named(observed.limit)
        )


def _add_refusal(answer: Answer, verdict: Verdict, now: int) -> None:
    answer.reason, answer.limited_by = verdict.reason, LimitRef.named(verdict.limit)
    if verdict.retry_at is not None and verdict.state == "QUEUED":
        answer.estimated_start_at = to_datetime(verdict.retry_at)
    elif verdict.retry_at is not None:
        answer.retryable, answer.retry_after_ms = True, max(0, verdict.retry_at - now)
