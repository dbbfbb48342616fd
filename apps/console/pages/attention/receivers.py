"""Webhooks and channels: setting them up, and the log of what each was sent."""

from collections.abc import Mapping, Sequence
from typing import Any

from django import forms
from django.conf import settings
from django.contrib import messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from apps.attention import feed
from apps.attention.delivery import receivers
from apps.attention.models import Receiver, Severity
from apps.configuration import shapes
from apps.console.blocks import Action, Form, Notice, Snippet, Submit, badge, link, url
from apps.console.forms.inputs import suggesting
from apps.console.forms.plain import ReasonForm, attempt, done, once, posted
from apps.console.lists.base import Column, ListAdmin
from apps.console.page import require, show
from apps.kernel.model.problems import forbidden
from apps.listing.attention import ReceiverFilters
from apps.tenancy.actor import Actor

WEBHOOK, CHANNEL = Receiver.Medium.WEBHOOK, Receiver.Medium.CHANNEL
_TITLES = {WEBHOOK.value: gettext_lazy("Webhooks"), CHANNEL.value: gettext_lazy("Channels")}


class ReceiverForm(forms.Form):
    name = forms.CharField(label=gettext_lazy("Name"), max_length=255)
    tenant = forms.CharField(label=gettext_lazy("Tenant"), required=False, widget=suggesting("tenants"))
    active = forms.BooleanField(label=gettext_lazy("Switched on"), required=False, initial=True)
    url = forms.CharField(
        label=gettext_lazy("Address"),
        max_length=2000,
        widget=forms.TextInput({"class": "wide", "autocomplete": "off"}),
    )


class WebhookForm(ReceiverForm):
    types = forms.MultipleChoiceField(
        label=gettext_lazy("Events"),
        help_text=gettext_lazy("With none ticked, it gets them all."),
        choices=[(each, each) for each in feed.TYPES],
        required=False,
        widget=forms.CheckboxSelectMultiple({"class": "choices"}),
    )


class ChannelForm(ReceiverForm):
    owner = forms.CharField(
        label=gettext_lazy("Owner"),
        help_text=gettext_lazy("Only the items of this team. Empty: all."),
        required=False,
        widget=suggesting("owners"),
    )
    minSeverity = forms.ChoiceField(
        label=gettext_lazy("Least severity"), choices=[(each.name, each.label) for each in reversed(Severity)]
    )
    language = forms.ChoiceField(label=gettext_lazy("Language"), choices=settings.LANGUAGES)
    onlyEscalations = forms.BooleanField(label=gettext_lazy("Only escalations"), required=False)


class Receivers(ListAdmin[Receiver]):
    model, filterset_class, viewed_by = Receiver, ReceiverFilters, "owner"
    list_filter = ("tenant",)
    ordering, sortable_by = ("id",), ("name", "tenant")
    exported = ("id", "name", "tenant", "is_active", "failures", "created_at", "created_by")

    def __init__(self, actor: Actor, medium: str) -> None:
        _require(actor, medium)
        super().__init__(actor)
        self.medium, self.title = medium, _TITLES[medium]
        self.advice = (
            _("No webhooks yet. A webhook posts each event to another system, signed, until it gets through.")
            if medium == WEBHOOK
            else _("No channels yet. A channel tells people of new attention items, by mail or chat.")
        )

    def columns(self, rows: Sequence[Receiver]) -> list[Column[Receiver]]:
        return [
            Column(_("Name"), lambda row: link(row.name, address_of(row)), "name"),
            Column(_("Address"), receivers.shown_address),
            Column(_("Tenant"), lambda row: row.tenant or _("All"), "tenant"),
            Column(_("State"), standing),
        ]

    def narrow(self, rows: QuerySet[Receiver], given: Mapping[str, Any]) -> QuerySet[Receiver]:
        """Owning the whole platform lets one see every row, but not an address that may be a secret."""
        return rows & receivers.managed(self.actor, self.medium)

    def buttons(self, request: HttpRequest) -> list[Action]:
        label = _("Add a webhook") if self.medium == WEBHOOK else _("Add a channel")
        return [Action(label, url(f"{self.medium.lower()}_add"), "primary")]


def create(request: HttpRequest, actor: Actor, medium: str) -> HttpResponse:
    _require(actor, medium)
    own = sorted(actor.tenants("owner") or ())
    form, why = (
        _form(request, actor, medium, {"tenant": own[0]} if len(own) == 1 else {}),
        ReasonForm(posted(request)),
    )
    make = once(request, lambda: receivers.create(actor, _terms(form, {}), **why.cleaned_data))
    if made := attempt(make, form, why):
        return _show_secret(request, made) if medium == WEBHOOK else redirect(address_of(made))
    title, trail = _("Add a webhook") if medium == WEBHOOK else _("Add a channel"), trail_to(medium)
    return show(request, title, Form([form, why], [Submit(_("Save"))], trail[-1].href), trail=trail)


