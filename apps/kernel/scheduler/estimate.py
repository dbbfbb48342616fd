"""When a waiter will start. Other tenants that have kept their queues topped up are expected to go on so.

For each meter: count what fair share serves before this waiter, then find when the meter will have had
room for all that. The start is the latest of these. Many tenants or holders are sampled, so the cost does
not grow with the queue.
"""

from bisect import bisect_left
from collections.abc import Container
from math import ceil, inf
from statistics import fmean
from typing import NamedTuple

from apps.kernel.health.durations import UNKNOWN_DURATION_MS
from apps.kernel.limits.light_use import Group, group_of
from apps.kernel.limits.meter import Meter
from apps.kernel.limits.quotas_and_budgets import Counter
from apps.kernel.limits.rates import Window
from apps.kernel.limits.slots import Gauge
from apps.kernel.model.working_hours import Calendar
from apps.kernel.scheduler import credit, headroom, loans
from apps.kernel.scheduler.contention import contending
from apps.kernel.scheduler.draining import drained_in_ms, passed_through_in_ms, sample
from apps.kernel.scheduler.fair_share import FairQueue, Queues
from apps.kernel.scheduler.floors import weight_of
from apps.kernel.scheduler.flows import Flow
from apps.kernel.scheduler.open_work import OpenWork, Place
from apps.kernel.scheduler.order import ABSENT
from apps.kernel.scheduler.position import own_before, yet_to_come

_MOST_PERIODS = 400
_MIXED, _FAR_LONGER = 1.5, 10


class Estimate(NamedTuple):
    start_at: int | None
    """None when it hangs on a duration, or a recovery, of which nothing is known."""
    not_before: int
    """What is known even then."""
    position: int
    meter: Meter | None
    """The one that it will wait longest for."""


class Ahead(NamedTuple):
    waiters: float = 0
    amount: float = 0
    load: float = 0
    """Amount × duration."""
    long_ms: float = 0
    """The mean duration, by load: that of the work found in a slot at a random moment."""
    passing: float = 0
    """The part of the amount and the load that is light work yet to come."""


def estimate(queues: Queues, work: OpenWork, place: Place, now: int) -> Estimate:
    calendar = work.demand.terms.calendar
    latest, slowest, position, is_known = now, None, 0.0, True
    for meter, amount in work.hold.binding:
        queue, room = queues.get(meter), meter.room(now)
        is_ample = (amount or 1) + (queue.amount if queue else 0) <= room and not meter.pace
        light, kept_until = headroom.beside(work, meter, queue, now) if room < 2 * meter.held else ({}, 0)
        if (is_ample and not kept_until) or (room > 0 and not meter.precedence):
            continue
        ahead = _ahead(queues, queue, place, now) if queue else Ahead()
        if isinstance(meter, Gauge):
            wait_ms = _gauge_wait_ms(meter, ahead, amount, work.duration.typical_ms(), now, light)
            at = _after(now, wait_ms, calendar)
            if kept_until:
                at = max(at, kept_until) if at and work.duration.typical_ms() else None
        elif isinstance(meter, Window):
            at = meter.starts_at(work.admission, ahead.amount, amount, now)
        elif _is_allowance(meter) and (amount or 1) <= room:
            at = now  # Those ahead cannot keep it waiting for a quota: if they use it up, it is deferred.
        else:
            at = _reopens_at(meter, round(ahead.amount) + amount, work, now)
        if at is None:
            is_known = False
        if at is None or at > now:
            position = max(position, ahead.waiters)
        if at is not None and at > latest:
            latest, slowest = at, meter
    if calendar:
        latest = calendar.shift(latest)[0]
    return Estimate(latest if is_known else None, latest, round(position) + 1, slowest)


def backlog_clears_at(queues: Queues, work: OpenWork, meter: Meter, now: int) -> int | None:
    """Roughly when the meter will have served the tenant's waiters, at its share, and have room for one more.

    It samples nothing, and serves for advice on when to ask again.
    """
    queue, calendar = queues.get(meter), work.demand.terms.calendar
    amount = work.hold.amount_of(meter) or 1
    if queue and (own := queue.flows.get(work.admission.tenant)) and own.places:
        times_its_own = min(queue.amount / own.amount if own.amount else inf, queue.weight / own.weight)
        amount += round(times_its_own * len(own.places) * own.mean_use())
    typical_ms = work.duration.typical_ms()
    if isinstance(meter, Gauge):
        if typical_ms is None or not meter.ceiling:
            return None
        return _after(now, amount * typical_ms / meter.ceiling, calendar)
    return _reopens_at(meter, amount, work, now)


