"""Light work on slots, beside batches that arrive on free slots and beside pools of workers."""

import pytest

from tests.kernel.simulation.scenario import resource, run, stream

CHATS = [("b", None), ("a-chat", "HIGH")]


def chat(name="b", priority=None):
    return stream(name, 1000, "LOGNORMAL", perSecond=1, priority=priority)


def batch(name="a", mean_ms=5000, shape="FIXED", **fields):
    return stream(name, mean_ms, shape, **{"priority": "BACKGROUND", "fromMs": 20_000, **fields})


def hardly_waits(light):
    return light.wait_p95_ms <= 1000 and light.wait_p99_ms <= 3000


@pytest.mark.parametrize(("light", "priority"), CHATS)
@pytest.mark.parametrize(
    "sent",
    [{"count": 40, "everyMs": 20_000}, {"backlog": 60, "deadlineMs": 120_000}],
    ids=["again and again", "with a deadline"],
)
def test_a_batch_that_finds_the_slots_free_leaves_some_to_light_work(sent, light, priority):
    outcome = run([batch(**sent), chat(light, priority)], 200, resources=[resource(slots=20)])
    assert hardly_waits(outcome.streams[light]), outcome.streams[light]


@pytest.mark.parametrize(("light", "priority"), CHATS)
def test_long_jobs_hold_up_no_light_work_in_their_first_minute(light, priority):
    streams = [batch(mean_ms=14_000, backlog=150), chat(light, priority)]
    outcome = run(streams, 80, resources=[resource(slots=50)], measureFromMs=20_000)
    assert outcome.streams[light].wait_max_ms <= 1000
    assert outcome.api.utilisation - 0.02 >= 0.9 * 0.98


@pytest.mark.parametrize("priority", ["HIGH", "NORMAL"])
@pytest.mark.parametrize(("tenants", "workers"), [("a", 20), ("ac", 11), ("acd", 8)])
def test_pools_of_workers_with_few_waiting_do_not_pass_light_work(tenants, workers, priority):
    pools = [batch(name, shape="LOGNORMAL", backlog=workers) for name in tenants]
    light = run([*pools, chat(priority=priority)], 200, resources=[resource(slots=20)]).streams["b"]
    assert hardly_waits(light), light


@pytest.mark.parametrize(
    "others",
    [
        [],
        [stream("b", 1000, perSecond=1, untilMs=5000)],
        [stream("a-same", 1000, perSecond=1, priority="BACKGROUND")],
    ],
    ids=["alone", "light work that has stopped", "its own at the same priority"],
)
def test_no_slot_is_kept_for_nobody(others):
    outcome = run([batch(backlog=60), *others], 60, resources=[resource(slots=20)], measureFromMs=20_000)
    assert outcome.api.utilisation == 1
