from random import Random

import pytest

from apps.insights.forecasts import trend
from benchmarks.demand import counted


def minutes(load, seed, capacity=600):
    random = Random(seed)
    return [counted(load(minute) * capacity, random) / capacity for minute in range(30)]


def test_a_ramp_at_70_per_cent_is_at_95_in_20_minutes():
    found = [trend.rising(minutes(lambda at: 0.7 + 0.0125 * (at - 29.5), seed)) for seed in range(20)]
    assert sum(map(bool, found)) >= 17
    for each in filter(None, found):
        assert (each.current, each.minutes_left) == (pytest.approx(0.7, abs=0.04), pytest.approx(20, abs=6))


@pytest.mark.parametrize(
    "load",
    [lambda at: 0.9, lambda at: 0.5, lambda at: 0.3 + 0.5 * (at > 14), lambda at: 0.1 + at / 200],
    ids=["steady and nearly full", "steady", "a step", "rising but hours from full"],
)
@pytest.mark.parametrize("capacity", [20, 600])
def test_what_is_no_rise_towards_the_limit_is_not_warned_of(load, capacity):
    warned = sum(bool(trend.rising(minutes(load, seed, capacity))) for seed in range(200))
    assert warned <= (2 if load(0) < load(29) and capacity == 20 else 0)