def drain_ms(queues: Queues, meter: Meter, now: int) -> float:
    """Roughly how long this meter alone needs for all its waiters; 0 if that is not known."""
    queue = queues.get(meter)
    if queue is None or not queue.waiting or not meter.ceiling:
        return 0
    sampled = sample(queue.waiting)
    load = 0.0
    for flow in sampled:
        part, duration_ms = contending(flow, len(flow.places))
        amount = part * len(flow.places) * flow.mean_use()
        load += amount * ((duration_ms or 0) if meter.is_timed else meter.limit.window_ms)
    return load * queue.size / sum(len(flow.places) for flow in sampled) / meter.ceiling


def _is_allowance(meter: Meter) -> bool:
    return meter.limit.kind in ("QUOTA", "BUDGET")


def _reopens_at(meter: Meter, amount: int, work: OpenWork, now: int) -> int | None:
    """When a meter that is no gauge will have had room for that amount."""
    if _is_allowance(meter):
        return _after(now, work.duration.typical_ms())  # Running work will then have been settled.
    if isinstance(meter, Counter):
        return period_with_room(meter, amount, now, work.demand.terms.calendar, work)
    return meter.reopens_at(amount, now)


def _ahead(queues: Queues, queue: FairQueue, place: Place, now: int) -> Ahead:
    work = place[4]
    own = queue.flows.get(work.admission.tenant)
    waiters = amount = load = duration_ms = 0.0
    if own and own.places:
        before = own_before(own, place, own.heads.aged_past(place, now))
        part, each, duration_ms = _typical(own, min(round(before), len(own.places)), work)
        if own.places[-1][0] > place[0] and (ahead := sample(range(bisect_left(own.places, place)))):
            # Less urgent work gets its part by amount, so its sizes do not count.
            each = fmean(own.places[index][4].expected_use(queue.meter) for index in ahead)
        waiters = part * before
        amount, load = waiters * each, waiters * each * duration_ms
    own_waiters, own_ms, squares = waiters, duration_ms, load * duration_ms
    for count, like in yet_to_come(own, place) if own else ():
        coming = count * like.expected_use(queue.meter)
        like_ms = like.typical_ms() or own_ms
        own_waiters += count
        amount, load, squares = amount + coming, load + coming * like_ms, squares + coming * like_ms**2
    is_few = own_waiters <= credit.REQUESTS
    passing = 0 if is_few else _passing(queue, work, now)
    sampled = sample(queue.waiting)
    scale = len(queue.waiting) / max(len(sampled), 1)
    passed = loans.passed_by(group_of(work.admission), queue, sampled, now) if is_few else []
    left = loans.left_to_backlogs(queue, sampled, passing, now) if passing and len(sampled) > 1 else {}
    own_turns = own_waiters / left.get(own, 1) if own else 0
    for flow in sampled:
        if flow is own or flow in passed:
            continue
        is_light = passing and not queue.has_backlog(flow.tenant)
        part, each, duration_ms = _typical(flow, len(flow.places), work)
        if duration_ms > _FAR_LONGER * (work.duration.typical_ms() or UNKNOWN_DURATION_MS) and (
            group_of(work.admission) in headroom.beside(flow.places[0][4], queue.meter, queue, now).light
        ):
            continue  # It leaves this work the slots that such work gives back.
        count = part * len(flow.places)
        deciding = _deciding(queues, flow, work)
        step = _step(deciding, each if deciding is flow else deciding.mean_use(), duration_ms)
        due = _turns_before(deciding, step / left.get(flow, 1), place, own_turns, own_ms)
        waiters += scale * min(count, due)
        coming = 0 if is_light else flow.inflow.during(due)  # Light work to come is in `passing`.
        served = scale * min(count + part * coming, due)
        amount += served * each
        load += served * each * duration_ms
        squares += served * each * duration_ms**2
    return Ahead(waiters, amount / (1 - passing), load / (1 - passing), squares / (load or 1), passing)


def _passing(queue: FairQueue, work: OpenWork, now: int) -> float:
    """The part of the meter that light work is expected to take while that work's backlog lasts."""
    meter, before = queue.meter, 0.0
    if meter.pace:
        for tenant, part in meter.pace.light_use.passing(work.admission, now):
            if tenant == work.admission.tenant or not queue.has_backlog(tenant):
                before += part
    return queue.passing.part(meter, before, queue.has_backlog)


def _deciding(queues: Queues, flow: Flow, asker: OpenWork) -> Flow:
    """Where the two tenants' turns are decided. A meter that blocks neither keeps times that order nobody."""
    blocker = flow.places[0][4].lane.parked_at
    if flow.standing or blocker is None or all(blocker is not each for each, _ in asker.hold.binding):
        return flow
    return queues[blocker].flows[flow.tenant] if blocker in queues else flow


