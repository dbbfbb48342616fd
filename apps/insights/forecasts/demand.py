"""What will be asked of a resource, beside what it can serve. Refused and deferred work is demand too."""

import math
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from typing import Literal, NamedTuple

from msgspec import Struct

from apps.insights.forecasts import monthly, series, trend
from apps.insights.models import Load, RollUp, ServiceSpend
from apps.insights.reports import queries
from apps.insights.reports.spans import Span
from apps.insights.rollups import spend
from apps.insights.rollups.grains import DAY, HOUR, MINUTE
from apps.kernel.model import seasonal
from apps.kernel.model.catalog import ResourceRules
from apps.kernel.model.limits import Limit
from apps.kernel.model.periods import bounds, to_datetime, to_ms
from apps.kernel.model.usual_hours import pattern_of, place_of
from apps.kernel.model.values import DAY_MS, HOUR_MS, MINUTE_MS
from apps.tenancy.actor import Actor

_SPARE = 0.1
"""Callers who wait their turn ask for just what is served, and that is no shortage."""
_FEWEST_SHORT = 5


class Point(Struct, rename="camel"):
    """Requests in the hour from `at`. Four hours in five should fall between `low` and `high`."""

    at: datetime
    expected: float
    low: float
    high: float
    utilisation: float | None


class Shortage(Struct, rename="camel"):
    starts_at: datetime
    ends_at: datetime
    field: str
    """The key of its `capacity` that binds."""
    expected: int
    capacity: int
    short: int
    limit: int
    recommended_limit: int
    """What would serve the top of the interval."""
    move_to: datetime | None = None
    """The start of the nearest such stretch that has room for what is short, or else of the emptiest."""
    movable: int = 0
    """How many of the requests that are short would fit there."""


class Rise(Struct, rename="camel"):
    """At the pace of the last half hour, demand reaches 95% of its capacity at `fullAt`."""

    utilisation: float
    full_at: datetime
    in_ms: int


class DemandForecast(Struct, rename="camel", kw_only=True):
    pattern: Literal["WEEKLY", "DAILY", "TOO_LITTLE_HISTORY"] = "TOO_LITTLE_HISTORY"
    """Two weeks of history give a week ahead, and three days give a day."""
    capacity_per_hour: float | None = None
    limited_by: str | None = None
    """The key of its `capacity` that allows the fewest requests an hour."""
    history: list[tuple[datetime, float]] = []
    """The hours of the last week."""
    points: list[Point] = []
    shortages: list[Shortage] = []
    """The worst first."""
    month: monthly.Month | None = None
    """If it has a `monthlyLimit`."""
    rise: Rise | None = None


class Throughput(NamedTuple):
    """The requests an hour that one limit allows."""

    per_hour: float
    limit: Limit


class Stretch(NamedTuple):
    """An hour or a day, and the requests that one limit allows in it."""

    start: int
    end: int
    hours: list[seasonal.Hour]
    capacity: float
    limit: Limit


def forecast(
    actor: Actor, rules: ResourceRules, now: int, *, is_whole: bool, margin: float = 1
) -> DemandForecast:
    """Of the demand that the actor may see. Only the whole of it is set against the resource's limits.

    Those are its configured limits: a temporary raise says nothing of next week. `margin` scales how far
    demand must pass one to count as a shortage.
    """
    spec, platform_zone, _raises = rules.source
    span, zone = series.learning_span(now), spec.time_zone or platform_zone
    configured = ResourceRules(spec, platform_zone, ())
    hourly = series.read(actor, Load, HOUR, span, "asked", of(rules))
    pattern = pattern_of(hourly, zone, now)
    most = throughput(actor, configured, now) if is_whole else None
    last_week = range(span.end - seasonal.WEEK_HOURS * HOUR_MS, span.end, HOUR_MS)
    found = DemandForecast(
        capacity_per_hour=round(most.per_hour, 2) if most else None,
        limited_by=most.limit.field if most else None,
        history=[(to_datetime(each), hourly.get(each, 0)) for each in last_week],
        rise=rise(actor, rules, now) if is_whole else None,
        month=monthly.forecast(actor, configured, now) if is_whole else None,
    )
    if pattern:
        ahead = seasonal.WEEK_HOURS if pattern.name == "WEEKLY" else seasonal.DAY_HOURS
        starts = range(span.end, span.end + ahead * HOUR_MS, HOUR_MS)
        hours = {each: pattern.hours[place_of(each, zone)] for each in starts}
        found.pattern = pattern.name
        found.points = [
            Point(
                to_datetime(at),
                round(expected, 2),
                round(low, 2),
                round(high, 2),
                round(expected / most.per_hour, 4) if most else None,
            )
            for at, (expected, low, high) in hours.items()
        ]
        today = range(HOUR.ceiling(bounds("DAY", zone, now)[0]), span.end, HOUR_MS)
        so_far = {each: seasonal.Hour(*[hourly.get(each, 0)] * 3) for each in today}
        stretches = _stretches(so_far | hours, configured, most, zone) if is_whole else ()
        found.shortages = _shortages([each for each in stretches if each.end > now], now, margin)
    if found.month and (shortage := _monthly_shortage(found.month, margin)):
        found.shortages = sorted([*found.shortages, shortage], key=_worst_first)
    return found


