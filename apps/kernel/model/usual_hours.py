"""From amounts by the hour to their pattern, and from that to any hour ahead."""

from collections.abc import Callable, Mapping
from functools import lru_cache
from zoneinfo import ZoneInfo

from apps.kernel.model import seasonal
from apps.kernel.model.periods import to_datetime
from apps.kernel.model.values import HOUR_MS

LEARNED_FROM_MS = seasonal.MOST_WEEKS * seasonal.WEEK_HOURS * HOUR_MS

_learn = lru_cache(maxsize=32)(seasonal.learn)
"""A live page asks again every few seconds, and whole hours seldom change."""


def pattern_of(hourly: Mapping[int, float], zone: str, now: int) -> seasonal.Pattern | None:
    """From the whole hours before now."""
    this_hour = now - now % HOUR_MS
    hours = range(this_hour - LEARNED_FROM_MS, this_hour, HOUR_MS)
    values = tuple(max(0, hourly.get(each, 0)) for each in hours)
    return _learn(values, tuple(place_of(each, zone) for each in hours)) if hourly else None


@lru_cache(maxsize=8192)
def place_of(at: int, zone: str) -> int:
    """By the wall clock, so that Monday 08:00 stays so when the clocks change."""
    local = to_datetime(at).astimezone(ZoneInfo(zone))
    return local.weekday() * seasonal.DAY_HOURS + local.hour


def expected_share(pattern: seasonal.Pattern, zone: str, per_hour: float) -> Callable[[int], float]:
    """Given the start of an hour, the part of `per_hour` that is expected in it."""
    return lambda at: pattern.hours[place_of(at, zone)].expected / per_hour
