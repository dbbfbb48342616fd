"""Telling a pool of workers from light work, by what each has lately been using.

A pool has few waiters and often none, so by its arrivals it seems as light as a chat. On slots, light work
goes before tenants that hold clearly more, whatever their credits and loans. On a rate, where use is less
steady, they only cannot spend their savings. Every grant is still charged, so no share changes for long.
"""

from apps.kernel.limits.pacing import Pace
from apps.kernel.limits.slots import Gauge
from apps.kernel.model.values import NEVER, SECOND_MS
from apps.kernel.scheduler.flows import Flow
from apps.kernel.scheduler.order import ABSENT

_MOST_OF_SLOTS, _MOST_OF_A_RATE, _CLEARLY_MORE = 0.35, 0.45, 1.2
_MOST_TENANTS = 32


def lighter_than(first: Flow, now: int) -> list[Flow]:
    """Than the tenant that would otherwise take the next slot, and the lightest first."""
    queue, gauge = first.queue, first.queue.meter
    if not isinstance(gauge, Gauge):
        return []
    held = gauge.held_by(first.tenant) / first.weight
    theirs = _lately_held(first, now) / first.weight or held
    lighter = {
        flow: lately / flow.weight
        for _, head, flow in queue.standings[:_MOST_TENANTS]
        if head[0] != ABSENT
        and 0 < (lately := _lately_held(flow, now)) <= _MOST_OF_SLOTS * gauge.ceiling
        and _CLEARLY_MORE * lately / flow.weight < theirs
        # Use is learned only as jobs end, which would let a new flood take every slot.
        and gauge.held_by(flow.tenant) / flow.weight < max(theirs, held)
    }
    return sorted(lighter, key=lighter.__getitem__)


def takes_too_much(flow: Flow, pace: Pace, now: int) -> bool:
    """Of a rate: more than light work does, or clearly more than a tenant that is held up. Until a
    newcomer's use has been measured, it is taken to be more than that of steady light work."""
    queue = flow.queue
    window_ms = queue.meter.limit.window_ms
    part = pace.light_use.of(flow.tenant, window_ms, now)
    theirs = (
        pace.light_use.of(each.tenant, window_ms, now) / each.weight
        for each in queue.waiting[:_MOST_TENANTS]
        if _is_held_up(each, now)
    )
    own = part / queue.weights.get(flow.tenant, 1)
    if part > _MOST_OF_A_RATE or any(0 < _CLEARLY_MORE * each < own for each in theirs):
        return True
    steady = {tenant for tenant, _ in pace.light_use.steady(window_ms, now)}
    return flow.tenant not in steady and any(
        each.tenant in steady and each.asked_until != NEVER for each in queue.waiting[:_MOST_TENANTS]
    )


def was_running(flow: Flow) -> bool:
    """Whether its tenant had been sending for a while when its first waiter came."""
    meter, admission = flow.queue.meter, flow.places[0][4].admission
    if meter.pace:
        return meter.pace.light_use.is_steady(admission, meter.limit.window_ms)
    return meter.is_timed and _lately_held(flow, admission.decided_at) > 0


def _is_held_up(flow: Flow, now: int) -> bool:
    """It has no savings left, or has waited for a second though it is no flood."""
    waited_ms = now - flow.places[0][4].admission.decided_at
    return not flow.saved or (waited_ms > SECOND_MS and flow.asked_until != NEVER)


def _lately_held(flow: Flow, now: int) -> float:
    work = flow.places[0][4]
    return work.duration.own.running(now) * (work.hold.amount_of(flow.queue.meter) or 1)
