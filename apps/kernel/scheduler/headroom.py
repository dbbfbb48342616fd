"""Keeping slots for light work while none of a batch's jobs is about to end.

Jobs that start together end together, and running work is never interrupted. So a long job takes one of the
last free slots only if the running ones will give slots back soon enough, one in each gap:

    headroom = light + 2 × √light + 1.5         the slots that light work needs at its peaks
    gap = 1.15 × a job's duration / (slots - light), and at least a third of a second

The slots that were kept are thus taken one by one before a lump ends. Round by round that staggers the ends,
and then next to none is kept. Jobs too long to end so often leave a margin of only 9% of the slots.

It all follows from the running work, and from the use that the gauge has measured. Slots are counted in the
width of the job that asks.
"""

from collections import Counter
from math import ceil, sqrt
from typing import NamedTuple

from apps.kernel.limits.light_use import MOST_PART, Group, group_of, passes
from apps.kernel.limits.meter import Holder, Meter
from apps.kernel.limits.slots import MANY_JOBS, Gauge
from apps.kernel.scheduler.fair_share import FairQueue
from apps.kernel.scheduler.open_work import OpenWork

_LEAST_GAP_MS, _MOST_GAP_MS = 330, 700
_MOST_HEADROOM, _MOST_MARGIN = 0.6, 0.09
_LEAST_LIGHT, _FEW_JOBS, _CLEARLY_MORE = 0.01, 2, 1.5


class Headroom(NamedTuple):
    light: float = 0
    """What the light work that a job must allow for holds, on average."""
    kept_until: int = 0
    """0 unless the job must leave the free slots alone."""


def beside(work: OpenWork, gauge: Meter, queue: FairQueue | None, now: int) -> Headroom:
    if not (isinstance(gauge, Gauge) and gauge.can_be_fenced and len(gauge.holders) <= MANY_JOBS):
        return Headroom()
    jobs = _Jobs(work, gauge, now)
    if jobs.mean_ms <= _MOST_GAP_MS or work.is_pressed(now):
        return Headroom()
    groups = jobs.light_work(queue)
    light = sum(groups.values())
    if light < _LEAST_LIGHT * jobs.width or gauge.room(now) < jobs.width:
        return Headroom(light)
    wait_ms = jobs.too_late_by_ms(groups, light / jobs.width)
    return Headroom(light, now + ceil(wait_ms) if wait_ms else 0)


class _Jobs:
    """Those that run on a gauge, as they bear on one that would start."""

    def __init__(self, work: OpenWork, gauge: Gauge, now: int) -> None:
        self._gauge, self._now = gauge, now
        self._group = group_of(work.admission)
        self.width = work.hold.amount_of(gauge) or 1
        self.mean_ms = self._mean_ms(work)
        self._spread = min(1, 2 * work.duration.at_priority(work.admission.priority)[1] / self.mean_ms)

    def light_work(self, queue: FairQueue | None) -> dict[Group, float]:
        """The use of other tenants' work, and of more urgent work, that holds clearly less than the most.

        None is owed by a caller's first jobs, or by one far shorter than most that run.
        """
        gauge, own = self._gauge, self._group
        held, far_longer = Counter({own: self.width}), 0
        for each, amount in gauge.holders.items():
            mean_ms = self._mean_ms(each)
            held[group_of(each.admission)] += amount * (2 * mean_ms > self.mean_ms)
            far_longer += amount * (mean_ms > 2 * self.mean_ms)
        is_few = held[own] <= _FEW_JOBS * self.width and not (queue and queue.is_flooded_by(*own))
        if is_few or 2 * far_longer > gauge.held:
            return {}
        use = gauge.lately_held(self._now)
        # What holds long jobs now is a batch, though its use has yet to show it.
        load = {group: max(use.get(group, 0), held[group]) for group in (*use, *held)}
        most = min(max(load.values()) / _CLEARLY_MORE, MOST_PART * gauge.ceiling)
        return {
            group: slots
            for group, slots in use.items()
            if load[group] <= most and passes(group, own) and not (queue and queue.is_flooded_by(*group))
        }

    def too_late_by_ms(self, groups: dict[Group, float], light: float) -> float:
        """Were the job to start: the most by which the others' ends would miss their gaps."""
        ends = sorted(
            (self._left_ms(each), amount / self.width)
            for each, amount in self._gauge.holders.items()
            if group_of(each.admission) not in groups
        )
        ceiling, running = self._gauge.ceiling / self.width, sum(slots for _, slots in ends)
        turning = ceiling - sum(slots for left_ms, slots in ends if left_ms > 1.5 * self.mean_ms)
        headroom, gap_ms = _headroom_and_gap(turning, light, self.mean_ms)
        left = ceiling - running - 1
        given_back = late_ms = 0.0
        for left_ms, slots in ends:
            if left + given_back >= headroom:
                break
            # The more durations vary, the more the ends come as an even flow, whenever each began.
            flowing_ms = 0.7 * (given_back + 1) * self.mean_ms / running
            ends_in_ms = left_ms + self._spread * (flowing_ms - left_ms)
            late_ms = max(late_ms, ends_in_ms - (left + given_back + 2 - light) * gap_ms)
            given_back += slots
        return late_ms

    def _mean_ms(self, work: Holder) -> float:
        """Work of which nothing is known is taken to be as long as can be staggered."""
        mean_ms, _ = work.duration.at_priority(work.admission.priority)
        return mean_ms or 0.9 * _LEAST_GAP_MS * self._gauge.ceiling / self.width

    def _left_ms(self, holder: Holder) -> float:
        """One that is overdue is given half as long again as it is late."""
        left_ms = holder.admission.granted_at + self._mean_ms(holder) - self._now
        return max(left_ms, -left_ms / 2)


def _headroom_and_gap(slots: float, light: float, job_ms: float) -> tuple[int, float]:
    rest, margin = slots - light, 2 * sqrt(light) + 1.5
    if 1.15 * job_ms <= _MOST_GAP_MS * rest:
        gap_ms = max(_LEAST_GAP_MS, 1.15 * job_ms / rest)
    else:
        gap_ms, margin = _LEAST_GAP_MS, min(margin, _MOST_MARGIN * rest)
    return int(min(light + margin, _MOST_HEADROOM * slots)), gap_ms
