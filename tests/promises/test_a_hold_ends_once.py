"""A hold ends once. Repeating any call has no second effect."""

import pytest

from tests.promises.scenario import budget, costing, money, resource, set_up, steps
from tests.support.clock import StoppedClock
from tests.support.waiting import all_at_once


def complete_20_times_at_once(stack):
    callers = set_up(stack, resource(maxConcurrency=1), budgets=[budget(100)])
    running, *_ = [callers[0].admit("api") for _ in range(3)]
    replies = all_at_once(20, lambda number: callers[number % 2].act(running, "complete", usage=costing(3)))

    assert {reply["state"] for reply in replies} == {"COMPLETED"}
    assert steps(stack, running) == ["admit", "complete"], "a second effect"
    assert stack.stored_states() == ["COMPLETED", "OFFERED", "QUEUED"]
    assert money(callers[1]) == (3, 1)


def test_20_simultaneous_completions_have_one_effect(stack):
    complete_20_times_at_once(stack)


def test_control_completions_repeat(without):
    with pytest.raises(AssertionError, match="a second effect"):
        complete_20_times_at_once(without("remembering-reports"))


def ask_20_times_at_once(stack):
    callers = set_up(stack, budgets=[budget(100)])
    replies = all_at_once(20, lambda number: callers[number % 2].admit("api", idempotencyKey="permit-17"))

    assert stack.stored_states() == ["ADMITTED"], "a second effect"
    assert len({reply["admissionId"] for reply in replies}) == 1
    assert [reply["replayed"] for reply in replies].count(False) == 1
    assert money(callers[0]) == (0, 1)


def test_20_simultaneous_requests_with_one_key_hold_once(stack):
    ask_20_times_at_once(stack)


def test_control_requests_repeat(without):
    stack = without("idempotency-keys")
    stack.sql("DROP INDEX admission_key_once")  # a second guard, which would fail the turn
    with pytest.raises(AssertionError, match="a second effect"):
        ask_20_times_at_once(stack)


def test_cancel_and_reconcile_repeat_harmlessly(stack):
    callers = set_up(stack, budgets=[budget(100)])
    unused, lost = callers[0].admit("api"), callers[0].admit("api")
    callers[0].act(lost, "complete", outcome="TIMEOUT")
    for api in callers * 2:
        assert api.act(unused, "cancel")["state"] == "CANCELLED"
        assert api.act(lost, "reconcile", outcome="SUCCESS", usage=costing(5))["state"] == "COMPLETED"
    assert steps(stack, unused) == ["admit", "cancel"]
    assert steps(stack, lost) == ["admit", "complete", "reconcile"]
    assert money(callers[0]) == (5, 0)


def test_of_two_different_completions_one_stands_and_the_other_is_refused(stack):
    callers = set_up(stack, budgets=[budget(100)])
    running = callers[0].admit("api")
    replies = all_at_once(
        2, lambda number: callers[number].act(running, "complete", usage=costing(number + 2))
    )
    statuses = [reply.status for reply in replies]
    assert sorted(statuses) == [200, 409]
    assert money(callers[0]) == (statuses.index(200) + 2, 0)


@pytest.mark.parametrize("was_deferred", [False, True])
def test_every_process_hears_of_the_end_of_work_from_before_the_clock_went_back(stack, was_deferred):
    clock = StoppedClock(stack)
    api, other = set_up(stack, resource(maxConcurrency=1), budgets=[budget(100)])
    request = {"idempotencyKey": "early", "maxWaitMs": 0, "leaseMs": 10_000}
    blocker = api.admit("api") if was_deferred else None
    api.admit("api", **request)
    clock.advance(seconds=-40)
    if blocker:
        api.act(blocker, "cancel")
    running = api.admit("api", **request)
    assert other.resource("api")["inUse"] == 1

    api.act(running, "complete")
    assert other.resource("api")["inUse"] == 0
    clock.advance(seconds=11)
    assert money(other) == (1, 0)
