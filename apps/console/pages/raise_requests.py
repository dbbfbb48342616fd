"""Tenants' requests for a higher limit, and their owners' answers."""

from collections.abc import Mapping, Sequence
from typing import Any

from django import forms
from django.contrib import messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.text import capfirst
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from apps.configuration import disclosure, limits, raises
from apps.configuration.kinds import KINDS, Kind
from apps.configuration.models import Budget, RaiseRequest
from apps.console import words
from apps.console.blocks import (
    Action,
    Block,
    Facts,
    Form,
    Notice,
    Submit,
    badge,
    link,
    url,
    with_note,
)
from apps.console.cells import state, to_object, when
from apps.console.differences import raise_name
from apps.console.forms.inputs import suggesting
from apps.console.forms.plain import ReasonForm, attempt, posted, reason_field
from apps.console.lists.base import Column, ListAdmin
from apps.console.navigation import trail_to
from apps.console.page import show
from apps.console.pages.raises import AmountForm, RaiseForm, limit_cell, present_limit, worded_limit
from apps.console.proposing import announce
from apps.kernel.model.schema import Entity
from apps.listing.configuration import RaiseRequestFilters
from apps.tenancy import access
from apps.tenancy.actor import Actor


def ask(request: HttpRequest, actor: Actor, kind: Kind, object_id: str) -> HttpResponse:
    row = access.get(actor, kind.model, object_id)
    own = sorted(actor.tenants() or ())
    tenant = row.tenant or (own[0] if len(own) == 1 else "")
    tenant = limits.tenant_in(row.entity, request.GET.get("value", "")) or tenant
    form = RaiseForm(request, actor, row, limits.counters_of(row.entity, tenant) if tenant else None)
    parts = limits.parts_of_a_name(row.entity)
    if parts == ["tenant"] or not (row.tenant or "tenant" in parts):
        form.fields.pop("value", None)
    form.fields["tenant"] = forms.CharField(label=_("Tenant"), initial=tenant, widget=suggesting("tenants"))
    form.fields["reason"] = reason_field(required=True)

    def asking() -> RaiseRequest:
        return raises.request(
            actor, form.cleaned_data["tenant"], form.wanted(), reason=form.cleaned_data["reason"]
        )

    if asked := attempt(asking, form):
        messages.success(request, _("Your request was sent to whoever governs this limit."))
        return redirect(url("request", asked.pk))
    trail = trail_to(row)
    return show(request, _("Ask for more"), Form([form], [Submit(_("Send"))], trail[-1].href), trail=trail)


class RaiseRequests(ListAdmin[RaiseRequest]):
    model, filterset_class = RaiseRequest, RaiseRequestFilters
    title = gettext_lazy("Raise requests")
    advice = gettext_lazy("No requests. A tenant asks for more from the page of a resource, quota or budget.")
    list_filter = ("status", "tenant", "kind", "object_id")
    sortable_by = ("id", "object_id", "tenant", "until", "status")
    exported = (
        *("id", "status", "created_at", "tenant", "requester_name", "kind", "object_id", "field", "value"),
        *("limit", "until", "reason", "answered_by", "answer", "granted_limit", "granted_until"),
    )

    def columns(self, rows: Sequence[RaiseRequest]) -> list[Column[RaiseRequest]]:
        of_budgets = [row for row in rows if row.kind == "budget"]
        budgets = access.visible(self.actor, Budget).in_bulk([row.object_id for row in of_budgets])
        entity = {row: budgets[row.object_id].entity for row in of_budgets if row.object_id in budgets}.get
        return [
            Column(_("Request"), lambda row: link(row, url("request", row.pk)), "id"),
            Column(
                _("Limit"),
                lambda row: with_note(row.object_id, raise_name(row.field, row.value)),
                "object_id",
            ),
            Column(_("Tenant"), lambda row: with_note(row.tenant, row.requester_name), "tenant"),
            Column(_("Asks for"), lambda row: limit_cell(entity(row), row.limit), is_money=True),
            Column(_("Until"), lambda row: when(row.until) or _("For good"), "until"),
            Column(_("State"), lambda row: _standing(row, entity(row)), "status"),
        ]

    def narrow(self, rows: QuerySet[RaiseRequest], given: Mapping[str, Any]) -> QuerySet[RaiseRequest]:
        return rows.select_related("change")


