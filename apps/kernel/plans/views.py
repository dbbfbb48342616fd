"""A plan and its items, as their callers are told of them."""

from collections import Counter
from datetime import datetime
from typing import Any, Literal, TypeAlias

from msgspec import Struct

from apps.kernel.model.answers import Decision, LimitRef
from apps.kernel.model.money import to_decimal
from apps.kernel.model.periods import to_datetime
from apps.kernel.model.plan_requests import Route
from apps.kernel.model.plans import ENDED, Approval, Item, ItemStep, PlanState, StepState, result_of
from apps.kernel.model.values import Priority
from apps.kernel.plans import reviews
from apps.kernel.plans.course import condition_of
from apps.kernel.plans.forecast import forecast
from apps.kernel.plans.items import items_in
from apps.kernel.state.plan import Plan
from apps.kernel.state.state import State

ItemState: TypeAlias = Literal[
    "PENDING", "QUEUED", "RUNNING", "UNKNOWN", "COMPLETED", "DECLINED", "FAILED", "SKIPPED", "CANCELLED"
]


class Bottleneck(Struct, rename="camel"):
    resource_id: str
    step_id: str
    limited_by: LimitRef | None
    limit: str | None
    """Which of the resource's limits, such as `maxConcurrency`."""

    @classmethod
    def of(cls, found: tuple[str, str, str] | None) -> "Bottleneck | None":
        if found is None:
            return None
        resource_id, step_id, name = found
        return cls(resource_id, step_id, LimitRef.named(name), "".join(name.split("/")[2:]) or None)


class Counts(Struct, rename="camel"):
    """`pending` waits for earlier steps or for the window; `queued` for capacity or for a worker."""

    pending: int = 0
    queued: int = 0
    running: int = 0
    unknown: int = 0
    completed: int = 0
    declined: int = 0
    failed: int = 0
    skipped: int = 0
    cancelled: int = 0


class StepView(Counts, rename="camel", kw_only=True):
    id: str
    after: tuple[str, ...]
    routes: list[Route]
    """In order of preference."""
    route: int
    """The one in use."""
    is_review: bool
    claimable: int
    """Of those queued, the ones that a worker could take now."""
    is_unattended: bool
    reason: str | None
    limited_by: LimitRef | None
    estimated_duration_ms: int | None
    """Of one run, when the plan was accepted."""
    mean_duration_ms: int | None
    started_at: datetime | None
    ended_at: datetime | None


class PlanView(Struct, rename="camel", kw_only=True):
    plan_id: str
    decision: Decision
    state: PlanState
    reason: str | None
    limited_by: LimitRef | None
    retry_after_ms: int | None
    replayed: bool = False
    version: int
    """One more for each replan."""
    tenant_id: str
    candidate: str | None
    execution_id: str | None
    submitted_by: str
    priority: Priority | None
    references: dict[str, Any] | None
    labels: dict[str, str]
    items: int
    counts: Counts
    """Of items. `running` are those in the window."""
    steps: list[StepView]
    concurrency: dict[str, int]
    bottleneck: Bottleneck | None
    created_at: datetime
    deadline: datetime | None
    not_before: datetime | None
    is_at_risk: bool
    reserved_until: datetime | None
    first_estimated_completion_at: datetime | None
    estimated_completion_at: datetime | None
    ended_at: datetime | None
    currency: str | None
    first_estimated_cost: str | None
    estimated_cost: str | None
    """What is spent and what is still to come. The costs are null if its steps' currencies differ."""
    cost: str | None
    costs: dict[str, str]
    """What is spent, by currency."""


class StepResult(Struct, rename="camel"):
    state: ItemState
    admission_id: str | None
    attempts: int
    reason: str | None
    approves: dict[str, Route | None] | None = None
    """Of an open item's review: by step, the one route that it covers. Null: all of the plan's."""
    expires_at: datetime | None = None
    """When that approval lapses."""


class ItemView(Struct, rename="camel"):
    item_id: str
    state: ItemState
    ended_at: datetime | None
    steps: dict[str, StepResult]


