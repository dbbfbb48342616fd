"""A part of a resource that is kept for one tenant, from one time to another."""

from collections import Counter
from collections.abc import Iterable
from datetime import datetime
from typing import Annotated, Literal, TypeAlias

from msgspec import Meta, Struct

from apps.kernel.model.answers import LimitRef
from apps.kernel.model.configured_limits import CapacityField
from apps.kernel.model.limits import Limit
from apps.kernel.model.periods import to_datetime
from apps.kernel.model.schema import Capacity, Shape
from apps.kernel.model.values import DAY_MS, MINUTE_MS, Id, Text

ReservationState: TypeAlias = Literal["SCHEDULED", "ACTIVE", "ENDED", "CANCELLED"]
Room: TypeAlias = tuple[str, str, int]
"""What a limit of a resource counts: its measure, its unit and its window."""

LONGEST_DAYS = 31
FURTHEST_DAYS = 366
"""How far ahead anything can be booked."""
_REMEMBERED_MS = 7 * DAY_MS


class ReservationRequest(Shape, frozen=True, kw_only=True):
    resource_id: Id
    starts_at: Annotated[datetime, Meta(tz=True, description="A time in the past means now")]
    ends_at: Annotated[datetime, Meta(tz=True)]
    """At most 31 days after the start."""
    capacity: Annotated[Capacity, Meta(description="How much to keep of the resource's slots and rates")]
    reason: Text | None = None
    idempotency_key: Text | None = None
    """Makes the call safe to repeat, until a week after the reservation ends."""


class CapacityReservation(Struct, array_like=True):
    """It is stored as an array, so a new field goes at the end, with a default."""

    id: str
    tenant: str
    request: ReservationRequest
    made_by: str
    created_at: int
    starts_at: int
    ends_at: int
    cancelled_at: int = 0

    @property
    def resource_id(self) -> str:
        return self.request.resource_id

    @property
    def lent_from(self) -> int:
        """Room that was cleared for it is not given away before its tenant has had a moment to come."""
        shortest_ms = min(self.starts_at - self.created_at, self.ends_at - self.starts_at)
        return self.starts_at + min(MINUTE_MS, shortest_ms // 10)

    @property
    def longest_loan_ms(self) -> int:
        """Its tenant may have to wait this long for a slot that was lent."""
        return max(MINUTE_MS, (self.ends_at - self.starts_at) // 20)

    @property
    def forgotten_at(self) -> int:
        return (self.cancelled_at or self.ends_at) + _REMEMBERED_MS

    def is_open(self, now: int) -> bool:
        return not self.cancelled_at and now < self.ends_at

    def state_at(self, now: int) -> ReservationState:
        if self.is_open(now):
            return "SCHEDULED" if now < self.starts_at else "ACTIVE"
        return "CANCELLED" if self.cancelled_at else "ENDED"


class ReservationView(Struct, rename="camel", kw_only=True):
    capacity_reservation_id: str | None
    """Null if it was refused."""
    decision: Literal["ADMIT", "REJECT"] = "ADMIT"
    state: ReservationState | Literal["REJECTED"]
    reason: str | None = None
    """Why it was refused."""
    limited_by: LimitRef | None = None
    limit: str | None = None
    """The key of `capacity` that there is too little of."""
    available: int | None = None
    """The most of that which could be reserved for the whole time."""
    replayed: bool = False
    tenant_id: str
    resource_id: str
    starts_at: datetime
    ends_at: datetime
    capacity: Capacity
    note: str | None
    """The `reason` that it was asked for with."""
    made_by: str
    created_at: datetime
    cancelled_at: datetime | None

    @classmethod
    def of(cls, reservation: CapacityReservation, now: int) -> "ReservationView":
        return cls(
            capacity_reservation_id=reservation.id,
            state=reservation.state_at(now),
            tenant_id=reservation.tenant,
            resource_id=reservation.resource_id,
            starts_at=to_datetime(reservation.starts_at),
            ends_at=to_datetime(reservation.ends_at),
            capacity=reservation.request.capacity,
            note=reservation.request.reason,
            made_by=reservation.made_by,
            created_at=to_datetime(reservation.created_at),
            cancelled_at=to_datetime(reservation.cancelled_at) if reservation.cancelled_at else None,
        )


class Booked(Struct, frozen=True):
    """What one reservation keeps of one limit."""

    tenant: str
    amount: int
    starts_at: int
    ends_at: int
    lent_from: int
    longest_loan_ms: int


def room_of(limit: Limit | CapacityField) -> Room:
    """The same for a limit, and for what is left of it beside the reserve for CRITICAL."""
    return limit.measure, limit.unit, limit.window_ms


def kept_at(bookings: Iterable[Booked], at: int) -> Counter[str]:
    """By tenant."""
    kept: Counter[str] = Counter()
    for each in bookings:
        if each.starts_at <= at < each.ends_at:
            kept[each.tenant] += each.amount
    return kept


def rises(bookings: Iterable[Booked], first: int, last: int) -> list[int]:
    """The moments of that span at which the most may be kept."""
    return sorted({first, *(each.starts_at for each in bookings if first < each.starts_at < last)})
