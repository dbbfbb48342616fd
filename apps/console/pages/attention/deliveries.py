"""One webhook or channel: its log, its test button, and replay."""

import json
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

from django import forms
from django.contrib import messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import redirect
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from apps.attention import feed
from apps.attention.delivery import receivers
from apps.attention.models import Delivery, Receiver, Severity
from apps.console import words
from apps.console.blocks import (
    Action,
    Block,
    Facts,
    Form,
    Live,
    Snippet,
    Submit,
    Table,
    Tone,
    badge,
    link,
    url,
    with_note,
)
from apps.console.cells import when
from apps.console.forms.inputs import MomentField
from apps.console.forms.plain import attempt, done, posted, reason_field
from apps.console.lists.base import Column, ListAdmin, Toolbar
from apps.console.page import show
from apps.console.pages.attention.display import REFRESH_MS
from apps.console.pages.attention.receivers import WEBHOOK, address_of, standing, trail_to
from apps.console.paging import few
from apps.listing.attention import DeliveryFilters
from apps.tenancy.actor import Actor

_TONES: dict[str, Tone] = {"PENDING": "busy", "DELIVERED": "good", "FAILED": "bad"}
_OUTCOMES = {
    "SENT": gettext_lazy("Sent"),
    "NOT_SENT": gettext_lazy("The service refused it, or could not be reached"),
    "TIMEOUT": gettext_lazy("No answer in time"),
    "UNREACHABLE": gettext_lazy("Could not connect"),
    "PROXY_FAILED": gettext_lazy("The outgoing proxy refused it, or could not be reached"),
    "TLS_FAILED": gettext_lazy("Its certificate was not accepted"),
    "ADDRESS_NOT_ALLOWED": gettext_lazy("A private address, which no operator has allowed"),
}


class ReplayForm(forms.Form):
    since = MomentField(
        label=gettext_lazy("Everything since"),
        help_text=gettext_lazy("Empty: only what has not been delivered."),
        required=False,
    )
    reason = reason_field()


class Deliveries(ListAdmin[Delivery]):
    """The page of their receiver."""

    model, filterset_class, viewed_by = Delivery, DeliveryFilters, "owner"
    advice = gettext_lazy("Nothing has been sent yet. Send a test.")
    list_filter = ("status", "type", "from", "to")
    exported = ("id", "message_id", "type", "created_at", "status", "attempt_count")

    def __init__(self, actor: Actor, receiver: Receiver, test: forms.Form) -> None:
        super().__init__(actor)
        self.receiver, self.test, self.title, self.trail = (
            receiver,
            test,
            receiver.name,
            trail_to(receiver.medium),
        )

    def columns(self, rows: Sequence[Delivery]) -> list[Column[Delivery]]:
        return [
            Column(
                _("Message"), lambda row: with_note(link(row.type, url("delivery", row.pk)), row.message_id)
            ),
            Column(_("Time"), lambda row: when(row.created_at), "id"),
            Column(_("State"), _status),
            Column(_("Attempts"), lambda row: words.number(row.attempt_count)),
            Column(_("Last result"), lambda row: row.attempts and _outcome(row.attempts[-1]["outcome"])),
        ]

    def narrow(self, rows: QuerySet[Delivery], given: Mapping[str, Any]) -> QuerySet[Delivery]:
        return rows.filter(receiver=self.receiver).defer("body")

    def worded(self) -> Mapping[str, Mapping[str, object]]:
        return {"status": dict(Delivery.Status.choices), "type": {each: each for each in feed.TYPES}}

    def blocks(self, results: Block) -> list[Block]:
        test = Form([self.test], [Submit(_("Send a test"))])
        return [test, Toolbar(), Live([_facts(self.receiver), results], REFRESH_MS)]

    def buttons(self, request: HttpRequest) -> list[Action | None]:
        name, number = self.receiver.medium.lower(), self.receiver.pk
        return [
            Action(_("Replay"), url(f"{name}_replay", number)),
            Action(_("Rotate"), url("webhook_rotate", number)) if self.receiver.medium == WEBHOOK else None,
            Action(_("Edit"), url(f"{name}_edit", number)),
            Action(_("Remove"), url(f"{name}_delete", number), "danger"),
        ]


