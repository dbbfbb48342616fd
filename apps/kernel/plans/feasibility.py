"""Whether a plan can start now and be carried through. Nothing here changes anything."""

from collections import Counter
from collections.abc import Iterable
from hashlib import blake2s
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from apps.kernel.admitting.decision import decide
from apps.kernel.admitting.reduced_modes import in_its_mode
from apps.kernel.admitting.timing import check_not_too_far, opening_for, refusal_at
from apps.kernel.limits.meter import Meter
from apps.kernel.model.admission import OUTSIDE_WINDOW, Verdict
from apps.kernel.model.money import to_nanos
from apps.kernel.model.plan_requests import PlanRequest, Route, Step
from apps.kernel.model.plans import Progress, Tally, Terms
from apps.kernel.model.problems import invalid
from apps.kernel.model.requests import Caller
from apps.kernel.model.values import NEVER, SECOND_MS
from apps.kernel.plans import reservation
from apps.kernel.plans.commitments import commitments_of
from apps.kernel.plans.forecast import SPANNED_PERIODS, Forecast, forecast
from apps.kernel.plans.leeway import CERTAIN, Others
from apps.kernel.plans.outlook import outlook_of
from apps.kernel.plans.routes import down_at, ranked, resources_of
from apps.kernel.scheduler.open_work import OpenWork
from apps.kernel.scheduler.shedding import gate_shedding_bulk
from apps.kernel.state.plan import Plan
from apps.kernel.state.state import State

MOST_PLANS_A_TENANT = 1000
_RETRY_MS = 30 * SECOND_MS


class Assessment(NamedTuple):
    forecast: Forecast
    verdict: Verdict | None
    """QUEUED if it could only wait for a resource that is down."""


def digest_of(request: PlanRequest) -> str:
    return blake2s(msgspec.json.encode(request, order="deterministic"), digest_size=16).hexdigest()


def draft(
    state: State, caller: Caller, tenant: str, request: PlanRequest, plan_id: str, path: str = ""
) -> Plan:
    """A plan that has not started. Raises a problem if the caller could not ask for one of its steps."""
    request = caller.binding.applied(request) if caller.binding else request
    if request.not_before:
        check_not_too_far(request.not_before, state.now, f"{path}notBefore")
    routes, tallies = [], []
    for index, step in enumerate(request.steps):
        field = f"{path}steps[{index}]"
        fields = [field, *(f"{field}.alternatives[{each}]" for each in range(len(step.alternatives)))]
        in_order, is_review = ranked(
            state, caller, tenant, request, step, zip(fields, step.routes, strict=True)
        )
        if step.approval and not is_review:
            raise invalid(
                f"{field}.approval", "Only a step that people do, on a HUMAN resource, gives an approval."
            )
        routes.append(in_order)
        tallies.append(Tally({"PENDING": request.size}, is_review=is_review))
    counted = replace(request, items=request.size)
    terms = Terms(
        tenant, counted, "", caller.actor, caller.max_priority, state.now, routes, people=caller.people
    )
    plan = Plan(plan_id, terms, Progress(tallies))
    plan.item_ids = None if isinstance(request.items, int) else request.items
    check_one_currency(state, plan, f"{path}maxCost")
    return plan


def check_one_currency(
    state: State, plan: Plan, field: str, added: Iterable[tuple[Step, Route]] = ()
) -> None:
    """On every route that it may come to take, if the plan has a `maxCost`."""
    if plan.terms.request.max_cost is None:
        return
    outlook = outlook_of(state, plan)
    resources = outlook.resources | resources_of(state, plan, added)
    costs = (state.catalog.resources[each].spec.cost for each in resources)
    currencies = {cost.currency for cost in costs if cost}
    currencies.update(each for step in outlook.steps for each in step.costs)
    if len(currencies) > 1:
        raise invalid(field, "Its steps are priced in different currencies, which cannot be added.")


