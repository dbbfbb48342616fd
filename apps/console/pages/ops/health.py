"""The health of every resource, worst first, and of one on its own page."""

from collections import Counter
from collections.abc import Sequence

from django import forms
from django.http import HttpRequest, HttpResponse
from django.utils.functional import lazy
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from apps.admission.queries import checkups
from apps.admission.queries.checkups import Checkup
from apps.configuration import permissions
from apps.configuration.kinds import KINDS
from apps.configuration.models import Resource
from apps.console import words
from apps.console.blocks import (
    Action,
    Block,
    Facts,
    Figures,
    Filters,
    Live,
    Table,
    badge,
    link,
    together,
    url,
    with_note,
)
from apps.console.cells import state_name, status_of, to_object, when
from apps.console.forms.plain import FilterForm, any_of
from apps.console.page import require, show
from apps.console.pages.ops import diagnosis, pauses
from apps.console.paging import PAGE_ROWS
from apps.kernel.monitoring.status import WORST_LAST
from apps.listing.configuration import ObjectFilters
from apps.tenancy import access
from apps.tenancy.actor import Actor
from apps.tenancy.governed import SERVING

_STATUSES = (*reversed(WORST_LAST), "OFF_DUTY")


class HealthFilters(FilterForm):
    q = forms.CharField(label=gettext_lazy("Id or name"), required=False)
    status = any_of(gettext_lazy("Status"), [(each, lazy(state_name, str)(each)) for each in _STATUSES])


def browse(request: HttpRequest, actor: Actor) -> HttpResponse:
    require(actor, "viewer")
    filters = HealthFilters(request.GET)
    text = filters.given("q")
    found = ObjectFilters({"q": text, "state": SERVING}, access.visible(actor, Resource))
    rows = found.qs if found.is_valid() else found.qs.none()
    ids = list(rows.values_list("id", flat=True))
    eventful = checkups.eventful(actor, ids)
    statuses: dict[str, str] = {id_: status_of(each) for id_, each in eventful.items()}
    statuses |= {id_: "AVAILABLE" for id_ in ids if id_ not in eventful}
    matching = [id_ for id_, status in statuses.items() if filters.given("status") in ("", status)]
    shown = checkups.of(actor, list(rows.filter(id__in=matching[:PAGE_ROWS])))
    shown.sort(key=lambda each: checkups.badness(each.state), reverse=True)
    note = _("The worst %(shown)s of %(all)s. Search to find another.")
    table = Table(
        "",
        [_("Resource"), _("Status"), _("Errors"), _("Latency"), _("What is wrong"), ""],
        _rows(actor, shown),
        filters.empty(_("No resource is in service yet. Once one is, its health shows here.")),
        note=note % {"shown": len(shown), "all": words.number(len(matching))} if matching[PAGE_ROWS:] else "",
    )
    counts = Counter(statuses.values())
    figures = Figures(
        [
            (state_name(each), link(words.number(counts[each]), url("health", status=each, q=text)), "")
            for each in _STATUSES
        ]
    )
    blocks = [figures if ids else None, pauses.in_force(actor), table]
    resources = Action(_("Resources"), url("objects", KINDS["resource"]))
    return show(request, _("Health"), Filters(filters), Live(blocks), actions=[resources])


def editable(actor: Actor, shown: Sequence[Checkup]) -> set[str]:
    return permissions.editable_ids(actor, KINDS["resource"], [each.row.id for each in shown])


def latency(checkup: Checkup) -> str | None:
    latency_ms = checkup.health.latency_ms
    return None if latency_ms is None else words.rough_duration(max(1, round(latency_ms)))


def _error_share(checkup: Checkup) -> str:
    health = checkup.health
    return diagnosis.percent(health.error_rate) if health.has_recent_calls else _("No recent calls")


def trouble_cells(checkup: Checkup, edits_it: bool) -> list[object]:
    """The first thing that is wrong, and its remedy."""
    found = diagnosis.troubles(checkup)
    if not found:
        return [None, ""]
    return [
        with_note(found[0].text, " ".join(each.text for each in found[1:])),
        together(*found[0].actions(edits_it)),
    ]


def _rows(actor: Actor, shown: list[Checkup]) -> list[list[object]]:
    edited = editable(actor, shown)
    return [
        [
            with_note(to_object("resource", each.row.id), each.row.name),
            diagnosis.status(each),
            _error_share(each),
            latency(each),
            *trouble_cells(each, each.row.id in edited),
        ]
        for each in shown
    ]


def blocks(actor: Actor, row: Resource) -> list[Block | None]:
    """For the resource's own page."""
    edits_it = access.may(actor, row)
    return [
        Facts(_("Health"), _facts(checkup), _controls(checkup) if edits_it else [])
        for checkup in checkups.of(actor, [row])
    ]


def _facts(checkup: Checkup) -> list[tuple[str, object]]:
    row, now, health, is_whole = checkup
    percent, rate = diagnosis.percent, now.effective_requests_per_second
    kinds = _("%(timeouts)s timed out, %(limited)s rate limited") % {
        "timeouts": percent(health.timeout_rate),
        "limited": percent(health.rate_limited_rate),
    }
    load = _("Queue load %(load)s") % {"load": percent(health.load)} if is_whole else ""
    graph = url("dependencies", resource=row.id)
    return [
        (_("Circuit"), badge(*diagnosis.CIRCUITS[health.circuit])),
        (_("Overload band"), with_note(diagnosis.band(health.band), load)),
        (_("Recent errors"), with_note(_error_share(checkup), kinds if health.error_rate else "")),
        (_("Latency"), latency(checkup) or _("Not measured yet")),
        (_("Successes"), is_whole and per_second(health.throughput_per_second)),
        (_("Health score"), is_whole and percent(now.health.overall)),
        (
            _("Time to drain its queue"),
            is_whole and health.drain_ms and words.rough_duration(health.drain_ms),
        ),
        (_("Slots, as adapted"), health.adaptive_limit and words.number(health.adaptive_limit)),
        (_("Batch size"), health.batch_size and words.number(health.batch_size)),
        (_("Heartbeat due by"), when(health.heartbeat_due_at)),
        (
            _("Bottleneck"),
            getattr(row.entity, "depends_on", ())
            and with_note(link(now.bottleneck, graph), rate is not None and per_second(rate)),
        ),
    ]


def per_second(rate: float) -> str:
    return _("%(rate)s a second") % {"rate": words.number(round(rate) if rate >= 10 else f"{rate:.2g}")}


def _controls(checkup: Checkup) -> list[Action]:
    """What undoes an order is beside the notice of that order."""
    given = {each.order for each in checkup.health.orders}
    offered = [
        (_("Pause"), "resource_pause", "PAUSE" not in given),
        (_("Drain"), "resource_drain", "DRAIN" not in given),
        (_("Open the circuit"), "resource_open_circuit", "OPEN" not in given),
        (_("Override the band"), "resource_band", True),
    ]
    return [Action(label, url(route, checkup.row.id), "small") for label, route, fits in offered if fits]
