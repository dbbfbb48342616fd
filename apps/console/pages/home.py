"""The home page: the first steps until there has been a call, and then what needs someone."""

from collections import Counter
from datetime import timedelta

from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.utils.translation import gettext as _

from apps.admission import live
from apps.admission.models import Admission
from apps.configuration import permissions
from apps.configuration.kinds import KINDS
from apps.configuration.models import Change, RaiseRequest, Resource
from apps.console import reasons, words
from apps.console.blocks import Action, Block, Figures, Live, Notice, Table, badge, link, url, with_note
from apps.console.page import show
from apps.console.pages import admissions, changes, keys, raise_requests
from apps.console.paging import few
from apps.tenancy import access
from apps.tenancy import keys as api_keys
from apps.tenancy.actor import Actor
from apps.tenancy.governed import SERVING, State
from apps.tenancy.models import Tenant

ROWS = 5
REFUSALS_READ = 200

_REFUSED = ("DEFERRED", "REJECTED", "SHED", "EXPIRED")


def home(request: HttpRequest, actor: Actor) -> HttpResponse:
    if not actor.holds_anywhere("viewer"):
        text = _("You are signed in as %(name)s, and have no role yet. Give that name to an administrator.")
        return show(request, _("Home"), Notice(text % {"name": actor.name}))
    latest = list(access.visible(actor, Admission)[:ROWS])
    pending = access.visible(actor, Change, "owner").filter(status=Change.Status.PENDING)
    asked = access.visible(actor, RaiseRequest, "owner").filter(status=RaiseRequest.Status.OPEN)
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
            _first_steps(request, actor)
            if starts
            else [Figures(figures[: 4 if actor.holds_anywhere("owner") else 1])]
        ),
        changes.listing(_("Changes to approve"), to_approve) if to_approve else None,
        raise_requests.listing(_("Requests to answer"), to_answer) if to_answer else None,
        _holding_back(actor),
        admissions.listing(_("Latest admissions"), latest) if latest else None,
    ]
    return show(request, _("Home"), Live(blocks))


def _first_steps(request: HttpRequest, actor: Actor) -> list[Block | None]:
    def adding(name: str) -> str | None:
        return url("object_add", KINDS[name]) if permissions.may_create(actor, KINDS[name]) else None

    has_key = access.visible(actor, api_keys.live()).filter(role="planner").exists()
    steps = [
        (_("Add a tenant"), _("The customer or team on whose behalf work is done."), adding("tenant")),
        (_("Add a resource"), _("An API, a model or a team, and how much it can take."), adding("resource")),
        (_("Create a key"), _("Your program sends it with every call."), url("key_add")),
        (
            _("Make a first call"),
            _("Ask before each piece of work, and go on when the answer is ADMIT."),
            None,
        ),
    ]
    has = [access.visible(actor, model).filter(state__in=SERVING).exists() for model in (Tenant, Resource)]
    has += [has_key, False]
    rows = [
        [
            number + 1,
            with_note(title, meaning),
            badge(_("Done"), "good")
            if has[number]
            else Action(title, href, "primary" if number == has.index(False) else "")
            if href
            else "",
        ]
        for number, (title, meaning, href) in enumerate(steps)
    ]
    call = keys.example_call(request, actor, "YOUR_KEY") if all(has[:3]) else None
    return [Table(_("First steps"), [], rows), call]


def _holding_back(actor: Actor) -> Table | None:
    """From the latest refusals, since a look at every counter would hold up decisions."""
    recent = access.visible(actor, Admission).filter(created_at__gt=timezone.now() - timedelta(days=1))
    refused = [row.decoded() for row in recent.filter(state__in=_REFUSED)[:REFUSALS_READ]]
    counts = Counter(
        (each.verdict.limit, each.verdict.reason) for each in refused if each.verdict and each.verdict.limit
    )
    rows = [
        [reasons.limit_named(limit), reasons.why(reason), words.number(count)]
        for (limit, reason), count in counts.most_common(ROWS)
    ]
    note = _("Among the latest %(count)s refusals of the past 24 hours.") % {"count": len(refused)}
    return (
        Table(_("What refuses work"), [_("Limit"), _("Why"), _("Refusals")], rows, note=note)
        if rows
        else None
    )
