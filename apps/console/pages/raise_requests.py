"""Tenants' requests for a higher limit, and their owners' answers."""

from django import forms
from django.contrib import messages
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
    Filters,
    Form,
    Notice,
    Submit,
    Table,
    badge,
    link,
    url,
    with_note,
)
from apps.console.cells import state, to_object, when
from apps.console.differences import raise_name
from apps.console.forms.inputs import suggesting
from apps.console.forms.plain import FilterForm, ReasonForm, any_of, attempt, posted, reason_field
from apps.console.navigation import trail_to
from apps.console.page import require, show
from apps.console.pages.raises import AmountForm, RaiseForm, worded_limit
from apps.console.paging import paged
from apps.console.proposing import announce
from apps.kernel.model.schema import Entity
from apps.tenancy import access
from apps.tenancy.actor import Actor


class RequestFilters(FilterForm):
    object_id = forms.CharField(label=gettext_lazy("Object"), required=False)
    tenant = forms.CharField(label=gettext_lazy("Tenant"), required=False, widget=suggesting("tenants"))
    status = any_of(gettext_lazy("State"), RaiseRequest.Status.choices)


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


def browse(request: HttpRequest, actor: Actor) -> HttpResponse:
    require(actor, "viewer")
    filters = RequestFilters(request.GET)
    rows = filters.narrow(
        access.visible(actor, RaiseRequest).select_related("change"), "object_id", "tenant", "status"
    )
    shown, paging = paged(request, rows, "-id")
    empty = filters.empty(
        _("No requests. A tenant asks for more from the page of a resource, quota or budget.")
    )
    return show(request, _("Raise requests"), Filters(filters), listing(actor, "", shown, empty, paging))


def listing(
    actor: Actor, title: str, shown: list[RaiseRequest], empty: str = "", paging: list[Action] | None = None
) -> Table:
    budgets = access.visible(actor, Budget).in_bulk(
        [each.object_id for each in shown if each.kind == "budget"]
    )
    entities = {("budget", id_): row.entity for id_, row in budgets.items()}
    rows = [
        [
            link(asked, url("request", asked.pk)),
            with_note(asked.object_id, raise_name(asked.field, asked.value)),
            with_note(asked.tenant, asked.requester_name),
            worded_limit(entities.get((asked.kind, asked.object_id)), asked.limit),
            when(asked.until) or _("For good"),
            _standing(asked, entities.get((asked.kind, asked.object_id))),
        ]
        for asked in shown
    ]
    columns = [_("Request"), _("Limit"), _("Tenant"), _("Asks for"), _("Until"), _("State")]
    return Table(title, columns, rows, empty, paging=paging or ())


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
    now = entity and limits.configured(entity, asked.field, asked.value or None)
    pending = asked.change is not None and asked.change.status != "APPLIED"
    facts = [
        (_("State"), _standing(asked, entity)),
        (
            capfirst(kind.label),
            with_note(to_object(kind.name, asked.object_id), raise_name(asked.field, asked.value)),
        ),
        (_("Present limit"), now is not None and worded_limit(entity, f"{now:f}")),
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
