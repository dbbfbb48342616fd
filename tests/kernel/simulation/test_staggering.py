"""Light work beside a backlog whose jobs would end together."""

import pytest

from tests.kernel.simulation.scenario import resource, run, stream


@pytest.mark.parametrize(("light", "priority"), [("b", None), ("a-chat", "HIGH")])
def test_jobs_that_would_end_together_are_staggered_beside_light_work(light, priority):
    streams = [
        stream("a", 2800, "FIXED", backlog=40),
        stream(light, 400, "LOGNORMAL", perSecond=5, priority=priority),
    ]
    outcome = run(streams, 120)
    chat = outcome.streams[light]
    assert (chat.wait_p95_ms <= 1000, chat.wait_p99_ms <= 3000) == (True, True), chat
    assert outcome.api.utilisation - 0.2 >= 0.9 * 0.8


@pytest.mark.parametrize("other", [{"backlog": 1}, {"backlog": 5}, {"backlog": 40}])
def test_no_slot_is_left_idle_for_work_that_only_waits_its_turn(other):
    streams = [stream("a", 2800, "LOGNORMAL", backlog=40), stream("b", 2800, "LOGNORMAL", **other)]
    outcome = run(streams, 240, weights={"a": 19}, measureFromMs=150_000)
    assert (outcome.api.utilisation, outcome.api.shares["b"]) == (1, pytest.approx(0.05, abs=0.02))


@pytest.mark.parametrize(
    "backlogs",
    [
        [{"mean_ms": 4300}],
        [{"mean_ms": 2800, "deadlineMs": 86_400_000}],
        [{"mean_ms": 2800}, {"mean_ms": 2800, "priority": "BACKGROUND"}],
    ],
    ids=["longer jobs", "a distant deadline", "two priorities"],
)
def test_any_backlog_that_can_wait_is_staggered(backlogs):
    streams = [stream(f"a{n}", shape="FIXED", backlog=40, **each) for n, each in enumerate(backlogs)]
    outcome = run([*streams, stream("b", 400, "LOGNORMAL", perSecond=6)], 150, resources=[resource(slots=12)])
    assert outcome.streams["b"].wait_p95_ms <= 1000
    assert outcome.api.utilisation - 0.2 >= 0.9 * 0.8


@pytest.mark.parametrize(("slots", "short_ms", "long_ms"), [(12, 500, 5000), (8, 300, 4000)])
def test_a_backlog_of_short_and_long_jobs_in_turn_keeps_nine_tenths_of_what_is_left(slots, short_ms, long_ms):
    blocks = [
        stream(f"a{n}", mean_ms, "FIXED", count=12_000 * slots // mean_ms, fromMs=n * 10_500)
        for n, mean_ms in enumerate([short_ms, long_ms] * 7)
    ]
    light = stream("b", 400, "LOGNORMAL", perSecond=slots / 2)
    outcome = run([*blocks, light], 150, resources=[resource(slots=slots, queue={"maxDepth": 20_000})])
    assert outcome.api.utilisation - 0.2 >= 0.9 * 0.8
