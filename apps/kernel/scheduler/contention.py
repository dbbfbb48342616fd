"""Which waiters really contend for a meter. A backlog that something slower holds up, such as reviewers or
a resource that is down, stands in the line of every meter that it needs, but delays nobody there."""

from math import inf
from statistics import median_low

from apps.kernel.health.durations import UNKNOWN_DURATION_MS
from apps.kernel.limits.meter import Meter
from apps.kernel.scheduler.flows import Flow
from apps.kernel.scheduler.open_work import OpenWork

_OWN_SAMPLE, _OTHERS_SAMPLE = 24, 4


def contending(flow: Flow, count: int, asker: OpenWork | None = None) -> tuple[float, float | None]:
    """The part of a tenant's first `count` waiters that contends, and the median duration of those.

    Those that wait for a meter that the `asker` needs too always count.
    """
    places = flow.places
    first = places[0][4]
    if not count or (flow.heads.count and len(first.lane.places) == len(places)):
        return 1, first.typical_ms()
    size = min(count, _OWN_SAMPLE if asker and asker.admission.tenant == flow.tenant else _OTHERS_SAMPLE)
    sampled = (places[(2 * index + 1) * count // (2 * size)][4] for index in range(size))
    found = [each for each in sampled if not _is_held_elsewhere(each, flow, asker)]
    return len(found) / size, median_low(each.typical_ms() or 0 for each in found or [first]) or None


def _is_held_elsewhere(waiter: OpenWork, flow: Flow, asker: OpenWork | None) -> bool:
    """By a limit that would not let it use its tenant's share of this meter."""
    meter, blocker = flow.queue.meter, waiter.lane.parked_at
    if (
        blocker is None
        or blocker is meter
        or (asker and any(blocker is each for each, _ in asker.hold.binding))
    ):
        return False
    if asker is None and (blocker.limit.kind, blocker.limit.id) == (meter.limit.kind, meter.limit.id):
        return False
    share = flow.weight / flow.queue.weight
    return pace_of(blocker, waiter, 0) < share * pace_of(meter, waiter, inf if meter.precedence else 0)


def pace_of(meter: Meter, waiter: OpenWork, otherwise: float) -> float:
    """Such waiters a millisecond. A gate and a calendar counter have no pace: they pass all, or none."""
    turn_ms = (
        (waiter.duration.typical_ms() or UNKNOWN_DURATION_MS) if meter.is_timed else meter.limit.window_ms
    )
    if not meter.precedence or not turn_ms:
        return otherwise
    return meter.ceiling / (waiter.hold.amount_of(meter) or 1) / turn_ms