def edit(request: HttpRequest, actor: Actor, medium: str, number: int) -> HttpResponse:
    receiver = receivers.get(actor, medium, number)
    stored = shapes.in_full(receivers.terms_of(receiver))
    form = _form(request, actor, medium, stored | ({"url": ""} if medium == CHANNEL else {}))
    form.fields["tenant"].disabled = True
    if medium == CHANNEL:
        form.fields["url"].required = False
        form.fields["url"].help_text = _("It is never shown. Empty: keep it.")
    why, kept = ReasonForm(posted(request)), {"url": receiver.url}
    if attempt(lambda: receivers.update(actor, receiver, _terms(form, kept), **why.cleaned_data), form, why):
        return redirect(address_of(receiver))
    block = Form([form, why], [Submit(_("Save"))], address_of(receiver))
    return show(request, _("Edit"), block, trail=trail_to(medium, receiver))


def delete(request: HttpRequest, actor: Actor, medium: str, number: int) -> HttpResponse:
    receiver, why = receivers.get(actor, medium, number), ReasonForm(posted(request))
    if done(lambda: receivers.delete(actor, receiver, **why.cleaned_data), why):
        messages.success(request, _("Done."))
        return redirect(trail_to(medium)[0].href)
    notice = Notice(_("Its log goes with it, and what has not been delivered never will be."), "busy")
    block = Form([why], [Submit(_("Remove"), style="danger")], address_of(receiver))
    return show(request, _("Remove"), notice, block, trail=trail_to(medium, receiver))


def rotate(request: HttpRequest, actor: Actor, number: int) -> HttpResponse:
    webhook, why = receivers.get(actor, WEBHOOK, number), ReasonForm(posted(request))
    if rotated := attempt(once(request, lambda: receivers.rotate(actor, webhook, **why.cleaned_data)), why):
        return _show_secret(request, rotated)
    notice = Notice(_("You get a new secret. For a day, each message is signed with the old one too."))
    block = Form([why], [Submit(_("Rotate"))], address_of(webhook))
    return show(request, _("Rotate"), notice, block, trail=trail_to(WEBHOOK, webhook))


def address_of(receiver: Receiver) -> str:
    return url(receiver.medium.lower(), receiver.pk)


def standing(receiver: Receiver) -> str:
    if not receiver.is_active:
        return badge(_("Switched off"))
    return badge(_("Failing"), "bad") if receiver.failures else badge(_("Switched on"), "good")


def trail_to(medium: str, receiver: Receiver | None = None) -> list[Action]:
    listed = Action(str(_TITLES[medium]), url(f"{medium.lower()}s"))
    return [listed, Action(receiver.name, address_of(receiver))] if receiver else [listed]


def _require(actor: Actor, medium: str) -> None:
    require(actor, "owner")
    if medium == CHANNEL and not actor.holds("admin"):
        raise forbidden(_("Your role does not allow this. Ask an owner or an administrator."))


def _form(request: HttpRequest, actor: Actor, medium: str, initial: dict[str, Any]) -> ReceiverForm:
    form = (WebhookForm if medium == WEBHOOK else ChannelForm)(posted(request), initial=initial)
    form.fields["tenant"].required = not actor.holds("admin")
    form.fields["tenant"].help_text = _("Empty: every tenant.") if actor.holds("admin") else ""
    if medium == CHANNEL:
        form.fields["url"].help_text = _("An apprise address, such as slack://… or mailtos://…")
    return form


def _terms(form: ReceiverForm, kept: dict[str, str]) -> receivers.Terms:
    given = kept | {name: value for name, value in form.cleaned_data.items() if value != ""}
    if isinstance(form, WebhookForm):
        return shapes.read(given, receivers.WebhookTerms)
    return shapes.read(given, receivers.ChannelTerms)


def _show_secret(request: HttpRequest, webhook: Receiver) -> HttpResponse:
    return show(
        request,
        _("Its signing secret"),
        Notice(_("Copy it now, for the receiver to check signatures with. It is not shown again."), "busy"),
        Snippet(webhook.name, webhook.secret),
        trail=trail_to(WEBHOOK),
        actions=[Action(_("Done"), address_of(webhook), "primary")],
    )
