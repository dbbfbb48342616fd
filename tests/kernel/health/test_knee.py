from functools import partial
from random import Random

import pytest

from apps.kernel.health.knee import Knee
from tests.kernel.desk import HOUR
from tests.kernel.desk import resource as at_the_desk
from tests.kernel.simulation.scenario import resource, run, stream


def crowded(shape, steepness, seconds=20, is_adaptive=True, callers=50, **incident):
    """Jobs take 100 ms while at most 8 run. The last half is measured."""
    return run(
        [stream("a", 100, shape, backlog=callers)],
        seconds,
        resources=[resource(slots=40, adaptive=is_adaptive)],
        incidents=[{"resource": "api", "slowsAbove": 8, "steepness": steepness, **incident}],
        measureFromMs=seconds * 500,
    )


@pytest.mark.parametrize(
    ("shape", "steepness", "seconds"), [("FIXED", 1, 20), ("UNIFORM", 2, 40), ("LOGNORMAL", 1, 30)]
)
def test_a_service_that_slows_as_it_is_loaded_is_held_at_its_knee(shape, steepness, seconds):
    outcome = crowded(shape, steepness, seconds)
    assert outcome.api.goodput >= 0.9
    assert outcome.api.mean_duration_ms <= 200
    assert set(outcome.streams["a"].outcomes) == {"COMPLETED", "OPEN"}


def held_by_the_knee(slowdown_at, luck=lambda: 1):
    """The share of the best goodput, and the slowdown, over the last two thirds of 9,000 calls."""
    knee, elapsed, slowdowns = Knee(), 0, []
    for call in range(9000):
        level = knee.value(60, 0)
        knee.note(("acme",), round(200 * slowdown_at(level) * luck()), level, 0, has_waiters=True)
        knee.judge(60, is_found_by_outcomes=False)
        if call >= 3000:
            elapsed += slowdown_at(level) / level
            slowdowns.append(slowdown_at(level))
    best = max(level / slowdown_at(level) for level in range(1, 61))
    return len(slowdowns) / elapsed / best, sum(slowdowns) / len(slowdowns)


def test_a_service_that_slows_gradually_is_held_past_its_bend():
    goodput, slowdown = held_by_the_knee(lambda level: (1 + (level / 12) ** 4) ** 0.25)
    assert goodput >= 0.9
    assert slowdown <= 2


def test_chance_in_widely_spread_durations_does_not_take_the_limit_below_the_knee():
    found = [
        held_by_the_knee(lambda level: max(1, level / 12), partial(random.expovariate, 1))
        for random in map(Random, range(8))
    ]
    assert min(goodput for goodput, _ in found) >= 0.9
    assert max(slowdown for _, slowdown in found) <= 2


def test_without_adapting_it_is_five_times_slower():
    assert crowded("FIXED", 1, is_adaptive=False).api.mean_duration_ms == 500


def test_the_knee_is_found_though_the_callers_never_fill_the_slots():
    api = crowded("FIXED", 1, callers=30).api
    assert api.goodput >= 0.9
    assert api.mean_duration_ms <= 200


def test_it_follows_a_service_that_begins_to_slow_and_one_that_recovers():
    slowing = crowded("FIXED", 1, seconds=24, fromMs=3000).api
    assert slowing.mean_duration_ms <= 200
    assert crowded("FIXED", 1, seconds=24, untilMs=8000).api.utilisation >= 0.9


@pytest.mark.parametrize("shape", ["LOGNORMAL", "EXPONENTIAL"])
@pytest.mark.parametrize("seed", [1, 2])
def test_durations_that_merely_vary_leave_it_busy(shape, seed):
    jobs = [stream("a", 1000, shape, backlog=30)]
    assert run(jobs, 120, seed, resources=[resource(slots=16, adaptive=True)]).api.utilisation >= 0.95


def test_longer_work_is_not_taken_for_a_crowded_service():
    jobs = [
        stream("a1", 200, "LOGNORMAL", backlog=30, untilMs=10_000),
        stream("a2", 2000, "LOGNORMAL", backlog=30, fromMs=10_000),
        stream("b", 5000, "LOGNORMAL", backlog=30, fromMs=60_000),
    ]
    assert run(jobs, 180, resources=[resource(slots=16, adaptive=True)]).api.utilisation >= 0.95


def test_calls_that_arrive_at_random_and_find_room_never_wait():
    calls = [stream("a", 1000, "EXPONENTIAL", perSecond=15)]
    assert run(calls, 100, resources=[resource(slots=50, adaptive=True)]).streams["a"].wait_max_ms == 0


def test_one_callers_durations_limit_no_other_and_the_limit_lapses(new_desk):
    desk = new_desk(resources=[at_the_desk("api", slots=12, adaptive=True)])
    desk.ask_many(12, "api")
    running = [f"a{number}" for number in range(1, 13)]
    while desk.limits("api")["maxConcurrency"].limit > 6:
        desk.pass_time(10 * len(running))
        for each in running[:]:
            desk.complete(each)
            running.remove(each)
            if (answer := desk.ask("api", max_wait_ms=0)).decision == "ADMIT":
                running.append(answer)
        assert len(desk.records) < 1000
    assert desk.dry_run("api").decision == "QUEUE"
    assert desk.dry_run("api", tenant="globex").decision == "ADMIT"
    desk.pass_time(HOUR)
    assert desk.state("api").available == 12
