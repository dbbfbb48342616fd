"""Light work beside a flood, on each kind of limit, beside a first-come queue that keeps it waiting."""

from collections import defaultdict
from statistics import mean, median

import pytest

from apps.kernel.simulation.run import Job
from tests.kernel.simulation.scenario import resource, run, stream

SECONDS = 130
LIMITS = {
    "slots": ({"maxConcurrency": 5}, {}),
    "requests": ({"requestsPerMinute": 300}, {}),
    "requests a second": ({"requestsPerSecond": 5}, {}),
    "tokens": ({"requestsPerMinute": 400, "tokensPerMinute": 270_000}, {"inputTokens": 900}),
    "another unit": (
        {"rates": [{"unit": "images", "per": "MINUTE", "limit": 1200}]},
        {"amounts": {"images": 4}},
    ),
}
"""Each passes five jobs a second."""


@pytest.fixture
def told(monkeypatch):
    """By stream, the waits that queued jobs were told to expect, and their real ones."""
    waits, started = defaultdict(list), Job.started

    def note(job, admission):
        if job._promise:
            asked_at, start_at = job._promise
            waits[job._source.stream.id].append((start_at - asked_at, admission.started_at - asked_at))
        started(job, admission)

    monkeypatch.setattr(Job, "started", note)
    return waits


def jobs(name, amounts=(), **fields):
    made = stream(name, 1000, "UNIFORM", **fields)
    made["request"]["requirements"][0].update(amounts)
    return made


@pytest.mark.parametrize("kind", ["API", "LLM"])
@pytest.mark.parametrize(("light", "priority"), [("b", None), ("a-chat", "HIGH")])
@pytest.mark.parametrize("limit", LIMITS)
def test_light_work_hardly_waits_and_the_flood_gets_the_rest(limit, light, priority, kind):
    capacity, amounts = LIMITS[limit]
    streams = [jobs("a", amounts, backlog=500), jobs(light, amounts, priority=priority, perSecond=1.4)]
    resources = [resource(slots=None, type=kind, capacity=capacity)]
    flood, chat = run(streams, SECONDS, len(limit), resources=resources).streams.values()
    assert chat.started >= chat.received - 3
    assert (chat.wait_p95_ms <= 1000, chat.wait_p99_ms <= 3000) == (True, True), chat
    assert flood.started >= 0.9 * (5 * SECONDS - chat.started)
    assert run(streams, SECONDS, resources=resources, first_come=True).streams[light].wait_p50_ms > 30_000


@pytest.mark.parametrize("limit", ["slots", "tokens"])
def test_background_work_gets_a_steady_part_beside_endless_high_work(limit):
    capacity, amounts = LIMITS[limit]
    streams = [jobs(f"a-{each}", amounts, priority=each, backlog=20) for each in ("HIGH", "BACKGROUND")]
    for seconds in (40, 200):
        high, background = run(
            streams, seconds, resources=[resource(slots=None, type="LLM", capacity=capacity)]
        ).streams.values()
        assert 0.05 <= background.started / (high.started + background.started) <= 0.10


@pytest.mark.parametrize("limit", ["slots", "tokens"])
def test_a_tenant_gets_its_floor_whatever_the_weights(limit):
    capacity, amounts = LIMITS[limit]
    streams = [jobs("a", amounts, backlog=100, priority="CRITICAL"), jobs("b", amounts, backlog=20)]
    resources = [resource(slots=None, type="LLM", capacity=capacity, floorPercent={"b": 70})]
    assert run(streams, 100, resources=resources, weights={"a": 9}).api.shares["b"] == pytest.approx(
        0.7, abs=0.03
    )


@pytest.mark.parametrize("kind", ["API", "LLM"])
def test_start_estimates_are_within_a_tenth_on_a_paced_rate(kind):
    streams = [jobs("a", backlog=200), jobs("b", perSecond=1.4, priority="HIGH")]
    resources = [resource(slots=None, type=kind, capacity={"requestsPerMinute": 300})]
    assert run(streams, 400, resources=resources).report.estimate_error <= 0.10


def test_start_estimates_on_slots_allow_for_light_work():
    streams = [jobs("a", backlog=200), jobs("b", perSecond=1.4)]
    assert run(streams, 300, resources=[resource(slots=5)]).report.estimate_error <= 0.15


