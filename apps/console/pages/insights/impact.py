"""The part of the Overload page that says what it meant, and for whom."""

from django.utils.translation import gettext as _
from django.utils.translation import pgettext

from apps.console import words
from apps.console.blocks import Block, Figures, Table
from apps.console.cells import to_object
from apps.console.vocabulary import value_name
from apps.insights.reports.impact import Impact
from apps.insights.reports.overload import Counts


def blocks(impact: Impact, totals: Counts) -> list[Block | None]:
    figures = [(_("Retries caused"), words.number(totals.retries), _("Asked again after being turned away"))]
    if latency := impact.accepted_latency:
        tail = {"p95": words.rough_duration(latency.p95_ms), "p99": words.rough_duration(latency.p99_ms)}
        median = words.rough_duration(latency.p50_ms)
        figures.append((_("Median latency of accepted work"), median, _("p95 %(p95)s, p99 %(p99)s") % tail))
    return [Figures(figures), _affected(impact), _modes(impact), _preserved(impact)]


def _affected(impact: Impact) -> Table | None:
    rows = [
        [
            each.tenant,
            ", ".join(str(value_name(priority)) for priority in each.priorities),
            ", ".join(each.capabilities),
            *map(words.number, (each.received, each.turned_away, each.reduced)),
        ]
        for each in impact.affected
    ]
    counts = [pgettext("count", "Received"), _("Turned away"), pgettext("count", "Reduced")]
    columns = [_("Tenant"), _("Priority"), _("Capability"), *counts]
    return Table(_("Who was affected"), columns, rows) if rows else None


def _modes(impact: Impact) -> Table | None:
    rows = [[each.capability, each.mode, words.number(each.granted)] for each in impact.reduced_modes]
    return Table(_("Reduced modes"), [_("Capability"), _("Mode"), _("Requests")], rows) if rows else None


def _preserved(impact: Impact) -> Table | None:
    rows = [
        [
            to_object("resource", each.resource_id),
            words.number(each.requests),
            None if each.slot_ms is None else words.rough_duration(each.slot_ms),
        ]
        for each in impact.capacity_preserved
    ]
    note = _("Work that was turned away and did not come back, at the mean duration of the work that ran.")
    columns = [_("Resource"), _("Requests"), _("Slot time")]
    return Table(_("Capacity preserved"), columns, rows, note=note) if rows else None
