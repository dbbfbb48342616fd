"""What a capacity reservation does to the others' work.

    before    Work that is expected to run into it is not started in its room.
    during    It is a floor, so its tenant goes first. What the tenant leaves unused is lent: a rate to any
              work, and slots to work that will soon give them back.

Work whose length nobody knows is expected to last as long as its lease, or as the like of it has been
running, if that is longer.
"""

from collections import Counter
from collections.abc import Mapping
from math import ceil

from apps.kernel.limits.meter import Holder, Meter
from apps.kernel.limits.rates import Window
from apps.kernel.limits.slots import Gauge
from apps.kernel.model.capacity_reservations import Booked, Room, kept_at, rises, room_of
from apps.kernel.model.values import NEVER
from apps.kernel.scheduler.draining import drained_in_ms

CAPACITY_RESERVED = "CAPACITY_RESERVED"
_MOST_TRIES = 16


class ReservedRoom(dict[str, dict[Room, list[Booked]]]):
    """By resource and limit, the reservations that have yet to end."""

    def on(self, meter: Meter) -> list[Booked]:
        rooms = self.get(meter.limit.id) if meter.can_be_fenced else None
        return rooms.get(room_of(meter.limit), []) if rooms else []

    def keeps_out_until(self, work: Holder, meter: Meter, amount: int, now: int) -> int:
        """0 if the work may start. Otherwise when to look again, if nothing ends meanwhile."""
        bookings, amount = self.on(meter), amount or 1
        if bookings and isinstance(meter, Gauge):
            return NEVER * _takes_reserved_slots(bookings, work, meter, meter.holders, amount, now)
        if bookings and isinstance(meter, Window):
            return _rate_kept_until(bookings, work.admission.tenant, meter, amount, now)
        return 0

    def lets_in_from(self, work: Holder, meter: Meter, amount: int, now: int) -> int:
        """The soonest that the work can start, unless a reservation is cancelled."""
        bookings, amount = self.on(meter), amount or 1
        changes = sorted({at for each in bookings for at in (each.lent_from, each.ends_at) if at > now})
        if not changes or not (until := self.keeps_out_until(work, meter, amount, now)):
            return now
        if not isinstance(meter, Gauge):
            return min(until, changes[0])
        drained_at = now + ceil(drained_in_ms(meter, 1, now, guess=False) or 0)
        tried = [min(drained_at, changes[0]), *changes][:_MOST_TRIES]
        fits = (at for at in tried if not _takes_reserved_slots(bookings, work, meter, {}, amount, at))
        return next(fits, tried[-1])


def _takes_reserved_slots(
    bookings: list[Booked], work: Holder, gauge: Gauge, holders: Mapping[Holder, int], amount: int, now: int
) -> bool:
    """With no `holders`, whether it would even if nothing else were running."""
    tenant, length_ms = work.admission.tenant, _length_ms(work)
    if work.duration.expected_ms() is None:
        like_it = (each.admission.started_at for each in holders if each.duration.own is work.duration.own)
        length_ms = max(length_ms, now - min(filter(None, like_it), default=now))
    met = [each for each in bookings if each.starts_at < now + length_ms and now < each.ends_at]
    in_the_way = [
        each
        for each in met
        if each.tenant != tenant and (now < each.lent_from or length_ms > each.longest_loan_ms)
    ]
    room = gauge.room(now) if holders else gauge.ceiling
    if not in_the_way or amount + sum(each.amount for each in in_the_way) <= room:
        return False
    ends = [(_ends_at(each, now), each.admission.tenant, held) for each, held in holders.items()]
    for at in rises(in_the_way, now, now + length_ms):
        held: Counter[str] = Counter()
        for ends_at, whose, slots in ends:
            held[whose] += slots * (ends_at > at)
        unused = (kept_at(in_the_way, at) - held).total()
        is_within_its_own = held[tenant] + amount <= kept_at(met, at)[tenant]
        if unused and held.total() + unused + amount > gauge.ceiling and not is_within_its_own:
            return True
    return False


def _rate_kept_until(bookings: list[Booked], tenant: str, window: Window, amount: int, now: int) -> int:
    """A start counts for a whole window, so even a tenant's own earlier work would take its room."""
    if amount <= kept_at(bookings, now)[tenant]:
        return 0
    in_the_way = [each for each in bookings if now < each.lent_from]
    for at in rises(in_the_way, now, now + window.length_ms):
        kept = kept_at(in_the_way, at).total()
        counted = window.held + sum(count for stamp, count in window.buckets if stamp + window.length_ms > at)
        if kept and counted + kept + amount > window.ceiling:
            return max(at, window.recheck_at(amount + kept, now) or NEVER)
    return 0


def _length_ms(work: Holder) -> int:
    duration = work.duration
    return work.admission.lease_ms if duration.expected_ms() is None else max(1, duration.with_margin_ms())


def _ends_at(holder: Holder, now: int) -> int:
    """Work that has overrun is expected to go on for half as long again as it has."""
    admission = holder.admission
    if admission.started_at and holder.duration.expected_ms() is None:
        return max(admission.expires_at, now + (now - admission.started_at) // 2, now + 1)
    left_ms = (admission.started_at or now) + _length_ms(holder) - now
    return now + max(left_ms, -left_ms // 2, 1)
