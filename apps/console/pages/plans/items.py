"""Each item of a plan, with the result of each of its steps."""

from typing import get_args

from django import forms
from django.http import HttpRequest, HttpResponse
from django.utils.functional import lazy
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from apps.admission.live import caller_for
from apps.admission.plans import live
from apps.console import words
from apps.console.blocks import Action, Filters, Live, Table, link, url, with_note
from apps.console.forms.plain import FilterForm, any_of
from apps.console.page import show
from apps.console.pages.plans import display
from apps.console.paging import PAGE_ROWS
from apps.kernel.model.plan_requests import MOST_ITEMS
from apps.kernel.plans import approvals
from apps.kernel.plans.views import ItemState, StepResult
from apps.tenancy.actor import Actor


class ItemFilters(FilterForm):
    state = any_of(
        gettext_lazy("State"),
        [(each, lazy(display.state_name, str)(each)) for each in get_args(ItemState) if each != "SKIPPED"],
    )


class Place(FilterForm):
    first = forms.IntegerField(min_value=0, max_value=MOST_ITEMS, required=False)


def browse(request: HttpRequest, actor: Actor, plan_id: str) -> HttpResponse:
    plan, filters = display.get(actor, plan_id), ItemFilters(request.GET)
    first, state = Place(request.GET).given("first") or 0, filters.given("state") or None
    shown, following = live.page_of_items(caller_for(actor, "viewer"), plan.plan_id, first, PAGE_ROWS, state)
    rows = [[each.item_id, display.state(each.state), *map(result, each.steps.values())] for each in shown]
    paging = [
        Action(name, url("plan_items", plan.plan_id, state=state, first=start), "small")
        for name, start, is_there in ((_("First"), None, first), (_("Next"), following, following))
        if is_there
    ]
    columns = [_("Item"), _("State"), *(step.id for step in plan.steps)]
    table = Table("", columns, rows, filters.empty(_("It never started.")), paging=paging)
    return show(request, _("Items"), Filters(filters), Live([table]), trail=display.trail_to(plan))


def result(step: StepResult) -> str:
    """The reason is a worker's or a reviewer's own words, or an outcome's name."""
    shown = display.state(step.state)
    attempts = _("Attempts: %(count)s") % {"count": step.attempts} if step.attempts > 1 else None
    linked = link(shown, url("admission", step.admission_id)) if step.admission_id else shown
    reason = (
        display.why(step.reason) if step.reason in (approvals.LAPSED, approvals.REROUTED) else step.reason
    )
    validity = step.expires_at and _("Valid until %(time)s") % {"time": words.moment(step.expires_at)}
    return with_note(linked, validity or reason or attempts)
