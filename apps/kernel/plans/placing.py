"""The start at which a plan with a distant deadline disturbs others least.

Each hour of the week ahead is tried. A start counts only if the plan would end with time to spare even were
it given as little as the least urgent work is. Of starts that are about as good, the earliest is taken.
"""

from heapq import nsmallest
from typing import NamedTuple

from msgspec.structs import replace

from apps.kernel.model.periods import to_datetime
from apps.kernel.model.values import DAY_MS, HOUR_MS, NEVER
from apps.kernel.plans.forecast import forecast, steady_forecast
from apps.kernel.plans.leeway import ExpectedDemand, Leeway, Others, Rival, taken_by
from apps.kernel.plans.outlook import outlook_of
from apps.kernel.scheduler.order import EARNED
from apps.kernel.state.plan import Plan
from apps.kernel.state.state import State

_HORIZON_MS = 7 * DAY_MS
_SPARE = 0.25
"""Of its own length: how long before its deadline a plan that is put off must be expected to end."""
_AS_GOOD = 0.05
"""Of the difference between the best start and the first."""
_MOST_RIVALS = 50


class Placement(NamedTuple):
    starts_at: int
    ends_at: int


def others_expected(state: State, demand: ExpectedDemand) -> Others:
    """With the plans that are scheduled, so that two batches are not sent to one quiet hour."""
    scheduled = (each for each in state.plans.running.values() if each.is_scheduled(state.now))
    return Others(
        demand,
        [
            Rival(each.not_before, ends_at, taken_by(state, each, ends_at - each.not_before))
            for each in nsmallest(_MOST_RIVALS, scheduled, key=lambda each: (each.not_before, each.id))
            if (ends_at := each.terms.estimated_at)
        ],
    )


def placement(state: State, plan: Plan, others: Others) -> Placement | None:
    """None unless the plan's length is known, and it could be put off to the next hour."""
    if not plan.deadline or plan.terms.request.reserve or not _is_of_known_length(state, plan):
        return None
    first = max(state.now, plan.not_before)
    length_ms = (steady_forecast(state, plan).ends_at or NEVER) - first
    latest = min(first + _HORIZON_MS, plan.deadline - round(length_ms * (1 + _SPARE)))
    later = range(first - first % HOUR_MS + HOUR_MS, latest + 1, HOUR_MS)
    if not later:
        return None
    likely = Leeway(state, plan, first, length_ms, others)
    at_worst = Leeway(state, plan, first, length_ms, others._replace(fair_share=EARNED))
    safe = (at for at in later if at_worst.run_from(at)[0] + _SPARE * length_ms <= plan.deadline)
    disturbance = {at: likely.run_from(at)[1] for at in (first, *safe)}
    least = min(disturbance.values())
    enough = least + _AS_GOOD * (disturbance[first] - least)
    for at in (next(at for at, each in disturbance.items() if each <= enough), first):
        # Working hours and daily limits make a plan's length depend on its start.
        ends_at = forecast(state, _starting_at(plan, at), others).ends_at
        if ends_at and ends_at < plan.deadline:
            return Placement(at, ends_at)
    return None


def _is_of_known_length(state: State, plan: Plan) -> bool:
    steps = outlook_of(state, plan).steps
    return not any(step.duration_ms is None and draw.meter.is_timed for step in steps for draw in step.draws)


def _starting_at(plan: Plan, at: int) -> Plan:
    request = replace(plan.terms.request, not_before=to_datetime(at))
    moved = Plan(plan.id, replace(plan.terms, request=request), plan.progress)
    moved.outlook = plan.outlook
    return moved