def rise(actor: Actor, rules: ResourceRules, now: int) -> Rise | None:
    span = Span(MINUTE.floor(now) - trend.WINDOW_MINUTES * MINUTE_MS, MINUTE.floor(now))
    asked, most = series.read(actor, Load, MINUTE, span, "asked", of(rules)), throughput(actor, rules, now)
    found = most and trend.rising([60 * asked.get(at, 0) / most.per_hour for at in range(*span, MINUTE_MS)])
    if not found:
        return None
    in_ms = math.ceil(found.minutes_left) * MINUTE_MS
    return Rise(round(found.current, 4), to_datetime(span.end + in_ms), in_ms)


def of(rules: ResourceRules) -> str:
    return queries.matching({"resource": rules.spec.id})


def throughput(actor: Actor, rules: ResourceRules, now: int) -> Throughput | None:
    """The tightest of its rates and its slots, by the amounts and the time that requests lately took."""
    week = Span(DAY.floor(now) - 7 * DAY_MS, now)

    def mean(model: type[RollUp], amount: str, requests: str) -> float | None:
        total, count = (
            sum(series.read(actor, model, DAY, week, each, of(rules)).values()) for each in (amount, requests)
        )
        return total / count if count > 0 else None

    each_limit = []
    for limit in filter(lambda each: each.amount, rules.limits):
        if limit.field == "maxConcurrency":
            each_ms = mean(Load, "slot_ms", "served") or rules.spec.capacity.estimated_latency_ms
            each_limit += [Throughput(limit.amount * HOUR_MS / each_ms, limit)] if each_ms else []
        elif limit.window_ms:
            size = mean(ServiceSpend, spend.counted_by(limit), "quantity") if limit.unit else 1
            each_limit += [Throughput(limit.amount * HOUR_MS / limit.window_ms / size, limit)] if size else []
    return min(each_limit, key=lambda each: each.per_hour, default=None)


def _stretches(
    hours: dict[int, seasonal.Hour], rules: ResourceRules, most: Throughput | None, zone: str
) -> Iterator[Stretch]:
    """Work for people waits for their next shift, so theirs is weighed by the working day."""
    days: dict[tuple[int, int], list[seasonal.Hour]] = defaultdict(list)
    for at, hour in hours.items():
        days[bounds("DAY", zone, at)].append(hour)
    daily = next((each for each in rules.limits if each.field == "dailyLimit" and each.amount), None)
    for day, its_hours in days.items():
        if daily:
            yield Stretch(*day, its_hours, daily.amount, daily)
        if most and rules.calendar and (working_ms := rules.calendar.between(*day)):
            yield Stretch(*day, its_hours, most.per_hour * working_ms / HOUR_MS, most.limit)
    if most and not rules.calendar:
        yield from (Stretch(at, at + HOUR_MS, [hour], *most) for at, hour in hours.items())


def _worst_first(shortage: Shortage) -> tuple[int, datetime]:
    return -shortage.short, shortage.starts_at


def _shortages(stretches: list[Stretch], now: int, margin: float) -> list[Shortage]:
    """Each with where to move its work. Room that one of them is sent to is not offered to the next."""
    found = sorted(filter(None, (_shortage(each, margin) for each in stretches)), key=_worst_first)
    spare: dict[str, dict[int, int]] = defaultdict(dict)
    for start, end, hours, capacity, limit in stretches:
        if (
            start >= now and len(hours) >= (end - start) // HOUR_MS - 1
        ):  # The last day is only partly forecast.
            spare[limit.field][start] = math.floor(capacity - sum(each.high for each in hours))
    for shortage in found:
        room = spare[shortage.field]
        if (at := _best_place(room, shortage)) and room[at] > 0:
            shortage.move_to, shortage.movable = to_datetime(at), min(room[at], shortage.short)
            room[at] -= shortage.movable
    return found


def _best_place(room: dict[int, int], shortage: Shortage) -> int | None:
    """Work is easier to put off than to bring forward, so the day after comes first."""
    start = to_ms(shortage.starts_at)
    return min(
        room,
        key=lambda at: (-min(room[at], shortage.short), not 0 < at - start <= DAY_MS, abs(at - start)),
        default=None,
    )


def _monthly_shortage(month: monthly.Month, margin: float) -> Shortage | None:
    """To begin a warning, even the slower half of the interval must get there."""
    if month.expected - margin * (month.expected - month.low) / 2 <= month.limit:
        return None
    short = month.expected - month.limit
    figures = (month.expected, month.limit, short, month.limit, month.high)
    return Shortage(month.since, month.until, monthly.FIELD, *figures)


def _shortage(stretch: Stretch, margin: float) -> Shortage | None:
    """The errors of several hours partly cancel, so they are added as squares."""
    start, end, hours, capacity, limit = stretch
    expected = sum(each.expected for each in hours)
    below = math.hypot(*(each.expected - each.low for each in hours))
    above = math.hypot(*(each.high - each.expected for each in hours))
    if expected <= capacity + 1 + margin * max(_SPARE * capacity, below / 2, _FEWEST_SHORT):
        return None
    return Shortage(
        to_datetime(start),
        to_datetime(end),
        limit.field,
        round(expected),
        round(capacity),
        round(expected) - round(capacity),
        limit.amount,
        math.ceil(limit.amount * (expected + above) / capacity),
    )
