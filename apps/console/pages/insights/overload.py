"""What became of the work received, which limits turned it away, and what can be done about them."""

from collections.abc import Mapping
from typing import cast

from django import forms
from django.http import HttpRequest, HttpResponse
from django.utils.html import format_html_join
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy, pgettext

from apps.admission.ledger import sums
from apps.configuration import permissions
from apps.configuration.kinds import KINDS
from apps.configuration.models import Resource, SheddingPolicy
from apps.console import reasons, words
from apps.console.blocks import (
    Action,
    Figures,
    Filters,
    Live,
    Notice,
    Table,
    badge,
    link,
    together,
    url,
    with_note,
)
from apps.console.cells import to_object
from apps.console.forms.inputs import suggesting
from apps.console.forms.plain import FilterForm
from apps.console.page import require, show
from apps.console.pages.insights import impact as impact_page
from apps.console.pages.insights import wording
from apps.console.pages.insights.chart import Chart, Series
from apps.console.pages.ops.diagnosis import BANDS
from apps.console.pages.raises import remedy
from apps.console.vocabulary import value_name
from apps.insights.reports import impact, overload, strain
from apps.insights.reports.overload import Counts, Dimension, Group
from apps.insights.reports.spans import Span
from apps.insights.rollups import grains, keeper
from apps.kernel.model.values import DAY_MS, HOUR_MS, MINUTE_MS
from apps.tenancy import access
from apps.tenancy.actor import Actor
from apps.tenancy.governed import Governed

GROUPS_SHOWN = 30
LIMITS_SHOWN = 10

_PERIODS = {
    "": (gettext_lazy("Last hour"), HOUR_MS, grains.MINUTE, "H:i"),
    "15min": (gettext_lazy("Last 15 minutes"), 15 * MINUTE_MS, grains.MINUTE, "H:i"),
    "day": (gettext_lazy("Last 24 hours"), DAY_MS, grains.HOUR, "D H:i"),
    "week": (gettext_lazy("Last 7 days"), 7 * DAY_MS, grains.HOUR, "D H:i"),
    "month": (gettext_lazy("Last 30 days"), 30 * DAY_MS, grains.DAY, "j M H:i"),
}
_POINTS = {
    "ARRIVAL": gettext_lazy("On arrival"),
    "QUEUE": gettext_lazy("In the queue"),
    "OFFER": gettext_lazy("After its offer"),
}
_GROUPINGS = ("tenant", "capability", "resource", "reason", "point")


class OverloadFilters(FilterForm):
    period = forms.ChoiceField(
        label=gettext_lazy("Period"),
        choices=[(key, each[0]) for key, each in _PERIODS.items()],
        required=False,
    )
    by = forms.ChoiceField(
        label=gettext_lazy("Group by"),
        choices=[
            ("", wording.DIMENSIONS["priority"]),
            *((each, wording.DIMENSIONS[each]) for each in _GROUPINGS),
        ],
        required=False,
    )
    resource = forms.CharField(label=gettext_lazy("Resource"), required=False, widget=suggesting("resources"))
    tenant = forms.CharField(label=gettext_lazy("Tenant"), required=False, widget=suggesting("tenants"))


def read(request: HttpRequest, actor: Actor) -> HttpResponse:
    require(actor, "viewer")
    form, now = OverloadFilters(request.GET), sums.database_now()
    _title, length_ms, grain, pattern = _PERIODS[form.given("period") or ""]
    span = overload.whole_minutes(Span(grain.ceiling(now - length_ms), now + 1), now)
    filters = {name: value for name in ("resource", "tenant") if (value := form.given(name))}
    by = cast(Dimension, form.given("by") or "priority")
    with keeper.reading():
        totals = overload.totals(actor, span, filters)
        series = overload.series(actor, span, filters, grain)
        groups = overload.groups(actor, span, filters, [by], GROUPS_SHOWN + 1)
        causes = overload.groups(actor, span, filters, ["limit", "reason"], LIMITS_SHOWN)
        resources = strain.most_strained(actor, span, filters)
        meant = impact.of(actor, span, filters)
    strains = _resources(request, actor, resources, strain.of(actor, resources, span, filters, now))
    blocks = Live([Notice(_("No work was received in this period. Try a longer one.")), strains])
    if totals.received or totals.finished:
        top = [_headline(totals), _causes(actor, causes), _chart(series, pattern)]
        blocks = Live([*top, strains, _groups(by, groups), *impact_page.blocks(meant, totals)])
    return show(
        request, _("Overload"), Filters(form), wording.simulated(actor, [filters.get("tenant", "")]), blocks
    )


def _outcomes() -> dict[str, str]:
    return {
        "admitted": pgettext("count", "Admitted"),
        "reduced": pgettext("count", "Reduced"),
        "deferred": pgettext("count", "Deferred"),
        "refused": pgettext("count", "Refused"),
        "expired": pgettext("count", "Expired"),
        "cancelled": pgettext("count", "Cancelled"),
        "waiting": pgettext("count", "Still waiting"),
    }


def _headline(totals: Counts) -> Figures:
    def figure(title: str, count: int, note: str = "") -> tuple[str, str, str]:
        return title, words.number(count), note or wording.percent(count / max(1, totals.received))

    names = _outcomes()
    reduced = _("%(count)s of them reduced") % {"count": words.number(totals.reduced)}
    left = _("%(waiting)s still waiting, %(cancelled)s cancelled") % {
        "waiting": words.number(totals.waiting),
        "cancelled": words.number(totals.cancelled),
    }
    finished = _("of %(count)s finished") % {"count": words.number(totals.finished)}
    return Figures(
        [
            figure(pgettext("count", "Received"), totals.received, left),
            figure(names["admitted"], totals.admitted + totals.reduced, reduced if totals.reduced else ""),
            figure(names["deferred"], totals.deferred),
            figure(_("Refused or expired"), totals.refused + totals.expired),
            figure(_("Succeeded in time"), totals.good, finished),
        ]
    )


