"""The home page: the first steps until there has been a call; then what needs a person, and what is full."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, ClassVar

from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext as _

from apps.admission import live
from apps.admission.models import Admission
from apps.attention import reviews, working
from apps.attention.models import Item, Severity
from apps.audit import clock
from apps.configuration.models import Change
from apps.console import navigation, reasons, words
from apps.console.blocks import Action, Block, Figures, Live, Notice, Table, link, url
from apps.console.page import show
from apps.console.pages import changes, first_steps, raise_requests
from apps.console.pages.admission_list import Admissions
from apps.console.pages.attention import burn_down, center, display, pressure, quiet_workers
from apps.console.pages.insights import over_time
from apps.console.pages.plans import listing as plans
from apps.console.paging import few
from apps.tenancy import access
from apps.tenancy.actor import Actor

ROWS = 5
REFUSALS_READ = 200

_REFUSED = ("DEFERRED", "REJECTED", "SHED", "EXPIRED")


@dataclass(frozen=True)
class Beside:
    template: ClassVar = "console/attention/beside.html"
    blocks: Sequence[Block]


class Styles:
    template: ClassVar = "console/attention/board.html"


def home(request: HttpRequest, actor: Actor) -> HttpResponse:
    if not actor.holds_anywhere("viewer"):
        text = _("You are signed in as %(name)s, and have no role yet. Give that name to an administrator.")
        return show(request, _("Home"), Notice(text % {"name": actor.name}))
    latest = list(access.visible(actor, Admission)[:ROWS])
    blocks: list[Any]
    quiet = quiet_workers.notice(actor)
    if not latest and actor.tenants("owner") != frozenset():
        blocks = [*first_steps.guide(request, actor), *_needs(actor)]
    else:
        lines, changed = (
            pressure.busiest(actor),
            list(access.visible(actor, Change).filter(status="APPLIED")[:ROWS]),
        )
        needs = [*_needs(actor), *_put_off(actor)]
        blocks = [
            _figures(actor),
            *needs,
            None if needs or quiet else Notice(str(center.Items.advice), "good"),
            Beside(charts) if (charts := over_time.on_home(actor)) else None,
            Beside([pressure.resources(lines), pressure.queues(lines)]),
            plans.under_way(actor),
            burn_down.budgets(actor),
            _holding_back(actor),
            changes.Changes(actor).table(_("Recent changes"), changed) if changed else None,
            Admissions(actor).table(_("Latest admissions"), latest) if latest else None,
        ]
    return show(request, _("Home"), Styles(), Live([quiet, *blocks], display.REFRESH_MS))


def _needs(actor: Actor) -> list[Table]:
    """Approvals and requests are shown only to those who can answer them, and as what they are."""
    items = list(center.active(actor).exclude(alert__in=working.ANSWERED_ELSEWHERE)[:ROWS])
    to_approve, to_answer = (
        list(navigation.to_approve(actor)[:ROWS]),
        list(navigation.to_answer(actor)[:ROWS]),
    )
    tables = [
        center.Items(actor).table(
            _("Needs attention"), items, actions=[Action(_("All"), url("attention"), "small")]
        ),
        changes.Changes(actor).table(_("Changes to approve"), to_approve),
        raise_requests.RaiseRequests(actor).table(_("Requests to answer"), to_answer),
    ]
    return [each for each in tables if each.rows]


def _put_off(actor: Actor) -> list[Notice]:
    """What needs a person and is in no list above."""
    found = []
    snoozed = working.unresolved(actor).filter(status=Item.Status.SNOOZED)
    if count := few(snoozed):
        text = _("Snoozed, and still not resolved: %(count)s.") % {"count": count}
        is_critical = snoozed.filter(severity=Severity.CRITICAL).exists()
        see = Action(_("Attention"), url("attention", status="SNOOZED"), "small")
        found.append(Notice(text, "bad" if is_critical else "busy", [see]))
    if actor.holds_anywhere("reviewer") and (waiting := reviews.count_waiting(actor)):
        text = _("Reviews waiting for a person: %(count)s.") % {"count": words.number(waiting)}
        found.append(Notice(text, "busy", [Action(_("Reviews"), url("reviews"), "small")]))
    return found


def _figures(actor: Actor) -> Figures:
    active = center.active(actor)
    counted = [
        (
            str(severity.label),
            few(active.filter(severity=severity)) or "0",
            link(_("Attention"), url("attention", severity=severity.value)),
        )
        for severity in Severity
    ]
    waiting = words.number(live.queue(None, actor.tenants(), 0).total)
    alarming = [
        name for name, count, _note in counted if name == str(Severity.CRITICAL.label) and count != "0"
    ]
    return Figures([*counted, (_("Waiting now"), waiting, link(_("Queue"), url("queue")))], alarming)


def _holding_back(actor: Actor) -> Table | None:
    """From the latest refusals, since a look at every counter would hold up decisions."""
    recent = access.visible(actor, Admission).filter(created_at__gt=clock.now() - timedelta(days=1))
    refused = [row.decoded() for row in recent.filter(state__in=_REFUSED)[:REFUSALS_READ]]
    counts = Counter(
        (each.verdict.limit, each.verdict.reason) for each in refused if each.verdict and each.verdict.limit
    )
    rows = [
        [reasons.limit_named(*limit.split("/")[:3]), reasons.why(reason), words.number(count)]
        for (limit, reason), count in counts.most_common(ROWS)
    ]
    note = _("In the past 24 hours, counting the latest %(count)s at most.") % {"count": REFUSALS_READ}
    return (
        Table(_("What refuses work"), [_("Limit"), _("Why"), _("Refusals")], rows, note=note)
        if rows
        else None
    )
