"""A charge far beyond its grant. It is recorded, and binds its tenant's own limits in full; shared limits
count no more than the grant until an owner confirms it.

It is far beyond when, on a limit where it is over ten times its grant, it

    is over ten times the whole of a shared limit; or
    takes one of the tenant's own limits past a hundred times its size; or
    takes one past twice its size, and by over a tenth of a shared limit.

So is a vast sum of money or of requests, over ten times its grant and every limit of that kind. There may
be none yet, and one that is added later would start from it.
"""

from collections.abc import Iterable
from itertools import repeat
from operator import attrgetter, gt
from typing import TypeAlias

from msgspec.structs import replace

from apps.kernel.limits.holds import Hold, Need
from apps.kernel.limits.meter import Meter
from apps.kernel.limits.quotas_and_budgets import Counter
from apps.kernel.limits.rates import Window
from apps.kernel.limits.readers import requests_in
from apps.kernel.model.admission import Admission, Line, Lines
from apps.kernel.model.money import NANOS
from apps.kernel.model.records import WHOLE, Charge, summed
from apps.kernel.model.runs import RUN_LIMIT
from apps.kernel.model.settlement import charges_between, nothing_used
from apps.kernel.state.state import State

_TIMES = 10
_VAST_MONEY, _VAST_QUANTITY = 100_000 * NANOS, 100_000

Entry: TypeAlias = tuple[Meter, int, int, int]
"""A counter or a rate, what was granted of it, what it has counted of an earlier charge, and the charge."""


def counted(
    state: State,
    admission: Admission,
    hold: Hold,
    before: Lines | None,
    used: Lines,
    is_unconfirmed: bool | None,
) -> tuple[Iterable[Entry], list[Charge] | None]:
    """What each counter and rate is to count, and the change in what shared limits leave out. The admission
    is marked accordingly."""
    meterings, was_unconfirmed = hold.meterings, admission.is_unconfirmed
    meters, granted = meterings.remembering(hold.meters), meterings.remembering(hold.amounts)
    amounts = meterings.read_remembered(used)
    entries = zip(meters, granted, meterings.read_remembered(before) if before else repeat(0), amounts)  # noqa: B905
    if not (
        was_unconfirmed or is_unconfirmed or admission.is_booking or _may_be_beyond(granted, amounts, used)
    ):
        return entries, None
    return _weighed(state, admission, hold, before, used, list(entries), is_unconfirmed)


def _may_be_beyond(granted: tuple[int, ...], amounts: tuple[int, ...], used: Lines) -> bool:
    for line in used:
        if line.money >= _VAST_MONEY or line.quantity >= _VAST_QUANTITY:
            return True
    return any(map(gt, amounts, granted))


def _weighed(
    state: State,
    admission: Admission,
    hold: Hold,
    before: Lines | None,
    used: Lines,
    entries: list[Entry],
    is_unconfirmed: bool | None,
) -> tuple[list[Entry], list[Charge] | None]:
    was_unconfirmed, read = admission.is_unconfirmed, hold.meterings.read_remembered
    if is_unconfirmed is None:
        is_unconfirmed = _is_far_beyond(admission, entries, state.now) or _is_vast(
            admission, used, None if was_unconfirmed else before, entries, state.now
        )
    if not (was_unconfirmed or is_unconfirmed):
        return entries, None
    admission.is_unconfirmed, before = is_unconfirmed, before or ()
    shared = _granted_of(admission, used) if is_unconfirmed else used
    was_shared = _granted_of(admission, before) if was_unconfirmed else before
    parts = zip(read(was_shared) if was_shared else repeat(0), read(shared), strict=False)
    for index, (had, part) in enumerate(parts):
        meter, granted, earlier, whole = entries[index]
        if meter.limit.awaits_confirmation and meter.limit.remembers:
            if change := whole - part - earlier + had:
                state.unconfirmed.add(
                    admission.tenant, meter, change, _counts_until(meter, admission), state.now
                )
            entries[index] = meter, granted, had, part
    requests = requests_in(used) - requests_in(shared) - requests_in(before) + requests_in(was_shared)
    spared = [*charges_between(shared, used), *charges_between(before, was_shared), Charge(WHOLE, requests)]
    return entries, summed(spared)


def _is_far_beyond(admission: Admission, entries: list[Entry], now: int) -> bool:
    shared: list[Need] = []
    overruns: list[Need] = []
    for meter, granted, earlier, amount in entries:
        accepted = max(
            0 if admission.is_booking else _TIMES * granted, 0 if admission.is_unconfirmed else earlier
        )
        if amount <= accepted or not _is_at_stake(meter, admission, now):
            continue
        if meter.limit.awaits_confirmation:
            shared.append((meter, amount))
        elif isinstance(meter, Counter):
            meter.room(now)
            overruns.append((meter, meter.consumed + amount - earlier - meter.ceiling))
        else:
            overruns.append((meter, amount - meter.ceiling))
    if not (shared or overruns):
        return False
    return any(amount > _TIMES * meter.ceiling for meter, amount in shared) or any(
        over > 99 * own.ceiling or (over > own.ceiling and _would_weigh(own, over, shared))
        for own, over in overruns
    )


def _is_vast(
    admission: Admission, used: Lines, accepted: Lines | None, entries: list[Entry], now: int
) -> bool:
    """`accepted` is an earlier charge that counts everywhere already."""
    for measure, vast in (("money", _VAST_MONEY), ("quantity", _VAST_QUANTITY)):
        amount = _most(used, measure)
        if amount < vast or amount <= _most(accepted or (), measure):
            continue
        granted = 0 if admission.is_booking else _most(admission.lines, measure)
        sizes = (
            meter.ceiling
            for meter, *_ in entries
            if meter.limit.measure == measure and _is_at_stake(meter, admission, now)
        )
        if amount > _TIMES * max([granted, *sizes]):
            return True
    return False


def _most(lines: Lines, measure: str) -> int:
    return max(map(attrgetter(measure), lines)) if lines else 0


def _granted_of(admission: Admission, used: Lines) -> Lines:
    """What shared limits count of an unconfirmed charge."""
    if admission.is_booking:
        return nothing_used(used)
    return tuple(map(_within, admission.lines, used))


def _counts_until(meter: Meter, admission: Admission) -> int:
    if isinstance(meter, Window):
        return admission.started_at + meter.length_ms
    return meter.limit.period_at(admission.granted_at)[1]


def _is_at_stake(meter: Meter, admission: Admission, now: int) -> bool:
    if not (meter.limit.enforced and meter.ceiling_at(now)) or meter.limit is RUN_LIMIT:
        return False
    if isinstance(meter, Window):
        return now < admission.started_at + meter.length_ms
    return isinstance(meter, Counter)


def _would_weigh(own: Meter, overrun: int, shared: list[Need]) -> bool:
    """The overrun may have come in many small parts."""
    counts = (own.limit.measure, own.limit.unit, own.limit.currency)
    return any(
        _TIMES * max(amount, overrun * (counts == (each.limit.measure, each.limit.unit, each.limit.currency)))
        > each.ceiling
        for each, amount in shared
    )


def _within(grant: Line, used: Line) -> Line:
    return replace(
        used,
        quantity=min(grant.quantity, used.quantity),
        asked=min(grant.asked, used.asked),
        money=min(grant.money, used.money),
        amounts={
            unit: min(most, used.amounts[unit])
            for unit, most in grant.amounts.items()
            if unit in used.amounts
        },
    )
