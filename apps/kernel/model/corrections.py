"""What an owner sends to correct a charge, and which admissions have one."""

from typing import Annotated

from msgspec import Meta

from apps.kernel.model.admission import OPEN, Admission
from apps.kernel.model.bookings import Booking
from apps.kernel.model.requests import Usage
from apps.kernel.model.schema import Shape
from apps.kernel.model.values import Text


class Correction(Shape, frozen=True, kw_only=True):
    """What `usage` leaves out stays as it was charged. Without a `cost`, the price at the grant applies."""

    usage: Annotated[tuple[Usage, ...], Meta(min_length=1, max_length=200)]
    """Written as in a report. What it leaves out stays as it was charged."""
    reason: Text


def is_charged(admission: Admission) -> bool:
    if booking := Booking.of(admission):
        return booking.kind != "CREDIT"
    return bool(admission.started_at) and admission.state not in OPEN
