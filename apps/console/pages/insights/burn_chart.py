"""A budget's or quota's use so far, its course from here, and where it crosses the limit."""

from collections.abc import Callable

from django.utils.translation import gettext as _

from apps.console import balances
from apps.console.pages.insights import wording
from apps.console.pages.insights.chart import Chart, Series
from apps.insights.forecasts.burn import Burn

_MOST_POINTS = 200


def chart(outlook: Burn, past: list[tuple[int, float]], worded: Callable[[float], str], note: str) -> Chart:
    """`past` ends with the present."""
    limit, now = outlook.figures.limit, past[-1][0]
    expected = [*past, *((at, each.expected) for at, each in outlook.course)]
    crossing = next((at for at, used in expected if used >= limit), None)
    every = 1 if len(expected) < _MOST_POINTS else 4
    times = [
        at
        for at, _used in expected
        if at in (past[0][0], now, crossing) or int(wording.time_label(at, "G")) % every == 0
    ]
    so_far, course = dict(past), dict(outlook.course)

    def ahead(case: str) -> list[float | None]:
        return [
            getattr(course[at], case) if at in course else so_far[at] if at == now else None for at in times
        ]

    series = [Series(_("So far"), [so_far.get(at) for at in times], "blue", "line")]
    if course:
        series.append(Series(_("80 per cent interval"), ahead("high"), "pale", "band", ahead("low")))
        series.append(Series(_("Expected"), ahead("expected"), "accent", "line"))
    series.append(Series(_("Limit"), [limit] * len(times), "bad", "dashed"))
    labels = [wording.time_label(at, "j M H:i") for at in times]
    event = None
    if crossing:
        said = _("Runs out %(when)s") if crossing > now else _("Used up by %(when)s")
        event = times.index(crossing), said % {"when": wording.time_label(crossing, "j M H:i")}
    return Chart(
        balances.whose(outlook.figures), labels, series, worded, note, wording.days_among(times), event
    )
