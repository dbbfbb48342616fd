"""A grant from the queue with nobody waiting for it."""

import pytest

from tests.kernel.desk import MINUTE, SECOND, resource


@pytest.fixture
def desk(new_desk):
    return new_desk(
        resources=[resource(slots=1, cost={"perRequest": "1"})],
        quotas=[{"id": "requests", "limit": 9, "period": "DAY"}],
        budgets=[{"id": "money", "limit": "9"}],
    )


def offered(desk, **fields):
    holder, waiter = desk.ask("api"), desk.ask("api", **fields)
    desk.cancel(holder)
    return waiter


def test_reading_an_offer_does_not_collect_it(desk):
    answer = desk.read(offered(desk))
    assert (answer.decision, answer.state, answer.grants) == ("QUEUE", "QUEUED", [])
    assert desk.ask("api").decision == "QUEUE"


@pytest.mark.parametrize("way", ["wait", "replay"])
def test_the_lease_starts_when_the_offer_is_collected(desk, way):
    waiter = offered(desk, idempotency_key="k")
    desk.pass_time(9 * SECOND)
    answer = desk.wait(waiter) if way == "wait" else desk.ask("api", idempotency_key="k")
    assert (answer.decision, desk.since_start(answer.expires_at)) == ("ADMIT", 9 * SECOND + MINUTE)


def test_an_uncollected_offer_costs_nothing_and_passes_to_the_next(desk):
    waiter, following = offered(desk), desk.ask("api")
    desk.pass_time(10 * SECOND)
    assert desk.wait(waiter).state == "EXPIRED"
    assert desk.is_granted(following)
    desk.cancel(following)
    assert [desk.balance(each).available for each in ("requests", "money")] == [9, 9 * 10**9]


def test_a_caller_that_is_waiting_gets_a_lease_with_no_gap(desk):
    holder, waiter = desk.ask_many(2, "api")
    desk.attend(waiter)
    desk.complete(holder)
    assert desk.read(waiter).decision == "ADMIT"


def test_an_offer_keeps_its_place_in_a_rate_until_it_is_collected(new_desk):
    desk = new_desk(resources=[resource(capacity={"requestsPerSecond": 1})])
    _, second, third = desk.ask_many(3, "api")
    desk.pass_time(5 * SECOND)
    assert desk.wait(second).decision == "ADMIT"
    desk.pass_time(SECOND - 1)
    assert not desk.is_granted(third)
    desk.pass_time(45)
    assert desk.is_granted(third)
