"""Made-up weeks of hourly demand in several shapes, and how a forecast fares on the weeks it has not seen."""

import math
from collections.abc import Callable
from random import Random
from typing import NamedTuple

from apps.kernel.model import seasonal
from apps.kernel.model.seasonal import DAY_HOURS, MOST_WEEKS, WEEK_HOURS


class Shape(NamedTuple):
    """`mean` is of (week, weekday, hour). The noises are relative, and come on top of counting noise."""

    mean: Callable[[int, int, int], float]
    hourly_noise: float = 0.1
    daily_noise: float = 0.05
    incidents_a_week: float = 0
    wander: float = 0
    """A daily change of level that lasts."""


def _office(day: int, hour: int) -> float:
    return (1 if day < 5 else 0.15) * max(0.05, 1 - ((hour - 13) / 6) ** 2)


SHAPES = {
    "steady": Shape(lambda week, day, hour: 200),
    "office hours": Shape(lambda week, day, hour: 500 * _office(day, hour)),
    "Monday batch": Shape(
        lambda week, day, hour: 8000 if (day, hour) == (0, 8) else 300 * _office(day, hour)
    ),
    "nightly jobs": Shape(lambda week, day, hour: 2000 if hour in (1, 2) else 40),
    "growing 8% a week": Shape(lambda week, day, hour: 300 * 1.08 ** (week + day / 7) * _office(day, hour)),
    "busy weekends": Shape(lambda week, day, hour: (400 if day > 4 else 150) * (1.2 + math.sin(hour / 3.82))),
    "a few an hour": Shape(lambda week, day, hour: 2 + 10 * _office(day, hour)),
    "wandering level": Shape(lambda week, day, hour: 500 * _office(day, hour), wander=0.04),
    "erratic": Shape(lambda week, day, hour: 500 * _office(day, hour), 0.4, 0.2, incidents_a_week=1),
}


class Score(NamedTuple):
    error_ratio: float
    """The forecast's absolute error over that of repeating the week before."""
    covered: float
    """The share of the hours that fell within the interval."""


def hours_of(shape: Shape, weeks: int, random: Random) -> list[float]:
    values: list[float] = []
    level = 1.0
    for week, day in (divmod(each, 7) for each in range(7 * weeks)):
        level *= random.lognormvariate(0, shape.wander)
        mood = level * random.lognormvariate(0, shape.daily_noise)
        for hour in range(DAY_HOURS):
            mean = shape.mean(week, day, hour) * mood * random.lognormvariate(0, shape.hourly_noise)
            incident = 6 if random.random() < shape.incidents_a_week / WEEK_HOURS else 1
            values.append(counted(mean * incident, random))
    return values


def counted(mean: float, random: Random) -> int:
    """Poisson arrivals."""
    if mean > 30:
        return max(0, round(random.gauss(mean, math.sqrt(mean))))
    count, time = 0, random.expovariate(1)
    while time < mean:
        count, time = count + 1, time + random.expovariate(1)
    return count


def score(values: list[float], first_week: int) -> Score:
    """Each week from `first_week` on is forecast from those before it alone."""
    error = naive_error = 0.0
    inside = []
    for start in range(first_week * WEEK_HOURS, len(values) - WEEK_HOURS + 1, WEEK_HOURS):
        known = values[max(0, start - MOST_WEEKS * WEEK_HOURS) : start]
        pattern = seasonal.learn(known, [index % WEEK_HOURS for index in range(len(known))])
        assert pattern
        weeks = zip(values[start : start + WEEK_HOURS], pattern.hours, known[-WEEK_HOURS:], strict=True)
        for real, hour, last_week in weeks:
            error += abs(real - hour.expected)
            naive_error += abs(real - last_week)
            inside.append(hour.low <= real <= hour.high)
    return Score(error / naive_error, sum(inside) / len(inside))
