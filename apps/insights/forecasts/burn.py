"""When a budget or a quota will run out, if its use goes on as it has."""

import math
from collections.abc import Sequence
from datetime import datetime
from itertools import accumulate
from typing import Literal

from msgspec import Struct

from apps.insights.forecasts import series
from apps.insights.models import CallerSpend, RollUp, ServiceSpend
from apps.insights.reports import queries
from apps.insights.reports.spans import Span
from apps.insights.rollups import spend
from apps.insights.rollups.grains import HOUR
from apps.kernel.model import seasonal
from apps.kernel.model.figures import Figures
from apps.kernel.model.limits import Limit
from apps.kernel.model.periods import to_datetime
from apps.kernel.model.usual_hours import pattern_of, place_of
from apps.kernel.model.values import DAY_MS, HOUR_MS
from apps.tenancy.actor import Actor

PERIODS = ("DAY", "WEEK", "MONTH", "QUARTER", "YEAR", "TOTAL", "PREPAID")
HORIZON_MS = 35 * DAY_MS

_TENTH_PERCENTILE = 1.28
"""In standard deviations from the middle."""


class Burn(Struct, kw_only=True):
    """In the counter's own unit. `course` is its use at the end of each hour: expected, low and high."""

    figures: Figures
    pattern: Literal["WEEKLY", "DAILY", "TOO_LITTLE_HISTORY"] = "TOO_LITTLE_HISTORY"
    course: list[tuple[int, seasonal.Hour]] = []

    def reaches_limit_at(self, case: Literal["expected", "low", "high"] = "expected") -> datetime | None:
        """None if not before it reopens, or not within five weeks."""
        full = (at for at, used in self.course if getattr(used, case) >= self.figures.limit)
        return next(map(to_datetime, full), None)


def forecast(actor: Actor, limit: Limit, figures: Figures, now: int) -> Burn:
    """The actor must be able to see all the work that the counter counts."""
    return forecast_each(actor, [(limit, figures)], now)[0]


def forecast_each(actor: Actor, counters: Sequence[tuple[Limit, Figures]], now: int) -> list[Burn]:
    # One run has no usual pace.
    paced = {index: each for index, each in enumerate(counters) if "execution" not in each[1].whose.named()}
    # An opening balance or a credit does not come again.
    sources = [_source(*each, "source IN ('ADMISSION', 'SPEND')") for each in paced.values()]
    hourly = dict(zip(paced, series.read_each(actor, HOUR, series.learning_span(now), sources), strict=True))
    return [_carried_on(*each, hourly.get(index, {}), now) for index, each in enumerate(counters)]


def so_far(actor: Actor, limit: Limit, figures: Figures, now: int) -> list[tuple[int, float]]:
    """What it had consumed at each hour of its period, for five weeks at most, and has now."""
    if "execution" in figures.whose.named():
        return [(now, figures.consumed)]
    start = HOUR.ceiling(max(limit.period_at(now)[0] if figures.resets_at else 0, now - HORIZON_MS))
    [hourly] = series.read_each(
        actor, HOUR, Span(start, HOUR.ceiling(now)), [_source(limit, figures, "true")]
    )
    hours = range(start if figures.resets_at else min(hourly, default=now), now, HOUR_MS)[::-1]
    since = accumulate(hourly.get(at, 0) for at in hours)
    past = [(at, max(0, figures.consumed - more)) for at, more in zip(hours, since, strict=True)]
    return [*reversed(past), (now, figures.consumed)]


def _source(limit: Limit, figures: Figures, only: str) -> tuple[type[RollUp], str, str]:
    whose = figures.whose.named()
    requests = "quantity" if "resource" in whose else "requests"
    amount = spend.counted_by(limit) if limit.unit else "money" if limit.currency else requests
    where = queries.matching(whose | ({"currency": limit.currency} if limit.currency else {}))
    model = ServiceSpend if whose.keys() <= set(ServiceSpend.keys) else CallerSpend
    return model, amount, f"{where} AND {only}"


def _carried_on(limit: Limit, figures: Figures, hourly: dict[int, float], now: int) -> Burn:
    zone = limit.zone or "UTC"
    pattern = pattern_of(hourly, zone, now)
    if pattern is None:
        return Burn(figures=figures)
    end = min(figures.resets_at or figures.expires_at or now + HORIZON_MS, now + HORIZON_MS)
    hours = [(max(at, now), min(at + HOUR_MS, end)) for at in range(HOUR.floor(now), end, HOUR_MS)]
    amounts = (
        (pattern.hours[place_of(HOUR.floor(first), zone)].expected + pattern.scattered)
        * (last - first)
        / HOUR_MS
        for first, last in hours
    )
    used, course = figures.consumed + figures.reserved, []
    for (_first, last), more in zip(hours, accumulate(amounts), strict=True):
        # Half of a day's error is taken to be luck, which evens out, and half to be a lasting change of pace.
        days = max(1, (last - now) / DAY_MS)
        doubt = min(1, _TENTH_PERCENTILE * pattern.pace_error * math.sqrt((1 + 1 / days) / 2))
        course.append(
            (last, seasonal.Hour(used + more, used + more * (1 - doubt), used + more * (1 + doubt)))
        )
    return Burn(figures=figures, pattern=pattern.name, course=course)
