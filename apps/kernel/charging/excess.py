"""A charge far beyond its grant. It is recorded, and binds its tenant's own limits in full; shared limits
count no more than the grant until an owner confirms it.

It is far beyond when, on a limit where it is over ten times its grant, it

    is over ten times the whole of a shared limit; or
    takes one of the tenant's own limits past a hundred times its size; or
    takes one past twice its size, and by over a tenth of a shared limit.

So is a vast sum of money or of requests, over ten times its grant and every limit of that kind. There may
be none yet, and one that is added later would start from it.
"""

from operator import attrgetter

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
_VAST = {"money": 100_000 * NANOS, "quantity": 100_000}


def counted(
    state: State,
    admission: Admission,
    hold: Hold,
    before: Lines | None,
    used: Lines,
    is_unconfirmed: bool | None,
) -> tuple[list[Need], dict[Meter, int], list[Charge] | None]:
    """What each meter is to count of the charge, what it has counted of `before`, and the change in what
    shared limits leave out. The admission is marked accordingly."""
    amounts, earlier = hold.amounts(used), dict(hold.amounts(before)) if before else {}
    was_unconfirmed = admission.is_unconfirmed
    if is_unconfirmed is None:
        risen = (
            amounts
            if was_unconfirmed or not before
            else [each for each in amounts if each[1] > earlier[each[0]]]
        )
        is_unconfirmed = _is_far_beyond(admission, hold, risen, earlier, state.now) or _is_vast(
            admission, used, None if was_unconfirmed else before, amounts, state.now
        )
    if not (was_unconfirmed or is_unconfirmed):
        return amounts, earlier, None
    admission.is_unconfirmed, before = is_unconfirmed, before or ()
    shared = _granted_of(admission, used) if is_unconfirmed else used
    was_shared = _granted_of(admission, before) if was_unconfirmed else before
    whole, had = dict(amounts), dict(hold.amounts(was_shared)) if was_shared else {}
    for meter, amount in hold.amounts(shared):
        if meter.limit.awaits_confirmation and meter.limit.remembers:
            if change := whole[meter] - amount - earlier.get(meter, 0) + had.get(meter, 0):
                state.unconfirmed.add(
                    admission.tenant, meter, change, _counts_until(meter, admission), state.now
                )
            whole[meter], earlier[meter] = amount, had.get(meter, 0)
    requests = requests_in(used) - requests_in(shared) - requests_in(before) + requests_in(was_shared)
    spared = [*charges_between(shared, used), *charges_between(before, was_shared), Charge(WHOLE, requests)]
    return list(whole.items()), earlier, summed(spared)


def _is_far_beyond(
    admission: Admission, hold: Hold, amounts: list[Need], earlier: dict[Meter, int], now: int
) -> bool:
    """`amounts` are the charge on each meter, and `earlier` what its own limits have counted of it."""
    granted = {} if admission.is_booking else dict(hold.needs)
    shared: list[Need] = []
    overruns: list[Need] = []
    for meter, amount in amounts:
        if amount <= _TIMES * granted.get(meter, 0) or not _is_at_stake(meter, admission, now):
            continue
        if meter.limit.awaits_confirmation:
            shared.append((meter, amount))
        elif isinstance(meter, Counter):
            meter.room(now)
            overruns.append((meter, meter.consumed + amount - earlier.get(meter, 0) - meter.ceiling))
        else:
            overruns.append((meter, amount - meter.ceiling))
    if not (shared or overruns):
        return False
    return any(amount > _TIMES * meter.ceiling for meter, amount in shared) or any(
        over > 99 * own.ceiling or (over > own.ceiling and _would_weigh(own, over, shared))
        for own, over in overruns
    )


def _is_vast(
    admission: Admission, used: Lines, accepted: Lines | None, amounts: list[Need], now: int
) -> bool:
    """`accepted` is an earlier charge that counts everywhere already."""
    for measure, vast in _VAST.items():
        amount = _most(used, measure)
        if amount < vast or amount <= _most(accepted or (), measure):
            continue
        granted = 0 if admission.is_booking else _most(admission.lines, measure)
        sizes = (
            meter.ceiling
            for meter, _ in amounts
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