def _chart(series: Mapping[int, Counts], pattern: str) -> Chart:
    names, counts = _outcomes(), series.values()
    colours = ("good", "blue", "busy", "bad", "accent", "grey", "pale")
    drawn = [
        Series(names[name], values, colour)  # type: ignore[arg-type]
        for name, colour in zip(names, colours, strict=True)
        if any(values := [getattr(each, name) for each in counts])
    ]
    labels = [wording.time_label(at, pattern) for at in series]
    return Chart(_("Work by its time of receipt"), labels, drawn, marks=wording.days_among(list(series)))


def _causes(actor: Actor, causes: list[Group]) -> Table | Notice:
    lost = [(limit.split("/"), reason, counts) for (limit, reason), counts in causes if counts.turned_away]
    if not lost:
        return Notice(_("No work was turned away in this period."), "good")
    seen: dict[tuple[str, str], tuple[Governed, bool]] = {}
    for name in {parts[0] for parts, _reason, _counts in lost if parts[0].lower() in KINDS}:
        model, ids = KINDS[name.lower()].model, [parts[1] for parts, *_rest in lost if parts[0] == name]
        edited = permissions.editable_ids(actor, KINDS[name.lower()], ids)
        seen |= {
            (name, id_): (row, id_ in edited)
            for id_, row in access.visible(actor, model).in_bulk(ids).items()
        }
    rows = []
    for (kind, *named), reason, counts in lost:
        limit, action = None, None
        if named and (kind, named[0]) in seen:
            limit = reasons.limit_named(kind, *named[:2])
            if reasons.lacks_room(reason):
                action = remedy(actor, *seen[kind, named[0]], field=next(iter(named[1:]), None))
        rows.append([reasons.why(reason), limit, words.number(counts.turned_away), action or ""])
    return Table(_("What turned work away"), [_("Why"), _("Limit"), _("Requests"), ""], rows)


def _resources(
    request: HttpRequest, actor: Actor, resources: list[Resource], strains: list[strain.Strain]
) -> Table | None:
    edited = permissions.editable_ids(actor, KINDS["resource"], [each.id for each in resources])
    policies = access.visible(actor, SheddingPolicy).in_bulk({each.shedding_policy for each in strains})
    rows = [
        [
            to_object("resource", each.resource_id),
            with_note(
                badge(*BANDS[each.band]),
                _policy(policies.get(each.shedding_policy)),
            ),
            _time_in_bands(each),
            with_note(
                link(words.number(each.queue_depth), url("queue", resource=each.resource_id)),
                _("Drains in %(wait)s") % {"wait": words.rough_duration(each.drain_ms)}
                if each.drain_ms
                else _("Yours only") * (each.drain_ms is None),
            ),
            with_note(
                _("%(rate)s a minute") % {"rate": words.number(f"{60 * each.goodput_per_second:.1f}")},
                each.goodput_share is not None
                and _("%(share)s of its capacity") % {"share": wording.percent(each.goodput_share)},
            ),
            together(
                Action(_("Only this"), wording.changed_address(request, resource=each.resource_id), "small")
                if len(strains) > 1
                else None,
                Action(_("Override the band"), url("resource_band", each.resource_id), "small")
                if each.resource_id in edited
                else None,
            ),
        ]
        for each in strains
    ]
    columns = [_("Resource"), _("Band now"), _("Time in each band"), _("Waiting"), _("Goodput"), ""]
    note = _("Goodput is the work that succeeded within its deadline.")
    return Table(_("Resources"), columns, rows, note=note) if rows else None


def _policy(row: SheddingPolicy | None) -> str:
    if row is None:
        return _("Built-in policy")
    return together(to_object("sheddingpolicy", row.id), row.owner and f"({row.owner})")


def _time_in_bands(each: strain.Strain) -> str:
    spent = ((BANDS[band][0], words.rough_duration(ms)) for band, ms in each.time_in_band_ms.items() if ms)
    return format_html_join("", "<div>{}: {}</div>", spent)


def _groups(by: Dimension, groups: list[Group]) -> Table:
    names = _outcomes()
    rows = [
        [
            _named(by, value),
            *(words.number(getattr(counts, name)) for name in ("received", *names)),
            None if counts.mean_wait_ms is None else words.rough_duration(counts.mean_wait_ms),
        ]
        for (value,), counts in groups[:GROUPS_SHOWN]
    ]
    notes = [_("The first %(count)s are shown.") % {"count": GROUPS_SHOWN}] if groups[GROUPS_SHOWN:] else []
    if by == "resource":
        notes.append(_("Work counts under each resource that it asked for."))
    columns = [str(wording.DIMENSIONS[by]), pgettext("count", "Received"), *names.values(), _("Mean wait")]
    return Table(_("Outcomes"), columns, rows, note=" ".join(notes))


def _named(by: Dimension, value: str) -> object:
    if not value:
        return _("None named") if by == "capability" else _("Not turned away")
    if by == "point":
        return _POINTS[value]
    return reasons.why(value) if by == "reason" else value_name(value) if by == "priority" else value