def view_of(state: State, plan: Plan, ends_at: int | None = None) -> PlanView:
    """`ends_at` is a better estimate than the forecast, if one has just been made."""
    terms, progress, request = plan.terms, plan.progress, plan.terms.request
    plan_state, verdict = progress.state, progress.verdict
    bottleneck, expected_costs = terms.bottleneck, Counter(progress.costs)
    if plan.is_under_way:
        expected = forecast(state, plan)
        ends_at = None if plan_state == "PAUSED" else ends_at or expected.ends_at
        bottleneck = expected.bottleneck or bottleneck
        expected_costs.update(expected.costs)
        if plan_state != "PAUSED":
            plan_state, verdict, _ = condition_of(state, plan)
    elif plan_state in ("DEFERRED", "REJECTED"):
        ends_at, expected_costs = terms.estimated_at, Counter(terms.estimated_costs)
    else:
        ends_at = progress.ended_at
    steps = [step_view(state, plan, index) for index in range(len(plan.steps))]
    currencies = {*expected_costs, *terms.estimated_costs}
    unopened = plan.size - progress.opened if plan.is_under_way else 0
    return PlanView(
        plan_id=plan.id,
        decision=_decision(plan, plan_state, steps),
        state=plan_state,
        reason=verdict.reason if verdict else None,
        limited_by=LimitRef.named(verdict.limit) if verdict else None,
        retry_after_ms=max(0, verdict.retry_at - state.now) if verdict and verdict.retry_at else None,
        version=terms.version,
        tenant_id=plan.tenant,
        candidate=request.id,
        execution_id=request.execution_id or plan.id,
        submitted_by=terms.submitter,
        priority=request.priority,
        references=request.references,
        labels=request.labels or {},
        items=plan.size,
        counts=Counts(unopened, running=len(plan.items), **_lower(progress.results)),
        steps=steps,
        concurrency={
            step.id: tally.concurrency for step, tally in zip(plan.steps, progress.tallies, strict=True)
        },
        bottleneck=Bottleneck.of(bottleneck),
        created_at=to_datetime(terms.created_at),
        deadline=_time(plan.deadline),
        not_before=request.not_before,
        is_at_risk=progress.is_at_risk,
        reserved_until=_time(progress.reserved_until) if plan.reservation else None,
        first_estimated_completion_at=_time(terms.estimated_at),
        estimated_completion_at=_time(ends_at),
        ended_at=_time(progress.ended_at),
        currency=next(iter(currencies)) if len(currencies) == 1 else None,
        first_estimated_cost=total_of(terms.estimated_costs),
        estimated_cost=total_of(expected_costs) if len(currencies) < 2 else None,
        cost=total_of(progress.costs) if len(currencies) < 2 else None,
        costs={currency: to_decimal(nanos) for currency, nanos in progress.costs.items()},
    )


def total_of(costs: dict[str, int]) -> str | None:
    return to_decimal(sum(costs.values())) if len(costs) < 2 else None


def item_view(
    step_ids: list[str],
    item: Item,
    running: frozenset[str] = frozenset(),
    approvals: dict[str, Approval] | None = None,
) -> ItemView:
    """`running` are the ids of the plan's admissions that hold a lease."""
    steps = {
        name: _step_result(item_step, running) for name, item_step in zip(step_ids, item.steps, strict=True)
    }
    for name, approval in (approvals or {}).items():
        if steps[name].state != "QUEUED":
            steps[name].approves, steps[name].expires_at = approval.routes, _time(approval.until)
    states = {each.state for each in steps.values()}
    in_order: tuple[ItemState, ...] = ("UNKNOWN", "RUNNING", "QUEUED", "PENDING")
    state = next((each for each in in_order if each in states), None) or _ended(result_of(item))
    return ItemView(item.id, state, _time(item.ended_at), steps)


def _decision(plan: Plan, state: PlanState, steps: list[StepView]) -> Decision:
    if not plan.is_under_way:
        return "DEFER" if state == "DEFERRED" else "REJECT"
    is_moving = any(step.running or step.claimable for step in steps)
    return "ADMIT" if is_moving and state in ("RUNNING", "DEGRADED") else "QUEUE"


def step_view(state: State, plan: Plan, index: int) -> StepView:
    step, tally = plan.steps[index], plan.progress.tallies[index]
    states = Counter[str]()
    for work in state.plans.open_of(plan, index):
        states[work.admission.state] += items_in([work.admission])
    running, completed = min(states["ADMITTED"], plan.count(index, "OPEN")), plan.count(index, "COMPLETED")
    held_by = tally.held_by if plan.is_under_way else None
    untaken = [work for work in state.plans.open_of(plan, index) if work.admission.awaits_reviewer]
    return StepView(
        **_lower({name: count for name, count in tally.counts.items() if name not in ("READY", "OPEN")}),
        queued=plan.count(index, "READY", "OPEN") - running,
        running=running,
        id=step.id,
        after=step.after,
        routes=list(plan.terms.routes[index]),
        route=tally.route,
        is_review=tally.is_review,
        claimable=states["OFFERED"] + reviews.claimable(state, untaken),
        is_unattended=tally.is_unattended and plan.is_under_way,
        reason=held_by.reason if held_by else None,
        limited_by=LimitRef.named(held_by.limit) if held_by else None,
        estimated_duration_ms=plan.terms.estimated_step_ms[index],
        mean_duration_ms=tally.run_ms // completed if completed else None,
        started_at=_time(tally.started_at),
        ended_at=_time(tally.ended_at),
    )


def _step_result(item_step: ItemStep, running: frozenset[str]) -> StepResult:
    state: ItemState = "QUEUED"
    if item_step.admission_id in running and item_step.state not in ENDED:
        state = "RUNNING"
    elif item_step.state not in ("READY", "OPEN"):
        state = _ended(item_step.state)
    attempts = item_step.attempts + (state in ("RUNNING", "UNKNOWN", "COMPLETED", "DECLINED"))
    return StepResult(state, item_step.admission_id, attempts, item_step.reason)


def _ended(state: StepState) -> ItemState:
    assert state != "READY" and state != "OPEN"  # noqa: PT018
    return state


def _lower(counts: dict[StepState, int]) -> dict[str, int]:
    return {state.lower(): count for state, count in counts.items()}


def _time(at: int | None) -> datetime | None:
    return to_datetime(at) if at else None
