"""Who waits, why and until when; each tenant's share; and cancelling or reprioritising a waiter."""

from collections import Counter
from collections.abc import Sequence

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from apps.admission import live
from apps.admission.models import Admission
from apps.attention import waiters
from apps.configuration import disclosure
from apps.configuration.models import Resource
from apps.console import reasons, words
from apps.console.blocks import (
    Action,
    Block,
    Filters,
    Form,
    Live,
    Notice,
    Style,
    Submit,
    Table,
    meter,
    together,
    url,
    with_note,
)
from apps.console.cells import to_admission
from apps.console.forms.inputs import suggesting
from apps.console.forms.plain import FilterForm, ReasonForm, done, posted
from apps.console.page import require, show
from apps.console.vocabulary import value_name
from apps.kernel.model.periods import to_datetime
from apps.kernel.model.values import RANK
from apps.kernel.queries.queue import Queue
from apps.kernel.queries.resources import ResourceView, TenantUse
from apps.tenancy import access
from apps.tenancy.actor import Actor
from apps.tenancy.governed import SERVING

WAITERS_SHOWN = 50
TENANTS_SHOWN = 20
RESOURCES_SHOWN = 3


class QueueFilters(FilterForm):
    resource = forms.CharField(label=gettext_lazy("Resource"), required=False, widget=suggesting("resources"))
    tenant = forms.CharField(label=gettext_lazy("Tenant"), required=False, widget=suggesting("tenants"))


def browse(request: HttpRequest, actor: Actor) -> HttpResponse:
    require(actor, "viewer")
    filters = QueueFilters(request.GET)
    resource_id, tenants = filters.given("resource") or None, actor.tenants()
    if tenant := filters.given("tenant"):
        tenants = frozenset([tenant] if actor.holds("viewer", tenant) else [])
    resources = access.visible(actor, Resource).filter(state__in=SERVING)
    found = Queue(0, [])
    if resource_id is None or resources.filter(id=resource_id).exists():
        found = live.queue(resource_id, tenants, WAITERS_SHOWN)
    wanted = Counter(each for waiter in found.waiters for each in waiter.resources)
    busiest = [resource_id] if resource_id else [id_ for id_, _count in wanted.most_common(RESOURCES_SHOWN)]
    blocks: list[Block | None] = []
    for row in resources.filter(id__in=busiest):
        use = use_seen(actor, row, live.resource(row.id))
        blocks.append(shares(_("Shares of %(resource)s") % {"resource": row.id}, use) if use else None)
    empty = filters.empty(_("Nobody is waiting. Work queues here when a limit is full."))
    return show(request, _("Queue"), Filters(filters), Live([*blocks, waiting(actor, found, empty=empty)]))


def use_seen(actor: Actor, row: Resource, now: ResourceView | None) -> list[TenantUse]:
    whole = disclosure.sees_all_of(actor, row)
    return [each for each in (now.tenants if now else ()) if whole or actor.holds("viewer", each.tenant)]


def shares(title: str, use: list[TenantUse]) -> Table:
    rows = [
        [
            each.tenant,
            words.number(each.slots),
            words.number(each.waiting),
            together(meter(round(100 * each.share), 100), f"{each.share:.0%}"),
            with_note(f"{each.entitlement:.0%}", _("Weight") + " " + words.number(f"{each.weight:g}")),
        ]
        for each in sorted(use, key=lambda each: (-each.slots, -each.waiting))[:TENANTS_SHOWN]
    ]
    note = _("The share is of this instant; over time it follows the entitlement of those who keep waiting.")
    if len(use) > TENANTS_SHOWN:
        note += " " + _("The first %(count)s are shown.") % {"count": TENANTS_SHOWN}
    return Table(
        title, [_("Tenant"), _("Slots in use"), _("Waiting"), _("Share"), _("Entitlement")], rows, note=note
    )


def waiting(actor: Actor, found: Queue, actions: Sequence[Action] = (), empty: str = "") -> Table:
    rows = [
        [
            answer.queue_position,
            with_note(
                to_admission(answer.admission_id),
                f"{answer.step_id}: {answer.item_id}" if answer.step_id else answer.execution_id,
            ),
            with_note(answer.tenant_id, value_name(answer.priority)),
            with_note(
                reasons.why(answer.reason, waiter.stoppage), answer.limited_by.id if answer.limited_by else ""
            ),
            words.ago(to_datetime(waiter.since)),
            with_note(
                words.from_now(answer.estimated_start_at)
                if answer.estimated_start_at
                else _("Not known yet"),
                answer.expires_at and _("Gives up %(when)s") % {"when": words.from_now(answer.expires_at)},
            ),
            together(*controls(actor, answer.tenant_id, str(answer.admission_id), "small")),
        ]
        for waiter in found.waiters
        for answer in [waiter.answer]
    ]
    columns = [_("Place"), _("Admission"), _("Tenant"), _("Why"), _("Waited"), _("Expected start"), ""]
    note = _("The first %(shown)s of %(all)s.") % {"shown": len(rows), "all": words.number(found.total)}
    return Table(_("Waiting"), columns, rows, empty, actions, note=note if found.total > len(rows) else "")


def controls(actor: Actor, tenant: str, admission_id: str, style: Style = "") -> list[Action]:
    if not actor.holds("owner", tenant):
        return []
    return [
        Action(_("Reprioritise"), url("admission_priority", admission_id), style),
        Action(_("Cancel"), url("admission_cancel", admission_id), style),
    ]


def cancel(request: HttpRequest, actor: Actor, admission_id: str) -> HttpResponse:
    row = access.get(actor, Admission, admission_id, "owner")
    form = ReasonForm(posted(request))
    if done(lambda: waiters.dequeue(actor, admission_id, **form.cleaned_data), form):
        messages.success(request, _("It was taken out of the queue."))
        return redirect(url("admission", row.id))
    notice = Notice(_("It leaves the queue, and its caller is told that it was cancelled."), "busy")
    block = Form([form], [Submit(_("Take it out of the queue"), style="danger")])
    return show(request, _("Cancel"), notice, block, trail=_trail(row))


def reprioritise(request: HttpRequest, actor: Actor, admission_id: str) -> HttpResponse:
    row = access.get(actor, Admission, admission_id, "owner")
    form = ReasonForm(posted(request))
    allowed = [(each, value_name(each)) for each, rank in RANK.items() if rank >= RANK[actor.max_priority]]
    form.fields["priority"] = forms.ChoiceField(
        label=_("Priority"), choices=allowed, initial=row.decoded().priority
    )
    form.order_fields(["priority"])
    if done(lambda: waiters.reprioritise(actor, admission_id, **form.cleaned_data), form):
        messages.success(request, _("Its priority was changed."))
        return redirect(url("admission", row.id))
    notice = Notice(_("Priority orders a tenant's own work. It wins the tenant no lasting share."))
    return show(
        request, _("Reprioritise"), notice, Form([form], [Submit(_("Save"))], url("queue")), trail=_trail(row)
    )


def _trail(row: Admission) -> list[Action]:
    return [Action(_("Queue"), url("queue")), Action(str(row.id), url("admission", row.id))]
