"""When work will start, and whether it can still be in time."""

import pytest

from tests.kernel.desk import HOUR, MINUTE, SECOND, need, resource


@pytest.fixture
def desk(new_desk):
    return new_desk(
        resources=[resource(slots=1, capacity={"estimatedLatencyMs": 10 * SECOND}), resource("db")]
    )


def promise(desk, answer):
    times = (answer.estimated_start_at, answer.estimated_completion_at)
    return answer.queue_position, *(round(desk.since_start(each) / SECOND) for each in times)


def test_a_waiter_is_told_its_place_start_and_completion(desk):
    _, *waiters = desk.ask_many(4, "api")
    assert [promise(desk, each) for each in waiters] == [(1, 10, 20), (2, 20, 30), (3, 30, 40)]


def test_an_estimate_follows_the_queue(desk):
    _, first, second = desk.ask_many(3, "api")
    assert promise(desk, desk.ask("api", priority="HIGH")) == (1, 10, 20)
    assert promise(desk, desk.read(second)) == (3, 30, 40)
    desk.cancel(first)
    assert promise(desk, desk.read(second)) == (2, 20, 30)


def test_another_tenants_backlog_is_not_counted_as_ahead(desk):
    desk.ask_many(10, "api")
    assert desk.ask("api", tenant="globex").queue_position <= 2


def test_slots_serve_side_by_side(desk):
    desk.edit("resources", "api", capacity={"maxConcurrency": 2, "estimatedLatencyMs": 10 * SECOND})
    assert [promise(desk, each)[1] for each in desk.ask_many(6, "api")[2:]] == [10, 10, 20, 20]


def test_a_rate_is_counted(desk):
    desk.edit("resources", "api", capacity={"requestsPerMinute": 2, "estimatedLatencyMs": SECOND})
    assert [promise(desk, each)[1] for each in desk.ask_many(5, "api")[2:]] == [62, 62, 123]


def test_durations_are_learned_from_completions(desk):
    for _ in range(5):
        desk.run("api", taking=2 * SECOND)
    assert promise(desk, desk.ask_many(2, "api")[1]) == (1, 12, 14)


def test_quick_failures_teach_nothing_about_duration(desk):
    for _ in range(4):
        desk.run("api", outcome="CALLER_ERROR")
    assert promise(desk, desk.ask_many(2, "api")[1]) == (1, 10, 20)


def test_with_no_duration_known_nothing_is_guessed(new_desk):
    desk = new_desk(resources=[resource(slots=1)])
    _, waiter = desk.ask_many(2, "api", deadline=desk.now + 50)
    assert (waiter.decision, waiter.queue_position, waiter.estimated_start_at) == ("QUEUE", 1, None)
    desk.pass_time(51)
    assert (desk.read(waiter).state, desk.read(waiter).reason) == ("EXPIRED", "DEADLINE_EXCEEDED")


@pytest.mark.parametrize("field", ["deadline", "maxLatencyMs"])
@pytest.mark.parametrize(
    ("running", "within_ms", "decision"),
    [(0, 10_001, "REJECT"), (0, 12_000, "ADMIT"), (1, 20_001, "REJECT"), (1, 22_000, "QUEUE")],
)
def test_wait_duration_and_margin_must_fit_before_the_deadline(desk, field, running, within_ms, decision):
    desk.ask_many(running, "api")
    answer = desk.ask("api", **{field: within_ms + (desk.now if field == "deadline" else 0)})
    assert answer.decision == decision
    assert (answer.reason == "DEADLINE_EXCEEDED") == (decision == "REJECT")


def test_a_deadline_in_the_past_is_rejected(desk):
    assert desk.ask("db", deadline=desk.now - 1).reason == "DEADLINE_EXCEEDED"


def test_a_waiter_ends_as_soon_as_it_could_no_longer_finish(desk):
    _, waiter = desk.ask("api"), desk.ask("api", deadline=desk.now + 30 * SECOND)
    desk.pass_time(10 * SECOND)
    assert desk.read(waiter).state == "QUEUED"
    desk.pass_time(10 * SECOND)
    assert (desk.read(waiter).state, desk.read(waiter).reason) == ("EXPIRED", "DEADLINE_EXCEEDED")


