from random import Random

import pytest

from apps.kernel.model import seasonal
from benchmarks import demand


def learn(values, first_place=0):
    return seasonal.learn(values, [(first_place + index) % 168 for index in range(len(values))])


@pytest.mark.parametrize("name", demand.SHAPES)
def test_on_held_out_weeks_it_beats_last_week_and_its_interval_is_honest(name):
    score = demand.score(demand.hours_of(demand.SHAPES[name], 8, Random(77)), first_week=4)
    assert score.error_ratio < 1
    assert 0.7 <= score.covered <= 0.9


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([], None),
        ([0] * 1344, None),
        ([0] * 1296 + [9] * 48, None),
        ([0] * 500 + [900] + [0] * 843, None),
        ([0] * 1272 + [9] * 72, "DAILY"),
        ([0] * 1008 + [9] * 336, "WEEKLY"),
    ],
    ids=["nothing", "idle", "two days", "one burst", "three days", "two weeks"],
)
def test_it_claims_only_the_pattern_that_its_history_can_show(values, expected):
    pattern = learn(values)
    assert (pattern and pattern.name) == expected


def test_a_weekly_peak_is_expected_again_and_a_single_incident_is_not():
    values = [800 if (100 + index) % 168 == 8 else 50 for index in range(4 * 168)]
    values[-40] = 5000
    hours = learn(values, first_place=100).hours
    assert hours[8].expected == pytest.approx(800, rel=0.05)
    assert max(each.expected for place, each in enumerate(hours) if place != 8) < 100


@pytest.mark.parametrize("days", [4, 8, 15, 22, 40])
def test_a_daily_batch_at_no_usual_hour_keeps_its_total(days):
    random, values = Random(days), [0] * 1344
    for day in range(1, days + 1):
        values[-24 * day + random.randrange(24)] = 20
    pattern = learn(values)
    assert sum(each.expected + pattern.scattered for each in pattern.hours) / 7 == pytest.approx(20, rel=0.25)


def test_a_single_incident_is_not_scattered_over_the_days_to_come():
    assert learn([50] * 600 + [5000] + [50] * 71).scattered == 0
