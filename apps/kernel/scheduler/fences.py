"""Keeping room for the first in line while it gathers, so that wide work does not starve (EASY backfill).

Others pass a fence when that does not delay its owner. A fence respects only older fences, which gives
them one global order, so they cannot deadlock.
"""

from apps.kernel.limits.meter import Meter
from apps.kernel.limits.slots import Gauge
from apps.kernel.model.limits import GENERAL_SLOTS
from apps.kernel.model.values import SECOND_MS
from apps.kernel.scheduler.draining import held_beyond, starts_at
from apps.kernel.scheduler.fair_share import Queues
from apps.kernel.scheduler.open_work import OpenWork
from apps.kernel.scheduler.reserved_room import ReservedRoom


class Fence:
    def __init__(self, work: OpenWork, now: int) -> None:
        self.work = work
        self.raised_at = now
        self.amounts = {meter: amount for meter, amount in work.hold.binding if meter.can_be_fenced}
        self._promised_at = self._expected_start(now)
        self.quotas = [
            meter for meter, _ in work.hold.binding if meter.precedence and not meter.can_be_fenced
        ]
        """Should one of these come to block the owner, it must stop fencing."""

    def lets_pass(self, work: OpenWork, meter: Meter, now: int) -> bool:
        """Whether the work will be gone before the owner can start, or takes only what it will not need."""
        held_ms = work.duration.expected_ms() if meter.is_timed else meter.limit.window_ms
        if meter.room(now) < self.amounts[meter]:
            # Measured against the first promise, or a chain of overruns could put the owner off for ever.
            if held_ms is not None and now + held_ms + _tail_ms(work) <= self._promised_at:
                return True
            extra = meter.ceiling - self.amounts[meter] - held_beyond(meter, self._promised_at, now)
            return (work.hold.amount_of(meter) or 1) <= extra
        # The owner is waiting for something else. Strangers are not kept from this meter on a guess.
        return held_ms is None or now + held_ms <= self._expected_start(now)

    def _expected_start(self, now: int) -> int:
        return max(starts_at(self.work, meter, amount, now) for meter, amount in self.amounts.items())


class Fences:
    def __init__(self, queues: Queues) -> None:
        self.queues = queues
        self.reserved = ReservedRoom()
        self.at: dict[Meter, list[Fence]] = {}
        """The oldest first."""
        self.by_owner: dict[OpenWork, Fence] = {}
        self.by_quota: dict[Meter, list[Fence]] = {}

    def put_up(self, owner: OpenWork, now: int) -> None:
        fence = self.by_owner[owner] = Fence(owner, now)
        for meter in fence.amounts:
            self.at.setdefault(meter, []).append(fence)
        for meter in fence.quotas:
            self.by_quota.setdefault(meter, []).append(fence)

    def lower(self, fence: Fence) -> None:
        del self.by_owner[fence.work]
        for index, meters in ((self.at, list(fence.amounts)), (self.by_quota, fence.quotas)):
            for meter in meters:
                index[meter].remove(fence)
                if not index[meter]:
                    del index[meter]

    def keep_out(self, work: OpenWork, meter: Meter, spare: int, now: int) -> bool:
        """`spare` is the room that the meter would have left."""
        if work.admission.ancestors or _fits_the_reserve(work, meter, self.at[meter], spare):
            # A fence may be waiting for the slots of this child's parent.
            return False
        for fence in self.at[meter]:
            if fence.work is work:
                break
            spare -= fence.amounts[meter]
            if spare < 0 and not (
                fence.lets_pass(work, meter, now) or self._is_before(work, fence, meter, now)
            ):
                return True
        return False

    def _is_before(self, work: OpenWork, fence: Fence, meter: Meter, now: int) -> bool:
        """A long rate can take many seconds to gather, which light or earlier work does not sit out."""
        if meter.limit.window_ms <= SECOND_MS:
            return False
        amount = work.hold.amount_of(meter) or 1
        if meter.pace and meter.pace.leaves_room_for(fence.amounts[meter], work.admission, amount, now):
            return True
        return fence.work.lane.parked_at is meter and self.queues[meter].is_first(work, now)


def _tail_ms(work: OpenWork) -> float:
    return 0 if work.duration.stated_ms is not None else work.duration.deviation_ms()


def _fits_the_reserve(work: OpenWork, meter: Meter, fences: list[Fence], spare: int) -> bool:
    """Slots reserved for CRITICAL are not other work's to fence."""
    if not (work.demand.is_critical and isinstance(meter, Gauge) and meter.limit.measure == "slots"):
        return False
    for fence in fences:
        for general in fence.amounts:
            if (
                general.is_timed
                and general.limit.field == GENERAL_SLOTS
                and general.limit.id == meter.limit.id
            ):
                return spare >= general.ceiling - general.held
    return False
