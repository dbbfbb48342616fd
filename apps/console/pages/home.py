"""The home page: the first steps until there has been a call, and then what needs someone."""

from collections import Counter
from datetime import timedelta

from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.utils.translation import gettext as _

from apps.admission import live
from apps.admission.models import Admission
from apps.configuration.kinds import KINDS
from apps.configuration.models import Resource
from apps.console import navigation, reasons, words
from apps.console.blocks import Figures, Live, Notice, Table, link, url
from apps.console.page import show
from apps.console.pages import admissions, changes, first_steps, raise_requests
from apps.console.paging import few
from apps.tenancy import access
from apps.tenancy.actor import Actor
from apps.tenancy.governed import State

ROWS = 5
REFUSALS_READ = 200

_REFUSED = ("DEFERRED", "REJECTED", "SHED", "EXPIRED")


def home(request: HttpRequest, actor: Actor) -> HttpResponse:
    if not actor.holds_anywhere("viewer"):
        text = _("You are signed in as %(name)s, and have no role yet. Give that name to an administrator.")
        return show(request, _("Home"), Notice(text % {"name": actor.name}))
    latest = list(access.visible(actor, Admission)[:ROWS])
    pending, asked = navigation.to_approve(actor), navigation.to_answer(actor)
    drafts = access.visible(actor, Resource, "owner").filter(state__in=(State.DRAFT, State.VALIDATED))
    figures = [
        (
            _("Waiting now"),
            words.number(live.queue(None, actor.tenants(), 0).total),
            link(_("Queue"), url("queue")),
        ),
        (_("Changes to approve"), few(pending) or "0", link(_("Changes"), url("changes", status="PENDING"))),
        (
            _("Requests to answer"),
            few(asked) or "0",
            link(_("Raise requests"), url("requests", status="OPEN")),
        ),
        (
            _("Draft resources"),
            few(drafts) or "0",
            link(_("Resources"), url("objects", KINDS["resource"], state="DRAFT")),
        ),
    ]
    to_approve, to_answer = list(pending[:ROWS]), list(asked[:ROWS])
    starts = not latest and actor.tenants("owner") != frozenset()
    blocks = [
        *(
            first_steps.guide(request, actor)
            if starts
            else [Figures(figures[: 4 if actor.holds_anywhere("owner") else 1])]
        ),
        changes.listing(_("Changes to approve"), to_approve) if to_approve else None,
        raise_requests.listing(actor, _("Requests to answer"), to_answer) if to_answer else None,
        _holding_back(actor),
        admissions.listing(_("Latest admissions"), latest) if latest else None,
    ]
    return show(request, _("Home"), Live(blocks))


def _holding_back(actor: Actor) -> Table | None:
    """From the latest refusals, since a look at every counter would hold up decisions."""
    recent = access.visible(actor, Admission).filter(created_at__gt=timezone.now() - timedelta(days=1))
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