def test_a_limit_that_blocks_nobody_adds_nothing_to_an_estimate():
    """Work waits at the slots that are not reserved, so its turns are decided there."""
    streams = [
        stream("a", 20_000, "LOGNORMAL", perSecond=1, deadlineMs=120_000),
        stream("b", 2000, "LOGNORMAL", perSecond=10, deadlineMs=30_000),
        stream("c", 4000, "LOGNORMAL", perSecond=0.05, priority="CRITICAL"),
    ]
    resources = [resource(slots=20, reservedForCritical=1, capacity={"estimatedLatencyMs": 4000})]
    assert run(streams, 200, 2, resources=resources).report.estimate_error <= 0.3


@pytest.mark.parametrize("kind", ["API", "LLM"])
def test_a_flood_of_large_requests_leaves_room_for_light_work(kind):
    streams = [
        jobs("a", {"inputTokens": 30_000}, count=40, fromMs=60_000),
        jobs("b", {"inputTokens": 900}, perSecond=1),
    ]
    resources = [resource(slots=None, type=kind, capacity={"tokensPerMinute": 200_000})]
    flood, chat = run(streams, 280, 77, resources=resources).streams.values()
    assert (chat.wait_p95_ms <= 1000, flood.started >= 14) == (True, True), (flood, chat)


def test_a_small_newcomer_does_not_wait_for_the_spacing_of_large_requests():
    streams = [jobs("a", {"inputTokens": 100}, count=80), jobs("b", {"inputTokens": 1}, count=1, fromMs=500)]
    rates = [{"unit": "inputTokens", "per": "HOUR", "limit": 5000}]
    outcome = run(streams, 100, resources=[resource(slots=None, capacity={"rates": rates})])
    assert outcome.streams["b"].wait_max_ms <= 1000


@pytest.mark.parametrize("seed", [1, 2, 3, 5, 12])
def test_a_model_that_returns_at_half_its_capacity_is_used_and_fails_little_light_work(seed):
    streams = [
        stream(name, 4000, "LOGNORMAL", perSecond=rate, deadlineMs=30_000)
        for name, rate in (("a", 15), ("b", 1))
    ]
    incidents = [
        {"resource": "api", "fromMs": 5000, "untilMs": 20_000, "failureRate": 1},
        {"resource": "api", "fromMs": 20_000, "hiddenCapacity": 20},
    ]
    resources = [resource(slots=40, adaptive=True, health={"openMs": 5000})]
    outcome = run(streams, 240, seed, resources=resources, incidents=incidents, measureFromMs=30_000)
    light = outcome.streams["b"]
    assert outcome.api.goodput >= 0.87
    assert light.on_time >= 0.85 * light.received


@pytest.mark.parametrize("kind", ["API", "LLM"])
def test_a_batch_is_told_of_the_light_work_that_was_running_before_it(kind):
    streams = [jobs("a", count=600, fromMs=120_000), jobs("b", perSecond=1.4)]
    resources = [resource(slots=None, type=kind, capacity={"requestsPerMinute": 300})]
    assert run(streams, 320, resources=resources).report.estimate_error <= 0.15


@pytest.mark.parametrize(("light", "priority"), [("b", None), ("a-chat", "HIGH")])
def test_a_batch_on_slots_is_told_of_the_light_work_that_was_running_before_it(light, priority):
    streams = [jobs("a", count=400, fromMs=90_000), jobs(light, priority=priority, perSecond=1.4)]
    resources = [resource(slots=5, capacity={"estimatedLatencyMs": 1000})]
    assert run(streams, 220, 3, resources=resources).report.estimate_error <= 0.10


def test_the_wait_for_one_of_many_slots_is_that_for_the_first_to_end():
    """Such short waits are mostly chance, so no estimate of them comes within a tenth."""
    streams = [stream("a", 4000, "LOGNORMAL", perSecond=8.5)]
    assert run(streams, 150, resources=[resource(slots=36)]).report.estimate_error <= 0.5


