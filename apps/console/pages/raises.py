"""Raising a limit, for a time or for good."""

from datetime import timedelta
from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from apps.admission import live
from apps.audit import clock
from apps.configuration import disclosure, limits, raises, shapes
from apps.configuration.kinds import Kind, kind_of
from apps.configuration.steps import Edit
from apps.console import words
from apps.console.blocks import (
    Action,
    Table,
    figure,
    url,
)
from apps.console.cells import money, when
from apps.console.differences import raise_name
from apps.console.forms.inputs import MomentField
from apps.console.forms.plain import posted
from apps.console.navigation import trail_to
from apps.console.pages import top_ups
from apps.console.proposing import Proposal, propose
from apps.console.vocabulary import label
from apps.kernel.model.money import to_nanos
from apps.kernel.model.problems import conflict
from apps.kernel.model.schema import Budget, Entity
from apps.kernel.model.values import Money
from apps.tenancy import access
from apps.tenancy.actor import Actor
from apps.tenancy.governed import Governed


class AmountForm(forms.Form):
    limit = forms.CharField(label=gettext_lazy("New limit"))
    until = MomentField(
        label=gettext_lazy("Until"),
        help_text=gettext_lazy("It ends by itself at this time. Empty: for good."),
        required=False,
    )

    def __init__(self, request: HttpRequest, kind: str, id_: str, initial: dict[str, Any]) -> None:
        """Of an object that the viewer may see."""
        super().__init__(posted(request), initial=initial)
        limit = live.catalog().allowances.get(f"{kind.upper()}/{id_}")
        self.currency = limit.currency if limit else None

    def clean_limit(self) -> str:
        typed = self.cleaned_data["limit"]
        return words.read_money(typed, self.currency) if self.currency else words.read_number(typed)


class RaiseForm(AmountForm):
    def __init__(self, request: HttpRequest, actor: Actor, row: Governed, value: str | None = None) -> None:
        """`value` is the "*" value whose present limit is shown, unless the address names one."""
        initial = {"until": clock.now() + timedelta(days=1)} | request.GET.dict()
        super().__init__(request, kind_of(row).name, row.id, initial)
        self.row = row
        entity = disclosure.shown(actor, row)
        value = request.GET.get("value") or value
        value = value if value and limits.is_name_in(entity, value) else None
        choices = [
            (field, f"{label(field)}: {present_limit(actor, row, field, value)}")
            for field in raisable(entity)
        ]
        if not choices:
            raise conflict("WRONG_STATE", _("This has no limit that could be raised."))
        self.fields["field"] = forms.ChoiceField(label=_("Present limit"), choices=choices)
        if parts := limits.parts_of_a_name(entity):
            self.fields["value"] = forms.CharField(
                label="/".join(map(label, parts)), help_text=_("Empty: every one of them."), required=False
            )
        self.order_fields(["field", "value"])

    def wanted(self) -> raises.Raise:
        given = {name: self.cleaned_data.get(name) or None for name in ("field", "value", "limit", "until")}
        return shapes.read({"kind": kind_of(self.row).name, "id": self.row.id, **given}, raises.Raise)


def raisable(entity: Entity) -> list[str]:
    return [
        field
        for field in ("limit", *limits.of_resource(entity))
        if limits.configured(entity, field) is not None
    ]


def present_limit(actor: Actor, row: Governed, field: str, value: str | None) -> str | None:
    entity = disclosure.shown(actor, row)
    if (configured := limits.configured(entity, field, value)) is None:
        return None
    usual = worded_limit(entity, f"{configured:f}")
    if (raised := limits.raise_in_force(entity, disclosure.shown_raises(actor, row), field, value)) is None:
        return usual
    said = {"limit": worded_limit(entity, raised.limit), "time": words.moment(raised.until), "usual": usual}
    return _("%(limit)s until %(time)s, normally %(usual)s") % said


def remedy(actor: Actor, row: Governed, edits_it: bool, **which: str | None) -> Action | None:
    """The button beside a limit: raise it, or ask whoever can. `which` is its `field` and `value`."""
    if row.serves and edits_it and top_ups.is_prepaid(row):
        return top_ups.button(row, {"tenant": limits.tenant_in(row.entity, which.get("value") or "") or ""})
    if not row.serves or not raisable(row.entity):
        return None
    if edits_it:
        return Action(_("Raise"), url("raise", kind_of(row), row.id, **which), "small")
    if actor.tenants() != frozenset():
        return Action(_("Ask for more"), url("request_add", kind_of(row), row.id, **which), "small")
    return None


def running(actor: Actor, row: Governed, edits_it: bool) -> Table | None:
    kind = kind_of(row)
    rows = [
        [
            raise_name(each.field, each.value),
            worded_limit(row.entity, each.limit),
            when(each.until),
            Action(
                _("End now"),
                url("raise_end", kind, row.id, field=each.field, value=each.value, limit=each.limit),
                "small",
            )
            if edits_it
            else "",
        ]
        for each in disclosure.shown_raises(actor, row)
    ]
    return Table(_("Temporary raises"), [_("Limit"), _("Raised to"), _("Until"), ""], rows) if rows else None


def give(request: HttpRequest, actor: Actor, kind: Kind, object_id: str) -> HttpResponse:
    row = access.get(actor, kind.model, object_id, "owner")
    form = RaiseForm(request, actor, row)
    proposal = Proposal(
        _("Raise a limit"), trail_to(row), lambda: [raises.raising(actor, form.wanted())], [form]
    )
    return propose(request, actor, proposal)


def end(request: HttpRequest, actor: Actor, kind: Kind, object_id: str) -> HttpResponse:
    row = access.get(actor, kind.model, object_id, "owner")

    def ending() -> list[Edit]:
        which = request.GET.get("field", "limit"), request.GET.get("value")
        limit = shapes.read(request.GET["limit"], Money, "limit") if "limit" in request.GET else None
        return [raises.ending(actor, kind.name, row.id, *which, limit)]

    return propose(request, actor, Proposal(_("End a raise"), trail_to(row), ending))


def limit_cell(entity: Entity | None, limit: str) -> str:
    if isinstance(entity, Budget):
        return money(to_nanos(limit), entity.currency)
    return figure(words.number(limit), limit)


def worded_limit(entity: Entity | None, limit: str) -> str:
    return (
        words.money(to_nanos(limit), entity.currency) if isinstance(entity, Budget) else words.number(limit)
    )
