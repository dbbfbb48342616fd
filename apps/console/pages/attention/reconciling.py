"""Saying how work with an unknown outcome really ended, and what it used."""

from itertools import chain

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import redirect
from django.utils.translation import gettext as _

from apps.admission.models import Admission
from apps.attention import remedies
from apps.attention.causes import unknown_outcomes
from apps.configuration import shapes
from apps.console import reasons
from apps.console.blocks import Action, Block, Facts, Form, Notice, Submit, url
from apps.console.forms.outline import outline
from apps.console.forms.plain import ReasonForm, attempt, posted
from apps.console.page import show
from apps.console.pages import admissions, corrections
from apps.console.pages.plans.display import references
from apps.kernel.model import admission as kernel
from apps.kernel.model.requests import Report
from apps.kernel.model.settlement import lines_used
from apps.tenancy import access
from apps.tenancy.actor import Actor

_OUTCOMES = (Report(outcome="SUCCESS"), Report(outcome="FAILURE"), Report(outcome="DECLINED"))


def offer(actor: Actor, row: Admission) -> list[Block]:
    if row.state not in unknown_outcomes.STATES:
        return []
    button = Action(_("Reconcile"), url("admission_reconcile", row.id), "primary")
    text = _("Its outcome is unknown, so it is charged by its estimate.")
    return [Notice(text, "busy", [button] if actor.holds("reviewer", row.tenant) else [])]


def reconcile(request: HttpRequest, actor: Actor, admission_id: str) -> HttpResponse:
    admission = access.get(actor, Admission, admission_id, "reviewer").decoded()
    usage = corrections.usage_form(outline(Report).only("usage"), admission, posted(request))
    ending, why = ending_form(posted(request), [admission]), ReasonForm(posted(request))

    def save() -> bool:
        given = [each for each in usage.value.get("usage", ()) if each.keys() - {"resourceId"}]
        report = shapes.read(ending.cleaned_data | {"usage": given}, Report)
        remedies.reconcile_admission(actor, admission.id, report, **why.cleaned_data)
        return True

    page, item = url("admission", admission.id), request.GET.get("item", "")
    back = url("attention_item", item) if item.isascii() and item.isdigit() and len(item) < 18 else page
    if attempt(save, usage, ending, why):
        messages.success(request, _("It was reconciled."))
        return redirect(back)
    return show(
        request,
        _("Reconcile %(id)s") % {"id": admission.id},
        Facts("", admissions.facts(admission)),
        references(admission.request.references),
        admissions.lines(admission) if admission.granted_at else None,
        Form([ending, usage, why], [Submit(_("Reconcile"))], back),
        trail=[Action(_("Admissions"), url("admissions")), Action(admission.id, page)],
    )


def ending_form(data: QueryDict | None, ended: list[kernel.Admission]) -> forms.Form:
    def said(report: Report) -> str:
        used = (each.used if each.is_measured else lines_used(each.lines, report, ()) for each in ended)
        cost = admissions.cost_of(tuple(chain(*used))) or _("no money")
        return _("%(outcome)s: charges %(cost)s") % {"outcome": reasons.why(report.outcome), "cost": cost}

    form = forms.Form(data)
    form.fields["outcome"] = forms.ChoiceField(
        label=_("How it really ended"),
        help_text=_("Any usage or cost that you give below replaces these figures."),
        choices=[(each.outcome, said(each)) for each in _OUTCOMES],
        widget=forms.RadioSelect({"class": "choices"}),
    )
    return form
