"""One review: what it is about, and yes or no."""

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from apps.admission.live import caller_for
from apps.admission.plans import live
from apps.attention import reviews
from apps.console.blocks import Action, Facts, Form, Notice, Submit, Table, url
from apps.console.cells import to_admission, when
from apps.console.forms.plain import done, posted
from apps.console.page import show
from apps.console.pages.plans import display, items, steps
from apps.kernel.model.admission import Admission, StepRef
from apps.kernel.model.problems import Problem, invalid
from apps.tenancy.actor import Actor


class AnswerForm(forms.Form):
    reason = forms.CharField(
        label=gettext_lazy("Reason"),
        help_text=gettext_lazy("Needed to decline. The planner sees it, and the audit trail keeps it."),
        max_length=255,
        required=False,
        widget=forms.TextInput({"class": "wide"}),
    )


def read(request: HttpRequest, actor: Actor, admission_id: str) -> HttpResponse:
    review, form = reviews.get(actor, admission_id), AnswerForm(posted(request))
    assert review.step
    step, pressed = review.step, request.POST.get("step")
    if done(lambda: _answer(actor, review.id, pressed, form.cleaned_data["reason"]), form):
        said = {"back": _("Handed back: %(item)s."), "decline": _("Declined: %(item)s.")}
        messages.success(request, said.get(pressed or "", _("Approved: %(item)s.")) % {"item": step.item_id})
        return redirect(_next(request, actor) if pressed == "next" else url("reviews"))
    is_mine = reviews.may_answer(actor, review)
    plan = display.get(actor, step.plan_id)
    moot = reviews.why_moot(plan) if is_mine else None
    earlier = [
        [when(each.at), each.actor_name, each.reason or None] for each in reviews.hand_backs(plan, step)
    ]
    facts = [
        (_("Item"), step.item_id),
        (_("Step"), step.step_id),
        (_("Plan"), display.to_plan(plan)),
        (_("Tenant"), review.tenant),
        (_("Deadline"), when(review.deadline)),
        (_("Yours until"), is_mine and when(review.expires_at)),
        (_("Admission"), to_admission(review.id)),
    ]
    submits = [
        Submit(_("Approve and take the next"), "next"),
        Submit(_("Approve"), "approve", ""),
        Submit(_("Decline"), "decline", "danger"),
        Submit(_("Hand back"), "back", ""),
    ]
    return show(
        request,
        f"{step.step_id}: {step.item_id}",
        None if is_mine else Notice(_closed(review), "bad" if form.errors else "plain"),
        Notice(moot, "busy") if moot and not form.errors else None,
        Facts("", facts),
        Table(_("Handed back earlier"), [_("Time"), _("Who"), _("Reason")], earlier) if earlier else None,
        display.references(review.request.references),
        *_course(actor, step),
        Form([form], submits[-1:] if moot else submits) if is_mine else None,
        trail=[Action(_("Reviews"), url("reviews"))],
    )


def _answer(actor: Actor, admission_id: str, pressed: str | None, reason: str) -> None:
    if pressed == "back":
        reviews.hand_back(actor, admission_id, reason=reason)
    elif pressed in ("approve", "next", "decline"):
        reviews.answer(actor, admission_id, is_approved=pressed != "decline", reason=reason)
    else:
        raise invalid(None, _("Choose one of the buttons."))


def _next(request: HttpRequest, actor: Actor) -> str:
    try:
        return url("review", reviews.take(actor).admission_id)
    except Problem as problem:
        messages.info(request, problem.detail)
        return url("reviews")


def _closed(review: Admission) -> str:
    if review.state == "COMPLETED":
        return _("This review has been answered.")
    return _("You do not hold this review, so you cannot answer it.")


def _course(actor: Actor, step: StepRef) -> list[Table]:
    found, _following = live.page_of_items(caller_for(actor, "viewer"), step.plan_id, step.item, 1)
    rows = [[name, items.result(each)] for item in found for name, each in item.steps.items()]
    course = Table(_("This item's steps"), [_("Step"), _("Result")], rows)
    routes = [
        [name, route and steps.uses(route)]
        for item in found
        for name, route in (item.steps[step.step_id].approves or {}).items()
    ]
    return [course, Table(_("What you approve"), [_("Step"), _("Uses")], routes)] if routes else [course]