def assess(state: State, plan: Plan, rehearsed_ms: int | None = None, others: Others = CERTAIN) -> Assessment:
    """`rehearsed_ms` is how long the simulator says that it takes."""
    expected = forecast(state, plan, others)
    if expected.ends_at is not None and rehearsed_ms is not None:
        expected = expected._replace(ends_at=max(expected.ends_at, state.now + rehearsed_ms))
    verdicts = [*_of_steps(state, plan), *_of_totals(state, plan), *_of_whole(state, plan, expected)]
    worst_first = ("REJECTED", "DEFERRED", "QUEUED")
    verdict = min(
        verdicts, key=lambda each: (worst_first.index(each.state), -(each.retry_at or 0)), default=None
    )
    return Assessment(expected, verdict)


def _of_steps(state: State, plan: Plan) -> list[Verdict]:
    verdicts = []
    for step in outlook_of(state, plan).steps:
        assert step.way
        work = step.way.work
        starts_at, _, limit = opening_for(state, work, max(state.now, plan.not_before))
        if starts_at == NEVER:
            verdicts.append(Verdict("REJECTED", OUTSIDE_WINDOW, limit))
        elif starts_at > state.now:
            verdicts += filter(None, [refusal_at(state, work, starts_at)])
        else:
            verdicts += filter(None, [_of_a_step_now(state, plan, in_its_mode(state, work))])
    return verdicts


def _of_a_step_now(state: State, plan: Plan, work: OpenWork) -> Verdict | None:
    if isinstance(decision := decide(state, work), Verdict):
        return decision
    if down := down_at(state, work):
        return Verdict("QUEUED", "RESOURCE_UNAVAILABLE", f"RESOURCE/{down}")
    if gate := gate_shedding_bulk(state.queues, work, plan.size, state.now):
        retry_at = state.now + state.catalog.shedding_policy(gate.rules.spec).dwell_ms
        return Verdict("DEFERRED", "LOAD_SHED", gate.limit.name, retry_at)
    return None


def _of_totals(state: State, plan: Plan) -> list[Verdict]:
    """Each quota and budget must cover the whole plan, beside what running work and other plans will take."""
    totals: Counter[Meter] = Counter()
    for step in outlook_of(state, plan).steps:
        for meter, amount, _ in step.draws:
            if meter.limit.kind != "RESOURCE" and meter.limit.period not in (None, *SPANNED_PERIODS):
                totals[meter] += step.taken_by(plan.size, amount)
    verdicts = []
    for meter, total in totals.items():
        if (meter.reopens_at(total, state.now) or NEVER) <= plan.not_before and total <= meter.ceiling:
            continue  # It will be in a new period.
        if total + commitments_of(state).beside(plan, meter).total() > meter.room(state.now):
            held = Verdict("DEFERRED", f"{meter.limit.kind}_HELD", meter.limit.name, state.now + _RETRY_MS)
            verdicts.append(meter.refusal(total, state.now) or held)
    return verdicts


def _of_whole(state: State, plan: Plan, expected: Forecast) -> list[Verdict]:
    request, verdicts = plan.terms.request, []
    if request.max_cost is not None and sum(expected.costs.values()) > to_nanos(request.max_cost):
        verdicts.append(Verdict("REJECTED", "MAX_COST_EXCEEDED"))
    if plan.deadline and (expected.ends_at or max(state.now, plan.not_before)) >= plan.deadline:
        limit = expected.bottleneck[2] if expected.bottleneck else None
        verdicts.append(Verdict("REJECTED", "DEADLINE_EXCEEDED", limit))
    if len(state.plans.by_tenant.get(plan.tenant, ())) >= MOST_PLANS_A_TENANT:
        verdicts.append(Verdict("DEFERRED", "TOO_MANY_PLANS", f"TENANT/{plan.tenant}", state.now + _RETRY_MS))
    if request.reserve:
        down = (down_at(state, step.way.work) for step in outlook_of(state, plan).steps if step.way)
        if resource := next(filter(None, down), None):
            verdicts.append(
                Verdict("DEFERRED", "RESERVATION_FAILED", f"RESOURCE/{resource}", state.now + _RETRY_MS)
            )
        elif refusal := reservation.refusal(state, plan):
            verdicts.append(refusal)
    return verdicts
