"""What is booked for later."""

from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from apps.admission import live, reservations
from apps.configuration.models import Resource
from apps.console import words
from apps.console.blocks import Action, Live, Table, Tone, badge, url, with_note
from apps.console.cells import to_admission, to_object, when
from apps.console.page import require, show
from apps.console.paging import PAGE_ROWS
from apps.console.vocabulary import label, value_name
from apps.kernel.model.admission import OUTSIDE_WINDOW
from apps.kernel.model.capacity_reservations import ReservationView
from apps.kernel.model.configured_limits import fields_set
from apps.kernel.queries import later
from apps.tenancy import access
from apps.tenancy.actor import Actor

OPEN = ("SCHEDULED", "ACTIVE")
_STATES: dict[str, tuple[object, Tone]] = {
    "SCHEDULED": (gettext_lazy("Scheduled"), "plain"),
    "ACTIVE": (gettext_lazy("Under way"), "good"),
    "ENDED": (gettext_lazy("Ended"), "plain"),
    "CANCELLED": (gettext_lazy("Cancelled"), "plain"),
}


def browse(request: HttpRequest, actor: Actor) -> HttpResponse:
    require(actor, "viewer")
    booked = sorted(reservations.seen(actor), key=lambda each: each.state not in OPEN)
    plans = Action(_("Scheduled plans"), url("plans", state="SCHEDULED"))
    return show(request, _("Later work"), Live([reserved(actor, booked), _scheduled(actor)]), actions=[plans])


def reserved(
    actor: Actor, booked: list[ReservationView], row: Resource | None = None, title: str = ""
) -> Table:
    """On the page of a resource, `row` is that."""
    edits_it = row is not None and access.may(actor, row)
    rows = [
        [
            *([] if row else [to_object("resource", each.resource_id)]),
            each.tenant_id,
            amounts(each),
            when(each.starts_at),
            when(each.ends_at),
            badge(*_STATES[each.state]),
            with_note(each.made_by, each.note),
            Action(
                _("Cancel"),
                url("reservation_cancel", each.resource_id, each.capacity_reservation_id),
                "small",
            )
            if each.state in OPEN and (edits_it or actor.holds("owner", each.tenant_id))
            else "",
        ]
        for each in booked[:PAGE_ROWS]
    ]
    columns = [_("Tenant"), _("Keeps"), _("From"), _("Until"), _("State"), _("By"), ""]
    return Table(
        title or _("Capacity reservations"),
        columns if row else [_("Resource"), *columns],
        rows,
        _("Nothing is reserved. To keep a part of a resource for a tenant, choose Reserve on its page."),
        note=_shown(len(rows), len(booked)),
    )


def reaching(actor: Actor, row: Resource) -> Table | None:
    booked = live.look(later.reservations_reaching(actor.tenants(), row.id))
    return reserved(actor, booked, title=_("Reserved through what depends on it")) if booked else None


def amounts(reservation: ReservationView) -> str:
    kept = fields_set(reservation.capacity)
    return "; ".join(f"{label(field.name)}: {words.number(amount)}" for field, amount in kept)


def _scheduled(actor: Actor) -> Table:
    found = live.look(later.scheduled_work(actor.tenants(), PAGE_ROWS))
    rows = [
        [
            to_admission(each.admission_id or ""),
            each.tenant_id,
            value_name(each.priority),
            when(each.estimated_start_at),
            _("Its window opens") if each.reason == OUTSIDE_WINDOW else _("It asked for this time"),
        ]
        for each in found.first
    ]
    return Table(
        _("Scheduled requests"),
        [_("Admission"), _("Tenant"), _("Priority"), _("Joins the queue"), _("Why then")],
        rows,
        _("No request waits for its time. One that gives a notBefore is kept here, and holds nothing."),
        note=_shown(len(rows), found.total),
    )


def _shown(shown: int, total: int) -> str:
    return _("The first %(shown)s of %(all)s.") % {"shown": shown, "all": total} if shown < total else ""
