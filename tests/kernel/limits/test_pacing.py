"""Bursts, pacing and the reserve of a rate."""

import pytest

from tests.kernel.desk import HOUR, MINUTE, SECOND, resource


def admitted(answers):
    return sum(each.decision == "ADMIT" for each in answers)


@pytest.mark.parametrize(
    ("kind", "capacity", "fields", "burst"),
    [
        ("API", {"requestsPerMinute": 30}, {}, 18),
        ("API", {"requestsPerHour": 10}, {}, 10),
        ("API", {"requestsPerSecond": 20}, {}, 20),
        ("API", {"requestsPerMinute": 30}, {"burstPercent": 20}, 6),
        ("LLM", {"requestsPerMinute": 600}, {}, 10),
        ("LLM", {"requestsPerMinute": 10}, {}, 10),
        ("LLM", {"requestsPerMinute": 30}, {"burstPercent": 100}, 30),
    ],
)
def test_a_lone_caller_gets_the_burst_at_once(new_desk, kind, capacity, fields, burst):
    desk = new_desk(resources=[resource(type=kind, capacity=capacity, **fields)])
    assert admitted(desk.ask_many(burst + 2, "api")) == burst


def test_a_few_large_prompts_on_an_idle_model_do_not_wait(new_desk):
    desk = new_desk(resources=[resource(type="LLM", capacity={"tokensPerMinute": 30_000})])
    assert admitted(desk.ask_many(5, "api", input_tokens=5000)) == 4


@pytest.mark.parametrize("newcomer", [{"tenant": "globex"}, {"priority": "HIGH"}, {"user_id": "bo"}])
def test_a_newcomer_starts_within_one_spacing_after_a_burst_on_an_hourly_rate(new_desk, newcomer):
    desk = new_desk(resources=[resource(capacity={"requestsPerHour": 40})])
    assert admitted(desk.ask_many(30, "api", user_id="ana", lease_ms=HOUR)) == 24
    desk.pass_time(SECOND)
    assert desk.ask("api", user_id="ana").decision != "ADMIT"
    answer = desk.ask("api", **{"user_id": "ana"} | newcomer)
    desk.pass_time(HOUR // 40)
    assert answer.decision == "ADMIT" or desk.records_of(answer)[1].action == "grant"


def starts_ms(desk, answers):
    return sorted(desk.stored(each).started_at - desk.started_at for each in answers)


def burst_of(desk, calls):
    """Those that start at once have their replies after 0.3 s."""
    answers = desk.ask_many(calls, "api", estimated_duration_ms=300)
    desk.attend(*answers)
    desk.pass_time(300)
    for each in answers[: admitted(answers)]:
        desk.complete(each)
    return answers


def test_a_model_never_gets_more_than_a_seconds_worth_in_a_second(new_desk):
    desk = new_desk(resources=[resource(type="LLM", capacity={"requestsPerMinute": 600})])
    answers = burst_of(desk, 60)
    desk.pass_time(7 * SECOND)
    starts = starts_ms(desk, answers)
    assert min(later - earlier for earlier, later in zip(starts, starts[10:], strict=False)) > SECOND
    assert starts[0] == 0 < starts[-1] <= 6200
    for answer, start in zip(answers[10:], starts[10:], strict=True):
        assert desk.since_start(answer.estimated_start_at) == pytest.approx(start, rel=0.02)


@pytest.mark.parametrize(("a_second", "calls"), [(10, 60), (10, 30), (4, 24), (4, 60)])
def test_a_burst_suits_a_provider_that_counts_by_the_second_though_its_first_calls_are_late(
    new_desk, a_second, calls
):
    desk = new_desk(resources=[resource(type="LLM", capacity={"requestsPerMinute": 60 * a_second})])
    answers = burst_of(desk, calls)
    desk.pass_time(20 * SECOND)
    starts = starts_ms(desk, answers)
    arrivals = [start or 300 for start in starts]
    assert min(b - a for a, b in zip(arrivals, arrivals[a_second:], strict=False)) > SECOND
    assert starts[-1] <= 1.25 * (calls // a_second - 1) * SECOND
    for answer, start in zip(answers[a_second:], starts[a_second:], strict=True):
        assert desk.since_start(answer.estimated_start_at) == pytest.approx(start, rel=0.05)


def test_tokens_that_were_not_used_are_paced_no_longer(new_desk):
    desk = new_desk(resources=[resource(type="LLM", capacity={"tokensPerMinute": 60_000})])
    first, second = desk.ask_many(2, "api", input_tokens=1000)
    assert not desk.is_granted(second)
    desk.complete(first, usage={"input_tokens": 100})
    desk.pass_time(SECOND // 4)
    assert desk.is_granted(second)


def test_one_long_reply_on_an_idle_model_delays_nobody(new_desk):
    desk = new_desk(resources=[resource(type="LLM", capacity={"tokensPerMinute": 100_000})])
    desk.run("api", output_tokens=4096, usage={"output_tokens": 60_000})
    for _ in range(10):
        desk.run("api", output_tokens=4096, usage={"output_tokens": 13}, taking=20)


def test_a_higher_limit_quickens_the_pace_at_once(new_desk):
    desk = new_desk(resources=[resource(type="LLM", capacity={"requestsPerMinute": 12})])
    _, waiter = desk.ask_many(2, "api")
    desk.pass_time(SECOND)
    assert not desk.is_granted(waiter)
    desk.edit("resources", "api", capacity={"requestsPerMinute": 6000})
    assert desk.is_granted(waiter)


@pytest.mark.parametrize(
    ("capacity", "reserved"),
    [({"requestsPerMinute": 10}, 2), ({"requestsPerMinute": 10, "maxConcurrency": 50}, 10)],
)
def test_part_of_a_rate_is_kept_for_critical_work(new_desk, capacity, reserved):
    desk = new_desk(resources=[resource(capacity=capacity, reserved_for_critical=reserved)])
    assert admitted(desk.ask_many(10, "api", priority="HIGH")) == 8
    assert admitted(desk.ask_many(3, "api", priority="CRITICAL")) == 2


def test_the_reserve_is_not_paced_behind_a_flood(new_desk):
    desk = new_desk(resources=[resource(capacity={"requestsPerMinute": 30}, reserved_for_critical=10)])
    desk.attend(*desk.ask_many(40, "api"))
    desk.pass_time(MINUTE // 2 + 500)
    assert admitted(desk.ask_many(10, "api", priority="CRITICAL", tenant="globex")) == 10


@pytest.mark.parametrize(("before", "after"), [("API", "LLM"), ("LLM", "API")])
def test_a_rate_keeps_its_count_when_its_resource_changes_type(new_desk, before, after):
    desk = new_desk(resources=[resource(type=before, capacity={"requestsPerMinute": 3})])
    assert admitted(desk.ask_many(3, "api")) == 3
    desk.configure(
        desk.configuration | {"resources": [resource(type=after, capacity={"requestsPerMinute": 3})]}
    )
    assert desk.ask("api").decision == "QUEUE"
