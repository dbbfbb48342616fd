"""What a capacity reservation does to the others' work.

    before    Work that is expected to run into it is not started in its room.
    during    It is a floor, so its tenant goes first. What the tenant leaves unused is lent: a rate to any
              work, and slots to work that will soon give them back.

Work whose length nobody knows is expected to last as long as its lease.
"""

from collections import Counter

from apps.kernel.limits.meter import Holder, Meter
from apps.kernel.limits.rates import Window
from apps.kernel.limits.slots import Gauge
from apps.kernel.model.capacity_reservations import Booked, Room, kept_at, rises, room_of
from apps.kernel.model.values import NEVER

CAPACITY_RESERVED = "CAPACITY_RESERVED"


class ReservedRoom(dict[str, dict[Room, list[Booked]]]):
    """By resource and limit, the reservations that have yet to end."""

    def on(self, meter: Meter) -> list[Booked]:
        rooms = self.get(meter.limit.id) if meter.can_be_fenced else None
        return rooms.get(room_of(meter.limit), []) if rooms else []

    def keeps_out_until(self, work: Holder, meter: Meter, amount: int, now: int) -> int:
        """0 if the work may start. Otherwise when to look again, if nothing ends meanwhile."""
        bookings, amount = self.on(meter), amount or 1
        if bookings and isinstance(meter, Gauge):
            return NEVER * _takes_reserved_slots(bookings, work, meter, amount, now)
        if bookings and isinstance(meter, Window):
            return _rate_kept_until(bookings, work.admission.tenant, meter, amount, now)
        return 0


def _takes_reserved_slots(bookings: list[Booked], work: Holder, gauge: Gauge, amount: int, now: int) -> bool:
    tenant, length_ms = work.admission.tenant, _length_ms(work)
    met = [each for each in bookings if each.starts_at < now + length_ms]
    in_the_way = [
        each
        for each in met
        if each.tenant != tenant and (now < each.lent_from or length_ms > each.longest_loan_ms)
    ]
    if not in_the_way or amount + sum(each.amount for each in in_the_way) <= gauge.room(now):
        return False
    ends = [(_ends_at(each, now), each.admission.tenant, held) for each, held in gauge.holders.items()]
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
        return max(admission.expires_at, now + 1)
    left_ms = (admission.started_at or now) + _length_ms(holder) - now
    return now + max(left_ms, -left_ms // 2, 1)
