"""How a plan would be served just now: each step's route and concurrency, and the window of items.

A step works on as many items at once as its limits can serve. The window is twice the sum of these, so
the slowest step always has work before it, and no faster one can pile up more than that.
"""

from math import ceil

from msgspec.structs import replace

from apps.kernel.limits.holds import Hold
from apps.kernel.limits.requirements import Choice
from apps.kernel.model.values import NEVER, SECOND_MS
from apps.kernel.plans.routes import choose, resources_of, width_of
from apps.kernel.routing.binding import candidates, is_out_of_reach
from apps.kernel.state.outlook import Draw, Outlook, StepOutlook, Way
from apps.kernel.state.plan import Plan
from apps.kernel.state.state import State

SMALLEST_WINDOW = 32
LARGEST_WINDOW = 2000
MOST_OPEN_STEPS = 2000
_WINDOW_WITH_NO_LIMIT = 200
_GOOD_FOR_MS = SECOND_MS


def outlook_of(state: State, plan: Plan) -> Outlook:
    known = plan.outlook
    if known and known.catalog is state.catalog and 0 <= state.now - known.made_at < _GOOD_FOR_MS:
        return known
    steps = [_step_outlook(state, plan, index) for index in range(len(plan.steps))]
    window = _window(steps)
    most = min(plan.size, window, MOST_OPEN_STEPS // len(steps))
    steps = [
        each._replace(concurrency=min(each.concurrency, each.runs(min(plan.size, window)), most))
        for each in steps
    ]
    routes = ((step, each) for step, own in zip(plan.steps, plan.terms.routes, strict=True) for each in own)
    is_known = known and known.catalog is state.catalog
    resources = known.resources if known and is_known else resources_of(state, plan, routes)
    plan.outlook = Outlook(steps, window, resources, state.catalog, state.now)
    return plan.outlook


def _step_outlook(state: State, plan: Plan, index: int) -> StepOutlook:
    way = choose(state, plan, index, items=min(plan.steps[index].batch_size, plan.size))
    if way is None:
        return StepOutlook(None, [], {}, None, 1)
    work = way.work
    duration_ms = work.duration.expected_ms()
    pooled = {
        pick: [
            gate
            for gate in candidates(state, choice, work.admission.who)
            if not is_out_of_reach(state, gate, work.admission.who)
        ]
        for choice, pick in zip(work.demand.choices, work.demand.picks, strict=True)
    }
    draws = []
    for meter, amount in work.hold.binding:
        if meter.precedence and amount:
            limit = meter.limit
            members = pooled.get(limit.id, ()) if limit.kind == "RESOURCE" else ()
            ceiling = (
                sum(gate.rules.limit(limit.field) or NEVER for gate in members) if len(members) > 1 else 0
            )
            if ceiling < NEVER:
                draws.append(Draw(meter, amount, ceiling or meter.ceiling))
    costs: dict[str, int] = {}
    for line in _with_optional(state, way).lines:
        if line.money:
            costs[line.currency] = costs.get(line.currency, 0) + line.money
    width, declared = width_of(work.hold), plan.steps[index].concurrency
    at_once = min(declared // width if declared else NEVER, _served_at_once(draws, duration_ms))
    return StepOutlook(way, draws, costs, duration_ms, max(1, at_once), width, way.items)


def _with_optional(state: State, way: Way) -> Hold:
    demand = way.work.demand
    optional = [
        replace(each.requirement, resource_id=each.resources[0]) if isinstance(each, Choice) else each
        for each in demand.optional
    ]
    return state.demands.hold_for(demand, [*demand.required, *optional]) if optional else demand.hold


def _served_at_once(draws: list[Draw], duration_ms: float | None) -> int:
    """A rate allows its burst, or for longer work as many as start in one run's time."""
    most = NEVER
    for meter, amount, ceiling in draws:
        if meter.is_timed or (
            meter.limit.period and meter.limit.kind == "RESOURCE" and not _has_slots(draws)
        ):
            most = min(most, ceiling // amount)
        elif meter.limit.window_ms and not _has_slots(draws):
            most = min(most, ceiling // amount * ceil(max(1, (duration_ms or 0) / meter.limit.window_ms)))
    return most


def _has_slots(draws: list[Draw]) -> bool:
    return any(draw.meter.is_timed for draw in draws)


def _window(steps: list[StepOutlook]) -> int:
    limited = [each for each in steps if each.concurrency < NEVER]
    if not limited:
        return min(LARGEST_WINDOW, _WINDOW_WITH_NO_LIMIT * max(each.batch for each in steps))
    per_ms = min(
        (each.concurrency * each.batch / each.duration_ms for each in limited if each.duration_ms), default=0
    )
    unlimited_ms = sum(each.duration_ms or 0 for each in steps if each.concurrency == NEVER)
    in_flight = sum(each.concurrency * each.batch for each in limited) + ceil(per_ms * unlimited_ms)
    in_flight = max(in_flight, *(each.batch for each in steps))
    return max(SMALLEST_WINDOW, min(2 * in_flight, LARGEST_WINDOW))
