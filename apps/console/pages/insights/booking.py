"""Booking what was spent outside the platform."""

import uuid

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from apps.admission import live
from apps.configuration import shapes
from apps.configuration.sheets.numbers import without_currency
from apps.console import balances, reasons, words
from apps.console.blocks import Action, Facts, Form, Notice, Submit, Table, url, with_note
from apps.console.cells import when
from apps.console.forms.inputs import LabelsField, MomentField, suggesting, unit_choices
from apps.console.forms.plain import attempt, posted, reason_field
from apps.console.page import require, show
from apps.console.pages.insights import wording
from apps.insights import bookings
from apps.insights.reports import statements
from apps.kernel.model.admission import Admission
from apps.kernel.model.bookings import Booking, Entry
from apps.kernel.model.periods import local_date
from apps.kernel.queries.balances import booking_entries
from apps.tenancy.actor import Actor


class BookingForm(forms.Form):
    tenant = forms.CharField(label=gettext_lazy("Tenant"), max_length=100, widget=suggesting("tenants"))
    kind = forms.ChoiceField(
        label=gettext_lazy("Kind of charge"),
        choices=[each for each in wording.SOURCES.items() if each[0] != "ADMISSION"],
    )
    cost = forms.CharField(
        label=gettext_lazy("Amount"),
        help_text=gettext_lazy("Empty: by the resource's prices."),
        required=False,
    )
    currency = forms.CharField(
        label=gettext_lazy("Currency"),
        help_text=gettext_lazy("Empty: that of the resource, or of the tenant's budgets."),
        required=False,
    )
    resourceId = forms.CharField(
        label=gettext_lazy("Resource"), required=False, widget=suggesting("resources")
    )
    unit = forms.ChoiceField(label=gettext_lazy("Unit"), choices=unit_choices, required=False)
    count = forms.CharField(label=gettext_lazy("How many"), required=False)
    capability = forms.CharField(
        label=gettext_lazy("Capability"), required=False, widget=suggesting("capabilities")
    )
    userId = forms.CharField(label=gettext_lazy("User"), required=False)
    agentId = forms.CharField(label=gettext_lazy("Agent"), required=False)
    workflowId = forms.CharField(label=gettext_lazy("Workflow"), required=False)
    executionId = forms.CharField(label=gettext_lazy("Execution"), required=False)
    labels = LabelsField()
    at = MomentField(label=gettext_lazy("Spent at"), help_text=gettext_lazy("Empty: now."), required=False)
    reason = reason_field(required=True)
    idempotencyKey = forms.CharField(widget=forms.HiddenInput, initial=lambda: f"booking-{uuid.uuid4()}")
    """A form that is sent twice books once."""
    _marked: str | None = None

    def clean_cost(self) -> str:
        """A sign beside the amount must not contradict the currency that is booked, so it names that too."""
        cost, stated = self.cleaned_data["cost"], self.data.get("currency", "").strip().upper()
        self._marked = without_currency(cost)[1]
        return words.read_money(cost, stated or self._marked) if cost else ""

    def clean_count(self) -> str:
        count, unit = self.cleaned_data["count"], self.cleaned_data.get("unit")
        if bool(count) != bool(unit):
            raise forms.ValidationError(_("Give both a unit and how many, or neither."))
        return words.read_number(count) if count else ""

    def clean_currency(self) -> str:
        return str(self.cleaned_data["currency"]).upper() or self._marked or ""

    def booking(self) -> tuple[str, Booking]:
        """With its tenant."""
        given = {name: value or None for name, value in self.cleaned_data.items()}
        unit, count, tenant = given.pop("unit"), given.pop("count"), str(given.pop("tenant"))
        return tenant, shapes.read(given | {"amounts": unit and {unit: shapes.Untyped(count)}}, Booking)


def book(request: HttpRequest, actor: Actor) -> HttpResponse:
    require(actor, "owner")
    own, caller, step = actor.tenants("owner") or (), live.caller_for(actor), request.POST.get("step")
    form = BookingForm(posted(request), initial={"tenant": request.GET.get("tenant") or min(own, default="")})
    if step == "preview":
        if found := attempt(lambda: live.look(booking_entries(caller, *form.booking())), form):
            return _preview(request, form, *found)
    elif step != "back" and (
        booked := attempt(lambda: bookings.book(actor, caller, *form.booking())[0], form)
    ):
        amount = words.money(booked.money, booked.lines[0].currency)
        messages.success(request, _("Booked %(amount)s.") % {"amount": amount})
        month = local_date(statements.platform_zone(), booked.granted_at)
        return redirect(url("statement", booked.tenant, month=f"{month:%Y-%m}"))
    block = Form([form], [Submit(_("Preview"), "preview")], url("usage"))
    return show(request, _("Book spend"), _lasting(), block, trail=[Action(_("Usage"), url("usage"))])


def _preview(
    request: HttpRequest, form: BookingForm, booked: Admission, entries: list[Entry]
) -> HttpResponse:
    currency = booked.lines[0].currency
    facts = [
        (_("Tenant"), booked.tenant),
        (_("Kind of charge"), wording.SOURCES[form.cleaned_data["kind"]]),
        (_("Amount"), words.money(booked.money, currency)),
        (_("Spent at"), when(booked.granted_at)),
    ]
    rows = [
        [
            reasons.limit_named(limit.kind, limit.id, limit.field),
            balances.named(limit.owner_of(scope).named()),
            with_note(words.amount(amount, limit.currency), consumed is None and _("In an earlier period")),
        ]
        for limit, scope, _span, amount, consumed in entries
    ]
    is_uncounted = booked.money and not any(each.limit.currency for each in entries)
    warning = _("No budget counts this. Check its currency, %(currency)s, and whose spend it is.")
    submits = [Submit(_("Book"), "book"), Submit(_("Back to the form"), "back", "")]
    return show(
        request,
        _("%(title)s: preview") % {"title": _("Book spend")},
        Notice(warning % {"currency": currency}, "bad") if is_uncounted else _lasting(),
        Facts("", facts),
        Table(_("What it counts against"), [_("Limit"), _("For"), _("Adds")], rows, _("No limit counts it.")),
        Form([], submits, url("usage"), [(name, request.POST.get(name, "")) for name in form.fields]),
        trail=[Action(_("Usage"), url("usage"))],
    )


def _lasting() -> Notice:
    return Notice(
        _("It counts against the budgets that match it. It cannot be deleted, only offset by another.")
    )
