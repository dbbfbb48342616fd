"""Who may book what. A tenant's planners and owners add to its spend; only its owners take from it."""

from django.utils.translation import gettext as _

from apps.admission import live
from apps.audit import trail
from apps.configuration import shapes
from apps.kernel.admission import Admission
from apps.kernel.bookings import Booking
from apps.kernel.problems import forbidden, not_found
from apps.kernel.requests import Caller
from apps.tenancy.actor import Actor


def book(actor: Actor, caller: Caller, tenant: str, booking: Booking) -> tuple[Admission, bool]:
    """`caller` has the key's limits. Gives what is stored, and whether it had been booked before."""
    if not actor.holds("planner", tenant):
        raise not_found("tenant", tenant)
    if not actor.holds("owner", tenant):
        if actor.holds("viewer", tenant):
            raise forbidden(_("Only a planner or an owner can book usage."))
        if booking.kind == "CREDIT":
            raise forbidden(_("Only an owner can book a credit."))
    admission, is_repeat = live.book(caller, tenant, booking)
    if booking.kind != "SPEND" and not is_repeat:
        after = shapes.as_data(booking)
        trail.record(
            actor, "book", "admission", admission.id, reason=booking.reason, tenant=tenant, after=after
        )
    return admission, is_repeat
