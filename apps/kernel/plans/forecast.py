"""When a plan will end, in steady state, and which limit decides that. Its cost does not grow with the items.

Each limit must pass all the plan's work that needs it, and its rivals' fair share meanwhile. The plan ends
when the slowest has, plus the time for an item to reach that limit and to get from it to the end.
"""

from collections import Counter, defaultdict
from math import ceil
from typing import NamedTuple

from apps.kernel.health.durations import UNKNOWN_DURATION_MS
from apps.kernel.limits.meter import Meter
from apps.kernel.limits.quotas_and_budgets import Counter as PeriodCounter
from apps.kernel.limits.slots import Gauge
from apps.kernel.model.values import LAST_TIME, NEVER
from apps.kernel.plans.commitments import commitments_of
from apps.kernel.plans.leeway import CERTAIN, Leeway, Others, may_be_slowed
from apps.kernel.plans.outlook import outlook_of
from apps.kernel.plans.routes import down_at
from apps.kernel.scheduler.draining import passed_through_in_ms
from apps.kernel.scheduler.estimate import period_with_room
from apps.kernel.scheduler.open_work import OpenWork
from apps.kernel.state.outlook import Draw
from apps.kernel.state.plan import Plan
from apps.kernel.state.state import State

SPANNED_PERIODS = ("MINUTE", "HOUR")
"""A plan may outlast a quota or budget of these periods. Any other must cover it whole."""
_FLOW_TRUSTED_TIMES = 10
"""A tenant that has kept its queue topped up is expected to go on for this many times as long again."""
_PERIODS_WALKED = 300


class Forecast(NamedTuple):
    ends_at: int | None
    """None while it needs a resource that is down for nobody knows how long."""
    bottleneck: tuple[str, str, str] | None
    """The resource, the step and the name of the limit."""
    costs: dict[str, int]
    """Of the steps that have yet to end."""


class _Bound(NamedTuple):
    ends_at: float
    busy_ms: float
    """How long it is in full use, taking unknown durations to be equal: what ranks it as a bottleneck."""
    step: int
    limit: str


def forecast(state: State, plan: Plan, others: Others = CERTAIN) -> Forecast:
    """With its windows, the others' reservations, and whatever else is expected of them."""
    steady, first = steady_forecast(state, plan), max(state.now, plan.not_before)
    if steady.ends_at is None or steady.bottleneck is None or not may_be_slowed(state, others):
        return steady
    ends_at, _ = Leeway(state, plan, first, steady.ends_at - first, others).run_from(first)
    return steady._replace(ends_at=None if ends_at >= NEVER else min(round(ends_at), LAST_TIME))


def steady_forecast(state: State, plan: Plan) -> Forecast:
    """As if its limits stayed as they are."""
    return _Reckoning(state, plan).result()