@pytest.mark.parametrize("kind", ["API", "LLM"])
@pytest.mark.parametrize(("floods", "per_second"), [("ac", 1.45), ("acd", 1.1), ("acdef", 0.65)])
def test_light_work_within_its_share_hardly_waits_beside_several_floods(floods, per_second, kind):
    streams = [*(stream(name, 500, backlog=150) for name in floods), stream("b", 500, perSecond=per_second)]
    resources = [resource(slots=None, type=kind, capacity={"requestsPerMinute": 300})]
    *others, chat = run(streams, 150, 4, resources=resources).streams.values()
    assert (chat.wait_p95_ms <= 1000, chat.wait_p99_ms <= 3000) == (True, True), chat
    assert sum(each.started for each in others) >= 0.9 * (750 - chat.started)


@pytest.mark.parametrize("kind", ["API", "LLM"])
@pytest.mark.parametrize(
    ("percent", "per_second", "starts"), [(22, 1, 10), (28, 1, 8), (45, 0.4, 4), (60, 1, 4), (90, 1, 1)]
)
def test_large_requests_take_what_light_work_leaves_and_never_starve(percent, per_second, starts, kind):
    streams = [
        jobs("a", {"inputTokens": 2000 * percent}, backlog=3, fromMs=60_000),
        jobs("b", {"inputTokens": 900}, perSecond=per_second),
    ]
    resources = [resource(slots=None, type=kind, capacity={"tokensPerMinute": 200_000})]
    flood, chat = run(streams, 300, percent, resources=resources).streams.values()
    assert flood.started >= starts
    assert chat.wait_p95_ms <= 1000 or percent + 27 * per_second > 100


def test_ten_seconds_of_light_work_on_a_model_are_enough_for_a_batch_to_be_told_of_it():
    streams = [jobs("a", count=400, fromMs=10_000), jobs("b", perSecond=1.4)]
    resources = [resource(slots=None, type="LLM", capacity={"requestsPerMinute": 300})]
    assert (
        mean(run(streams, 130, seed, resources=resources).report.estimate_error for seed in (1, 2, 3)) <= 0.1
    )


def test_short_jobs_that_share_slots_with_long_ones_are_told_when_they_start():
    streams = [stream("a", 5000, "FIXED", backlog=30), stream("b", 1000, "FIXED", backlog=30)]
    assert run(streams, 200).report.estimate_error <= 0.1


@pytest.mark.parametrize("seed", [1, 2])
@pytest.mark.parametrize(
    ("per_minute", "flood", "reply_ms", "light_tokens"),
    [
        (270, {"backlog": 270}, 1000, 1000),
        (360, {"backlog": 12}, 200, 300),
        (700, {"backlog": 12, "fromMs": 10_000}, 5000, 1000),
        (700, {"backlog": 12, "fromMs": 10_000}, 200, 1000),
    ],
    ids=["from a cold start", "small calls", "lumps below the limit", "a flood that comes later"],
)
def test_light_work_at_three_tenths_of_a_model_hardly_waits(per_minute, flood, reply_ms, light_tokens, seed):
    streams = [
        stream("a", reply_ms, "FIXED", **flood),
        stream("b", 500, perSecond=0.3 * per_minute / 60 * 1000 / light_tokens),
    ]
    for each, tokens in zip(streams, (1000, light_tokens), strict=True):
        each["request"]["requirements"][0]["inputTokens"] = tokens
    resources = [resource(slots=None, type="LLM", capacity={"tokensPerMinute": 1000 * per_minute})]
    assert run(streams, 45, seed, resources=resources).streams["b"].wait_p95_ms <= 700


@pytest.mark.parametrize("seed", [1, 2])
def test_a_tenant_of_long_jobs_borrows_no_more_for_a_deadline_than_one_of_short_jobs(seed):
    streams = [
        stream("a", 20_000, "LOGNORMAL", perSecond=1, deadlineMs=120_000),
        stream("b", 2000, "LOGNORMAL", perSecond=10, deadlineMs=30_000),
    ]
    assert run(streams, 90, seed, resources=[resource(slots=20)]).api.shares["b"] >= 0.4


def test_light_work_that_has_become_a_backlog_is_counted_once_in_estimates():
    streams = [
        stream("a", 1000, "FIXED", backlog=60),
        stream("b", 1000, "FIXED", perSecond=4, untilMs=40_000),
        stream("b-batch", 1000, "FIXED", backlog=60, fromMs=40_000),
    ]
    assert (
        run(streams, 100, resources=[resource(capacity={"estimatedLatencyMs": 1000})]).report.estimate_error
        <= 0.1
    )


