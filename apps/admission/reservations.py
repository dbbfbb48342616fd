"""Capacity reservations for people. A tenant's owners manage its own, and a resource's owners all on it."""

from typing import cast

from django.utils.translation import gettext as _

from apps.admission import live, orders
from apps.admission.turn import process
from apps.admission.turn.jobs import Job
from apps.configuration import disclosure
from apps.configuration.models import Resource
from apps.kernel.model.capacity_reservations import ReservationRequest, ReservationView
from apps.kernel.model.problems import forbidden, invalid, not_found
from apps.kernel.model.requests import Caller
from apps.kernel.queries import later
from apps.tenancy import access
from apps.tenancy.actor import Actor


def seen(actor: Actor, row: Resource | None = None) -> list[ReservationView]:
    tenants = None if row and disclosure.sees_all_of(actor, row) else actor.tenants()
    return live.look(later.reservations(tenants, row.id if row else None))


def may_reserve(actor: Actor, row: Resource) -> bool:
    return actor.holds("owner", row.tenant) if row.tenant else actor.tenants("owner") != frozenset()


def make(actor: Actor, tenant: str, request: ReservationRequest) -> ReservationView:
    orders.require_in_service(access.get(actor, Resource, request.resource_id))
    if not actor.holds("owner", tenant):
        raise invalid("tenant", _("Choose a tenant of which you are an owner."))
    caller = live.caller_for(actor)
    job = Job(lambda replica: replica.kernel.reservations.make(caller, tenant, request))
    return cast(ReservationView, process.run(job))


def to_cancel(actor: Actor, resource_id: str, reservation_id: str) -> ReservationView:
    row = access.get(actor, Resource, resource_id)
    found = next((each for each in seen(actor, row) if each.capacity_reservation_id == reservation_id), None)
    if found is None:
        raise not_found("capacity reservation", reservation_id)
    if not (actor.holds("owner", found.tenant_id) or access.may(actor, row)):
        raise forbidden(_("Only an owner of its tenant or of its resource can cancel a reservation."))
    return found


def cancel(actor: Actor, resource_id: str, reservation_id: str, reason: str | None) -> ReservationView:
    tenant = to_cancel(actor, resource_id, reservation_id).tenant_id
    caller = Caller(actor.id, frozenset([tenant]), name=actor.name)
    job = Job(lambda replica: replica.kernel.reservations.cancel(caller, reservation_id, reason))
    return cast(ReservationView, process.run(job))