class _Reckoning:
    def __init__(self, state: State, plan: Plan) -> None:
        self._state, self._plan, self._now = state, plan, state.now
        self._first = max(state.now, plan.not_before)
        steps = self._steps = outlook_of(state, plan).steps
        numbers = range(len(steps))
        self._items = [plan.count(index, "PENDING", "READY", "OPEN") for index in numbers]
        self._left = [step.runs(items) for step, items in zip(steps, self._items, strict=True)]
        self._holders = [
            [each for each in state.plans.open_of(plan, index) if each.admission.state != "QUEUED"]
            for index in numbers
        ]
        self._open = {index: step.way.work for index, step in enumerate(steps) if step.way}
        self._ms = [
            (step.duration_ms or 0) * bool(left) for step, left in zip(steps, self._left, strict=True)
        ]
        known = [step.duration_ms for step in steps if step.duration_ms is not None]
        nominal_ms = sum(known) / len(known) if known else UNKNOWN_DURATION_MS
        self._nominal_ms = [nominal_ms if step.duration_ms is None else step.duration_ms for step in steps]
        self._starts = [0.0] * len(steps)
        for index in plan.order:
            self._starts[index] = self._start_of(index)
        self._tails = [0.0] * len(steps)
        for index in reversed(plan.order):
            self._tails[index] = max(
                (self._ms[each] + self._tails[each] for each in plan.after[index]), default=0
            )

    def result(self) -> Forecast:
        costs: Counter[str] = Counter()
        users: dict[Meter, dict[int, Draw]] = defaultdict(dict)
        bounds = []
        for index, step in enumerate(self._steps):
            if self._left[index]:
                costs.update(
                    {
                        currency: step.taken_by(self._items[index], each)
                        for currency, each in step.costs.items()
                    }
                )
                bounds.append(self._step_bound(index))
                for draw in step.draws:
                    users[draw.meter][index] = draw
        bounds[:0] = filter(None, (self._meter_bound(meter, draws) for meter, draws in users.items()))
        if not bounds:
            return Forecast(self._now, None, {})
        ends_at = max(bound.ends_at for bound in bounds)
        narrowest = max(bounds, key=lambda bound: round(bound.busy_ms, 3))
        return Forecast(
            None if ends_at >= NEVER else min(ceil(ends_at), LAST_TIME), self._named(narrowest), dict(costs)
        )

    def _start_of(self, index: int) -> float:
        """When the step can first work on what is left."""
        plan, now = self._plan, self._now
        if not self._left[index]:
            return now
        if index not in self._open:
            return NEVER
        at: float = self._first
        if not plan.count(index, "READY", "OPEN"):
            at = max(
                (self._after(each, self._starts[each], self._next_ms(each)) for each in plan.before[index]),
                default=at,
            )
        if len(self._holders[index]) < self._left[index] and self._first == now:
            for gate, _ in self._open[index].hold.binding:
                if not gate.precedence and not gate.room(now):
                    is_down = gate.delay(now).reason != "RESOURCE_SATURATED"
                    at = max(at, gate.reopens_at(1, now) or (NEVER if is_down else now))
            held_by = plan.progress.tallies[index].held_by
            if held_by and held_by.reason.endswith("_EXCEEDED") and held_by.limit:
                at = max(at, held_by.retry_at or NEVER)
        return at

    def _next_ms(self, index: int) -> float:
        return self._ms[index] - max(self._elapsed_ms(index), default=0)

    def _elapsed_ms(self, index: int) -> list[float]:
        return [
            min(self._now - (each.admission.started_at or self._now), self._ms[index])
            for each in self._holders[index]
        ]

    def _after(self, index: int, at: float, working_ms: float) -> float:
        work = self._open.get(index)
        return work.ends_at(int(at), working_ms) if work and at < LAST_TIME else at

    def _step_bound(self, index: int) -> _Bound:
        at_once, left, start = self._steps[index].concurrency, self._left[index], self._starts[index]
        elapsed = self._elapsed_ms(index)
        busy_ms = ceil(left / at_once) * self._ms[index] - sum(elapsed) / max(len(elapsed), 1)
        ends_at = self._after(index, start, busy_ms) + self._tails[index]
        work = self._open.get(index)
        if work and (down := down_at(self._state, work)) and len(elapsed) < left:
            return _Bound(ends_at, NEVER, index, f"RESOURCE/{down}")
        is_declared = at_once == (self._plan.steps[index].concurrency or 0) // self._steps[index].width
        # A step that only its limits bind is ranked by those, and by its length if it has none.
        ranked_ms = left / at_once * self._nominal_ms[index] * (1 if is_declared else 1e-6)
        return _Bound(ends_at, ranked_ms, index, f"STEP/{self._plan.steps[index].id}")

    def _meter_bound(self, meter: Meter, draws: dict[int, Draw]) -> _Bound | None:
        limit, now = meter.limit, self._now
        ceiling = max(draw.ceiling for draw in draws.values())
        if not ceiling or (limit.period and limit.kind != "RESOURCE" and limit.period not in SPANNED_PERIODS):
            return None
        amounts = {
            index: max(0, self._left[index] - len(self._holders[index])) * draw.amount
            for index, draw in draws.items()
        }
        first = min(draws, key=self._starts.__getitem__)
        last = min(draws, key=self._tails.__getitem__)
        start, tail_ms = self._starts[first], self._tails[last]
        if isinstance(meter, Gauge):
            load = sum(amount * self._ms[index] for index, amount in amounts.items())
            nominal = sum(
                self._left[index] * draw.amount * self._nominal_ms[index] for index, draw in draws.items()
            )
            rivals = self._rivals(meter, load)
            busy_ms = (load + rivals) / ceiling
            if load and ceiling == meter.ceiling and not self._plan.reservation:
                busy_ms = max(
                    busy_ms,
                    passed_through_in_ms(meter, load + rivals, draws[first].amount, now) - (start - now),
                )
            heaviest = max(draws, key=lambda index: draws[index].amount * self._nominal_ms[index])
            ranked_ms = max(busy_ms, (nominal + rivals) / ceiling)
            return _Bound(self._after(first, start, busy_ms) + tail_ms, ranked_ms, heaviest, limit.name)
        amount = sum(amounts.values())
        if not amount:
            return None
        amount = ceil((amount + self._rivals(meter, amount)) * meter.ceiling / ceiling)
        if isinstance(meter, PeriodCounter):
            last_start = _last_period(meter, amount, now, self._open[first])
            ranked_ms = (last_start - now) * (amount > meter.room(now))
            last_start += self._first - now
        else:
            last_start = (meter.reopens_at(amount, now) or now) + (start - now) * (amount > meter.room(now))
            ranked_ms = amount * limit.window_ms / max(meter.ceiling, 1)
        return _Bound(self._after(last, last_start, self._ms[last]) + tail_ms, ranked_ms, last, limit.name)

    def _rivals(self, meter: Meter, own: float) -> float:
        """The others' load that the meter will serve before it has served `own`."""
        plan, weights = self._plan, self._state.catalog.weights
        if plan.reservation:
            return 0
        planned = commitments_of(self._state).beside(plan, meter)
        # Plans of one tenant take turns, while whatever else it has queued is ahead of them.
        served = min(planned.pop(plan.tenant, 0), own * len(self._state.plans.by_tenant.get(plan.tenant, ())))
        loads: dict[str, float] = defaultdict(float, planned)
        queue = self._state.queues.get(meter)
        for flow in queue.waiting if queue else ():
            head = flow.places[-1][4]
            each = (
                flow.amount / len(flow.places) * ((head.duration.typical_ms() or 0) if meter.is_timed else 1)
            )
            if flow.tenant == plan.tenant:
                waiting = sum(
                    self._steps[index].runs(plan.count(index, "OPEN")) - len(held)
                    for index, held in enumerate(self._holders)
                )
                served += max(0, len(flow.places) - waiting) * each
            else:
                coming = 0 if head.admission.step else flow.inflow.during(NEVER, _FLOW_TRUSTED_TIMES)
                loads[flow.tenant] += (len(flow.places) + coming) * each
        share = (own + served) / weights.get(plan.tenant, 1)
        served += sum(min(load, share * weights.get(tenant, 1)) for tenant, load in loads.items())
        each_ms = 1 if meter.is_timed else meter.limit.window_ms or NEVER
        return max(0, served - meter.ceiling * (self._first - self._now) / each_ms)

    def _named(self, bound: _Bound) -> tuple[str, str, str] | None:
        kind, name = bound.limit.split("/")[:2]
        work = self._open.get(bound.step)
        lines = work.hold.lines if work else ()
        resource = name if kind == "RESOURCE" else lines[0].resource if lines else None
        return (resource, self._plan.steps[bound.step].id, bound.limit) if resource else None


def _last_period(counter: PeriodCounter, amount: int, now: int, work: OpenWork) -> float:
    walked = min(amount, _PERIODS_WALKED * counter.ceiling)
    at = period_with_room(counter, walked, now, work.demand.terms.calendar, work) or now
    return now + (at - now) * amount / max(walked, 1)
