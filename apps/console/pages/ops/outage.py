"""The top of a troubled resource's page: the cause and its remedy, since when, who feels it, and how."""

from collections import Counter

from django.utils.translation import gettext as _

from apps.admission import live
from apps.admission.ledger import sums
from apps.admission.models import Admission
from apps.admission.queries import checkups, finding
from apps.admission.queries.checkups import Checkup
from apps.admission.storage.ids import first_id_at
from apps.configuration.models import Resource
from apps.console import cells, reasons, words
from apps.console.blocks import Block, Facts, Notice, Table, link, together, url, with_note
from apps.console.pages.insights.over_time import LAST_HOURS_MS
from apps.console.pages.ops import diagnosis
from apps.insights.reports import overload
from apps.insights.reports.spans import Span
from apps.insights.rollups import keeper
from apps.kernel.model import admission as kernel
from apps.kernel.model.periods import to_ms
from apps.kernel.model.values import MINUTE_MS
from apps.tenancy import access
from apps.tenancy.actor import Actor

NAMES_SHOWN = 10
ERRORS_SHOWN = 5
FAILURES_READ = 200

_LEAD_UP_MS = 5 * MINUTE_MS
"""The failures that made it change its status came before it did."""


def blocks(actor: Actor, row: Resource, edits_it: bool) -> list[Block | None]:
    found: list[Block | None] = []
    for checkup in checkups.of(actor, [row]):
        troubles = diagnosis.troubles(checkup)
        found += [Notice(each.text, each.tone, each.actions(edits_it)) for each in troubles]
        if checkup.state.status != "SATURATED" and any(each.tone != "plain" for each in troubles):
            found += _extent(actor, checkup)
    return found


def _extent(actor: Actor, checkup: Checkup) -> list[Block | None]:
    health, now = checkup.health, sums.database_now()
    changed = health.status_since if checkup.state.status != "AVAILABLE" else None
    since = changed or min((each.since for each in health.orders), default=None)
    start = max(now - LAST_HOURS_MS, (to_ms(since) if since else now) - _LEAD_UP_MS)
    failures = _failures(actor, checkup.row.id, start)
    dependants = access.visible(actor, Resource).filter(id__in=live.catalog().dependants(checkup.row.id))
    facts = [
        (_("Since"), since and with_note(cells.when(since), _("For %(time)s") % {"time": words.ago(since)})),
        (_("Tenants affected"), _tenants(actor, checkup.row.id, Span(start, now + 1), failures)),
        (
            _("Resources that depend on it"),
            together(*(cells.to_object("resource", each.id) for each in dependants.only("id")[:NAMES_SHOWN])),
        ),
    ]
    return [Facts("", facts), _errors(failures)]


def _failures(actor: Actor, resource_id: str, start: int) -> list[kernel.Admission]:
    """The latest, except those that their callers blamed on another resource."""
    recent = access.visible(actor, Admission).filter(id__gte=first_id_at(start - LAST_HOURS_MS))
    rows = finding.on_resource(recent.filter(state__in=("FAILED", "UNKNOWN")), resource_id)
    return [
        each
        for each in (row.decoded() for row in rows[:FAILURES_READ])
        if each.report and each.report.resource_id in (None, resource_id) and each.ended_at >= start
    ]


def _tenants(actor: Actor, resource_id: str, span: Span, failures: list[kernel.Admission]) -> str:
    if not keeper.catch_up(keeper.GLANCE_SECONDS):
        return _("Not known")
    with keeper.snapshot():
        minutes = overload.whole_minutes(span, span.end)
        groups = overload.groups(actor, minutes, {"resource": resource_id}, ["tenant"], FAILURES_READ)
    held_back = [tenant for (tenant,), counts in groups if counts.turned_away or counts.waiting]
    tenants = list(dict.fromkeys([*held_back, *(each.tenant for each in failures)]))
    return words.some_of(tenants, NAMES_SHOWN) or _("None has asked since")


def _errors(failures: list[kernel.Admission]) -> Table | None:
    said = [(each.report.outcome, each.report.reason) for each in failures if each.report]
    latest = dict(reversed(list(zip(said, failures, strict=True))))
    rows = [
        [
            with_note(reason or reasons.why(outcome), reason and reasons.why(outcome)),
            cells.number(count),
            link(cells.when(latest[outcome, reason].ended_at), url("admission", latest[outcome, reason].id)),
        ]
        for (outcome, reason), count in Counter(said).most_common(ERRORS_SHOWN)
    ]
    note = _("Of the latest %(count)s failures.") % {"count": FAILURES_READ} * (len(said) == FAILURES_READ)
    columns = [_("Error"), _("Calls"), _("Latest")]
    return Table(_("What its callers report"), columns, rows, note=note) if rows else None
