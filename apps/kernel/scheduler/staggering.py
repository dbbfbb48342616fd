"""Staggering a backlog's starts on slots, once light work has waited too long for one.

Jobs that start together end together, and running work is never interrupted. So for a while each start of a
backlog waits for most of the time in which one slot comes free on average:

    gap = 0.85 × a job's duration / slots

Ends then come evenly, and a slot that light work gives back is not taken from it at once. That costs a
backlog up to a tenth of its slots. So it is not done where even regular ends would be too far apart, nor to
work with deadlines, which would be lost and not merely late.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from msgspec import Struct

from apps.kernel.model.values import RANK, SECOND_MS
from apps.kernel.scheduler import credit
from apps.kernel.scheduler.open_work import OpenWork

if TYPE_CHECKING:
    from apps.kernel.scheduler.fair_share import FairQueue


_TOO_LONG_MS, _LASTS_MS = 900, 60 * SECOND_MS
_PART = 0.85
_REMEMBERED = 16
_LONGEST_GAP_MS = 300


class Staggering(Struct, array_like=True):
    until: int = 0
    next_start_at: int = 0
    mixed: str = ""
    """A tenant whose light work passes its own backlog. Its learned duration is of both together."""
    mixed_cost: float = 0
    """Slots × time, of that backlog's latest jobs."""

    def holds_back(self, queue: FairQueue, work: OpenWork, now: int) -> bool:
        """Work that is no backlog's passes in its turn."""
        if not now < self.next_start_at <= now + _LONGEST_GAP_MS:
            return False
        return _is_backlog(queue, work) or not queue.is_first(work, now)

    def note_grant(self, queue: FairQueue, work: OpenWork, now: int) -> None:
        """Call before its tenant is charged."""
        admission = work.admission
        if not queue.flows[admission.tenant].saved and len(queue.waiting) > 1:
            self.until = 0  # It has had all of its share, which idle slots would only make smaller.
        elif _is_backlog(queue, work):
            cost = self._cost_of(queue, work)
            gap_ms = round(_PART * cost / max(1, queue.meter.ceiling))
            if now < self.until and gap_ms <= _LONGEST_GAP_MS and not admission.deadline:
                self.next_start_at = now + gap_ms
        elif now - admission.decided_at > _TOO_LONG_MS and _was_first(queue, admission.tenant):
            self.until = now + _LASTS_MS
            if admission.tenant != self.mixed and _has_lesser_backlog(queue, work):
                self.mixed, self.mixed_cost = admission.tenant, 0

    def note_end(self, queue: FairQueue, work: OpenWork, cost: float) -> bool:
        """Gives whether that changed it."""
        if is_counted := work.admission.tenant == self.mixed and _is_backlog(queue, work):
            mean = self._cost_of(queue, work)
            self.mixed_cost = mean + (cost - mean) / _REMEMBERED
        return is_counted

    def _cost_of(self, queue: FairQueue, work: OpenWork) -> float:
        return (work.admission.tenant == self.mixed and self.mixed_cost) or queue.cost_of(work)


def _is_backlog(queue: FairQueue, work: OpenWork) -> bool:
    """Whether it is among the least urgent work of a flood."""
    tenant = work.admission.tenant
    return (
        queue.has_backlog(tenant)
        and not _has_lesser_backlog(queue, work)
        and not credit.is_light(queue.flows[tenant])
    )


def _has_lesser_backlog(queue: FairQueue, work: OpenWork) -> bool:
    lesser = queue.flows[work.admission.tenant].places[-1 - credit.REQUESTS :]
    return len(lesser) > credit.REQUESTS and lesser[0][0] > RANK[work.admission.priority]


def _was_first(queue: FairQueue, tenant: str) -> bool:
    """Whether its wait was for a slot, and not for its tenant's turn."""
    time = queue.flows[tenant].time
    return len(queue.waiting) == 1 or time < queue.level or time <= queue.start
