import pytest

from tests.kernel.desk import DAY, HOUR, MINUTE, SECOND, resource
from tests.kernel.later.reserving import cancel, reserve
from tests.kernel.later.test_reservations import LONG, TENANTS, admitted


@pytest.fixture
def desk(new_desk):
    return new_desk(
        tenants=TENANTS,
        resources=[
            resource(slots=10, depends_on=["cache"]),
            resource("cache", depends_on=["db"]),
            resource("db", slots=4, queue={"maxWaitMs": DAY}),
        ],
    )


def test_a_reservation_keeps_room_on_what_its_resource_depends_on(desk):
    reserve(desk, 2, 10 * MINUTE)
    assert admitted(desk.ask_many(4, "db", tenant="globex", **LONG)) == 2
    desk.pass_time(10 * MINUTE)
    assert admitted(desk.ask_many(2, "api", **LONG)) == 2


def test_it_is_refused_if_a_dependency_has_too_little(desk):
    refused = reserve(desk, 6)
    assert (refused.reason, refused.limited_by.id) == ("OVERBOOKED", "db")
    assert (refused.limit, refused.available) == ("maxConcurrency", 2)
    reserve(desk, 2)
    reserve(desk, 2, on="db", tenant="globex")
    assert reserve(desk, 1, on="db", tenant="initech").reason == "OVERBOOKED"


@pytest.mark.parametrize("ending", ["cancelled", "over", "edited", "retired"])
def test_the_dependencys_room_returns(desk, ending):
    made = reserve(desk, 2, 0, 5 * MINUTE)
    waiter = desk.ask_many(3, "db", tenant="globex", **LONG)[2]
    assert waiter.reason == "CAPACITY_RESERVED"
    if ending == "cancelled":
        cancel(desk, made)
    elif ending == "edited":
        desk.edit("resources", "cache", depends_on=[])
    elif ending == "retired":
        desk.configure({**desk.configuration, "tenants": TENANTS[1:]})
    desk.pass_time(5 * MINUTE if ending == "over" else 1)
    assert desk.is_granted(waiter)


def test_a_rate_reaches_a_dependency_that_counts_over_another_window(new_desk):
    desk = new_desk(
        resources=[
            resource(capacity={"requestsPerSecond": 10}, depends_on=["db"]),
            resource("db", capacity={"requestsPerMinute": 150}, burst_percent=100),
        ]
    )
    refused = reserve(desk, {"requestsPerSecond": 2})
    assert (refused.limited_by.id, refused.limit, refused.available) == ("db", "requestsPerSecond", 1)
    reserve(desk, {"requestsPerSecond": 1}, 30 * SECOND, HOUR)
    assert admitted(desk.ask_many(100, "db", tenant="globex")) == 90
