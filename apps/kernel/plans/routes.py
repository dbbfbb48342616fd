"""Which of a step's routes to take. Nothing here changes anything."""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from apps.kernel.admitting.new_requests import receive
from apps.kernel.limits.demand import Demand
from apps.kernel.limits.holds import Hold
from apps.kernel.model.capabilities import for_a_batch
from apps.kernel.model.plan_requests import PlanRequest, Route, Step
from apps.kernel.model.plans import ItemStep
from apps.kernel.model.problems import Problem, forbidden, invalid
from apps.kernel.model.requests import AdmissionRequest, Caller
from apps.kernel.model.schema import ResourceType
from apps.kernel.model.values import DAY_MS
from apps.kernel.plans.batches import largest_batch
from apps.kernel.routing.binding import is_out_of_reach
from apps.kernel.routing.fitness import is_unfit_for_good, unfit_refusal
from apps.kernel.scheduler.fit import refusal_of
from apps.kernel.scheduler.open_work import OpenWork
from apps.kernel.state.outlook import Way
from apps.kernel.state.plan import Plan
from apps.kernel.state.state import State

_UNSUBMITTED = "(a new plan)"
"""In place of its id: it would be an execution of its own, with any budget for each one untouched."""
_LONGEST_WAIT_MS = 30 * DAY_MS
"""With no deadline, a step that has waited this long is asked for afresh."""


def choose(
    state: State, plan: Plan, index: int, item_step: ItemStep | None = None, items: int = 1
) -> Way | None:
    """The first route that can be served, else the first to wait for; None if all have been retired.

    A retry tries the other routes before the one that failed. The way is for as many of `items` as it allows.
    """
    count = len(plan.terms.routes[index])
    first = item_step.route + 1 if item_step and item_step.failed_id else 0
    waiting = None
    for route in ((first + each) % count for each in range(count)):
        request = _request_for(plan, index, route)
        if item_step and item_step.failed_id:
            request = replace(request, retry_of=item_step.failed_id)
        try:
            work, size = _received(state, plan, index, request), 1
            if items > 1 and (size := largest_batch(state, work, items)) > 1:
                batch = _for_a_batch(request, size)
                work = _received(state, plan, index, batch, as_one_item=request)
        except Problem:
            continue
        way = Way(route, work, size)
        work.admission.expires_at = plan.deadline or state.now + _LONGEST_WAIT_MS
        if count == 1 or can_be_served(state, way.work):
            return way
        if waiting is None or (is_unfit_for_good(state, waiting.work) and not is_unfit_for_good(state, work)):
            waiting = way
    return waiting


def _received(
    state: State,
    plan: Plan,
    index: int,
    request: AdmissionRequest,
    as_one_item: AdmissionRequest | None = None,
) -> OpenWork:
    replaced = _replaced(plan.steps[index], as_one_item or request)
    return receive(state, plan.caller, plan.tenant, request, "", None, is_step=True, stands_in_for=replaced)


def can_be_served(state: State, work: OpenWork) -> bool:
    who, hold = work.admission.who, work.hold
    return not (
        any(is_out_of_reach(state, gate, who) for gate in hold.gates)
        or refusal_of(hold.binding, state.now)
        or unfit_refusal(state, work, hold)
    )


def down_at(state: State, work: OpenWork) -> str | None:
    """The resource of its own that is down or draining, if any."""
    for gate in work.hold.gates:
        is_down = gate.is_down_for(work.admission.who, state.now) or gate.is_draining(state.now)
        if is_down and gate.limit.enforced:
            return gate.limit.id
    return None


def width_of(hold: Hold) -> int:
    return max((line.slots for line in hold.lines if line.asked), default=1)


