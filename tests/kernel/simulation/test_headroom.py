"""Light work on slots, beside batches that arrive on free slots and beside pools of workers."""

import pytest

from tests.kernel.simulation.scenario import hardly_waits, resource, run, stream

CHATS = [("b", None), ("a-chat", "HIGH")]


def chat(name="b", priority=None):
    return stream(name, 1000, "LOGNORMAL", perSecond=1, priority=priority)


def batch(name="a", mean_ms=5000, shape="FIXED", **fields):
    return stream(name, mean_ms, shape, **{"priority": "BACKGROUND", "fromMs": 20_000, **fields})


@pytest.mark.parametrize(("light", "priority"), CHATS)
@pytest.mark.parametrize(
    "sent",
    [
        {"count": 40, "everyMs": 20_000},
        {"backlog": 60, "deadlineMs": 120_000},
        {"backlog": 60, "deadlineMs": 35_000},
    ],
    ids=["again and again", "with a deadline", "with a near deadline"],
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


@pytest.mark.parametrize(("light", "priority"), CHATS)
def test_jobs_that_would_end_together_are_staggered_beside_light_work(light, priority):
    streams = [
        stream("a", 2800, "FIXED", backlog=40),
        stream(light, 400, "LOGNORMAL", perSecond=5, priority=priority),
    ]
    outcome = run(streams, 120)
    assert hardly_waits(outcome.streams[light]), outcome.streams[light]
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


@pytest.mark.parametrize("tenants", ["a", "ac", "acd"])
def test_long_jobs_leave_a_busy_chat_its_slots_from_their_first_round(tenants):
    pools = [batch(name, 13_000, backlog=66 // len(tenants)) for name in tenants]
    busy = stream("b", 1000, "LOGNORMAL", perSecond=6)
    outcome = run([*pools, busy], 120, resources=[resource(slots=64)], measureFromMs=20_000)
    assert hardly_waits(outcome.streams["b"]), outcome.streams["b"]
    assert outcome.api.utilisation - 6 / 64 >= 0.9 * 58 / 64


def test_once_the_ends_are_staggered_next_to_no_slot_is_kept():
    outcome = run([batch(backlog=60), chat()], 200, resources=[resource(slots=20)], measureFromMs=80_000)
    assert outcome.api.utilisation >= 0.98


def test_jobs_too_long_to_stagger_leave_light_work_a_small_margin():
    streams = [batch(mean_ms=60_000, backlog=100), chat()]
    outcome = run(streams, 320, resources=[resource(slots=40)], measureFromMs=20_000)
    assert hardly_waits(outcome.streams["b"]), outcome.streams["b"]
    assert outcome.api.utilisation - 1 / 40 >= 0.9 * 39 / 40


def test_a_batch_that_needs_a_second_busy_resource_leaves_headroom_too():
    streams = [batch(backlog=60, needs="api+db"), batch("c", backlog=30, needs="db"), chat()]
    outcome = run(streams, 120, resources=[resource(slots=20), resource("db", slots=38)])
    assert hardly_waits(outcome.streams["b"]), outcome.streams["b"]


def test_a_pools_estimates_allow_for_headroom():
    outcome = run(
        [batch(backlog=25), stream("b", 1000, perSecond=1, request={"maxWaitMs": 0})],
        200,
        resources=[resource(slots=20)],
    )
    assert outcome.report.estimate_error <= 0.1


@pytest.mark.parametrize(("until_ms", "stated_ms"), [(10_000, None), (20_000, 14_000)])
def test_a_tenants_earlier_short_jobs_say_nothing_of_its_batch(until_ms, stated_ms):
    before = batch("a-short", 300, perSecond=3, fromMs=0, untilMs=until_ms)
    long = batch(mean_ms=14_000, backlog=150)
    long["request"]["requirements"][0]["estimatedDurationMs"] = stated_ms
    busy = stream("b", 1500, "LOGNORMAL", perSecond=6)
    light = run([before, long, busy], 80, resources=[resource(slots=50)]).streams["b"]
    assert hardly_waits(light), light


def test_headroom_is_kept_among_hundreds_of_long_jobs():
    streams = [batch(mean_ms=60_000, backlog=400), stream("b", 2000, "LOGNORMAL", perSecond=8)]
    light = run(streams, 90, resources=[resource(slots=300)]).streams["b"]
    assert hardly_waits(light), light


@pytest.mark.parametrize("stated_ms", [None, 1_800_000])
def test_beside_jobs_of_half_an_hour_light_work_is_neither_stalled_nor_deferred(stated_ms):
    long = batch(mean_ms=1_800_000, count=19, request={"leaseMs": 3_000_000})
    long["request"]["requirements"][0]["estimatedDurationMs"] = stated_ms
    streams = [long, stream("b", 2000, "LOGNORMAL", perSecond=2)]
    light = run(streams, 200, resources=[resource(slots=20)]).streams["b"]
    assert (light.outcomes.get("DEFERRED"), light.wait_p95_ms <= 6000) == (None, True), light


def test_a_batch_gets_an_estimate_where_light_work_alone_would_fill_the_slots():
    others = [stream(name, 1000, perSecond=0.88) for name in "bcdef"]
    streams = [batch(mean_ms=3000, backlog=4, priority=None), *others]
    assert run(streams, 60, resources=[resource(slots=4)]).streams["a"].started


@pytest.mark.parametrize(("light", "priority"), CHATS)
def test_an_adaptive_limits_trial_holds_up_no_light_work(light, priority):
    streams = [
        batch(mean_ms=12_000, shape="UNIFORM", backlog=180),
        stream(light, 300, "LOGNORMAL", perSecond=6, priority=priority),
    ]
    outcome = run(streams, 130, resources=[resource(slots=60, adaptive=True)])
    assert hardly_waits(outcome.streams[light]), outcome.streams[light]
