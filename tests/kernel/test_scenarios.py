"""A bad day, one mishap at a time: what it touches moves, waits or is told why, and the rest goes on."""

import pytest

from tests.kernel.desk import MINUTE, SECOND, resource
from tests.kernel.health.orders import order


@pytest.fixture
def desk(new_desk):
    """An agent calls an API, which needs a database and has a stand-in. `other` needs none of them."""
    patient = {"timeoutMs": SECOND}
    return new_desk(
        resources=[
            resource("agent", "AGENT", slots=4, depends_on=["api"]),
            resource(
                "api",
                slots=2,
                depends_on=["db"],
                fallback={"pool": "spare"},
                health=patient,
                queue={"maxDepth": 3},
            ),
            resource("db", "DATABASE", slots=8, health=patient, adaptive=True),
            resource("internal", slots=2),
            resource("model", "LLM", cost={"perRequest": "0.40"}),
            resource("broker", "QUEUE"),
            resource("other"),
        ],
        pools=[{"id": "spare", "resources": ["internal"]}],
        quotas=[{"id": "daily", "tenant": "*", "resource": "internal", "limit": 10, "period": "DAY"}],
        budgets=[{"id": "cap", "tenant": "*", "resource": "model", "limit": "1.00", "period": "DAY"}],
    )


@pytest.fixture(autouse=True)
def unrelated_work_goes_on(desk):
    yield
    assert desk.ask("other").decision == "ADMIT"


def said(answer):
    return answer.decision, answer.reason, answer.limited_by and answer.limited_by.id


def taken(answer):
    return {grant.resource_id for grant in answer.grants}


def test_saturation(desk):
    first, _second, third = desk.ask_many(3, "api")
    assert said(third) == ("QUEUE", "RESOURCE_SATURATED", "api")
    assert (desk.state("api").status, desk.state("api").pressure) == ("SATURATED", 1)
    desk.complete(first)
    assert desk.wait(third).decision == "ADMIT"


def test_queue_overflow(desk):
    *_taken, extra = desk.ask_many(2 + 3 + 1, "api")
    assert said(extra) == ("DEFER", "QUEUE_FULL", "api")
    assert (extra.retryable, extra.preserved, desk.state("api").queue_depth) == (True, False, 3)


def test_quota_exceeded(desk):
    for _ in range(10):
        desk.run("internal")
    refused = desk.ask("internal")
    assert said(refused) == ("DEFER", "QUOTA_EXCEEDED", "daily")
    assert desk.ask("internal", tenant="globex").decision == "ADMIT"
    desk.pass_time(refused.retry_after_ms)
    assert desk.ask("internal").decision == "ADMIT"


def test_budget_exhausted(desk):
    desk.run("model"), desk.run("model")
    assert said(desk.ask("model")) == ("DEFER", "BUDGET_EXCEEDED", "cap")
    assert desk.ask("model", tenant="globex").decision == "ADMIT"


def test_failover(desk):
    desk.edit("resources", "api", capacity={"maxConcurrency": 0})
    assert taken(desk.ask("api")) == {"internal"}
    desk.edit("resources", "api", capacity={"maxConcurrency": 2})
    assert taken(desk.ask("api")) == {"api", "db"}


def test_reservations_in_opposite_orders_do_not_deadlock(desk):
    running = [desk.ask(each, concurrency=2) for each in ("api", "internal")]
    first, second = desk.ask("api", "internal", concurrency=2), desk.ask("internal", "api", concurrency=2)
    for each in running:
        desk.complete(each)
    desk.complete(desk.wait(first))
    assert desk.wait(second).decision == "ADMIT"


def test_parents_that_each_need_what_the_other_holds_do_not_deadlock(desk):
    one, two = desk.ask("api", concurrency=2), desk.ask("internal", concurrency=2)
    waiting, refused = desk.ask("internal", parent_id=one), desk.ask("api", parent_id=two)
    assert (waiting.decision, refused.reason) == ("QUEUE", "RESERVATION_FAILED")
    desk.complete(two)
    assert desk.wait(waiting).decision == "ADMIT"


