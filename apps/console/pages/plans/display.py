"""How a plan reads, wherever it is shown."""

import json
import re
from datetime import timedelta
from typing import Any

from django.utils.html import format_html, format_html_join
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy, pgettext_lazy

from apps.admission.models import Plan
from apps.admission.plans import live
from apps.audit import clock
from apps.console import cells, reasons, words
from apps.console.blocks import Action, Table, Tone, badge, code, link, meter, together, url
from apps.kernel.model.money import to_nanos
from apps.kernel.plans.views import Counts, PlanView
from apps.tenancy import access
from apps.tenancy.actor import Actor, Role

REFRESH_MS = 2000

_STATES: dict[str, tuple[object, Tone]] = {
    "RUNNING": (gettext_lazy("Running"), "good"),
    "DEGRADED": (gettext_lazy("On an alternative"), "busy"),
    "PAUSED": (pgettext_lazy("plan", "Paused"), "busy"),
    "PENDING": (gettext_lazy("Not started"), "plain"),
    "SKIPPED": (gettext_lazy("Skipped"), "plain"),
}
_REASONS = {
    "ON_ALTERNATIVE": gettext_lazy("A step has moved to an alternative"),
    "STEP_FAILED": gettext_lazy("A step failed for some of its items"),
    "TOO_MANY_PLANS": gettext_lazy("Its tenant has too many plans under way"),
    "RESERVATION_FAILED": gettext_lazy("What it asked to reserve was not free"),
}
_REFUSALS = {
    "BUDGET_EXCEEDED": gettext_lazy("It would cost more than the budget has left"),
    "QUOTA_EXCEEDED": gettext_lazy("It would take more than the quota has left"),
}
_ADDRESS = re.compile(r"https?://[!-~]+")


def get(actor: Actor, plan_id: str, role: Role = "viewer") -> PlanView:
    id_ = str(access.get(actor, Plan.objects.only("id"), plan_id, role).id)
    return live.views([id_])[id_]


def name(plan: PlanView) -> str:
    given = plan.execution_id if plan.execution_id != plan.plan_id else plan.candidate
    return given or f"…{plan.plan_id[-8:]}"


def to_plan(plan: PlanView) -> str:
    return link(name(plan), url("plan", plan.plan_id))


def trail_to(plan: PlanView | None = None) -> list[Action]:
    listed = Action(_("Plans"), url("plans"))
    return [listed, Action(name(plan), url("plan", plan.plan_id))] if plan else [listed]


def state_name(value: str) -> str:
    return str(_STATES[value][0]) if value in _STATES else cells.state_name(value)


def state(value: str) -> str:
    """Of a plan, an item or a step."""
    return badge(*_STATES[value]) if value in _STATES else cells.state(value)


def standing(plan: PlanView) -> str:
    return together(state(plan.state), plan.is_at_risk and badge(_("At risk"), "bad"))


def why(reason: str | None) -> str | None:
    return str(_REASONS[reason]) if reason in _REASONS else reasons.why(reason)


def cause(plan: PlanView) -> str | None:
    """Of its state."""
    is_too_large = was_refused(plan) and plan.reason in _REFUSALS
    return str(_REFUSALS[plan.reason or ""]) if is_too_large else why(plan.reason)


def expected_finish(plan: PlanView) -> str | None:
    """The estimate counts no time for a step that has never been timed, so it is then only a bound."""
    if (expected := plan.estimated_completion_at) is None:
        return None
    if not has_untimed_steps(plan):
        return words.from_now(expected)
    is_far = expected - clock.now() > timedelta(minutes=1)
    return _("Not before %(time)s") % {"time": words.moment(expected)} if is_far else None


def has_untimed_steps(plan: PlanView) -> bool:
    return any(
        step.estimated_duration_ms is None and step.mean_duration_ms is None and not step.ended_at
        for step in plan.steps
    )


def was_refused(plan: PlanView) -> bool:
    return plan.state in ("DEFERRED", "REJECTED")


def setbacks(plan: PlanView, counts: Counts) -> str:
    """A skipped step's item is listed under what ended it, so that count is no link."""
    counted = {"UNKNOWN": counts.unknown, "FAILED": counts.failed, "DECLINED": counts.declined}
    said = [
        link(_counted(value, count), url("plan_items", plan.plan_id, state=value))
        for value, count in counted.items()
        if count
    ]
    skipped = [_counted("SKIPPED", counts.skipped)] if counts.skipped else []
    return format_html_join(" · ", "{}", ((each,) for each in (*said, *skipped)))


def ended(counts: Counts) -> int:
    """Those that need nothing more. Cancelled ones were never done, so they are no progress."""
    return counts.completed + counts.declined + counts.failed + counts.skipped


def done(counts: Counts) -> int:
    return ended(counts) - counts.failed


def out_of(part: int, total: int) -> str:
    return _("%(used)s of %(limit)s") % {"used": words.number(part), "limit": words.number(total)}


def progress(counts: Counts, total: int) -> str:
    return together(meter(done(counts), total), out_of(done(counts), total))


def money(amount: str | None, currency: str | None) -> str | None:
    return words.money(to_nanos(amount), currency) if amount and currency else None


def spent(plan: PlanView) -> str | None:
    in_each = (words.money(to_nanos(amount), currency) for currency, amount in plan.costs.items())
    return " + ".join(in_each) or money("0", plan.currency)


def references(given: dict[str, Any] | None) -> Table | None:
    rows = [[key, _reference(value)] for key, value in (given or {}).items()]
    return Table(_("References"), [], rows) if rows else None


def _counted(value: str, count: int) -> str:
    return f"{state_name(value)}: {words.number(count)}"


def _reference(value: object) -> str:
    """A web address is a link that reads as where it leads. All else is text."""
    if not isinstance(value, str):
        return code(json.dumps(value, ensure_ascii=False))
    if _ADDRESS.fullmatch(value):
        return format_html('<a href="{0}" target="_blank" rel="noopener noreferrer">{0}</a>', value)
    return value
