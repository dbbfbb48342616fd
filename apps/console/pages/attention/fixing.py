"""Applying a remedy from an item. An edit is previewed like any other."""

from collections.abc import Callable
from datetime import timedelta
from decimal import ROUND_CEILING, Decimal
from typing import Any, cast

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from apps.attention import remedies
from apps.attention.cause import evidence_of
from apps.attention.evidence import Remedy
from apps.attention.models import Item
from apps.audit import clock
from apps.configuration import shapes
from apps.configuration.models import Change
from apps.configuration.steps import Edit
from apps.console import words
from apps.console.blocks import Form, Notice, Submit, url
from apps.console.forms.inputs import MomentField, suggesting
from apps.console.forms.plain import ReasonForm, done, posted, reason_field
from apps.console.page import show
from apps.console.pages.attention import display
from apps.console.pages.raises import AmountForm
from apps.console.proposing import Proposal, propose
from apps.kernel.model.problems import forbidden, not_found
from apps.kernel.monitoring.controls import Order
from apps.tenancy import access
from apps.tenancy.actor import Actor

LABELS = {
    "raise": gettext_lazy("Raise for a while"),
    "topUp": gettext_lazy("Top up"),
    "failOver": gettext_lazy("Fail over"),
    "accept": gettext_lazy("Accept"),
    "pause": gettext_lazy("Pause"),
    "resume": gettext_lazy("Resume"),
    "closeCircuit": gettext_lazy("Close the circuit"),
    "reconcile": gettext_lazy("Reconcile"),
    "confirm": gettext_lazy("Confirm the charges"),
    "approve": gettext_lazy("Approve"),
    "decline": gettext_lazy("Decline"),
}
_MEANINGS = {
    "confirm": gettext_lazy("Shared limits will count them in full, which may stop other tenants' work."),
    "pause": gettext_lazy("Nothing more is granted. Requests wait, or go to its stand-in."),
    "resume": gettext_lazy("This ends a pause, and stops expecting heartbeats until the next one comes."),
    "closeCircuit": gettext_lazy("Work goes through again at once. More failures will open it again."),
}
_SUGGESTED_RAISE = Decimal("1.5")
_LONGEST_SUGGESTED = timedelta(days=31)


class PoolForm(forms.Form):
    pool = forms.CharField(
        label=gettext_lazy("Pool"),
        help_text=gettext_lazy("It stands in whenever this resource cannot take the work."),
        widget=suggesting("pools"),
    )


class OrderForm(forms.Form):
    until = MomentField(
        label=gettext_lazy("Until"),
        help_text=gettext_lazy("Empty: until someone resumes it."),
        required=False,
    )
    reason = reason_field()


def apply(request: HttpRequest, actor: Actor, number: int, name: str) -> HttpResponse:
    access.get(actor, Item, number, "reviewer")
    if name not in LABELS:
        raise not_found("remedy", name)
    remedy = cast(Remedy, name)
    item = remedies.item_for(actor, number, remedy)
    if remedy not in remedies.open_to(actor, item):
        raise forbidden(_("Your role does not allow this. Ask an owner or an administrator."))
    if remedy in ("raise", "failOver", "accept"):
        return _edit(request, actor, item, remedy)
    if remedy == "topUp":
        counter = evidence_of(item).counter()
        return redirect(url("top_up", item.object_id, **(counter.selectors if counter else {})))
    if remedy in ("approve", "decline"):
        # Their own pages show what would change, and let a request be granted for less.
        [asked] = evidence_of(item).links()
        return redirect(url("change" if asked.kind == "change" else "request", asked.id))
    if remedy == "reconcile":  # The item lists the admissions, each with its button.
        return redirect(url("attention_item", number))
    form, act = _ordering(request, actor, item, remedy)
    if done(act, form):
        messages.success(request, _("Done."))
        return redirect(url("attention_item", number))
    meaning = _MEANINGS.get(remedy)
    return ask(request, item, str(LABELS[remedy]), form, str(meaning) if meaning else "")


def ask(request: HttpRequest, item: Item, title: str, form: forms.Form, meaning: str = "") -> HttpResponse:
    trail = display.trail_to(item)
    intro = Notice(f"{display.say(item, item.title)}. {meaning}")
    return show(request, title, intro, Form([form], [Submit(title)], trail[-1].href), trail=trail)


def _ordering(
    request: HttpRequest, actor: Actor, item: Item, remedy: Remedy
) -> tuple[forms.Form, Callable[[], None]]:
    form: forms.Form = ReasonForm(posted(request))
    if remedy == "pause":
        form = OrderForm(posted(request), initial={"until": clock.now() + timedelta(hours=1)})

    def give() -> None:
        if remedy == "confirm":
            remedies.confirm(actor, item, reason=form.cleaned_data["reason"])
            return
        given = {name: value or None for name, value in form.cleaned_data.items()}
        remedies.order(actor, item, remedy, shapes.read(given, Order))

    return form, give


def _edit(request: HttpRequest, actor: Actor, item: Item, remedy: Remedy) -> HttpResponse:
    asked: list[forms.Form] = []
    if remedy == "raise":
        asked = [AmountForm(request, item.kind, item.object_id, _suggested_raise(item))]
    elif remedy == "failOver":
        asked = [PoolForm(posted(request))]

    def edits() -> list[Edit]:
        if remedy == "accept":
            return remedies.accepting(actor, item)
        build: Any = remedies.raising if remedy == "raise" else remedies.failing_over
        return list(build(actor, item, **asked[0].cleaned_data))

    def note(change: Change | None) -> None:
        if change:
            remedies.note_change(actor, item, remedy, change.pk, change.reason)

    intro = Notice(f"{display.say(item, item.title)}. {display.say(item, item.summary)}")
    proposal = Proposal(str(LABELS[remedy]), display.trail_to(item), edits, asked, intro, then=note)
    return propose(request, actor, proposal)


def _suggested_raise(item: Item) -> dict[str, object]:
    """Half as much again, until the period ends: a raise that ended sooner would stop the work again."""
    now = clock.now()
    evidence = evidence_of(item)
    full, use = evidence.full_limit(), evidence.use()
    in_use = max(Decimal(full.limit if full else 0), Decimal(use.consumed if use else 0))
    step = Decimal("0.01") if use and use.currency else Decimal(1)
    limit = max(in_use * _SUGGESTED_RAISE, step).quantize(step, ROUND_CEILING)
    ends = item.recovers_at if use else None
    is_fitting = ends is not None and timedelta(hours=1) < ends - now <= _LONGEST_SUGGESTED
    return {
        "limit": words.plain_number(f"{limit:f}"),
        "until": ends if is_fitting else now + timedelta(days=1),
    }