def _turns_before(flow: Flow, step: float, place: Place, own_waiters: float, own_ms: float) -> int:
    """How many turns the flow can have before a waiter that stands behind `own_waiters` of its own tenant."""
    queue, first, tenant = flow.queue, flow.places[0], place[4].admission.tenant
    tag, own, loan = queue.effective_time(place), queue.flows.get(tenant), loans.borrowed(queue, place)
    served = own_waiters * _step(own, own.mean_use(), own_ms) if own else 0
    asked = queue.cost_of(place[4]) / weight_of(queue, tenant)
    if own:
        asked += loans.asked_by(own) + served * (own.inflow.ratio > 0)
    largest = max(loan, loans.borrowed(queue, queue.standings[0][1])) if queue.standings else loan
    theirs = flow.standing[0] if flow.standing else queue.effective_time(first)
    ours = tag + served
    if ABSENT not in (place[0], first[0]):  # No loan reaches further than what a tenant has waiting.
        ours = min(ours, tag + loan + asked - largest)
        theirs = min(theirs, flow.time + loans.asked_by(flow) - largest)
    lead = ours - theirs
    is_tie_lost = 1e-6 if first < place else -1e-6
    return max(0, ceil(lead / step + is_tie_lost))


def _step(flow: Flow, amount: float, duration_ms: float) -> float:
    """The virtual time that one of its waiters costs."""
    return flow.queue.meter.cost(amount, duration_ms) / weight_of(flow.queue, flow.tenant)


def _typical(flow: Flow, count: int, asker: OpenWork) -> tuple[float, float, float]:
    """Of a tenant's first `count` waiters: the part that contends, and their mean amount and duration."""
    part, duration_ms = contending(flow, count, asker)
    return part, flow.mean_use(), UNKNOWN_DURATION_MS if duration_ms is None else duration_ms + 0.1


def _gauge_wait_ms(
    gauge: Gauge, ahead: Ahead, amount: int, typical_ms: float | None, now: int, light: Container[Group]
) -> float | None:
    """The running work drains in order of its expected ends; after that the gauge turns over in rounds."""
    if round(ahead.amount) + amount <= gauge.room(now):
        return 0
    if not gauge.ceiling or (ahead.amount and typical_ms is None):
        return None
    rounds, last = divmod(round(ahead.amount) + max(amount, 1) - 1, gauge.ceiling)
    wait_ms = rounds * (ahead.load / ahead.amount if ahead.amount else 0)
    missing = last + 1 - gauge.room(now)
    if missing <= 0:
        return wait_ms
    if rounds:
        light = ()
    elif light:  # Within a round, it passes by keeping the slots that it has.
        missing = max(1, missing - round(ahead.amount * ahead.passing))
    drained_ms = drained_in_ms(gauge, missing, now, guess=False, light=light)
    if drained_ms is None:
        return None
    if rounds and ahead.amount and ahead.long_ms > _MIXED * ahead.load / ahead.amount:
        # Long and short work go in no rounds, and half of what is running at the end need not be waited for.
        return max(
            drained_in_ms(gauge, 1, now, guess=True) or 0,
            passed_through_in_ms(gauge, ahead.load, amount, now) - ahead.long_ms / 2,
        )
    if not ahead.amount or drained_ms <= 2 * ahead.load / ahead.amount:
        return wait_ms + drained_ms
    # Some holders are far longer than those who wait, who will pass through the other slots meanwhile.
    return min(wait_ms + drained_ms, passed_through_in_ms(gauge, ahead.load, amount, now))


def period_with_room(
    counter: Counter, amount: int, now: int, calendar: Calendar | None, work: OpenWork
) -> int | None:
    """Only periods with working time in them count. Within the last, the work ahead still needs slots."""
    if not counter.ceiling:
        return None
    at, room = now, max(0, counter.room(now))
    for _ in range(_MOST_PERIODS):
        if calendar:
            at = calendar.shift(at)[0]
        if at >= counter.ends_at:
            room = counter.ceiling
        if amount <= room:
            break
        amount -= room
        at = counter.limit.period_at(at)[1] if at > now else counter.ends_at
    slots = min(
        (meter.ceiling for meter, _ in work.hold.binding if meter.limit.measure == "slots"), default=0
    )
    if at == now or not slots:
        return at
    return _after(at, (amount - 1) // slots * (work.duration.typical_ms() or 0), calendar)


def _after(at: int, wait_ms: float | None, calendar: Calendar | None = None) -> int | None:
    if wait_ms is None:
        return None
    return calendar.after(at, ceil(wait_ms)) if calendar else at + ceil(wait_ms)
