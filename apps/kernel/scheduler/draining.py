"""When running work will have given back what it holds. Many holders are sampled."""

from collections.abc import Container, Sequence
from typing import TypeVar

from apps.kernel.limits.light_use import Group, group_of
from apps.kernel.limits.meter import Holder, Meter
from apps.kernel.limits.rates import Window
from apps.kernel.limits.slots import Gauge
from apps.kernel.model.values import NEVER


def room_at(meter: Meter, amount: int, now: int) -> int:
    """When the running work will have left room for `amount`; holders with no known duration are taken to
    need as long again as they have had."""
    missing = amount - meter.room(now)
    if missing <= 0:
        return now
    if not isinstance(meter, Gauge):
        return meter.reopens_at(amount, now) or now
    return now + int(drained_in_ms(meter, missing, now, guess=True) or 0)


def starts_at(work: Holder, meter: Meter, amount: int, now: int) -> int:
    """When the meter will let this very work start, if nothing goes before it."""
    if isinstance(meter, Window):
        return meter.starts_at(work.admission, 0, amount, now) or now
    return room_at(meter, amount, now)


def held_beyond(meter: Meter, at: int, now: int) -> int:
    """How much of it running work is expected still to hold at `at`; all of it, unless it is a gauge."""
    if not isinstance(meter, Gauge):
        return meter.ceiling
    return sum(
        held for holder, held in meter.holders.items() if now + (_remaining_ms(holder, now) or NEVER) > at
    )


def passed_through_in_ms(gauge: Gauge, load: float, amount: int, now: int) -> float:
    """When the slots, as they come free, will have done `load` and be at least `amount` in number."""
    holders = _some_holders(gauge)
    scale = gauge.held / max(1, sum(held for _, held in holders))
    free: float = gauge.room(now)
    at_ms = 0.0
    for end_ms, held in sorted((_remaining_ms(holder, now) or 0, held) for holder, held in holders):
        if free >= amount and load <= free * (end_ms - at_ms):
            break
        load = max(0, load - max(0, free) * (end_ms - at_ms))
        at_ms, free = end_ms, free + held * scale
    return at_ms + load / max(free, 1)


def drained_in_ms(
    gauge: Gauge, missing: int, now: int, *, guess: bool, light: Container[Group] = ()
) -> float | None:
    """The slots that `light` work gives back go to more of it, so they count only if they must."""
    holders = _some_holders(gauge)
    missing_sampled = missing * sum(held for _, held in holders) / (gauge.held or 1)
    others = [(holder, held) for holder, held in holders if group_of(holder.admission) not in light]
    if missing_sampled <= sum(held for _, held in others):
        holders = others
    ends, on_time, turnover = [], [], 0.0
    for holder, held in holders:
        left_ms = _left_ms(holder, now)
        if left_ms is None:
            if not guess:
                return None
            left_ms = now - holder.admission.granted_at
        on_time.append((left_ms, held))
        ends.append((max(left_ms, holder.duration.deviation_ms()), held))
        turnover += held / max(left_ms, holder.duration.expected_ms() or 1)
    if not ends:
        return 0
    freed = min(1.0, missing_sampled / (sum(held for _, held in holders) or 1))
    # The more durations vary, the more the ends come as an even flow, whatever each is expected to do.
    duration = holders[0][0].duration
    spread = min(1.0, duration.deviation_ms() / (duration.typical_ms() or 1))
    flowing_ms = freed * max(sum(held for _, held in ends) / turnover, _when_freed(sorted(ends), freed))
    return (1 - spread) * _when_freed(sorted(on_time), freed) + spread * flowing_ms


def _remaining_ms(holder: Holder, now: int) -> float | None:
    left_ms = _left_ms(holder, now)
    return left_ms and max(left_ms, holder.duration.deviation_ms())


def _left_ms(holder: Holder, now: int) -> float | None:
    """By its expected duration alone."""
    expected_ms = holder.duration.expected_ms()
    if expected_ms is None:
        return None
    admission = holder.admission
    return still_ms(expected_ms - (now - (admission.started_at or now)))


def still_ms(due_in_ms: float) -> float:
    """How long running work will still take. If it is overdue, that is half as long again as it is late."""
    return max(due_in_ms, -due_in_ms / 2, 1)


def _when_freed(ends: list[tuple[float, int]], fraction: float) -> float:
    missing = fraction * sum(held for _, held in ends) - 1e-9
    for remaining_ms, held in ends:
        missing -= held
        if missing <= 0:
            return remaining_ms
    return ends[-1][0] if ends else 0


def _some_holders(gauge: Gauge) -> list[tuple[Holder, int]]:
    return [(holder, gauge.holders[holder]) for holder in sample(list(gauge.holders))]


_SAMPLE = 24
_Item = TypeVar("_Item")


def sample(items: Sequence[_Item]) -> Sequence[_Item]:
    count = len(items)
    return items if count <= _SAMPLE else [items[index * count // _SAMPLE] for index in range(_SAMPLE)]
