"""An hourly series' next week: expected = level × the profile of that hour of the week.

The level smooths the daily totals, with as much of the weekly drift as stands out from the noise. An hour's
profile is that of the same hour on similar days, plus as much of its own difference as stands out. The
interval is the middle 80% of the errors that this method made on the latest weeks of the same series.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from statistics import fmean
from typing import Literal, NamedTuple

DAY_HOURS, WEEK_HOURS = 24, 168
MOST_WEEKS = 8
FEWEST_DAYS = 3

_CYCLES_TESTED = {WEEK_HOURS: 6, DAY_HOURS: 7}
_DAYS_OF_BURSTS = 21
_WEIGHTS_OF_A_DAY = (0.1, 0.3, 0.6, 0.9)
_ERROR_GROWTH = 0.75
"""Errors grow as this power of the value: between counting noise (0.5) and a share of it (1)."""


class Hour(NamedTuple):
    expected: float
    low: float
    high: float


class Pattern(NamedTuple):
    name: Literal["WEEKLY", "DAILY"]
    hours: list[Hour]
    """By local hour of the week, from Monday 00:00."""
    pace_error: float
    """The usual relative error of a whole day's total."""
    scattered: float
    """An hour's part of the bursts that keep coming, but at no usual hour. They add to any longer total."""


def learn(values: Sequence[float], places: Sequence[int]) -> Pattern | None:
    """From whole hours up to now, each with its hour of the week. None with too little history."""
    first = next((index for index, value in enumerate(values) if value), len(values))
    first -= min(first, places[first] % DAY_HOURS) if first < len(values) else 0
    cycle = WEEK_HOURS if len(values) - first >= 2 * WEEK_HOURS else DAY_HOURS
    first = len(values) - (len(values) - first) // cycle * cycle
    values, places = values[first:], [place % cycle for place in places[first:]]
    active = sum(any(values[start : start + cycle]) for start in range(0, len(values), cycle))
    if active < (2 if cycle == WEEK_HOURS else FEWEST_DAYS):
        return None
    floor, errors, day_errors = fmean(values) / 20, [], []

    def scale(expected: float) -> float:
        return math.pow(expected + floor, _ERROR_GROWTH)

    tested = max(1, min(_CYCLES_TESTED[cycle], len(values) // cycle - 2))
    for start in range(len(values) - tested * cycle, len(values), cycle):
        fitted, scattered = _fit(values[:start], places[:start], cycle)
        pairs = [(values[index], fitted[places[index]]) for index in range(start, start + cycle)]
        errors += [(real - guess) / scale(guess) for real, guess in pairs if real or guess]
        day_errors += [
            sum(real - guess - scattered for real, guess in pairs[day : day + DAY_HOURS])
            for day in range(0, cycle, DAY_HOURS)
        ]
    errors = sorted(errors) or [0]
    below, above = min(0, errors[len(errors) // 10]), max(0, errors[-1 - len(errors) // 10])
    fitted, scattered = _fit(values, places, cycle)
    hours = [
        Hour(each, max(0, each + below * scale(each)), each + above * scale(each) if each else 0)
        for each in fitted
    ]
    pace_error = math.sqrt(fmean(each**2 for each in day_errors)) / (
        DAY_HOURS * fmean(values[-tested * cycle :]) or 1
    )
    hours *= WEEK_HOURS // cycle
    return Pattern("WEEKLY" if cycle == WEEK_HOURS else "DAILY", hours, pace_error, scattered)


def _fit(values: Sequence[float], places: Sequence[int], cycle: int) -> tuple[list[float], float]:
    """Each hour of the cycle, and what is scattered over them all."""
    indexes: dict[int, list[int]] = defaultdict(list)
    for index, place in enumerate(places):
        indexes[place].append(index)
    calm, usual = list(values), fmean(values)
    for same_hour in indexes.values():
        for index, value in zip(same_hour, _tamed([values[each] for each in same_hour], usual), strict=True):
            calm[index] = value
    levels = [fmean(calm[start : start + cycle]) for start in range(0, len(calm), cycle)]
    shares = [
        [calm[each] / levels[each // cycle] for each in indexes[place] if levels[each // cycle]] or [0]
        for place in range(cycle)
    ]
    profile = _pooled(shares) if cycle == WEEK_HOURS else [fmean(each) for each in shares]
    days = [
        (
            sum(calm[start : start + DAY_HOURS]),
            sum(profile[each] for each in places[start : start + DAY_HOURS]),
        )
        for start in range(0, len(calm), DAY_HOURS)
    ]
    level = _next_level(days, levels, cycle // DAY_HOURS)
    return [level * each for each in profile], _scattered(values, calm)


def _scattered(values: Sequence[float], calm: Sequence[float]) -> float:
    """What was left out hour by hour is judged again day by day: a daily batch is no single burst."""
    starts = range(0, len(values), DAY_HOURS)[-_DAYS_OF_BURSTS:]
    left_out = [sum(values[at : at + DAY_HOURS]) - sum(calm[at : at + DAY_HOURS]) for at in starts]
    return fmean(_tamed(left_out, 0)) / DAY_HOURS


def _pooled(shares: list[list[float]]) -> list[float]:
    profile = [fmean(each) for each in shares]
    for days in (range(5), range(5, 7)):
        for hour in range(DAY_HOURS):
            alike = [day * DAY_HOURS + hour for day in days]
            common = fmean(_tamed([profile[place] for place in alike], 1))
            noise = fmean(_variance_of_mean(shares[place]) for place in alike)
            for place in alike:
                profile[place] = common + _beyond_noise(profile[place] - common, noise)
    return profile


def _next_level(days: list[tuple[float, float]], levels: list[float], days_a_cycle: int) -> float:
    """`days` are each one's total and that of its profile. The weight that did best on them is used."""
    steps = [later - earlier for earlier, later in pairwise(levels)]
    drift = _beyond_noise(fmean(steps), _variance_of_mean(steps)) / days_a_cycle if len(steps) > 1 else 0
    largest = max(usual for _total, usual in days) or 1

    def smoothed(weight: float) -> tuple[float, float]:
        level, misses = levels[0] - drift * (days_a_cycle + 1) / 2, 0.0
        for total, usual in days:
            miss = total - (level + drift) * usual
            level, misses = level + drift + weight * miss / largest, misses + miss**2
        return misses, level

    return max(0, min(map(smoothed, _WEIGHTS_OF_A_DAY))[1] + drift * (days_a_cycle + 1) / 2)


def _tamed(values: list[float], usual: float) -> list[float]:
    """What happened only once is no pattern."""
    if len(values) < 3:
        return values
    most = 2 * sorted(values)[-2] + 2 * usual
    return [min(each, most) for each in values]


def _beyond_noise(difference: float, variance: float) -> float:
    return difference * max(0, 1 - 2 * variance / difference**2) if abs(difference) > 1e-12 else 0


def _variance_of_mean(values: list[float]) -> float:
    mean, count = fmean(values), len(values)
    return sum((each - mean) ** 2 for each in values) / (count * (count - 1)) if count > 1 else 0
