"""What idleness earns a tenant, so that its calls that come together need not alternate with floods'.

Each time it begins to wait, it has a credit of a few requests. Beside several floods that credit comes back
slowly, so the share that it leaves unused is also saved, up to a bound. Savings top the credit up only when
the tenant has nothing more waiting, so a flood gains nothing by them.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from apps.kernel.model.values import SECOND_MS
from apps.kernel.scheduler.flows import Flow
from apps.kernel.scheduler.open_work import OpenWork

if TYPE_CHECKING:
    from apps.kernel.scheduler.fair_share import FairQueue

REQUESTS, _MOST_MS = 6, 2 * SECOND_MS
_SAVED_CREDITS = 8


def lowest_time(queue: FairQueue, work: OpenWork) -> float:
    """The least virtual time with which a tenant can begin to wait. As a queue begins, all are level."""
    lowest, flow = queue.level - _credit(queue, work), queue.flows.get(work.admission.tenant)
    return lowest if flow and flow.light_in == queue.since else max(queue.start, lowest)


def bring_up(flow: Flow, lowest: float) -> bool:
    """Gives whether it was behind."""
    if is_behind := flow.time < lowest:
        flow.time, flow.saved = lowest, flow.saved + lowest - flow.time
    return is_behind


def top_up(flow: Flow, work: OpenWork, now: int) -> None:
    """Call once the tenant's last waiter has been charged for."""
    queue = flow.queue
    if len(queue.waiting) - bool(flow.places) < 2:
        return  # Beside one other tenant, the credit comes back soon enough.
    pace, is_even = queue.meter.pace, queue.meter.limit.is_by_the_second
    if pace and not is_even and pace.spaced_until() < now - SECOND_MS // 4:
        return  # The others are held back for its headway, and not by their turns.
    flow.light_in = queue.since
    saved = min(flow.saved, _SAVED_CREDITS * _credit(queue, work))
    drawn = min(saved, max(0, flow.time - lowest_time(queue, work)))
    flow.time, flow.saved = flow.time - drawn, saved - drawn


def _credit(queue: FairQueue, work: OpenWork) -> float:
    meter, cost = queue.meter, queue.cost_of(work)
    turn_ms = 1 if meter.is_timed else meter.limit.window_ms
    most = meter.ceiling * _MOST_MS / turn_ms if turn_ms else 0
    return min(REQUESTS, most // cost) * cost / queue.weights.get(work.admission.tenant, 1)
