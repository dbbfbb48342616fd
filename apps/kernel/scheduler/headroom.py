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
from collections.abc import Mapping
from math import ceil, sqrt
from typing import NamedTuple, cast

from apps.kernel.health.durations import UNKNOWN_DURATION_MS
from apps.kernel.limits.light_use import FAR_MORE, MOST_PART, Group, group_of, passes
from apps.kernel.limits.meter import Holder, Meter
from apps.kernel.limits.slots import MANY_JOBS, Gauge
from apps.kernel.model.values import SECOND_MS
from apps.kernel.scheduler.draining import still_ms
from apps.kernel.scheduler.fair_share import FairQueue
from apps.kernel.scheduler.open_work import OpenWork

_LEAST_GAP_MS, _MOST_GAP_MS = 330, 700
_LEAST_MS_A_JOB = 10
"""Of those that run. Shorter jobs among so many end too often to be worth reading them all."""
_MOST_HEADROOM, _MOST_MARGIN = 0.6, 0.09
_LEAST_LIGHT, _FEW_JOBS = 0.01, 2


class Headroom(NamedTuple):
    light: Mapping[Group, float] = {}
    """The light work that a job must allow for, and what that holds on average."""
    kept_until: int = 0
    """0 unless the job must leave the free slots alone."""


def beside(work: OpenWork, gauge: Meter, queue: FairQueue | None, now: int) -> Headroom:
    if not (isinstance(gauge, Gauge) and gauge.can_be_fenced and len(gauge.holders) <= MANY_JOBS):
        return Headroom()
    if _is_pressed(work, now):
        return Headroom()
    # A flood asks many times in a moment, and each answer would read every running job.
    asked = group_of(work.admission), work.hold.amount_of(gauge), work.duration.own, work.duration.stated_ms
    worked_out = gauge.worked_out_at(now)
    if asked not in worked_out:
        worked_out[asked] = _Jobs(work, gauge, now).headroom(queue)
    return cast(Headroom, worked_out[asked])


def _is_pressed(work: OpenWork, now: int) -> bool:
    """Whether an idle slot might cost it its deadline. Jobs of varied length end evenly without headroom."""
    if not (deadline := work.admission.deadline):
        return False
    jobs = 8 if _spread_of(work) > 0.5 else 2
    return deadline - now < jobs * (work.duration.typical_ms() or UNKNOWN_DURATION_MS)


def _spread_of(work: OpenWork) -> float:
    """From 0, if such jobs all take the same time, to 1."""
    mean_ms, deviation_ms = work.duration.at_priority(work.admission.priority)
    return min(1, 2 * deviation_ms / mean_ms) if mean_ms else 0


