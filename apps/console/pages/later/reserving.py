"""Making and cancelling a capacity reservation."""

import uuid

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from msgspec import to_builtins
from msgspec.structs import replace

from apps.admission import reservations
from apps.configuration import shapes
from apps.configuration.kinds import KINDS
from apps.configuration.models import Resource
from apps.console import words
from apps.console.blocks import Facts, Form, Notice, Submit, url
from apps.console.cells import when
from apps.console.forms.inputs import MomentField, suggesting
from apps.console.forms.plain import ReasonForm, done, posted, reason_field
from apps.console.navigation import trail_to
from apps.console.page import show
from apps.console.pages.later.overview import amounts
from apps.console.vocabulary import label
from apps.kernel.model import schema
from apps.kernel.model.capacity_reservations import (
    FURTHEST_DAYS,
    LONGEST_DAYS,
    ReservationRequest,
    ReservationView,
)
from apps.kernel.model.configured_limits import fields_set, rate_field
from apps.kernel.model.problems import Problem, conflict, forbidden, invalid
from apps.kernel.model.values import MAX_COUNT
from apps.tenancy import access
from apps.tenancy.actor import Actor


def limits_of(row: Resource) -> dict[str, int]:
    """Those that can be reserved: its slots and its rates."""
    assert isinstance(row.entity, schema.Resource)
    return {field.name: amount for field, amount in fields_set(row.entity.capacity) if not field.period}


class ReserveForm(forms.Form):
    tenant = forms.CharField(label=gettext_lazy("Tenant"))
    startsAt = MomentField(label=gettext_lazy("From"))
    endsAt = MomentField(label=gettext_lazy("Until"))
    reason = reason_field()
    idempotencyKey = forms.CharField(widget=forms.HiddenInput, initial=lambda: f"reserve-{uuid.uuid4()}")
    """A form that is sent twice reserves once."""

    def __init__(self, request: HttpRequest, row: Resource, tenant: str | None) -> None:
        super().__init__(posted(request), initial={"tenant": tenant})
        self._row, self._limits = row, limits_of(row)
        self.fields["tenant"] = forms.CharField(label=_("Tenant"), widget=suggesting(KINDS["tenant"].key))
        for name, amount in self._limits.items():
            self.fields[name] = forms.IntegerField(
                label=label(name),
                help_text=_("of %(limit)s") % {"limit": words.number(amount)},
                min_value=1,
                max_value=MAX_COUNT,
                required=False,
            )
        self.order_fields(["tenant", "startsAt", "endsAt", *self._limits])

    def wanted(self) -> ReservationRequest:
        """The kernel checks these too, but speaks English alone."""
        given, now = self.cleaned_data, timezone.now()
        if not (kept := {name: given[name] for name in self._limits if given[name]}):
            raise invalid(None, _("Say how much to reserve of at least one limit."))
        if not 0 < (given["endsAt"] - max(now, given["startsAt"])).total_seconds() <= LONGEST_DAYS * 86_400:
            raise invalid(
                "endsAt", _("It must end in the future, within %s days after it starts.") % LONGEST_DAYS
            )
        if (given["startsAt"] - now).days >= FURTHEST_DAYS:
            raise invalid("startsAt", _("It must start within %s days.") % FURTHEST_DAYS)
        terms = {name: given[name] or None for name in ("startsAt", "endsAt", "reason", "idempotencyKey")}
        resource = self._row.entity
        assert isinstance(resource, schema.Resource)
        rates = {rate_field(each.unit, each.per).name: each for each in resource.capacity.rates or ()}
        own = [replace(rate, limit=kept.pop(name)) for name, rate in rates.items() if name in kept]
        capacity = kept | {"rates": to_builtins(own) or None}
        return shapes.read(terms | {"resourceId": self._row.id, "capacity": capacity}, ReservationRequest)


def add(request: HttpRequest, actor: Actor, resource_id: str) -> HttpResponse:
    row = access.get(actor, Resource, resource_id)
    if not reservations.may_reserve(actor, row):
        raise forbidden(_("Only an owner of a tenant can reserve for it."))
    own = actor.tenants("owner")
    form = ReserveForm(request, row, row.tenant or (min(own) if own else None))
    back = url("object", KINDS["resource"], row.id)

    def send() -> None:
        answer = reservations.make(actor, form.cleaned_data["tenant"], form.wanted())
        if answer.reason:
            raise _refusal(answer)

    if done(send, form):
        messages.success(request, _("It is reserved. The tenant's work uses it with no further word."))
        return redirect(back)
    notice = Notice(
        _("The tenant goes first for this much, and what it leaves unused is lent to others' short work.")
    )
    return show(
        request, _("Reserve"), notice, Form([form], [Submit(_("Reserve"))], back), trail=trail_to(row)
    )


def cancel(request: HttpRequest, actor: Actor, resource_id: str, reservation_id: str) -> HttpResponse:
    found, form = reservations.to_cancel(actor, resource_id, reservation_id), ReasonForm(posted(request))
    back = url("object", KINDS["resource"], resource_id)
    if done(
        lambda: reservations.cancel(actor, resource_id, reservation_id, form.cleaned_data["reason"]), form
    ):
        messages.success(request, _("The reservation is cancelled. Work that is running goes on."))
        return redirect(back)
    facts = [
        (_("Tenant"), found.tenant_id),
        (_("Keeps"), amounts(found)),
        (_("From"), when(found.starts_at)),
        (_("Until"), when(found.ends_at)),
    ]
    block = Form([form], [Submit(_("Cancel the reservation"), style="danger")], back)
    trail = trail_to(access.get(actor, Resource, resource_id))
    return show(request, _("Cancel the reservation"), Facts("", facts), block, trail=trail)


def _refusal(answer: ReservationView) -> Problem:
    if answer.available is None:
        return conflict(answer.reason or "", _("This tenant has too many reservations. Cancel one first."))
    said = (
        _("Only %s is free for the whole of that time.")
        if answer.reason == "OVERBOOKED"
        else _("This tenant may reserve only %s more at that time.")
    )
    return invalid(answer.limit, said % words.number(answer.available))