@pytest.mark.parametrize(
    ("urgency", "priority"), [("NORMAL", "NORMAL"), ("HIGH", "NORMAL"), ("CRITICAL", "LOW")]
)
def test_no_loan_of_a_flood_passes_light_work(urgency, priority):
    streams = [
        stream("a", 3000, "LOGNORMAL", backlog=200, priority=urgency, deadlineMs=120_000),
        stream("b", 300, "LOGNORMAL", perSecond=15, priority=priority),
    ]
    light = run(streams, 80, 7, resources=[resource(slots=30)]).streams["b"]
    assert (light.wait_p95_ms <= 1000, light.wait_p99_ms <= 3000) == (True, True), light


@pytest.mark.parametrize("stated_ms", [None, 5000, 600_000])
@pytest.mark.parametrize(("high_ms", "background_ms"), [(500, 5000), (5000, 500)])
def test_background_work_gets_its_part_of_slots_by_the_time_held(high_ms, background_ms, stated_ms):
    streams = [
        stream("a-high", high_ms, "FIXED", priority="HIGH", backlog=20),
        stream("a-background", background_ms, "FIXED", priority="BACKGROUND", backlog=10),
    ]
    streams[1]["request"]["requirements"][0]["estimatedDurationMs"] = stated_ms
    background = run(streams, 300, resources=[resource(slots=6)]).streams["a-background"]
    assert 0.05 <= background.started * background_ms / (6 * 300_000) <= 0.10


def test_the_size_of_less_urgent_requests_adds_nothing_to_an_estimate():
    streams = [
        jobs("a-high", {"inputTokens": 300}, priority="HIGH", backlog=40),
        jobs("a-background", {"inputTokens": 3000}, priority="BACKGROUND", backlog=10),
    ]
    resources = [resource(slots=None, type="LLM", capacity={"tokensPerMinute": 300_000})]
    assert run(streams, 60, resources=resources).report.estimate_error <= 0.1


@pytest.mark.parametrize("kind", ["API", "LLM"])
@pytest.mark.parametrize("limit", LIMITS)
@pytest.mark.parametrize(("priority", "backlog"), [("NORMAL", 4), ("BACKGROUND", 12)])
def test_a_short_backlog_that_passes_a_loan_gets_no_more_than_its_share(priority, backlog, limit, kind):
    capacity, amounts = LIMITS[limit]
    streams = [
        jobs("a", amounts, priority="HIGH", backlog=30),
        jobs("b", amounts, priority=priority, backlog=backlog),
    ]
    resources = [resource(slots=None, type=kind, capacity=capacity)]
    assert run(streams, 150, resources=resources, measureFromMs=50_000).api.shares["a"] >= 0.45


def test_estimates_know_how_far_a_loan_reaches():
    streams = [jobs("a", priority="HIGH", backlog=30), jobs("b", priority="BACKGROUND", backlog=30)]
    resources = [resource(slots=None, capacity={"requestsPerSecond": 17})]
    assert run(streams, 60, resources=resources).report.estimate_error <= 0.1


@pytest.mark.parametrize("seed", [1, 2])
@pytest.mark.parametrize(
    ("capacity", "light_ms", "per_second"),
    [({"maxConcurrency": 10}, 250, 11), ({"tokensPerMinute": 270_000}, 500, 2.7)],
    ids=["slots", "tokens"],
)
def test_light_work_catches_up_after_a_cold_start_beside_two_floods(capacity, light_ms, per_second, seed):
    streams = [
        *(stream(name, 1500, "LOGNORMAL", backlog=30, priority="CRITICAL") for name in "ac"),
        stream("b", light_ms, "LOGNORMAL", perSecond=per_second),
    ]
    for each, tokens in zip(streams, (1300, 1300, 450), strict=True):
        each["request"]["requirements"][0]["inputTokens"] = tokens
    light = run(streams, 40, seed, resources=[resource(slots=None, type="LLM", capacity=capacity)]).streams[
        "b"
    ]
    assert (light.wait_p95_ms <= 1000, light.wait_p99_ms <= 3000) == (True, True), light


def test_a_steady_stream_above_its_share_spends_its_savings_once():
    streams = [jobs("a", backlog=30), jobs("b", perSecond=4)]
    outcome = run(streams, 120, resources=[resource(slots=5)], measureFromMs=50_000)
    assert outcome.api.shares["b"] == pytest.approx(0.5, abs=0.03)


