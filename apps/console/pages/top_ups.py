"""Topping up a prepaid budget, and its history."""

import uuid
from collections.abc import Mapping, Sequence
from dataclasses import replace
from decimal import Decimal
from typing import Any

from django import forms
from django.contrib import messages
from django.db.models import QuerySet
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
from apps.console.cells import money, when
from apps.console.forms.inputs import MomentField, suggesting
from apps.console.forms.plain import attempt, posted, reason_field
from apps.console.lists.base import Column, ListAdmin
from apps.console.navigation import trail_to
from apps.console.page import show
from apps.console.pages.audit import HISTORY_ROWS
from apps.console.vocabulary import label
from apps.kernel.model.counter_names import NONE_NAMED
from apps.kernel.model.money import to_decimal
from apps.kernel.model.problems import conflict
from apps.kernel.model.selectors import CONFIGURED, Selectors
from apps.kernel.model.top_ups import ToppedUp, TopUpRequest
from apps.listing.admissions import TopUpFilters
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


class TopUps(ListAdmin[TopUp]):
    model, filterset_class = TopUp, TopUpFilters
    title = gettext_lazy("Top-ups")
    advice = gettext_lazy("It has not been topped up, so it has no money to spend.")
    list_filter = ("tenant", "user", "agent", "labels", "from", "to")
    ordering, sortable_by = ("-number",), ("number",)
    exported = ("id", "at", "selectors", "amount", "currency", "expires_at", "lapsed", "actor", "reason")

    def __init__(self, actor: Actor, budget_id: str) -> None:
        super().__init__(actor)
        self.budget = access.get(actor, Budget, budget_id)
        self.trail = trail_to(self.budget)

    def columns(self, rows: Sequence[TopUp]) -> list[Column[TopUp]]:
        return [
            Column(_("When"), lambda row: when(row.at), "number"),
            Column(_("For"), lambda row: balances.named(row.selectors)),
            Column(_("Amount"), lambda row: money(int(row.amount), row.currency), is_money=True),
            Column(_("Expires"), lambda row: when(row.expires_at)),
            Column(
                _("Lapsed"),
                lambda row: row.lapsed is not None and money(int(row.lapsed), row.currency),
                is_money=True,
            ),
            Column(_("By"), lambda row: with_note(row.actor, row.reason)),
        ]

    def records(self, rows: Sequence[TopUp]) -> list[list[Any]]:
        return [
            [
                *(row.id, row.at, row.selectors, _exact(row.amount), row.currency, row.expires_at),
                *(_exact(row.lapsed), row.actor, row.reason),
            ]
            for row in rows
        ]

    def narrow(self, rows: QuerySet[TopUp], given: Mapping[str, Any]) -> QuerySet[TopUp]:
        return rows.filter(budget=self.budget.id)


def history(actor: Actor, row: Governed, edits_it: bool) -> Table:
    listed = TopUps(actor, row.id)
    latest = list(listed.narrow(listed.get_queryset(), {}).order_by("-number")[:HISTORY_ROWS])
    actions = [button(row, {})] if edits_it and row.serves else []
    actions.append(Action(_("See all"), url("top_ups", row.id), "small"))
    return replace(listed.table(_("Top-ups"), latest, actions), empty=str(listed.advice))


def _exact(nanos: Decimal | None) -> Decimal | None:
    return None if nanos is None else Decimal(to_decimal(int(nanos)))
