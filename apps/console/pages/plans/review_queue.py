"""What waits for a reviewer, and taking the next of it."""

from django import forms
from django.http import HttpRequest, HttpResponse
from django.middleware.csrf import get_token
from django.shortcuts import redirect
from django.utils.html import format_html
from django.utils.translation import gettext as _

from apps.admission.plans import live
from apps.attention import reviews
from apps.configuration.models import Resource
from apps.console import words
from apps.console.blocks import Action, Form, Live, Submit, Table, link, url, with_note
from apps.console.cells import when
from apps.console.forms.plain import attempt, posted
from apps.console.navigation import capped
from apps.console.page import require, show
from apps.console.pages.ops import diagnosis
from apps.console.pages.plans import display
from apps.kernel.plans.views import PlanView
from apps.kernel.queries.plans import ReviewLine
from apps.tenancy.actor import Actor
from apps.tenancy.governed import SERVING


class TakeForm(forms.Form):
    plan_id = forms.CharField(required=False, widget=forms.HiddenInput)
    step_id = forms.CharField(required=False, widget=forms.HiddenInput)


def count(actor: Actor) -> str:
    """For the sidebar, and so on every page: the kernel is asked only where people review at all."""
    has_people = Resource.objects.filter(type="HUMAN", state__in=SERVING).exists()
    return capped(reviews.count_waiting(actor)) if has_people else ""


def browse(request: HttpRequest, actor: Actor) -> HttpResponse:
    require(actor, "reviewer")
    form = TakeForm(posted(request))
    if taken := attempt(lambda: reviews.take(actor, **form.cleaned_data), form):
        return redirect(url("review", taken.admission_id))
    form.fields.clear()  # or a refused row's step would be sent again by the button for any
    take = Form([form], [Submit(_("Take the next"))])
    return show(request, _("Reviews"), Live([_held(actor), _waiting(request, actor)]), take)


def _held(actor: Actor) -> Table | None:
    held = reviews.held(actor)
    plans = live.views({each.plan_id or "" for each in held})
    rows = [
        [
            link(each.item_id, url("review", each.admission_id)),
            each.step_id,
            display.to_plan(plans[each.plan_id or ""]),
            each.tenant_id,
            when(each.expires_at),
            Action(_("Review"), url("review", each.admission_id), "small"),
        ]
        for each in held
    ]
    columns = [_("Item"), _("Step"), _("Plan"), _("Tenant"), _("Yours until"), ""]
    return Table(_("Taken by you"), columns, rows) if rows else None


def _waiting(request: HttpRequest, actor: Actor) -> Table:
    lines = reviews.waiting(actor)
    stopped = diagnosis.of_unavailable(actor, {each for line, _plan in lines for each in line.resources})
    causes = {id_: trouble.text for id_, (_checkup, trouble) in stopped.items()}
    rows = [
        [
            line.step_id,
            display.to_plan(plan),
            plan.tenant_id,
            words.number(line.waiting),
            when(plan.deadline),
            _("You issued the key that submitted this plan, so someone else must review it.")
            if line.is_own
            else _offer(request, line, plan, causes),
        ]
        for line, plan in lines
    ]
    columns = [_("Step"), _("Plan"), _("Tenant"), _("Waiting"), _("Deadline"), ""]
    empty = _("Nothing waits for a review. A plan's steps on a resource of the type HUMAN appear here.")
    return Table(_("Waiting for a reviewer"), columns, rows, empty)


def _offer(request: HttpRequest, line: ReviewLine, plan: PlanView, causes: dict[str, str]) -> str:
    """`causes` say why each resource that is unavailable is so."""
    step = next(each for each in plan.steps if each.id == line.step_id)
    if plan.state == "PAUSED":
        return display.state(plan.state)
    if not line.claimable and (cause := next(filter(None, map(causes.get, line.resources)), None)):
        return with_note(_("Not yet"), cause)
    if not (line.claimable or step.is_unattended):
        return with_note(_("Not yet"), display.why(step.reason or plan.reason or "RESOURCE_SATURATED"))
    return format_html(
        '<form method="post"><input type="hidden" name="csrfmiddlewaretoken" value="{}">'
        '<input type="hidden" name="plan_id" value="{}">'
        '<button class="button small" name="step_id" value="{}">{}</button></form>',
        *(get_token(request), line.plan_id, line.step_id, _("Take one")),
    )
