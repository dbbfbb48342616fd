"""Whether a hold can be granted now."""

from apps.kernel.limits.holds import Hold, Needs
from apps.kernel.limits.meter import Meter
from apps.kernel.model.admission import Verdict
from apps.kernel.model.values import SECOND_MS
from apps.kernel.scheduler import headroom
from apps.kernel.scheduler.fences import Fences
from apps.kernel.scheduler.open_work import OpenWork


def blocker_of(fences: Fences, work: OpenWork, needs: Needs, now: int) -> Meter | None:
    """The first meter with no room for it. Work with no estimate needs at least some."""
    fenced, reserved = fences.at, fences.reserved
    for meter, amount in needs:
        spare = meter.room(now) - (amount or 1)
        if spare < 0:
            if not meter.makes_way(work.admission, amount, now):
                return meter
        elif meter in fenced and fences.keep_out(work, meter, spare, now):
            return meter
        if reserved and reserved.keeps_out_until(work, meter, amount, now):
            return meter
        if meter.pace and not meter.pace.is_idle(spare, now) and is_paced(fences, work, meter, amount, now):
            return meter
        if meter.is_timed and spare < 2 * meter.held and leaves_headroom_until(fences, work, meter, now):
            return meter
    return None


def kept_out_until(fences: Fences, work: OpenWork, meter: Meter, now: int) -> int:
    """0 unless the meter has room for it, but only in a capacity reservation. Then, when to look again."""
    amount = work.hold.amount_of(meter) or 1
    return fences.reserved.keeps_out_until(work, meter, amount, now) if meter.room(now) >= amount else 0


def leaves_headroom_until(fences: Fences, work: OpenWork, meter: Meter, now: int) -> int:
    """The same for slots that it must leave to light work. Wide work that has gathered its room need not."""
    amount = work.hold.amount_of(meter) or 1
    if not 0 <= meter.room(now) - amount < 2 * meter.held or (amount > 1 and work in fences.by_owner):
        return 0
    return min(now + SECOND_MS, headroom.beside(work, meter, fences.queues.get(meter), now).kept_until)


def is_paced(fences: Fences, work: OpenWork, meter: Meter, amount: int, now: int) -> bool:
    """Whether a rate that has room for it holds it back all the same."""
    pace, admission = meter.pace, work.admission
    if pace is None or not pace.holds_back(admission, amount, now, is_first=False):
        return False
    queue = fences.queues.get(meter)
    return pace.holds_back(admission, amount, now, is_first=True) or bool(
        queue and not (queue.is_first(work, now) or queue.is_far_smaller(work, now))
    )


def waits_for(fences: Fences, waiter: OpenWork, now: int) -> Meter:
    """What blocks the waiter, or else the first in its lane. If room has just returned: what held it."""
    needs = waiter.hold.binding
    if blocker := blocker_of(fences, waiter, needs, now) or waiter.lane.parked_at:
        return blocker
    verdict = waiter.admission.verdict
    return next((meter for meter, _ in needs if verdict and meter.limit.name == verdict.limit), needs[-1][0])


def refusal_of(needs: Needs, now: int) -> Verdict | None:
    """The answer if waiting cannot help. "Never" comes before "later", and then the latest retry."""
    worst = None
    for meter, amount in needs:
        if meter.room(now) < (amount or 1) and (verdict := meter.refusal(amount, now)):
            if verdict.retry_at is None:
                return verdict
            if worst is None or verdict.retry_at > (worst.retry_at or 0):
                worst = verdict
    return worst


def observed_verdict(fences: Fences, work: OpenWork, hold: Hold, now: int) -> Verdict | None:
    """What the limits in OBSERVE would have said."""
    blocker = blocker_of(fences, work, hold.observed, now)
    return (refusal_of(hold.observed, now) or blocker.delay(now)) if blocker else None
