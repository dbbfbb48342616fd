"""Correcting what an admission or a booking was charged."""

from dataclasses import replace

from django.contrib import messages
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import redirect
from django.utils.translation import gettext as _

from apps.configuration import shapes
from apps.console.blocks import Action, Form, Notice, Submit, url
from apps.console.forms.inputs import MoneyInput
from apps.console.forms.outline import Part, outline
from apps.console.forms.plain import attempt, posted
from apps.console.forms.structured import StructForm
from apps.console.page import show
from apps.console.pages import admissions
from apps.insights import corrections
from apps.kernel.model import admission as kernel
from apps.kernel.model.corrections import Correction
from apps.tenancy.actor import Actor

_FIGURES = ("resourceId", "cost", "quantity", "inputTokens", "outputTokens", "cachedTokens", "amounts")


def correct(request: HttpRequest, actor: Actor, admission_id: str) -> HttpResponse:
    admission = corrections.to_correct(actor, admission_id)
    form = usage_form(outline(Correction), admission, posted(request))
    page = url("admission", admission.id)
    if attempt(lambda: corrections.correct(actor, admission.id, shapes.read(form.value, Correction)), form):
        messages.success(request, _("The charge was corrected."))
        return redirect(page)
    return show(
        request,
        _("Correct the charge"),
        Notice(_("Fill in only what is wrong. Without a cost, it is priced again as it was at the grant.")),
        admissions.lines(admission) if admission.granted_at else None,
        Form([form], [Submit(_("Correct the charge"))], page),
        trail=[Action(_("Admissions"), url("admissions")), Action(admission.id, page)],
    )


def usage_form(whole: Part, admission: kernel.Admission, data: QueryDict | None) -> StructForm:
    """A row of figures for each resource, whose cost is in the currency that it was charged in."""
    usage, *others = whole.children or ()
    assert usage.item
    part = replace(whole, children=(replace(usage, item=usage.item.only(*_FIGURES)), *others))
    asked = [line for line in admission.lines if line.asked] or admission.lines
    rows = [{"resourceId": line.resource} for line in asked if line.resource]
    form = StructForm(part, None if data else {"usage": rows or [{}]}, data)
    currencies = {line.resource: line.currency for line in admission.lines}
    for name, field in form.fields.items():
        if isinstance(field, MoneyInput) and asked:
            named = form[f"{name.partition('.')[0]}.resourceId"].value() or ""
            field.currency = currencies.get(named.strip(), asked[0].currency)
    return form
