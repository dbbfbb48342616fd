"""One setting, or the state, of many objects in one change."""

from functools import reduce
from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext as _

from apps.configuration import edits, shapes
from apps.configuration.kinds import Kind
from apps.configuration.steps import Edit
from apps.console import words
from apps.console.blocks import Form, Notice, Submit
from apps.console.forms import currencies
from apps.console.forms.outline import Part, outline
from apps.console.forms.plain import posted
from apps.console.forms.structured import StructForm
from apps.console.navigation import list_of
from apps.console.page import require, show
from apps.console.pages.objects import Objects
from apps.console.proposing import Proposal, propose
from apps.tenancy import access
from apps.tenancy.actor import Actor
from apps.tenancy.governed import State


def edit_many(request: HttpRequest, actor: Actor, kind: Kind) -> HttpResponse:
    """The address names the objects: by `id`, or with `all`, by the list's filters."""
    require(actor, "owner")
    title, trail = _("Edit several"), [list_of(kind)]
    editable = access.visible(actor, kind.model, "owner")
    if "all" in request.GET:
        chosen = editable & Objects(actor, kind).filtered(request.GET)[1]
    else:
        ticked: list[str] = request.GET.getlist("id")
        chosen = editable.filter(id__in=ticked)
    ids = list(chosen.values_list("id", flat=True)[: edits.MAX_BULK + 1])
    if not 0 < len(ids) <= edits.MAX_BULK:
        advice = _("Tick the rows to edit first, at most %(most)s.") % {"most": words.number(edits.MAX_BULK)}
        return show(request, title, Notice(advice, "busy", trail), trail=trail)
    which = Notice(_("Selected: %(ids)s") % {"ids": words.some_of(ids)})
    inputs = {path: (label, part) for path, label, part in outline(kind.shape).inputs() if path != "id"}
    path = request.GET.get("setting", "")
    form: forms.Form
    if path == "state":
        form, changed = _state_form(request), lambda: _moved(actor, kind, ids, form)
    elif path in inputs:
        form = value_form = _value_form(request, inputs[path][1])
        if form.is_bound and shapes.is_money(inputs[path][1].type):
            value_form.price_in(currencies.of(actor, (row.entity for row in chosen)))
        changed = lambda: _patched(actor, kind, ids, path, form)  # noqa: E731
    else:
        choice = forms.Form()
        settings = [(path, label) for path, (label, _part) in inputs.items()]
        choice.fields["setting"] = forms.ChoiceField(
            label=_("Setting"), choices=[*settings, ("state", _("State"))]
        )
        kept = [(name, each) for name, values in request.GET.lists() if name != "setting" for each in values]
        block = Form([choice], [Submit(_("Continue"))], trail[0].href, kept, "get")
        return show(request, title, which, block, trail=trail)
    return propose(request, actor, Proposal(title, trail, changed, [form], which))


def _state_form(request: HttpRequest) -> forms.Form:
    form = forms.Form(posted(request))
    form.fields["state"] = forms.ChoiceField(label=_("State"), choices=State.choices, initial=State.ACTIVE)
    return form


def _moved(actor: Actor, kind: Kind, ids: list[str], form: forms.Form) -> list[Edit]:
    return edits.move_many(actor, kind, ids, State(form.cleaned_data["state"]))


def _value_form(request: HttpRequest, part: Part) -> StructForm:
    form = StructForm(Part("", "", part.type, children=(part,)), None, posted(request))
    field = form.fields[part.key]
    if isinstance(field.widget, forms.TextInput) and not part.required:
        field.help_text = field.help_text or _("Empty removes it, or restores its default.")
    return form


def _patched(actor: Actor, kind: Kind, ids: list[str], path: str, form: forms.Form) -> list[Edit]:
    keys = path.split(".")
    fields: Any = reduce(lambda inner, key: {key: inner}, reversed(keys), form.cleaned_data[keys[-1]])
    return edits.patch_many(actor, kind, ids, fields)