def ranked(
    state: State,
    caller: Caller,
    tenant: str,
    request: PlanRequest,
    step: Step,
    routes: Iterable[tuple[str, Route]],
    is_human: bool = False,
) -> tuple[list[Route], bool]:
    """Checks each route, given with its field, and puts them in order of preference: as given, but that
    one which needs neither a model nor a person comes before any that needs a model.

    Also gives whether people must do the step.
    """
    found: list[tuple[Route, set[ResourceType]]] = []
    for field, route in routes:
        try:
            asked = _request(request, step, route, None)
            work = receive(state, caller, tenant, asked, "", None)
        except Problem as problem:
            where = ".".join(filter(None, (field, problem.field)))
            raise Problem(problem.status, problem.code, problem.detail, where) from None
        demand, admission = work.demand, work.admission
        if request.reserve and admission.priority != "CRITICAL":
            raise forbidden(
                f"Work of the class {admission.work_class} is not CRITICAL, so it cannot reserve."
            )
        if step.concurrency and width_of(demand.hold) > step.concurrency:
            raise invalid(field, f"One item takes more slots than the `concurrency` of step {step.id!r}.")
        if step.batch_size > 1 and _needs_a_person(state, demand):
            raise invalid(
                field, f"People review one item at a time, so step {step.id!r} takes no `batchSize`."
            )
        if is_human and not _needs_a_person(state, demand):
            raise invalid(field, f"Step {step.id!r} is done by people, so every alternative must be too.")
        is_human = is_human or (route == step.routes[0] and _needs_a_person(state, demand))
        found.append((route, {state.catalog.resources[each].spec.type for each in demand.named_resources}))
    first_model = next((at for at, (_, types) in enumerate(found) if "LLM" in types), len(found))
    later = sorted(found[first_model:], key=lambda each: bool(each[1] & {"LLM", "HUMAN"}))
    return [route for route, _ in (*found[:first_model], *later)], is_human


def _needs_a_person(state: State, demand: Demand) -> bool:
    """Whichever members serve it."""
    resources = state.catalog.resources
    return any(all(resources[each].spec.type == "HUMAN" for each in names) for names in _options(demand))


def resources_of(state: State, plan: Plan, routes: Iterable[tuple[Step, Route]]) -> set[str]:
    """All that these routes might use."""
    named: set[str] = set()
    for step, route in routes:
        request = _request(plan.terms.request, step, route, None)
        try:
            work = receive(state, plan.caller, plan.tenant, request, "", None, is_step=True)
        except Problem:
            continue
        named.update(each for names in _options(work.demand) for each in names)
    return {*named, *(each for name in named for each in state.catalog.reach(name))}


def _options(demand: Demand) -> Iterator[tuple[str, ...]]:
    for each in demand.required[: len(demand.required) - len(demand.picks)]:
        yield (each.resource_id or "",)
    yield from (choice.resources for choice in demand.choices)


def _replaced(step: Step, request: AdmissionRequest) -> str | None:
    return step.capability if step.capability != request.capability else None


def _for_a_batch(request: AdmissionRequest, size: int) -> AdmissionRequest:
    if request.requirements:
        return replace(request, requirements=for_a_batch(request.requirements, size))
    return replace(request, batch_size=size)


def _request_for(plan: Plan, index: int, route: int) -> AdmissionRequest:
    if (index, route) not in plan.requests:
        plan.requests[index, route] = _request(
            plan.terms.request, plan.steps[index], plan.terms.routes[index][route], plan.id
        )
    return plan.requests[index, route]


def _request(plan: PlanRequest, step: Step, route: Route, plan_id: str | None) -> AdmissionRequest:
    return AdmissionRequest(
        requirements=route.requirements,
        capability=route.capability,
        execution_id=plan.execution_id or plan_id or _UNSUBMITTED,
        user_id=plan.user_id,
        agent_id=plan.agent_id,
        workflow_id=plan.workflow_id,
        labels=plan.labels,
        priority=plan.priority,
        deadline=plan.deadline,
        references={**(plan.references or {}), **(step.references or {})} or None,
        idempotent=step.idempotent,
        min_trust=plan.min_trust,
        min_reliability_percent=plan.min_reliability_percent,
    )
