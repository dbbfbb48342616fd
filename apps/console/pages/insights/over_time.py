"""Spend and load as charts, for the reports and for the live pages that show them at a glance."""

from collections.abc import Callable, Iterator, Mapping
from datetime import timedelta

from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import pgettext

from apps.admission.ledger import sums
from apps.console.blocks import Block, Notice
from apps.console.pages.insights import wording
from apps.console.pages.insights.chart import Chart, Series
from apps.insights.reports import overload, usage
from apps.insights.reports.spans import Span
from apps.insights.rollups import grains, keeper
from apps.kernel.model.periods import local_time
from apps.kernel.model.values import DAY_MS, HOUR_MS, MINUTE_MS
from apps.tenancy.actor import Actor

CURRENCIES_CHARTED = 4
LAST_HOURS_MS = 3 * HOUR_MS

_FIVE_MINUTES = grains.MINUTE._replace(length_ms=5 * MINUTE_MS)
_PATTERNS = {"hour": "j M H:i", "day": "j M", "month": "M Y"}


def on_home(actor: Actor) -> list[Block]:
    today, zone = timezone.localdate(), timezone.get_current_timezone_name()
    days = Span(local_time(zone, today - timedelta(days=29)), local_time(zone, today + timedelta(days=1)))
    report, title = usage.prepare(actor, days, zone), _("Spent in %(currency)s, last 30 days")
    return _at_a_glance(
        lambda: [*spend(report, title), *_load(actor, _("Load, last 24 hours"), DAY_MS, grains.HOUR, {})]
    )


def of_resource(actor: Actor, resource_id: str) -> list[Block]:
    only = {"resource": resource_id}
    return _at_a_glance(lambda: [*_load(actor, _("Its last 3 hours"), LAST_HOURS_MS, _FIVE_MINUTES, only)])


def spend(report: usage.Report, title: str) -> Iterator[Chart]:
    """One for each currency, which `title` names. Read it inside a snapshot of the roll-ups."""
    days = (report.span.end - report.span.start) / DAY_MS
    step = "hour" if days < 3.5 else "day" if days < 100 else "month"
    step = next((each for each in report.group_by if each in _PATTERNS), step)
    lines = report.by(step).lines()
    starts = [start for start, _part in report.span.parts(usage.PERIODS[step], report.zone)]
    labels = [wording.time_label(each, _PATTERNS[step]) for each in starts]
    for currency in sorted({each.currency for each in lines if each.money})[:CURRENCIES_CHARTED]:
        mine = {each.values[0]: each for each in lines if each.currency == currency}
        series = [
            Series(_("Reported"), [mine[at].money - mine[at].estimated if at in mine else 0 for at in starts])
        ]
        if any(estimated := [mine[at].estimated if at in mine else 0 for at in starts]):
            series.append(Series(_("Estimated"), estimated, "busy"))
        yield Chart(title % {"currency": currency}, labels, series, wording.money_in(currency))


def _load(
    actor: Actor, title: str, length_ms: int, grain: grains.Grain, filters: Mapping[str, str]
) -> Iterator[Chart]:
    now = sums.database_now()
    span = overload.whole_minutes(Span(grain.ceiling(now - length_ms), now + 1), now)
    found = overload.series(actor, span, filters, grain)
    counts = found.values()
    series = [
        Series(_("Succeeded in time"), [each.good for each in counts], "good"),
        Series(_("Failed or late"), [each.finished - each.good for each in counts], "bad"),
        Series(_("Turned away"), [each.turned_away for each in counts], "busy"),
        Series(pgettext("count", "Received"), [each.received for each in counts], "grey", "line"),
    ]
    if drawn := [each for each in series if any(each.values)]:
        yield Chart(title, [wording.time_label(at, "H:i") for at in found], drawn)


def _at_a_glance(read: Callable[[], list[Block]]) -> list[Block]:
    """A live page does not wait for the roll-ups."""
    if not keeper.catch_up(keeper.GLANCE_SECONDS):
        return [Notice(_("Recent work is still being added up, so its charts are not shown."))]
    with keeper.snapshot():
        return read()
