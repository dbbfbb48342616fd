"""Topping up a prepaid budget, and its history."""

import uuid

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from apps.admission import top_ups
from apps.admission.models import TopUp
from apps.configuration import limits, shapes
from apps.configuration.kinds import KINDS
from apps.configuration.models import Budget
from apps.console import balances, words
from apps.console.blocks import Action, Form, Notice, Submit, Table, url, with_note
from apps.console.cells import when
from apps.console.forms.inputs import MomentField, suggesting
from apps.console.forms.plain import attempt, posted, reason_field
from apps.console.navigation import trail_to
from apps.console.page import show
from apps.console.paging import paged
from apps.console.vocabulary import label
from apps.kernel.model.counter_names import NONE_NAMED
from apps.kernel.model.problems import conflict
from apps.kernel.model.selectors import CONFIGURED, Selectors
from apps.kernel.model.top_ups import ToppedUp, TopUpRequest
from apps.tenancy import access
from apps.tenancy.actor import Actor
from apps.tenancy.governed import Governed


class TopUpForm(forms.Form):
    amount = forms.CharField(label=gettext_lazy("Amount"))
    expiresAt = MomentField(
        label=gettext_lazy("Expires"),
        help_text=gettext_lazy("What is left of it then is lost. Empty: never."),
        required=False,
    )
    reason = reason_field()
    idempotencyKey = forms.CharField(widget=forms.HiddenInput, initial=lambda: f"top-up-{uuid.uuid4()}")
    """A form that is sent twice tops up once."""

    def __init__(self, request: HttpRequest, names: list[str], currency: str | None) -> None:
        """`names` are the selectors that choose the counter."""
        super().__init__(posted(request), initial={name: request.GET.get(name) for name in names})
        self._names, self._currency = names, currency
        for name in names:
            widget = suggesting(KINDS[name].key) if name in CONFIGURED else None
            self.fields[name] = forms.CharField(label=label(name), widget=widget)
        self.order_fields(names)

    def clean_amount(self) -> str:
        return words.read_money(self.cleaned_data["amount"], self._currency)

    def wanted(self) -> TopUpRequest:
        given = {name: value or None for name, value in self.cleaned_data.items()}
        counter = Selectors.from_names({name: given.pop(name) for name in self._names})
        return shapes.read(given | counter._asdict() | {"labels": dict(counter.labels)}, TopUpRequest)


def is_prepaid(row: Governed) -> bool:
    return isinstance(row, Budget) and row.period == "PREPAID"


def button(row: Governed, counter: dict[str, str]) -> Action:
    names = [name for name in limits.parts_of_a_name(row.entity) if name in counter]
    chosen = {name: counter[name] or NONE_NAMED for name in names}
    return Action(_("Top up"), url("top_up", row.id, **chosen), "small")


def add(request: HttpRequest, actor: Actor, budget_id: str) -> HttpResponse:
    row = top_ups.governed(actor, budget_id)
    if not is_prepaid(row):
        raise conflict("NOT_PREPAID", _("Only a prepaid budget can be topped up."))
    form = TopUpForm(request, limits.parts_of_a_name(row.entity), getattr(row.entity, "currency", None))
    form.fields["amount"].label = f"{_('Amount')} ({row.currency})"
    back = url("object", KINDS["budget"], row.id)
    done: ToppedUp | None = attempt(lambda: top_ups.add(actor, row.id, form.wanted()), form)
    if done:
        amounts = {"amount": done.top_up.amount, "available": done.figures.available}
        said = {name: words.money(each, row.currency) for name, each in amounts.items()}
        messages.success(request, _("Added %(amount)s. %(available)s is available.") % said)
        return redirect(back)
    notice = Notice(_("It can be spent at once, and cannot be taken back."))
    return show(request, _("Top up"), notice, Form([form], [Submit(_("Top up"))], back), trail=trail_to(row))


def history(request: HttpRequest, actor: Actor, row: Governed, edits_it: bool) -> Table:
    shown, paging = paged(request, access.visible(actor, TopUp).filter(budget=row.id), "-number")
    rows = [
        [
            when(each.at),
            balances.named(each.selectors),
            words.money(each.amount, each.currency),
            when(each.expires_at),
            None if each.lapsed is None else words.money(each.lapsed, each.currency),
            with_note(each.actor, each.reason),
        ]
        for each in (stored.decoded() for stored in shown)
    ]
    return Table(
        _("Top-ups"),
        [_("When"), _("For"), _("Amount"), _("Expires"), _("Lapsed"), _("By")],
        rows,
        _("It has not been topped up, so it has no money to spend."),
        [button(row, {})] if edits_it and row.serves else [],
        paging=paging,
    )
