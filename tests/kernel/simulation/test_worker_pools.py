"""Light work beside pools of workers, which take much while few of them wait."""

import pytest

from tests.kernel.simulation.scenario import hardly_waits, resource, run, stream


def pools(tenants, workers, mean_ms, priority=None):
    return [
        stream(name, mean_ms, "FIXED", backlog=workers, priority=priority, fromMs=20_000) for name in tenants
    ]


@pytest.mark.parametrize("seed", [2, 3])
@pytest.mark.parametrize(("theirs", "ours"), [("HIGH", None), (None, "HIGH"), (None, None), (None, "LOW")])
def test_pools_that_just_fill_the_slots_hold_up_no_light_work(theirs, ours, seed):
    chat = stream("b", 1500, "LOGNORMAL", perSecond=2, priority=ours)
    outcome = run([*pools("acd", 7, 5000, theirs), chat], 150, seed, resources=[resource(slots=20)])
    light = outcome.streams["b"]
    assert hardly_waits(light), light
    shares = [outcome.api.shares[each] for each in "acd"]
    assert min(shares) >= 0.8 * max(shares)


@pytest.mark.parametrize("seed", [1, 2, 3])
@pytest.mark.parametrize(("tenants", "mean_ms", "per_second"), [("a", 200, 1.2), ("acd", 500, 0.65)])
def test_a_few_workers_do_not_spend_their_savings_ahead_of_light_work(tenants, mean_ms, per_second, seed):
    streams = [*pools(tenants, 2, mean_ms), stream("b", 1000, "LOGNORMAL", perSecond=per_second)]
    resources = [resource(slots=None, type="LLM", capacity={"requestsPerMinute": 300})]
    light = run(streams, 150, seed, resources=resources).streams["b"]
    assert hardly_waits(light), light


def test_a_light_tenant_that_begins_to_flood_gets_no_more_than_its_share():
    streams = [
        stream("a", 3000, "LOGNORMAL", backlog=40),
        stream("b", 3000, "LOGNORMAL", perSecond=0.5, untilMs=60_000),
        stream("b-batch", 3000, "LOGNORMAL", backlog=40, fromMs=60_000),
    ]
    assert run(streams, 120, measureFromMs=60_000).api.shares["b"] <= 0.6


@pytest.mark.timeout(30)
def test_work_behind_one_that_leaves_headroom_is_not_sent_between_the_slots_and_a_rate_for_ever():
    streams = [
        stream("a", 3033, "LOGNORMAL", backlog=6, fromMs=20_000),
        *pools("c", 6, 3033, "HIGH"),
        *pools("d", 4, 3033, "HIGH"),
        stream("b", 1200, "LOGNORMAL", perSecond=0.45513073388471276),
    ]
    resources = [resource(slots=12, type="LLM", capacity={"requestsPerMinute": 245})]
    assert hardly_waits(run(streams, 150, 5172, resources=resources).streams["b"])


def test_a_pool_that_takes_less_than_another_does_not_pass_a_newcomer():
    streams = [
        stream("a", 500, backlog=20, priority="BACKGROUND"),
        stream("c", 500, "FIXED", backlog=3, priority="HIGH"),
        stream("d", 500, "FIXED", backlog=2, priority="HIGH"),
        stream("b", 1200, "LOGNORMAL", perSecond=0.5, priority="LOW", fromMs=10_000),
    ]
    resources = [resource(slots=None, type="LLM", capacity={"requestsPerMinute": 240})]
    light = run(streams, 150, resources=resources).streams["b"]
    assert hardly_waits(light), light


def test_a_pool_beside_a_flood_leaves_light_work_its_part_of_a_rate_that_is_no_models():
    streams = [
        *pools("a", 20, 1500, "HIGH"),
        *pools("c", 3, 1500),
        stream("b", 1200, "LOGNORMAL", perSecond=0.75),
    ]
    resources = [resource(slots=None, capacity={"requestsPerMinute": 300})]
    light = run(streams, 150, resources=resources).streams["b"]
    assert hardly_waits(light), light
