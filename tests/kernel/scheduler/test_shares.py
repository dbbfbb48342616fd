"""Shares within a tenant, and floors between tenants."""

import pytest

from tests.kernel.desk import DAY, MINUTE, resource
from tests.kernel.scheduler.test_order import served


@pytest.fixture
def desk(new_desk):
    return new_desk(resources=[resource(slots=1)])


def test_an_aged_batch_gets_one_turn_in_thirteen(desk):
    holder, batch = desk.ask("api", lease_ms=DAY), desk.ask_many(3, "api", priority="BACKGROUND")
    desk.pass_time(2 * MINUTE)
    desk.cancel(holder)
    holder = desk.wait(batch[0])
    live = desk.ask_many(13, "api")
    order = []
    for _ in range(14):
        desk.cancel(holder)
        holder = desk.wait(next(each for each in (*batch[1:], *live) if desk.is_granted(each)))
        order.append(holder.priority)
    assert order == ["NORMAL"] * 12 + ["BACKGROUND", "NORMAL"]


@pytest.mark.parametrize("who", ["user_id", "agent_id"])
def test_users_and_agents_take_turns_with_a_flood_even_if_it_has_deadlines(desk, who):
    holder = desk.ask("api")
    flood = desk.ask_many(4, "api", max_latency_ms=DAY, **{who: "flood"})
    others = [desk.ask("api", **{who: name}) for name in ("bo", "bo", "cy")]
    assert served(desk, holder, [*flood, *others]) == [0, 4, 6, 1, 5, 2, 3]


@pytest.mark.parametrize(("one", "many"), [("user_id", "agent_id"), ("agent_id", "user_id")])
def test_a_flood_gains_nothing_from_its_many_agents_or_users(desk, one, many):
    holder = desk.ask("api")
    flood = [desk.ask("api", **{one: "flood", many: str(number)}) for number in range(8)]
    assert served(desk, holder, [*flood, desk.ask("api", **{one: "other"})]).index(8) <= 2


def test_users_with_one_request_each_go_by_deadline(desk):
    holder = desk.ask("api")
    waiters = [desk.ask("api", user_id=str(days), max_latency_ms=days * DAY) for days in (3, 1, 2)]
    assert served(desk, holder, waiters) == [1, 2, 0]


def test_a_newcomer_is_told_its_turn_and_not_the_length_of_the_flood(desk):
    desk.ask_many(9, "api", user_id="flood")
    assert [each.queue_position for each in desk.ask_many(2, "api", user_id="bo")] == [2, 4]


@pytest.mark.parametrize(("floors", "back"), [({"globex": 75}, 3), ({}, 1)])
def test_a_floor_is_lent_while_unused_and_is_the_first_to_come_back(new_desk, floors, back):
    desk = new_desk(resources=[resource(slots=4, floor_percent=floors)])
    flood = desk.ask_many(12, "api", priority="CRITICAL")
    assert [each.decision for each in flood[:4]] == ["ADMIT"] * 4
    owner = desk.ask_many(4, "api", tenant="globex", priority="BACKGROUND")
    for each in flood[:4]:
        desk.cancel(each)
    assert sum(map(desk.is_granted, owner)) == back


@pytest.mark.parametrize("newcomer", [{"priority": "HIGH"}, {"user_id": "bo"}])
def test_a_batch_that_fills_the_queue_does_not_shut_out_its_tenants_other_work(new_desk, newcomer):
    desk = new_desk(resources=[resource(slots=1, queue={"maxDepth": 200})])
    desk.ask_many(201, "api")
    desk.pass_time(3000)
    assert (desk.state("api").band, desk.ask("api").decision) == ("PROTECTION", "DEFER")
    assert desk.ask("api", **newcomer).decision == "QUEUE"
    assert desk.state("api").queue_depth == 200