def test_api_latency_spike(desk):
    for _ in range(3):
        desk.run("api", taking=2 * SECOND)
    assert (desk.state("api").status, desk.state("api").circuit) == ("DEGRADED", "CLOSED")
    assert desk.ask("api", deadline=desk.now + SECOND).reason == "DEADLINE_EXCEEDED"
    desk.pass_time(2 * MINUTE)
    for _ in range(10):
        desk.run("api", taking=100)
    assert desk.state("api").status == "AVAILABLE"


def test_api_outage(desk):
    for _ in range(5):
        desk.run("api", outcome="FAILURE")
    assert (desk.state("api").circuit, taken(desk.ask("api"))) == ("OPEN", {"internal"})
    assert desk.ask("db").decision == "ADMIT"
    desk.pass_time(30 * SECOND)
    probe = desk.ask("api")
    assert (taken(probe), taken(desk.ask("api"))) == ({"api", "db"}, {"internal"})
    desk.complete(probe)
    assert desk.state("api").circuit == "CLOSED"


def test_agent_outage(desk):
    order(desk, "heartbeat", "agent", ttlMs=5 * SECOND)
    held = desk.ask("agent", lease_ms=5 * SECOND)
    desk.pass_time(5 * SECOND)
    waiter = desk.ask("agent")
    assert (waiter.state, desk.read(held).state) == ("WAITING_RESOURCE", "LEASE_EXPIRED")
    assert desk.state("api").in_use == 0
    assert desk.ask("agent", retry_of=held).reason == "OUTCOME_UNKNOWN"
    order(desk, "heartbeat", "agent")
    assert desk.wait(waiter).decision == "ADMIT"


def test_database_slowdown(desk):
    for _ in range(5):
        desk.run("db", taking=2 * SECOND)
    assert desk.limits("db")["maxConcurrency"].limit < 4
    assert (desk.state("agent").status, desk.state("agent").bottleneck) == ("DEGRADED", "db")
    assert desk.ask_many(4, "db")[-1].reason == "RESOURCE_SATURATED"


def test_queue_failure(desk):
    order(desk, "heartbeat", "broker", status="UNAVAILABLE")
    waiters = desk.ask_many(3, "broker", "model")[:2]
    assert {each.state for each in waiters} == {"WAITING_RESOURCE"}
    assert desk.balance("cap").reserved == 0
    order(desk, "heartbeat", "broker")
    assert [desk.wait(each).decision for each in waiters] == ["ADMIT", "ADMIT"]


def test_rate_limit(desk):
    desk.complete(desk.ask("model"), "RATE_LIMITED", retry_after_ms=20 * SECOND)
    waiter = desk.ask("model")
    assert desk.since_start(waiter.estimated_start_at) == 20 * SECOND
    desk.pass_time(20 * SECOND - 1)
    assert not desk.is_granted(waiter)
    desk.pass_time(1)
    assert desk.is_granted(waiter)


def test_budget_exhaustion_under_running_work(desk):
    first, second, waiter = desk.ask_many(3, "model")
    assert said(waiter) == ("QUEUE", "BUDGET_HELD", "cap")
    desk.complete(first, usage={"resourceId": "model", "cost": "0.90"})
    assert said(desk.read(waiter)) == ("DEFER", "BUDGET_EXCEEDED", "cap")
    desk.complete(second)
    assert desk.balance("cap").consumed == 1_300_000_000


def test_resource_disappearance(desk):
    desk.edit("resources", "broker", capacity={"maxConcurrency": 1})
    running, waiter = desk.ask_many(2, "broker")
    desk.retire("resources", "broker")
    assert said(desk.read(waiter))[:2] == ("REJECT", "RESOURCE_RETIRED")
    assert desk.complete(running).state == "COMPLETED"
