"""Every rule about a deadline: work starts only if it is expected to end in time, and is told early if not.

A lease is never cut short for one, since nothing here can stop the work.
"""

from apps.kernel.model.admission import Admission, Verdict
from apps.kernel.model.periods import to_ms
from apps.kernel.model.problems import invalid
from apps.kernel.model.requests import AdmissionRequest
from apps.kernel.model.values import LAST_TIME, NEVER, SECOND_MS
from apps.kernel.scheduler.estimate import Estimate
from apps.kernel.scheduler.fair_share import Queues
from apps.kernel.scheduler.flows import Flow
from apps.kernel.scheduler.open_work import OpenWork

_STALE_DURATION_MS = 10 * SECOND_MS
_SURE_PART_OF_WAIT = 0.8
"""A waiter is given up early only if even this fraction of its expected wait is too long."""


def counted_from(request: AdmissionRequest, asked_at: int) -> int:
    """Where its waits and its latency count from."""
    return max(asked_at, to_ms(request.not_before)) if request.not_before else asked_at


def deadline_of(request: AdmissionRequest, created_at: int, parent: Admission | None) -> int | None:
    """The earliest of its `deadline`, its `maxLatencyMs` and its parent's deadline."""
    stated = max(1, to_ms(request.deadline)) if request.deadline else None
    if stated and stated > LAST_TIME:
        raise invalid("deadline", "It must be before the year 9999.")
    by_latency = (
        counted_from(request, created_at) + request.max_latency_ms if request.max_latency_ms else None
    )
    return min(filter(None, (stated, by_latency, parent.deadline if parent else None)), default=None)


def missed(limit: str | None = None, *, is_new: bool) -> Verdict:
    return Verdict("REJECTED" if is_new else "EXPIRED", "DEADLINE_EXCEEDED", limit)


def no_later_than(admission: Admission, at: int) -> int:
    """An offer ends at the deadline."""
    return min(at, admission.deadline or NEVER)


def has_passed(admission: Admission, now: int) -> bool:
    return now >= (admission.deadline or NEVER)


def is_late_at_once(work: OpenWork, now: int) -> bool:
    """For a new request that there is room for."""
    deadline = work.admission.deadline
    return deadline is not None and work.ends_at(now, _time_needed_ms(work, now)) >= deadline


def is_late_after_waiting(queues: Queues, work: OpenWork, expected: Estimate) -> bool:
    """For a new request that would have to wait."""
    deadline = work.admission.deadline
    return deadline is not None and _expected_end(queues, work, expected) >= deadline


def is_late_on_its_route(work: OpenWork, now: int) -> bool:
    """For a member of a pool, or a stand-in, that is being considered."""
    return now + work.duration.with_margin_ms() >= (work.admission.deadline or NEVER)


def is_late_from(waiter: OpenWork, start_at: int) -> bool:
    deadline = waiter.admission.deadline
    return deadline is not None and waiter.ends_at(start_at, waiter.duration.with_margin_ms()) > deadline


def is_lost_cause(waiter: OpenWork, expected: Estimate, now: int) -> bool:
    return is_late_from(waiter, now + int((expected.not_before - now) * _SURE_PART_OF_WAIT))


def next_look_at(waiter: OpenWork, looked_at: int) -> int:
    """At each quarter of the time left, to end a lost cause early."""
    admission = waiter.admission
    if not admission.deadline:
        return NEVER
    last_start = admission.deadline - waiter.duration.with_margin_ms()
    look_at = admission.decided_at
    while look_at <= min(max(looked_at, admission.decided_at), last_start):
        look_at += max(SECOND_MS, (last_start - look_at) // 4)
    return max(min(last_start + 1, look_at), looked_at + 1)


def _expected_end(queues: Queues, work: OpenWork, expected: Estimate) -> int:
    meter = expected.meter
    queue = queues.get(meter) if meter and meter.is_timed and not work.demand.is_critical else None
    flow = queue.flows.get(work.admission.tenant) if queue else None
    margin_ms = _backlog_margin_ms(flow, work) if flow and flow.places else 0
    return work.ends_at(expected.not_before, work.duration.with_margin_ms() + margin_ms)


def _backlog_margin_ms(flow: Flow, work: OpenWork) -> float:
    """Under overload, the slots go to work that will very likely end in time. But a new backlog may be a
    spike, after which they would be idle. So the margin doubles over the first fifteen rounds."""
    queue, duration = flow.queue, work.duration
    slots = queue.meter.ceiling or 1
    backlog_ms = flow.amount * (duration.typical_ms() or 0) / slots
    rounds_served = flow.inflow.served * flow.amount / len(flow.places) / (slots * flow.weight / queue.weight)
    return min(1.5 * backlog_ms, min(5, 2.5 + rounds_served / 6) * duration.deviation_ms())


def _time_needed_ms(work: OpenWork, now: int) -> int:
    """With room to spare, work that will probably end in time is let through. And a learned duration that
    refused everything would never be corrected, so a stale one gives way."""
    duration = work.duration
    if not duration.own.is_trusted or now - duration.own.seen_at > max(
        _STALE_DURATION_MS, 5 * duration.own.mean_ms
    ):
        return duration.declared_with_margin_ms()
    # Short and long jobs on one resource have one mean, which says little of either.
    spread_ms = duration.own.deviation_ms if duration.stated_ms is None else 0
    return int(max(0, (duration.expected_ms() or 0) - 2 * spread_ms) * 1.1)
