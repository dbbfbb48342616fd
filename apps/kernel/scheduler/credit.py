"""What idleness earns a tenant, so that its calls that come together need not alternate with floods'.

Each time it begins to wait, it has a credit of a few requests. Beside several floods that credit comes back
slowly, so the share that it leaves unused is also saved, up to a bound. Savings top the credit up only when
the tenant has next to nothing waiting, so a flood gains nothing by them.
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
_CLEARLY = 0.9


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
    """Call once that work has been charged for."""
    queue = flow.queue
    is_last = not flow.places or (len(flow.places) == 1 and flow.places[0][4] is work)
    is_beside_one = len(queue.waiting) - bool(flow.places) < 2  # Then the credit mostly comes back in time.
    if (is_beside_one or not is_last) and not _is_light_on_a_model(flow, now):
        return
    pace, is_even = queue.meter.pace, queue.meter.limit.is_by_the_second
    if pace and not is_even and pace.spaced_until() < now - SECOND_MS // 4:
        return  # The others are held back for its headway, and not by their turns.
    flow.light_in = queue.since
    saved = min(flow.saved, _SAVED_CREDITS * _credit(queue, work))
    drawn = min(saved, max(0, flow.time - lowest_time(queue, work)))
    if is_beside_one or not is_last:
        # A little at a time, so a flood that is taken for light work as it begins gains next to nothing.
        drawn = min(drawn, 2 * queue.cost_of(work) / queue.weights.get(flow.tenant, 1))
    flow.time, flow.saved = flow.time - drawn, saved - drawn
    queue.rank(flow)


def _is_light_on_a_model(flow: Flow, now: int) -> bool:
    """A full second holds light work up in clusters, though its tenant has had less than its share."""
    queue, pace = flow.queue, flow.queue.meter.pace
    if not pace or not pace.second.worth or flow.amount > _most(queue):
        return False
    weight = queue.weights.get(flow.tenant, 1)
    share = weight / (queue.weight + weight * (not flow.places))
    waiting_ms = flow.amount * SECOND_MS / pace.second.worth
    asked = pace.light_use.asked_by(flow.tenant, waiting_ms, queue.meter.limit.window_ms, now)
    return asked < _CLEARLY * min(share, 0.5)


def _credit(queue: FairQueue, work: OpenWork) -> float:
    cost = queue.cost_of(work)
    return min(REQUESTS, _most(queue) // cost) * cost / queue.weights.get(work.admission.tenant, 1)


def _most(queue: FairQueue) -> float:
    meter = queue.meter
    turn_ms = 1 if meter.is_timed else meter.limit.window_ms
    return meter.ceiling * _MOST_MS / turn_ms if turn_ms else 0
