"""An edit binds at once, though a long queue is worked out again only a little in each turn."""

import pytest

from apps.kernel import reconfiguration
from apps.kernel.money import NANOS
from apps.kernel.scheduler import dispatcher
from tests.kernel.desk import SECOND, Desk, resource

WAITERS = 30


@pytest.fixture
def queued(monkeypatch):
    """The last to come is the first in line, and the last that an edit reaches."""
    monkeypatch.setattr(reconfiguration, "_REWORKED_A_TURN", 1)
    desk = Desk(resources=[resource(slots=1, cost={"perRequest": "1"})])
    running, *waiters = desk.ask_many(1 + WAITERS, "api")
    return desk, running, [*waiters, desk.ask("api", priority="CRITICAL")]


def in_doubt(desk):
    return desk.command(lambda kernel: len(kernel.book.doubted))


def granted_past_a_new_budget(desk, running, waiters):
    desk.edit("budgets", "cap", limit="1.5")
    assert in_doubt(desk) > WAITERS // 2
    desk.complete(running)
    return [each for each in waiters if desk.stored(each).state == "OFFERED"]


def test_a_new_budget_binds_a_waiter_that_is_still_in_doubt(queued):
    desk, _, waiters = queued
    assert granted_past_a_new_budget(*queued) == []
    desk.pass_time(SECOND)
    assert {desk.read(each).reason for each in waiters} == {"BUDGET_EXCEEDED"}


def test_control_without_settling_a_waiter_is_granted_past_it(queued, monkeypatch):
    monkeypatch.setattr(dispatcher, "settle", lambda book, waiter: False)
    assert len(granted_past_a_new_budget(*queued)) == 1


def test_a_waiter_in_doubt_is_granted_in_its_turn_and_at_the_new_price(queued):
    desk, running, waiters = queued
    desk.edit("resources", "api", cost={"perRequest": "2"})
    desk.edit("quotas", "other", limit=1000, period="DAY")
    desk.complete(running)
    assert (desk.stored(waiters[-1]).state, desk.stored(waiters[-1]).money) == ("OFFERED", 2 * NANOS)


def test_a_removed_budget_refuses_no_waiter_that_is_still_in_doubt(queued):
    desk, running, waiters = queued
    desk.edit("budgets", "cap", limit="5")
    desk.pass_time(1)
    desk.retire("budgets", "cap")
    desk.complete(running, usage={"cost": "9"})
    assert [desk.stored(each).state for each in waiters] == ["QUEUED"] * WAITERS + ["OFFERED"]


def test_turns_settle_every_doubt_with_no_call(queued):
    desk, _, waiters = queued
    desk.edit("budgets", "cap", limit="0.5")
    desk.pass_time(1)
    assert {desk.stored(each).state for each in waiters} == {"REJECTED"}
