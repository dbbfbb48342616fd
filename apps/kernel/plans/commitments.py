"""What the running plans have yet to ask of each limit. No queue shows it: they ask a window at a time."""

from collections.abc import Iterator

from apps.kernel.health.durations import UNKNOWN_DURATION_MS
from apps.kernel.limits.meter import Meter
from apps.kernel.model.values import SECOND_MS
from apps.kernel.plans.outlook import outlook_of
from apps.kernel.state.commitments import Commitments
from apps.kernel.state.plan import Plan
from apps.kernel.state.state import State

_MS_TO_LAST_FOR_EACH_PLAN = 10


def commitments_of(state: State) -> Commitments:
    """A few plans are summed afresh; the sums for very many are kept for up to a second."""
    plans = state.plans
    known, kept_ms = plans.commitments, min(SECOND_MS, len(plans.running) // 10 * _MS_TO_LAST_FOR_EACH_PLAN)
    if known is None or known.catalog is not state.catalog or not 0 <= state.now - known.made_at < kept_ms:
        known = plans.commitments = Commitments(state.catalog, state.now)
        for plan in plans.running.values():
            known.add(plan, loads_of(state, plan))
    return known


def loads_of(state: State, plan: Plan) -> Iterator[tuple[Meter, int]]:
    if not plan.is_under_way or plan.is_scheduled(state.now):
        return
    outlook = (
        plan.outlook if plan.outlook and plan.outlook.catalog is state.catalog else outlook_of(state, plan)
    )
    for index, step in enumerate(outlook.steps):
        held_ms = UNKNOWN_DURATION_MS if step.duration_ms is None else step.duration_ms
        for meter, amount, _ in step.draws:
            is_reserved = plan.reservation and meter.limit.period
            is_idle = plan.progress.state != "RUNNING" and plan.progress.state != "DEGRADED"
            if not is_reserved and (meter.limit.period or not is_idle):
                yield (
                    meter,
                    round(step.taken_by(plan.unasked(index), amount) * (held_ms if meter.is_timed else 1)),
                )
