"""What idleness earns a tenant, so that its calls that come together need not alternate with floods'.

Each time it begins to wait, it has a credit of a few requests. That credit comes back slowly, so the share
that it leaves unused is also saved, up to a bound. Savings top the credit up only for light work, so a flood
gains nothing by them. Light work is told by how its waiters came, and not by their number: it too has many
while floods hold every slot. A pool of workers has few waiters however much it takes, so it is told by its
use.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from apps.kernel.limits.light_use import CLEARLY_MORE, FAR_MORE, LightUse, by_tenant, group_of, passes
from apps.kernel.limits.meter import Meter
from apps.kernel.limits.slots import Gauge
from apps.kernel.model.values import NEVER, SECOND_MS
from apps.kernel.scheduler.flows import Flow
from apps.kernel.scheduler.open_work import OpenWork

if TYPE_CHECKING:
    from apps.kernel.scheduler.fair_share import FairQueue

REQUESTS, _MOST_MS = 6, 2 * SECOND_MS
SAVED_CREDITS = 8
_FLOOD_PART = 0.75
_SHORTER_THAN_GUESSED = 8
_MOST_PART = 0.45
_MOST_TENANTS = 32


def lowest_time(queue: FairQueue, work: OpenWork) -> float:
    """The least virtual time with which a tenant can begin to wait. As a queue begins, all are level."""
    lowest, flow = queue.level - credit_for(queue, work), queue.flows.get(work.admission.tenant)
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
    if is_last:
        flow.asked_until = 0
        if len(queue.waiting) - bool(flow.places) < 2:
            return  # Beside one flood, the credit comes back in time.
    elif is_light(flow):
        flow.asked_until = max(flow.asked_until, work.admission.decided_at) + _spacing_ms(queue, work)
    else:
        flow.asked_until = NEVER
        return
    pace, is_even = queue.meter.pace, queue.meter.limit.is_by_the_second
    if pace and not is_even and pace.spaced_until() < now - SECOND_MS // 4:
        return  # The others are held back for its headway, and not by their turns.
    if _takes_too_much(flow, now):
        return
    if is_last:
        flow.light_in = queue.since
    saved = min(flow.saved, SAVED_CREDITS * credit_for(queue, work))
    drawn = min(saved, max(0, flow.time - lowest_time(queue, work)))
    if not is_last:
        # A little at a time, so a flood that is taken for light work as it begins gains next to nothing.
        drawn = min(drawn, 2 * queue.cost_of(work) / queue.weights.get(flow.tenant, 1))
    flow.time, flow.saved = flow.time - drawn, saved - drawn
    queue.rank(flow)


def is_light(flow: Flow) -> bool:
    """Whether it has savings, and all but a few of its waiters came slower than a flood. A plan is a
    flood, however few of its steps wait."""
    queue, places = flow.queue, flow.places
    first = places[0][4]
    if flow.asked_until == NEVER or not flow.saved or first.admission.step:
        return False
    few = REQUESTS if flow.light_in == queue.since or _was_running(flow) else 2
    spacing_ms = _spacing_ms(queue, first) * (flow.mean_use() or 1) / (first.expected_use(queue.meter) or 1)
    began_at = max(flow.asked_until, first.admission.decided_at)
    # The first half counts by itself too, or one latecomer would make a lump seem to have come slowly.
    counts = (len(places), half) if (half := len(places) // 2) > REQUESTS else (len(places),)
    return all(
        began_at + (each - few) * spacing_ms <= places[each - 1][4].admission.decided_at for each in counts
    )


def _spacing_ms(queue: FairQueue, work: OpenWork) -> float:
    """Requests like it that come closer together are a flood."""
    cost = queue.cost_of(work)
    if queue.meter.is_timed and work.duration.is_guessed:
        cost /= _SHORTER_THAN_GUESSED
    return cost * _MOST_MS / (_FLOOD_PART * _most(queue) or 1)


def credit_for(queue: FairQueue, work: OpenWork) -> float:
    cost = queue.cost_of(work)
    return min(REQUESTS, _most(queue) // cost) * cost / queue.weights.get(work.admission.tenant, 1)


def _most(queue: FairQueue) -> float:
    meter = queue.meter
    turn_ms = 1 if meter.is_timed else meter.limit.window_ms
    return meter.ceiling * _MOST_MS / turn_ms if turn_ms else 0


def _takes_too_much(flow: Flow, now: int) -> bool:
    """More than light work does, or clearly more than a tenant that is held up. Until a newcomer's use has
    been measured, it is taken to be more than that of steady light work."""
    queue, others = flow.queue, flow.queue.waiting[:_MOST_TENANTS]
    if (use := use_of(queue.meter)) is None:
        return False
    parts = by_tenant(use.parts(now))
    own = parts[flow.tenant] / queue.weights.get(flow.tenant, 1)
    theirs = (parts[each.tenant] / each.weight for each in others if _is_held_up(each, now))
    most = _MOST_PART * (queue.meter.ceiling if queue.meter.is_timed else 1)
    if parts[flow.tenant] > most or any(0 < CLEARLY_MORE * each < own for each in theirs):
        return True
    steady = {tenant for tenant, _ in use.steady(now)}
    return flow.tenant not in steady and any(
        each.tenant in steady and each.asked_until != NEVER for each in others
    )


def crowds(flow: Flow, work: OpenWork, now: int) -> bool:
    """Whether such work takes a fifth of a rate with a burst, and far more than light work that passes it."""
    meter, own = flow.queue.meter, group_of(work.admission)
    if not meter.pace or meter.limit.is_by_the_second or meter.limit.window_ms <= SECOND_MS:
        return False
    parts = meter.pace.light_use.steady(now)
    return parts.get(own, 0) > 0.2 and any(
        FAR_MORE * part < parts[own] and passes(group, own) and not flow.queue.has_backlog(*group)
        for group, part in parts.items()
    )


def _was_running(flow: Flow) -> bool:
    """Whether such work had been sent for a while when its tenant's first waiter came."""
    use, admission = use_of(flow.queue.meter), flow.places[0][4].admission
    return use is not None and use.is_steady(group_of(admission), admission.decided_at)


def use_of(meter: Meter) -> LightUse | None:
    if meter.pace:
        return meter.pace.light_use
    return meter.light_use if isinstance(meter, Gauge) else None


def _is_held_up(flow: Flow, now: int) -> bool:
    """It has no savings left, or has waited for a second though it is no flood."""
    waited_ms = now - flow.places[0][4].admission.decided_at
    return not flow.saved or (waited_ms > SECOND_MS and flow.asked_until != NEVER)