def read(request: HttpRequest, actor: Actor, medium: str, number: int) -> HttpResponseBase:
    receiver, form = receivers.get(actor, medium, number), forms.Form(posted(request))
    if attempt(lambda: receivers.send_test(actor, receiver), form):
        messages.success(request, _("A test is on its way. Its result will show below."))
        return redirect(request.path)
    return Deliveries(actor, receiver, form).changelist_view(request)


def replay(request: HttpRequest, actor: Actor, medium: str, number: int) -> HttpResponse:
    receiver, form = receivers.get(actor, medium, number), ReplayForm(posted(request))
    if done(lambda: _replay(request, actor, receiver, form), form):
        return redirect(address_of(receiver))
    block = Form([form], [Submit(_("Replay"))], address_of(receiver))
    return show(request, _("Replay"), block, trail=trail_to(medium, receiver))


def read_one(request: HttpRequest, actor: Actor, number: int) -> HttpResponse:
    delivery = receivers.delivery(actor, number)
    receiver, form = delivery.receiver, forms.Form(posted(request))
    if attempt(lambda: receivers.replay(actor, receiver, delivery_id=number), form):
        return redirect(request.path)
    facts = [
        (_("State"), _status(delivery)),
        (_("Id"), delivery.message_id),
        (_("Time"), when(delivery.created_at)),
    ]
    attempts = [
        [
            when(datetime.fromisoformat(each["at"])),
            _outcome(each["outcome"]),
            words.duration(each["durationMs"]),
        ]
        for each in delivery.attempts
    ]
    log = Table(_("Attempts"), [_("Time"), _("Result"), _("Took")], attempts, _("None yet."))
    return show(
        request,
        delivery.type,
        Live([Facts("", facts), log], REFRESH_MS),
        Snippet(_("Message"), json.dumps(json.loads(delivery.body), indent=2, ensure_ascii=False)),
        Form([form], [Submit(_("Send again"))]),
        trail=trail_to(receiver.medium, receiver),
    )


def _replay(request: HttpRequest, actor: Actor, receiver: Receiver, form: ReplayForm) -> None:
    count = receivers.replay(actor, receiver, **form.cleaned_data)
    messages.success(request, _("Queued to be sent again: %(count)s.") % {"count": words.number(count)})


def _facts(receiver: Receiver) -> Facts:
    facts: list[tuple[str, object]] = [
        (_("State"), with_note(standing(receiver), _why_failing(receiver))),
        (_("Address"), receivers.shown_address(receiver)),
        (_("Tenant"), receiver.tenant or _("All")),
        (_("Waiting"), few(receiver.deliveries.filter(status=Delivery.Status.PENDING)) or "0"),
        (_("Created"), with_note(when(receiver.created_at), receiver.created_by)),
    ]
    if receiver.medium == WEBHOOK:
        return Facts("", [*facts, (_("Events"), words.some_of(receiver.types) or _("All"))])
    only = _("Only escalations") if receiver.only_escalations else ""
    least = with_note(Severity(receiver.min_severity).label, only)
    return Facts("", [*facts, (_("Owner"), receiver.owner), (_("Least severity"), least)])


def _why_failing(receiver: Receiver) -> str:
    """The message that it is stuck on may be pages back in its log."""
    if not receiver.failures:
        return ""
    stuck = receiver.deliveries.filter(status=Delivery.Status.PENDING, attempt_count__gt=0).first()
    return _outcome(stuck.attempts[-1]["outcome"]) if stuck else ""


def _status(delivery: Delivery) -> str:
    is_resting = delivery.status == Delivery.Status.PENDING and delivery.attempt_count
    again = _("Again %(when)s") % {"when": words.from_now(delivery.due_at)} if is_resting else ""
    return with_note(badge(Delivery.Status(delivery.status).label, _TONES[delivery.status]), again)


def _outcome(outcome: str) -> str:
    return str(_OUTCOMES.get(outcome, outcome))
