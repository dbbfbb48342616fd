"""When a rising load will reach 95%, from the last half hour's minutes."""

import math
from collections.abc import Sequence
from statistics import fmean, linear_regression
from typing import NamedTuple

WINDOW_MINUTES = 30
NEARLY_FULL = 0.95

_FEWEST_MINUTES = 15
_HORIZON_MINUTES = 60
_SURE_AT_STANDARD_ERRORS = 5


class Trend(NamedTuple):
    current: float
    minutes_left: float


def rising(loads: Sequence[float]) -> Trend | None:
    """None unless the rise is beyond doubt, holds in each third, and fits better than a step would."""
    loads = loads[next((index for index, load in enumerate(loads) if load), len(loads)) :]
    count = len(loads)
    if count < _FEWEST_MINUTES:
        return None
    slope, intercept = linear_regression(range(count), loads)
    misses = sum((load - intercept - slope * index) ** 2 for index, load in enumerate(loads))
    standard_error = math.sqrt(misses / (count - 2) * 12 / (count**3 - count))
    thirds = (loads[part * count // 3 : (part + 1) * count // 3] for part in range(3))
    if slope <= _SURE_AT_STANDARD_ERRORS * standard_error or any(
        linear_regression(range(len(each)), each).slope < slope / 4 for each in thirds
    ):
        return None
    if any(_scatter(loads[:at]) + _scatter(loads[at:]) < misses for at in range(1, count)):
        return None
    current = intercept + slope * (count - 0.5)
    minutes_left = (NEARLY_FULL - current) / slope
    return Trend(current, minutes_left) if 0 < minutes_left <= _HORIZON_MINUTES else None


def _scatter(loads: Sequence[float]) -> float:
    mean = fmean(loads)
    return sum((each - mean) ** 2 for each in loads)
