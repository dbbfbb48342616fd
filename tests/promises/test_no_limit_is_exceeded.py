"""No enforced limit is exceeded at any grant, however many processes serve."""

import threading
import time
from collections import Counter
from datetime import timedelta

import pytest

from tests.promises.scenario import await_blocked_turns, budget, head_locked, money, resource, set_up
from tests.support.clock import StoppedClock
from tests.support.http import read_reply
from tests.support.waiting import all_at_once


def hold_100_against_a_budget_of_10(stack):
    callers = set_up(stack, budgets=[budget(10)])
    request = {"requirements": [{"resourceId": "api"}]}
    with head_locked(stack):  # so that both processes are sure to be in a turn at the same moment
        calls = [callers[number % 2].send("POST", "/api/v1/admissions", request) for number in range(100)]
        await_blocked_turns(stack, 2)
    replies = [read_reply(call) for call in calls]

    decisions = Counter(reply.json.get("decision") for reply in replies)
    assert decisions["ADMIT"] <= 10, "overshoot"
    assert decisions == {"ADMIT": 10, "QUEUE": 90}
    assert [money(api) for api in callers] == [(0, 10), (0, 10)]
    assert callers[0].resource("api")["inUse"] == 10


def test_a_budget_of_10_admits_10_of_100_simultaneous_holds(stack):
    hold_100_against_a_budget_of_10(stack)


@pytest.mark.parametrize("guard", ["lock", "catching-up"])
def test_control_it_overshoots(without, guard):
    stack = without(guard)
    # A second guard: two turns that ran side by side would number their records alike, and one would fail.
    steps = stack.sql("SELECT relid::text FROM pg_partition_tree('admission_steps') WHERE isleaf")
    for (table,) in [*steps, ("admission_checks_loose",)]:
        stack.sql(f"ALTER TABLE {table} DROP CONSTRAINT {table}_pkey")
    with pytest.raises(AssertionError, match="overshoot"):
        hold_100_against_a_budget_of_10(stack)


class Upstream:
    """Counts its own callers."""

    def __init__(self, expected_peak):
        self.peak = self.served = self._inside = 0
        self._expected_peak = expected_peak
        self._changed = threading.Condition()

    def call(self):
        with self._changed:
            self._inside += 1
            self.peak = max(self.peak, self._inside)
            self._changed.notify_all()
            # However slow the machine, the first callers stay until the limit has been reached.
            self._changed.wait_for(lambda: self.peak >= self._expected_peak, timeout=20)
        time.sleep(0.03)
        with self._changed:
            self._inside -= 1
            self.served += 1


def work(api, upstream, width=1):
    admission = api.admit(requirements=[{"resourceId": "api", "concurrency": width}], waitMs=25_000)
    assert admission["decision"] == "ADMIT"
    upstream.call()
    assert api.act(admission, "complete")["state"] == "COMPLETED"


def test_an_upstream_limited_to_5_never_sees_6_through_four_processes(new_stack):
    callers = set_up(new_stack(web=4), resource(maxConcurrency=5))
    upstream = Upstream(expected_peak=5)
    all_at_once(40, lambda number: [work(callers[number % 4], upstream) for _ in range(3)])
    assert (upstream.peak, upstream.served) == (5, 120)


def test_requests_of_width_3_go_through_6_slots_two_at_a_time(stack):
    callers = set_up(stack, resource(maxConcurrency=6))
    upstream = Upstream(expected_peak=2)
    all_at_once(10, lambda number: work(callers[number % 2], upstream, width=3))
    assert (upstream.peak, upstream.served) == (2, 10)


def test_a_spent_budget_stays_spent_with_a_new_key_and_an_edited_tenant(stack):
    old, _ = set_up(stack, budgets=[budget(1)])
    old.act(old.admit("api"), "complete")
    stack.command("key", "revoke", old.key)
    stack.apply({"tenants": [{"id": "acme", "weight": 7}]})
    for api in stack.callers(stack.key("acme")):
        assert api.admit("api")["reason"] == "BUDGET_EXCEEDED"
    assert old.admit("api").status == 401


def test_no_sliding_window_is_over_the_rate_and_the_long_run_reaches_it(stack):
    clock = StoppedClock(stack, "2090-06-15T12:00:00.850Z")  # a fixed window would turn just after the burst
    callers = set_up(stack, resource(requestsPerSecond=6))
    grants = []
    for step in range(100):
        for api in (callers[step % 2], callers[1 - step % 2]):
            if api.admit("api", maxWaitMs=0)["decision"] == "ADMIT":
                grants.append(clock.now)
        clock.advance(milliseconds=50)

    second = timedelta(seconds=1)
    assert max(sum(start <= at < start + second for at in grants) for start in grants) == 6
    assert len(grants) == 5 * 6