def test_large_background_requests_take_no_burst_while_urgent_work_waits():
    streams = [
        jobs("a-high", {"inputTokens": 600}, priority="HIGH", backlog=40),
        jobs("a-background", {"inputTokens": 9000}, priority="BACKGROUND", backlog=20),
    ]
    resources = [resource(slots=None, type="LLM", capacity={"tokensPerMinute": 200_000})]
    high, background = run(streams, 120, resources=resources).streams.values()
    assert 0.05 <= 15 * background.started / (high.started + 15 * background.started) <= 0.12
    assert high.wait_max_ms <= 12_000


def test_a_few_callers_in_a_loop_do_not_keep_the_headway_that_a_flood_leaves():
    streams = [stream("a", 500, backlog=100), stream("b", 500, backlog=2, fromMs=20_000)]
    resources = [resource(slots=None, capacity={"requestsPerMinute": 300})]
    outcome = run(streams, 480, resources=resources, weights={"a": 9}, measureFromMs=180_000)
    assert outcome.api.shares["b"] == pytest.approx(0.1, abs=0.03)


def test_a_chat_hardly_waits_beside_its_own_tenants_batch_and_anothers():
    streams = [
        jobs("a", backlog=60),
        jobs("b", backlog=60, priority="BACKGROUND"),
        jobs("b-chat", perSecond=1.05),
    ]
    resources = [resource(slots=None, type="LLM", capacity={"requestsPerMinute": 210})]
    outcome = run(streams, 300, 5, resources=resources)
    assert outcome.streams["b-chat"].wait_p95_ms <= 700
    assert outcome.api.shares["a"] == pytest.approx(0.5, abs=0.02)


def test_a_short_background_backlog_does_not_pass_light_work():
    streams = [
        stream("a", 3000, "LOGNORMAL", backlog=60, priority="BACKGROUND"),
        stream("b", 3000, "LOGNORMAL", perSecond=1, fromMs=15_000),
    ]
    assert run(streams, 90, 2, resources=[resource(slots=30)]).streams["b"].wait_p95_ms <= 500


@pytest.mark.parametrize("limit", ["slots", "requests"])
@pytest.mark.parametrize(
    ("others", "own"),
    [
        ({"request": {"userId": "bo"}}, {"request": {"userId": "ana"}}),
        ({"priority": "HIGH"}, {"priority": "LOW"}),
    ],
    ids=["another user", "more urgent"],
)
def test_an_estimate_allows_for_its_own_tenants_work_that_keeps_coming(limit, others, own, told):
    streams = [jobs("a-others", backlog=15, **others), jobs("a-own", backlog=40, **own)]
    run(streams, 500, resources=[resource(slots=None, type="LLM", capacity=LIMITS[limit][0])])
    assert median(abs(expected - real) / real for expected, real in told["a-own"]) <= 0.10


def test_one_long_job_beside_endless_urgent_work_is_queued_and_ages():
    long = stream("a-long", 60_000, "FIXED", priority="BACKGROUND", count=1, fromMs=100_000)
    long["request"]["requirements"][0]["estimatedDurationMs"] = 600_000
    outcome = run([jobs("a", priority="HIGH", backlog=20), long], 250, resources=[resource(slots=5)])
    assert outcome.streams["a-long"].started == 1


def test_a_short_wait_beside_light_work_is_not_told_as_the_wait_for_all_its_slots(told):
    streams = [
        stream("a", 4000, "LOGNORMAL", perSecond=5.3, priority="LOW"),
        stream("b", 4000, "LOGNORMAL", perSecond=3),
    ]
    run(streams, 200, resources=[resource(slots=40)])
    expected, real = zip(*told["a"], strict=True)
    assert median(expected) == pytest.approx(median(real), rel=0.5)


def test_light_work_is_not_told_to_wait_for_a_flood_that_it_will_pass(told):
    streams = [
        stream("a", 4000, "LOGNORMAL", backlog=300, priority="LOW", fromMs=10_000),
        stream("a-steady", 4000, "LOGNORMAL", perSecond=3),
        stream("b", 4000, "LOGNORMAL", perSecond=1),
    ]
    run(streams, 200, resources=[resource(slots=40)])
    assert mean(expected > 2500 for expected, _ in told["b"]) < 0.03
