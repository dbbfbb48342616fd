"""A plan's steps, as a graph and as a table."""

from django.utils.translation import gettext as _

from apps.console import words
from apps.console.blocks import Table, Tone, together, url, with_note
from apps.console.cells import to_object
from apps.console.pages.ops.drawing import Box, Drawing, draw
from apps.console.pages.plans import display
from apps.console.vocabulary import value_name
from apps.kernel.model.plan_requests import Route
from apps.kernel.model.plans import UNDER_WAY
from apps.kernel.model.schema import Requirement
from apps.kernel.plans.views import PlanView, StepView

_MOST_NAMED = 4


def drawing(plan: PlanView) -> Drawing:
    graph = {step.id: [each.id for each in plan.steps if step.id in each.after] for step in plan.steps}
    boxes = [
        Box(
            step.id,
            url("admissions", q=plan.execution_id),
            display.out_of(display.done(step), plan.items),
            *_status(plan, step),
            is_bottleneck=plan.bottleneck is not None and plan.bottleneck.step_id == step.id,
            done=display.done(step) / plan.items,
        )
        for step in plan.steps
    ]
    return draw(_("Steps"), graph, boxes, _("An arrow points to the step that an item goes on to."))


def table(plan: PlanView) -> Table:
    rows = [
        [
            with_note(step.id, _("Review") if step.is_review else None),
            with_note(uses(step.routes[step.route]), _("On an alternative") if step.route else None),
            display.out_of(step.running, plan.concurrency[step.id]),
            with_note(words.number(step.queued), display.why(step.reason) if step.queued else None),
            with_note(words.number(step.completed), display.setbacks(plan, step)),
            _duration(step.estimated_duration_ms),
            _duration(step.mean_duration_ms),
        ]
        for step in plan.steps
    ]
    counts = [_("Running"), _("Waiting"), _("Completed")]
    return Table(_("Steps"), [_("Step"), _("Uses"), *counts, _("Estimated run"), _("Mean run")], rows)


def _status(plan: PlanView, step: StepView) -> tuple[str, Tone]:
    """Short enough to stand beside the mark of a bottleneck."""
    if step.running:
        return _("%(count)s running") % {"count": words.number(step.running)}, "good"
    if display.ended(step) == plan.items:
        return (_("Failed"), "bad") if step.failed else (_("Done"), "plain")
    if plan.state not in UNDER_WAY:
        return _("Not started") if display.was_refused(plan) else _("Stopped"), "plain"
    if plan.state == "PAUSED":
        return display.state_name("PAUSED"), "busy"
    if step.queued:
        return _("%(count)s waiting") % {"count": words.number(step.queued)}, "busy"
    return _("Idle"), "plain"


def uses(route: Route) -> str:
    if route.capability:
        return to_object("capability", route.capability)
    needs = route.requirements or ()
    named = together(*map(_named, needs[:_MOST_NAMED]))
    return together(named, "…" * (len(needs) > _MOST_NAMED))


def _named(asked: Requirement) -> str:
    if asked.resource_id:
        return to_object("resource", asked.resource_id)
    return to_object("pool", asked.pool_id) if asked.pool_id else value_name(asked.resource_type or "")


def _duration(ms: int | None) -> str | None:
    return None if ms is None else words.rough_duration(ms)
