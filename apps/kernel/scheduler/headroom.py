"""Keeping a few slots for light work while a flood's jobs run in a lump.

A flood that finds the slots free starts its jobs together, and then none ends for a while. So until their
ends are spread out, heavy work leaves what light work has lately been holding, and a margin:

    headroom = light + min(9% of the rest, 2 × √light + 1.5)

Heavy work is a tenant's long jobs of one kind and priority that hold a fifth of the slots. It all follows
from the running work, and from what has been learned of completions.
"""

from collections import Counter
from itertools import pairwise
from math import sqrt
from typing import TypeAlias

from apps.kernel.health.durations import OwnDuration
from apps.kernel.limits.meter import Holder, Meter
from apps.kernel.limits.slots import Gauge
from apps.kernel.model.values import MINUTE_MS, RANK, SECOND_MS
from apps.kernel.scheduler.fair_share import FairQueue
from apps.kernel.scheduler.open_work import OpenWork

LOOK_AGAIN_MS = SECOND_MS

_HEAVY_PART, _MOST_LIGHT_PART, _MARGIN_PART = 0.2, 0.35, 0.09
_LEAST_LIGHT = 0.01
_SHORT_MS, _GUESSED_MS = 1500, 5 * SECOND_MS
_MOST_HOLDERS = 256
"""Of more jobs, one ends early. Each of them would be read for every request."""
_Group: TypeAlias = tuple[OwnDuration, str]


def keeps_out(work: OpenWork, meter: Meter, queue: FairQueue | None, now: int) -> bool:
    if not (isinstance(meter, Gauge) and meter.can_be_fenced and len(meter.holders) <= _MOST_HOLDERS):
        return False
    if (job_ms := _job_ms(work)) <= _SHORT_MS or work.is_pressed(now):
        return False
    if _group_of(work) not in (groups := _heavy_groups(meter)):
        return False
    heavy = {each: held for each, held in meter.holders.items() if _group_of(each) in groups}
    light = _light(meter, queue, heavy, now)
    if not _LEAST_LIGHT <= light <= _MOST_LIGHT_PART * meter.ceiling:
        return False
    headroom = int(light + min(_MARGIN_PART * (meter.ceiling - light), 2 * sqrt(light) + 1.5))
    taken = sum(heavy.values()) + (work.hold.amount_of(meter) or 1)
    return taken > meter.ceiling - headroom and _is_lump(heavy, job_ms, now)


def _group_of(work: Holder) -> _Group:
    return work.duration.own, work.admission.priority


def _job_ms(work: Holder) -> float:
    return work.duration.shown_ms(work.admission.priority) or work.duration.configured_ms or _GUESSED_MS


def _heavy_groups(gauge: Gauge) -> set[_Group]:
    held = Counter[_Group]()
    for each, slots in gauge.holders.items():
        if _job_ms(each) > _SHORT_MS:
            held[_group_of(each)] += slots
    return {group for group, slots in held.items() if slots >= _HEAVY_PART * gauge.ceiling}


def _light(gauge: Gauge, queue: FairQueue | None, heavy: dict[Holder, int], now: int) -> float:
    """The slots lately held by other tenants' work, and by more urgent work, of the kinds that run now."""
    ranks = {each.admission.tenant: RANK[each.admission.priority] for each in heavy}
    return sum(
        slots
        for kind in dict.fromkeys(each.duration.everyone for each in gauge.holders)
        for tenant, rank, slots in kind.light_use.parts(MINUTE_MS, now)
        if slots <= _MOST_LIGHT_PART * gauge.ceiling
        and (rank < ranks[tenant] if tenant in ranks else not (queue and queue.is_flooded_by(tenant)))
    )


def _is_lump(heavy: dict[Holder, int], job_ms: float, now: int) -> bool:
    """Whether no job would end for a third of a job's time, were each followed by another."""
    starts = sorted(at for at in (now, *(each.admission.granted_at for each in heavy)) if at >= now - job_ms)
    return any(b - a > max(SECOND_MS, job_ms / 3) for a, b in pairwise([*starts, starts[0] + job_ms]))
