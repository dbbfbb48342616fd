"""Servers and processes come and go; limits, leases and the queue stay."""

import time
from contextlib import ExitStack

import pytest
import redis

from capacity_platform.processes import wait_until
from tests.promises.scenario import await_blocked_turns, budget, head_locked, resource, set_up
from tests.support.clock import StoppedClock
from tests.support.http import read_reply
from tests.support.stack import frozen, kill
from tests.support.waiting import eventually


def flush(stack):
    with redis.Redis.from_url(stack.folder.redis_url()) as client:
        client.flushall()


@pytest.mark.parametrize(
    "mishap",
    [flush, lambda stack: kill(stack.redis), lambda stack: stack.redis.start()],
    ids=["flushed", "stopped", "restarted"],
)
def test_limits_hold_and_waiters_wake_whatever_happens_to_redis(stack, mishap):
    api, other = set_up(
        stack, resource(), resource("narrow", maxConcurrency=1), budgets=[budget(1, resource="api")]
    )
    api.act(api.admit("api"), "complete")
    running = api.admit("narrow")
    poll = other.send(
        "POST", "/api/v1/admissions", {"requirements": [{"resourceId": "narrow"}], "waitMs": 60_000}
    )
    eventually(lambda: api.resource("narrow")["queueDepth"] == 1)

    mishap(stack)
    api.act(running, "complete")
    assert read_reply(poll)["decision"] == "ADMIT"
    for each in (api, other):
        assert each.admit("api")["reason"] == "BUDGET_EXCEEDED"
        assert each.get("/readyz").status == 200


def test_work_waiting_on_a_rate_drains_in_order_after_everything_restarts(stack):
    clock = StoppedClock(stack)
    callers = set_up(stack, resource(requestsPerMinute=1) | {"queue": {"maxWaitMs": 3_600_000}})
    _, *waiters = [callers[number % 2].admit("api") for number in range(6)]
    for process in (stack.postgresql, stack.redis, *stack.web):
        kill(process)
        process.start()
    stack.await_ready()

    for served in range(len(waiters) + 1):
        started = [callers[served % 2].act(each, "wait", waitMs=0)["decision"] != "QUEUE" for each in waiters]
        assert started == [True] * served + [False] * (len(waiters) - served)
        clock.advance(seconds=62)


def lose_the_database_for_longer_than_a_lease(stack):
    api, other = set_up(stack, resource(maxConcurrency=1))
    holder, waiter = api.admit("api", leaseMs=2500), other.admit("api")

    stack.postgresql.stop()
    assert api.act(holder, "renew").status == other.get("/readyz").status == 503
    assert api.get("/healthz").status == 200
    time.sleep(2.5)
    stack.postgresql.start()

    assert other.act(waiter, "wait", waitMs=0)["decision"] == "QUEUE", "given away"
    assert api.act(holder, "renew", leaseMs=60_000)["decision"] == "ADMIT"


def test_a_lease_survives_an_outage_longer_than_itself(stack):
    lose_the_database_for_longer_than_a_lease(stack)


def test_control_the_slot_is_given_away(without):
    with pytest.raises(AssertionError, match="given away"):
        lose_the_database_for_longer_than_a_lease(without("grace"))


def test_others_go_on_when_a_process_is_frozen_in_mid_turn(stack):
    victim, other = set_up(stack, resource(maxConcurrency=1))
    request = {"requirements": [{"resourceId": "api"}], "idempotencyKey": "frozen"}
    holders = "SELECT FROM pg_stat_activity WHERE datname = %s AND state = 'idle in transaction'"

    def freeze_with_the_lock():
        """It is frozen while it waits for the lock, which it then gets; unless that wait ran out first."""
        thaw.close()
        with head_locked(stack):
            calls.append(victim.send("POST", "/api/v1/admissions", request))
            await_blocked_turns(stack, 1)
            thaw.enter_context(frozen(stack.web[0]))
        return wait_until(lambda: stack.sql(holders, [stack.database]), 1)

    calls = []
    with ExitStack() as thaw:
        eventually(freeze_with_the_lock)
        assert other.admit("api")["decision"] == "ADMIT"

    # It wakes with a view in which the slot is free, and must not act on it.
    assert "ADMIT" not in [read_reply(call).json.get("decision") for call in calls]
    assert victim.post("/api/v1/admissions", request)["decision"] == "QUEUE"
