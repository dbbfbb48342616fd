"""Staggering a backlog's starts on slots, once light work has waited too long for one.

Jobs that start together end together, and running work is never interrupted. So for a while each start of a
backlog waits for most of the time in which one slot comes free on average:

    gap = 0.85 × a job's duration / slots

Ends then come evenly, and a slot that light work gives back is not taken from it at once. That costs a
backlog up to a tenth of its slots, and gaps that would cost more are left out. It is not done where even
regular ends would be too far apart, nor to work whose deadline presses, which would be lost and not merely
late.
"""

from apps.kernel.limits.slots import Gauge
from apps.kernel.model.values import RANK, SECOND_MS
from apps.kernel.scheduler import credit
from apps.kernel.scheduler.fair_share import FairQueue
from apps.kernel.scheduler.open_work import OpenWork

_TOO_LONG_MS, _LASTS_MS = 900, 60 * SECOND_MS
_PART = 0.85
_LONGEST_GAP_MS = SECOND_MS
_LIGHT_PART = 0.4
_IDLE_PART, _MADE_UP_WITHIN_MS = 0.04, 60 * SECOND_MS
"""Of the slots, besides the one that the next start waits for."""


def holds_back(queue: FairQueue, work: OpenWork, now: int) -> bool:
    """Work that is no backlog's passes in its turn."""
    if not now < queue.gaps.next_start_at <= now + _LONGEST_GAP_MS:
        return False
    return _is_backlog(queue, work) or not queue.is_first(work, now)


def note_grant(queue: FairQueue, work: OpenWork, now: int) -> None:
    """Call before its tenant is charged."""
    admission = work.admission
    if not queue.flows[admission.tenant].saved and len(queue.waiting) > 1:
        queue.gaps.until = 0  # It has had all of its share, which idle slots would only make smaller.
    elif _is_backlog(queue, work):
        if now < queue.gaps.until and not work.is_pressed(now):
            _leave_gap(queue, work, now)
    elif (
        now - admission.decided_at > _TOO_LONG_MS
        and _was_first(queue, admission.tenant)
        and not _holds_much(queue, work)
    ):
        queue.gaps.until = now + _LASTS_MS


def note_end(queue: FairQueue, work: OpenWork, cost: float, now: int) -> None:
    """A job that is far shorter than expected ends the gap, which was meant for longer ones."""
    if now < queue.gaps.next_start_at and _is_backlog(queue, work) and cost < _cost_of(queue, work) / 2:
        queue.end_gap()


def _leave_gap(queue: FairQueue, work: OpenWork, now: int) -> None:
    slots = max(1, queue.meter.ceiling)
    gap_ms = round(_PART * _cost_of(queue, work) / slots)
    idle = max(0, slots - queue.meter.held - (work.hold.amount_of(queue.meter) or 1)) / slots
    paid_at = max(now, queue.gaps.paid_at) + round(gap_ms * idle / _IDLE_PART)
    spreading_ms = gap_ms * slots / 2 / _IDLE_PART  # What it costs to spread out one lump.
    if gap_ms <= _LONGEST_GAP_MS and paid_at <= now + _MADE_UP_WITHIN_MS + spreading_ms:
        queue.gaps.next_start_at, queue.gaps.paid_at = now + gap_ms, paid_at


def _cost_of(queue: FairQueue, work: OpenWork) -> float:
    shown_ms = work.duration.shown_ms(work.admission.priority)
    return shown_ms * (work.hold.amount_of(queue.meter) or 1) if shown_ms else queue.cost_of(work)


def _is_backlog(queue: FairQueue, work: OpenWork) -> bool:
    """Whether it is a flood's least urgent work, or more urgent work that holds too much to be light."""
    tenant, priority = work.admission.tenant, work.admission.priority
    if not queue.is_flooded_by(tenant):
        return False
    if not _has_lesser_backlog(queue, work):
        return True
    return queue.flows[tenant].places[credit.REQUESTS][0] <= RANK[priority] and _holds_much(queue, work)


def _holds_much(queue: FairQueue, work: OpenWork) -> bool:
    """Whether its tenant's work at its priority holds more than light work does."""
    tenant, priority, gauge = work.admission.tenant, work.admission.priority, queue.meter
    assert isinstance(gauge, Gauge)
    alike = (
        held
        for each, held in gauge.holders.items()
        if (each.admission.tenant, each.admission.priority) == (tenant, priority)
    )
    return sum(alike) > _LIGHT_PART * gauge.ceiling


def _has_lesser_backlog(queue: FairQueue, work: OpenWork) -> bool:
    lesser = queue.flows[work.admission.tenant].places[-1 - credit.REQUESTS :]
    return len(lesser) > credit.REQUESTS and lesser[0][0] > RANK[work.admission.priority]


def _was_first(queue: FairQueue, tenant: str) -> bool:
    """Whether its wait was for a slot, and not for its tenant's turn."""
    time = queue.flows[tenant].time
    return len(queue.waiting) == 1 or time < queue.level or time <= queue.start