def read(request: HttpRequest, actor: Actor, number: int) -> HttpResponse:
    asked = access.get(actor, RaiseRequest, number)
    amount = AmountForm(
        request, asked.kind, asked.object_id, {"limit": words.plain_number(asked.limit), "until": asked.until}
    )
    amount.fields["until"].help_text = ""
    amount.fields["until"].required = asked.until is not None
    why, step = ReasonForm(posted(request)), request.POST.get("step")
    if step == "grant":
        granted = attempt(
            lambda: raises.grant(actor, number, **amount.cleaned_data, **why.cleaned_data), amount, why
        )
        if granted:
            return announce(request, granted.change, request.path)
    elif attempt(
        lambda: (raises.withdraw if step == "withdraw" else raises.decline)(
            actor, number, **why.cleaned_data
        ),
        why,
    ):
        return redirect(request.path)
    answer: Block | None = None
    if asked.status != RaiseRequest.Status.OPEN:
        answer = Notice(_("This request has been answered."), "bad") if posted(request) else None
    elif access.may(actor, asked):
        answer = Form([amount, why], [Submit(_("Grant"), "grant"), Submit(_("Decline"), "decline", "danger")])
    elif raises.may_withdraw(actor, asked):
        answer = Form([why], [Submit(_("Withdraw"), "withdraw", "danger")])
    title = _("Request %(request)s") % {"request": asked}
    return show(
        request, title, _facts(actor, asked), answer, trail=[Action(_("Raise requests"), url("requests"))]
    )


def _standing(asked: RaiseRequest, entity: Entity | None) -> str:
    if asked.status != RaiseRequest.Status.GRANTED:
        return state(asked.status)
    limit = worded_limit(entity, asked.granted_limit)
    terms = f"{limit} · {_('For good')}"
    if asked.granted_until:
        terms = _("%(limit)s until %(time)s") % {"limit": limit, "time": words.moment(asked.granted_until)}
    if asked.awaits_approval:
        return with_note(state("PENDING"), terms)
    return with_note(
        badge(_("Granted in part"), "busy") if asked.is_granted_in_part else state("GRANTED"), terms
    )


def _sees_change(actor: Actor, asked: RaiseRequest) -> bool:
    return asked.change is not None and access.may(actor, asked.change, "viewer")


def _facts(actor: Actor, asked: RaiseRequest) -> Facts:
    kind = KINDS[asked.kind]
    row = access.visible(actor, kind.model).filter(pk=asked.object_id).first()
    entity = disclosure.shown(actor, row) if row else None
    pending = asked.change is not None and asked.change.status != "APPLIED"
    facts = [
        (_("State"), _standing(asked, entity)),
        (
            capfirst(kind.label),
            with_note(to_object(kind.name, asked.object_id), raise_name(asked.field, asked.value)),
        ),
        (_("Present limit"), row and present_limit(actor, row, asked.field, asked.value or None)),
        (_("Asks for"), worded_limit(entity, asked.limit)),
        (_("Until"), when(asked.until) or _("For good")),
        (_("Tenant"), asked.tenant),
        (_("Asked by"), with_note(asked.requester_name, when(asked.created_at))),
        (_("Reason"), asked.reason),
        (_("Answered by"), asked.answered_by and with_note(asked.answered_by, when(asked.answered_at))),
        (_("Answer"), asked.answer),
        (_("Change"), _sees_change(actor, asked) and link(asked.change, url("change", asked.change_id))),
        (_("Approval"), pending and asked.change and state(asked.change.status)),
    ]
    return Facts("", facts)
