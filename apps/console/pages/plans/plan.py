"""One plan: how far it is, what holds it back, and how its estimate is holding up."""

from datetime import datetime, timedelta

from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext as _

from apps.admission.models import Admission
from apps.console import actors, reasons, words
from apps.console.blocks import (
    Action,
    Block,
    Facts,
    Figures,
    Live,
    Notice,
    Table,
    Tone,
    code,
    link,
    url,
)
from apps.console.cells import to_object, when
from apps.console.page import show
from apps.console.pages import audit
from apps.console.pages.ops import diagnosis
from apps.console.pages.plans import display, steering, steps
from apps.console.vocabulary import label, value_name
from apps.kernel.model.answers import LimitRef
from apps.kernel.model.plans import UNDER_WAY
from apps.kernel.model.problems import Problem
from apps.kernel.plans.views import PlanView
from apps.tenancy.actor import Actor

_ENDED_REFRESH_MS = 5000
"""Steps that were running when it ended are still to be charged."""


def read(request: HttpRequest, actor: Actor, plan_id: str) -> HttpResponse:
    plan = display.get(actor, plan_id)
    history = audit.history(actor, "plan", plan.plan_id)
    blocks = [
        *_notices(actor, plan),
        _figures(plan),
        steps.drawing(plan),
        steps.table(plan),
        _estimates(plan),
        Facts("", _facts(actor, plan)),
        display.references(plan.references),
        history if history.rows else None,
    ]
    return show(
        request,
        display.name(plan),
        Live(blocks, display.REFRESH_MS if plan.state in UNDER_WAY else _ENDED_REFRESH_MS),
        trail=display.trail_to(),
        actions=[Action(_("Items"), url("plan_items", plan.plan_id)), *steering.buttons(actor, plan)],
    )


def of_admission(actor: Actor, row: Admission) -> list[Block]:
    admission = row.decoded()
    if (step := admission.step) is None:
        return []
    facts = [
        (_("Plan"), _to_plan(actor, step.plan_id)),
        (_("Step"), step.step_id),
        (_("Items in the batch"), len(step.items) if step.others else None),
        (_("Item"), link(step.item_id, url("plan_items", step.plan_id, first=step.item))),
        (_("Attempt"), step.attempt),
        (_("Reason"), admission.report and admission.report.reason),
    ]
    is_reviewer = step.is_review and actor.holds("reviewer", row.tenant)
    review = [Action(_("Review"), url("review", row.id), "small")] if is_reviewer else []
    return [Facts(_("A step of a plan"), facts, review)]


def _to_plan(actor: Actor, plan_id: str) -> str:
    """By its name, while it is still kept."""
    try:
        return display.to_plan(display.get(actor, plan_id))
    except Problem:
        return to_object("plan", plan_id)


def _notices(actor: Actor, plan: PlanView) -> list[Notice]:
    found = []
    if plan.reason:
        held = plan.limited_by if plan.state != "DEGRADED" else None
        by = _("Held back by “%(limit)s”.") % {"limit": held.id} if held else ""
        tone: Tone = "bad" if plan.state in ("FAILED", "REJECTED") else "busy"
        found.append(Notice(f"{display.cause(plan)}. {by}", tone, _remedies(actor, plan, held)))
    if plan.state in UNDER_WAY:
        waited_for = [plan.bottleneck.resource_id] if plan.bottleneck else []
        if plan.limited_by and plan.limited_by.kind == "RESOURCE":
            waited_for.append(plan.limited_by.id)
        found += diagnosis.notices(actor, waited_for)
    if plan.is_at_risk:
        text = _("It is expected to miss its deadline, %(time)s, when whatever is left will be cancelled.")
        slowest = plan.bottleneck
        buttons = _remedies(actor, plan, slowest.limited_by, slowest.limit) if slowest else []
        found.append(Notice(text % {"time": plan.deadline and words.moment(plan.deadline)}, "bad", buttons))
    if idle := [each.id for each in plan.steps if each.is_unattended and not each.is_review]:
        found.append(Notice(_("No worker is claiming: %(steps)s.") % {"steps": words.some_of(idle)}, "busy"))
    if unknown := sum(each.unknown for each in plan.steps):
        text = _("Steps whose outcome is unknown: %(count)s. Their items wait until each is reconciled.")
        reconcile = Action(_("Attention"), url("attention", tenant=plan.tenant_id), "small")
        found.append(Notice(text % {"count": words.number(unknown)}, "busy", [reconcile]))
    return found


def _remedies(actor: Actor, plan: PlanView, limit: LimitRef | None, field: str | None = None) -> list[Action]:
    return reasons.remedies(actor, limit, plan.tenant_id, plan.reason, field=field)


def _figures(plan: PlanView) -> Figures:
    counts, slowest, expected = plan.counts, plan.bottleneck, plan.estimated_completion_at
    finish = (_("Expected to finish"), display.expected_finish(plan) or _("Not known"), "")
    if display.was_refused(plan):
        finish = (_("Would take"), _since_start(plan, expected) or _("Not known"), "")
    elif plan.ended_at:
        finish = (_("Took"), _since_start(plan, plan.ended_at) or "", "")
    figures: list[tuple[str, object, object]] = [
        (_("State"), display.standing(plan), ""),
        (_("Items done"), display.out_of(display.done(counts), plan.items), display.setbacks(plan, counts)),
        finish,
        (_("Spent"), display.spent(plan) or "—", ""),
    ]
    if slowest:
        limit = slowest.limited_by
        which = label(slowest.limit) if slowest.limit else limit.id if limit else ""
        figures.append((_("Bottleneck"), to_object("resource", slowest.resource_id), which))
    return Figures(figures)


def _estimates(plan: PlanView) -> Table:
    first, latest = plan.first_estimated_completion_at, plan.estimated_completion_at
    costs = (plan.first_estimated_cost, plan.estimated_cost)
    has_ended = plan.state not in UNDER_WAY and not display.was_refused(plan)
    rows: list[list[object]] = [
        [_("Finish"), when(first), when(latest)],
        [_("From start to finish"), _since_start(plan, first), _since_start(plan, latest)],
        [_("Cost"), *(display.money(each, plan.currency) for each in costs)],
    ]
    columns = ["", _("First estimate"), _("Actual") if has_ended else _("Estimate now")]
    is_a_bound = not has_ended and display.has_untimed_steps(plan)
    note = _("A step that has never been timed counts as taking no time.") if is_a_bound else ""
    return Table(_("Estimate against actual"), columns, rows, note=note)


def _since_start(plan: PlanView, moment: datetime | None) -> str | None:
    return words.rough_duration((moment - plan.created_at) // timedelta(milliseconds=1)) if moment else None


def _facts(actor: Actor, plan: PlanView) -> list[tuple[str, object]]:
    return [
        (_("Id"), code(plan.plan_id)),
        (_("Tenant"), plan.tenant_id),
        (_("Priority"), plan.priority and value_name(plan.priority)),
        (_("Asked"), when(plan.created_at)),
        (_("Submitted by"), actors.names(actor, [plan.submitted_by])[plan.submitted_by]),
        (_("Not before"), when(plan.not_before)),
        (_("Deadline"), when(plan.deadline)),
        (_("Reserved until"), when(plan.reserved_until)),
        (_("Labels"), words.labels(plan.labels)),
        (_("Replans"), plan.version - 1),
        (_("Admissions"), link(_("See all"), url("admissions", q=plan.execution_id))),
    ]