class _Jobs:
    """Those that run on a gauge, as they bear on one that would start."""

    def __init__(self, work: OpenWork, gauge: Gauge, now: int) -> None:
        self._gauge, self._now = gauge, now
        self._group = group_of(work.admission)
        self._width = work.hold.amount_of(gauge) or 1
        self._work = work
        self._guess_ms = 0.9 * _LEAST_GAP_MS * gauge.ceiling / self._width
        """Work of which nothing is known is taken to be as long as can be staggered, or as it has run."""
        if not (known_ms := self._known_ms(work)):
            alike = (each for each in gauge.holders if group_of(each.admission) == self._group)
            ran_ms = now - min((each.admission.granted_at for each in alike), default=now)
            self._guess_ms = max(self._guess_ms, ran_ms)
        self._job_ms = known_ms or self._guess_ms

    def headroom(self, queue: FairQueue | None) -> Headroom:
        gauge = self._gauge
        if self._job_ms <= max(_MOST_GAP_MS, _LEAST_MS_A_JOB * len(gauge.holders)):
            return Headroom()
        groups = self._light_work(queue)
        light = sum(groups.values())
        if light < _LEAST_LIGHT * self._width or gauge.room(self._now) < self._width:
            return Headroom(groups)
        wait_ms = self._too_late_by_ms(groups, light / self._width)
        return Headroom(groups, self._now + ceil(wait_ms) if wait_ms else 0)

    def _light_work(self, queue: FairQueue | None) -> dict[Group, float]:
        """The use of other tenants' work, and of more urgent work, that holds far less than the most.

        None is owed by a caller's first jobs, or by one far shorter than most that run.
        """
        gauge, own = self._gauge, self._group
        held, far_longer = Counter({own: self._width}), 0
        for each, amount in gauge.holders.items():
            mean_ms = self._mean_ms(each)
            held[group_of(each.admission)] += amount * (2 * mean_ms > self._job_ms)
            far_longer += amount * (mean_ms > 2 * self._job_ms)
        is_few = held[own] <= _FEW_JOBS * self._width and not (queue and queue.is_flooded_by(*own))
        if is_few or 2 * far_longer > gauge.held:
            return {}
        use = gauge.lately_held(self._now)
        # What holds long jobs now is a batch, though its use has yet to show it.
        load = {group: max(use.get(group, 0), held[group]) for group in (*use, *held)}
        most = min(max(load.values()) / FAR_MORE, MOST_PART * gauge.ceiling)
        return {
            group: slots
            for group, slots in use.items()
            if load[group] <= most and passes(group, own) and not (queue and queue.is_flooded_by(*group))
        }

    def _too_late_by_ms(self, groups: dict[Group, float], light: float) -> float:
        """Were the job to start: the most by which the others' ends would miss their gaps."""
        ends = sorted(
            (self._left_ms(each), amount / self._width)
            for each, amount in self._gauge.holders.items()
            if group_of(each.admission) not in groups
        )
        ceiling, running = self._gauge.ceiling / self._width, sum(slots for _, slots in ends)
        turning = ceiling - sum(slots for left_ms, slots in ends if left_ms > 1.5 * self._job_ms)
        headroom, gap_ms = _headroom_and_gap(turning, light, self._job_ms)
        left = ceiling - running - 1
        spread = _spread_of(self._work) if self._known_ms(self._work) else 0
        given_back = late_ms = 0.0
        for left_ms, slots in ends:
            if left + given_back >= headroom:
                break
            # The more durations vary, the more the ends come as an even flow, whenever each began.
            flowing_ms = 0.7 * (given_back + 1) * self._job_ms / (running or 1)
            ends_in_ms = left_ms + spread * (flowing_ms - left_ms)
            late_ms = max(late_ms, ends_in_ms - (left + given_back + 2 - light) * gap_ms)
            given_back += slots
        return late_ms

    def _known_ms(self, work: Holder) -> float | None:
        """Short jobs that ran a while ago say nothing of a batch that begins now."""
        mean_ms, _ = work.duration.at_priority(work.admission.priority)
        if mean_ms and not work.duration.stated_ms and 4 * mean_ms < self._guess_ms:
            return mean_ms if self._now - work.duration.own.seen_at < SECOND_MS + 2 * mean_ms else None
        return mean_ms

    def _mean_ms(self, work: Holder) -> float:
        return self._known_ms(work) or self._guess_ms

    def _left_ms(self, holder: Holder) -> float:
        mean_ms = self._known_ms(holder)
        return still_ms(holder.admission.granted_at + mean_ms - self._now) if mean_ms else self._guess_ms


def _headroom_and_gap(slots: float, light: float, job_ms: float) -> tuple[int, float]:
    rest, margin = slots - light, 2 * sqrt(light) + 1.5
    if 1.15 * job_ms <= _MOST_GAP_MS * rest:
        gap_ms = max(_LEAST_GAP_MS, 1.15 * job_ms / rest)
    else:
        gap_ms, margin = _LEAST_GAP_MS, min(margin, _MOST_MARGIN * rest)
    return int(min(light + margin, _MOST_HEADROOM * slots)), gap_ms
