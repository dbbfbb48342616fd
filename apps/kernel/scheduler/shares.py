"""Charging tenants' fair shares for what they are granted: an estimate at first, and the truth at the end."""

from apps.kernel.health.durations import UNKNOWN_DURATION_MS
from apps.kernel.limits.holds import Hold
from apps.kernel.model.values import RANK
from apps.kernel.scheduler.fair_share import Queues, charged_ms
from apps.kernel.scheduler.open_work import OpenWork


def charge(queues: Queues, work: OpenWork, hold: Hold, now: int) -> None:
    """Only a meter that someone is waiting for is charged: idle capacity is free."""
    if not queues:
        return
    admission, duration = work.admission, work.duration
    for meter, amount in hold.binding:
        queue = queues.get(meter)
        if queue is None or not queue.since:
            continue
        if meter.is_timed:
            known_ms = max(duration.typical_ms() or UNKNOWN_DURATION_MS, duration.stated_ms or 0)
            admission.expected_ms = max(1, round(known_ms))
            queue.note_grant(work, amount * admission.expected_ms, now)
        else:
            queue.note_grant(work, hold.expected_use(meter, admission.priority) or 1, now)


def top_up(queues: Queues, work: OpenWork, charged_until: int, now: int) -> None:
    """Charge for time held beyond what was expected, without waiting for the work to end."""
    before_ms, after_ms = _charged_at(work, charged_until), _charged_at(work, now)
    if after_ms != before_ms:
        _correct(queues, work, before_ms, after_ms)


def settle(queues: Queues, work: OpenWork, now: int) -> None:
    _correct(queues, work, _charged_at(work, now), max(1, now - work.admission.granted_at))


def _charged_at(work: OpenWork, at: int) -> int:
    return charged_ms(work.admission.expected_ms, max(0, at - work.admission.granted_at))


def _correct(queues: Queues, work: OpenWork, before_ms: int, after_ms: int) -> None:
    """Its tenant's share, and its priority's. That was first charged a typical job, whatever it stated."""
    admission = work.admission
    for meter, amount in work.hold.binding:
        queue = queues.get(meter)
        if meter.is_timed and queue and 0 < queue.since < admission.grant_number:
            queue.charge(admission.tenant, amount * (after_ms - before_ms))
            if (heads := queue.flows[admission.tenant].heads).count:
                before = queue.cost_of(work) if before_ms == admission.expected_ms else amount * before_ms
                heads.charge(RANK[admission.priority], amount * after_ms - before)
