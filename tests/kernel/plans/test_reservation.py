import pytest

from apps.kernel.model.money import NANOS
from tests.kernel.desk import HOUR, SECOND
from tests.kernel.plans.office import api, chain

RESERVING = {"priority": "CRITICAL", "reserve": {"forMs": 5 * SECOND}}


@pytest.fixture
def office(new_office):
    resources = api("a", 2, price="1"), api("b", 3, price="1"), api("other", price="1")
    return new_office(*resources, budgets=[{"id": "cap", "limit": "10"}])


def test_slots_and_money_are_kept_for_the_plan_until_it_has_used_them(office):
    desk = office.desk
    view = office.submit(chain("a", "b"), 4, **RESERVING)
    assert (desk.balance("cap").reserved, desk.state("b").available) == (8 * NANOS, 0)
    assert desk.ask("other", quantity=3).reason == "BUDGET_HELD"
    rival = desk.ask("b", tenant="globex", priority="CRITICAL", cost="0")
    for _ in range(2):
        office.finish(office.claim("a"))
        assert not desk.is_granted(rival)
    office.work(view)
    assert (office.read(view).cost, desk.is_granted(rival), desk.balance("cap").reserved) == (
        "8.00",
        True,
        NANOS,
    )


def test_it_is_all_or_nothing(office):
    office.desk.ask("b")
    view = office.submit(chain("a", "b"), 4, **RESERVING)
    assert (view.decision, view.reason, view.limited_by.id) == ("DEFER", "RESERVATION_FAILED", "b")
    assert (office.desk.state("a").available, office.desk.balance("cap").reserved) == (2, NANOS)


@pytest.mark.parametrize("ending", ["time", "pause", "cancel", "a clock set back"])
def test_it_ends_by_itself_or_with_the_plan(office, ending):
    desk = office.desk
    view = office.submit(chain("a", "b"), 4, **RESERVING)
    rival = desk.ask("b", tenant="globex")
    if ending == "a clock set back":
        desk.jump(-HOUR)
        desk.tick()
    desk.pass_time(5 * SECOND - 1)
    assert not desk.is_granted(rival)
    if ending in ("pause", "cancel"):
        office.steer(ending, view)
    else:
        desk.pass_time(1)
    assert (desk.is_granted(rival), office.read(view).reserved_until) == (True, None)


def test_a_reserved_plan_still_keeps_to_a_rate(new_office):
    office = new_office(api("a", 5, capacity={"requestsPerSecond": 2}))
    view, started = office.submit(chain("a"), 6, **RESERVING), office.desk.now
    office.work(view)
    assert office.desk.now - started == pytest.approx(2050, abs=50)