def test_a_waiter_that_urgent_work_has_pushed_past_its_deadline_ends_early(desk):
    _, waiter = desk.ask("api"), desk.ask("api", deadline=desk.now + MINUTE)
    desk.ask_many(12, "api", priority="CRITICAL")
    desk.pass_time(15 * SECOND)
    assert desk.read(waiter).reason == "DEADLINE_EXCEEDED"


def test_work_is_not_told_to_retry_after_its_deadline(desk):
    desk.edit("quotas", "cap", limit=1, period="DAY")
    desk.run("db")
    answer = desk.ask("db", deadline=desk.now + HOUR)
    assert (answer.decision, answer.reason, answer.retryable) == ("REJECT", "DEADLINE_EXCEEDED", False)


def test_a_requests_max_wait_is_compared_with_its_estimate(desk):
    desk.ask("api")
    deferred = desk.ask("api", max_wait_ms=9 * SECOND)
    assert (deferred.decision, deferred.retry_after_ms >= 10 * SECOND) == ("DEFER", True)
    assert desk.ask("api", max_wait_ms=11 * SECOND).decision == "QUEUE"


def test_max_cost_rejects_what_is_required_and_omits_what_is_optional(desk):
    assert desk.ask("db", cost="2.01", max_cost="2").reason == "MAX_COST_EXCEEDED"
    answer = desk.ask(
        requirements=[need("db", cost="2"), need("api", cost="1", required=False)], max_cost="2"
    )
    assert (answer.decision, answer.omitted) == ("ADMIT", ("api",))


def test_max_cost_binds_a_waiter_whose_price_rises(desk):
    holder, waiter = desk.ask_many(2, "api", max_cost="1")
    desk.edit("resources", "api", cost={"perRequest": "5"})
    desk.complete(holder)
    assert desk.wait(waiter).reason == "MAX_COST_EXCEEDED"


def test_a_dry_run_counts_the_waiters_that_have_aged_past_it(desk):
    desk.edit("resources", "api", queue={"agingMs": 3 * SECOND})
    desk.ask("api")
    desk.ask("api", priority="LOW")
    desk.pass_time(4 * SECOND)
    assert desk.dry_run("api").queue_position == desk.ask("api").queue_position == 2


@pytest.mark.parametrize("shared", [{"maxConcurrency": 10}, {"requestsPerMinute": 10}, {"dailyLimit": 10}])
def test_work_that_waits_for_another_resource_is_not_ahead_at_a_limit_that_both_need(desk, shared):
    desk.edit("resources", "db", capacity=shared)
    desk.edit("resources", "down", type="API", capacity={"maxConcurrency": 0, "estimatedLatencyMs": HOUR})
    desk.ask_many(60, "down", "db")
    _, *waiters = desk.ask_many(3, "api", "db")
    assert [each.decision for each in waiters] == ["QUEUE", "QUEUE"]
    assert [promise(desk, each) for each in waiters] == [(1, 10, 20), (2, 20, 30)]


@pytest.mark.parametrize("reviewing", ["acme", "globex"])
def test_a_backlog_of_reviews_neither_delays_nor_sheds_work_on_a_resource_that_they_also_need(
    desk, reviewing
):
    desk.edit("resources", "api", capacity={"maxConcurrency": 2, "estimatedLatencyMs": 10 * SECOND})
    desk.edit("resources", "people", type="HUMAN", capacity={"maxConcurrency": 1, "estimatedLatencyMs": HOUR})
    desk.ask_many(40, "people", "api", tenant=reviewing)
    _, waiter = desk.ask_many(2, "api")
    assert promise(desk, waiter) == (1, 10, 20)
    desk.pass_time(3 * SECOND)
    assert desk.state("api").band == "NORMAL"


@pytest.mark.parametrize(("first_ms", "decision"), [(200, "ADMIT"), (20 * SECOND, "REJECT")])
def test_a_free_slot_is_refused_for_a_deadline_only_if_such_work_is_always_too_long(desk, first_ms, decision):
    for taking in (first_ms, first_ms, 20 * SECOND, 20 * SECOND):
        desk.run("db", taking=taking)
    assert desk.ask("db", max_latency_ms=3 * SECOND).decision == decision
