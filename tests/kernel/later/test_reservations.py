from collections import Counter

import pytest

from apps.kernel.admitting import reserving
from apps.kernel.model.problems import Problem
from apps.kernel.model.requests import Caller
from apps.kernel.queries.later import reservations
from tests.kernel.desk import DAY, HOUR, MINUTE, SECOND, resource
from tests.kernel.later.reserving import cancel, reserve

TENANTS = [{"id": each} for each in ("acme", "globex", "initech")]
LONG = {"estimated_duration_ms": 30 * MINUTE, "lease_ms": HOUR}
SHORT = {"estimated_duration_ms": SECOND}


@pytest.fixture
def desk(new_desk):
    return new_desk(tenants=TENANTS, resources=[resource(slots=4, queue={"maxWaitMs": DAY})])


def admitted(answers):
    return sum(each.decision == "ADMIT" for each in answers)


def test_it_is_refused_if_it_overbooks_at_any_moment(desk):
    assert reserve(desk, 2).decision == "ADMIT"
    assert reserve(desk, 1, 90 * MINUTE, tenant="globex").decision == "ADMIT"
    refused = reserve(desk, 2, 0, 3 * HOUR, tenant="initech")
    assert (refused.decision, refused.reason, refused.capacity_reservation_id) == (
        "REJECT",
        "OVERBOOKED",
        None,
    )
    assert (refused.limit, refused.available) == ("maxConcurrency", 1)
    assert reserve(desk, 2, 2 * HOUR, tenant="initech").decision == "ADMIT"


def test_it_leaves_the_reserve_for_critical_work_and_the_others_floors(new_desk):
    api = resource(slots=10, reserved_for_critical=2, floor_percent={"globex": 50, "acme": 10})
    desk = new_desk(resources=[api])
    assert reserve(desk, 4).available == 3
    assert (reserve(desk, 3).decision, reserve(desk, 5, tenant="globex").decision) == ("ADMIT", "ADMIT")


def test_one_tenant_can_reserve_half_unless_the_resource_says_otherwise(desk):
    assert [reserve(desk, 1).reason for _ in range(3)] == [None, None, "RESERVATION_SHARE_EXCEEDED"]
    desk.edit("resources", "api", max_reserved_percent=75)
    assert [reserve(desk, 1).reason for _ in range(2)] == [None, "RESERVATION_SHARE_EXCEEDED"]


def test_one_tenant_can_have_only_so_many(desk, monkeypatch):
    monkeypatch.setattr(reserving, "MOST_OPEN_A_TENANT", 2)
    made = [reserve(desk, 1, day * DAY) for day in range(3)]
    assert made[2].reason == "TOO_MANY_RESERVATIONS"
    cancel(desk, made[0])
    assert reserve(desk, 1).decision == "ADMIT"


@pytest.mark.parametrize(
    ("asked", "field"),
    [
        ({"capacity": {}}, "capacity"),
        ({"capacity": 0}, "capacity.maxConcurrency"),
        ({"capacity": {"requestsPerMinute": 1}}, "capacity.requestsPerMinute"),
        ({"capacity": {"dailyLimit": 1}}, "capacity.dailyLimit"),
        ({"capacity": 1, "for_ms": 0}, "endsAt"),
        ({"capacity": 1, "in_ms": -2 * HOUR}, "endsAt"),
        ({"capacity": 1, "for_ms": 32 * DAY}, "endsAt"),
        ({"capacity": 1, "in_ms": 400 * DAY}, "startsAt"),
        ({"capacity": 1, "on": "other"}, "resourceId"),
    ],
)
def test_a_bad_one_names_its_field(desk, asked, field):
    with pytest.raises(Problem) as refusal:
        reserve(desk, **asked)
    assert refusal.value.field == field


def test_a_repeat_gives_the_same_one_and_another_tenant_cannot_touch_it(desk):
    made, again = reserve(desk, 2, idempotency_key="k"), reserve(desk, 2, idempotency_key="k")
    assert (again.capacity_reservation_id, again.replayed) == (made.capacity_reservation_id, True)
    with pytest.raises(Problem, match="key"):
        reserve(desk, 1, idempotency_key="k")
    with pytest.raises(Problem, match="no capacity reservation"):
        cancel(desk, made, Caller("other", frozenset(["globex"])))
    assert desk.query(reservations(frozenset(["globex"]))) == []
    states = []
    for _ in range(3):
        states += [each.state for each in desk.query(reservations(None))]
        desk.pass_time(HOUR)
    assert states == ["SCHEDULED", "ACTIVE", "ENDED"]


def test_work_that_would_run_into_it_is_not_started_in_its_room(desk):
    reserve(desk, 2, 10 * MINUTE)
    long = desk.ask_many(4, "api", tenant="globex", **LONG)
    assert (admitted(long), long[2].reason, desk.read(long[3]).reason) == (2, *["CAPACITY_RESERVED"] * 2)
    short = desk.ask_many(2, "api", tenant="globex", **SHORT)
    assert admitted(short) == 2
    for each in short:
        desk.complete(each)
    desk.pass_time(10 * MINUTE)
    assert admitted(desk.ask_many(3, "api", **LONG)) == 2


def test_without_it_the_same_work_takes_every_slot(desk):
    assert admitted(desk.ask_many(4, "api", tenant="globex", **LONG)) == 4


def test_work_of_unknown_length_is_judged_by_its_lease(desk):
    reserve(desk, 2, 10 * MINUTE)
    assert admitted(desk.ask_many(3, "api", tenant="globex", lease_ms=HOUR)) == 2
    assert admitted(desk.ask_many(2, "api", tenant="initech")) == 2


@pytest.mark.parametrize("ending", ["cancelled", "over"])
def test_its_room_returns_to_those_who_wait(desk, ending):
    made = reserve(desk, 2, MINUTE, 5 * MINUTE)
    waiter = desk.ask_many(3, "api", tenant="globex", **LONG)[2]
    desk.pass_time(6 * MINUTE - 1)
    assert not desk.is_granted(waiter)
    if ending == "cancelled":
        assert cancel(desk, made).state == "CANCELLED"
    else:
        desk.pass_time(1)
    assert desk.is_granted(waiter)


def test_unused_slots_are_lent_to_short_work_and_come_back_first(desk):
    desk.edit("tenants", "globex", weight=1000)
    reserve(desk, 2, 0)
    borrowed = desk.ask_many(8, "api", tenant="globex", priority="CRITICAL", **SHORT)
    assert admitted(borrowed) == 4
    own = desk.ask_many(3, "api", priority="BACKGROUND", **LONG)
    for each in borrowed[:3]:
        desk.complete(each)
    assert [desk.is_granted(each) for each in (*own, borrowed[4])] == [True, True, False, True]


def test_room_that_was_cleared_waits_a_minute_for_its_tenant(desk):
    reserve(desk, 2)
    desk.pass_time(HOUR)
    waiter = desk.ask_many(3, "api", tenant="globex", lease_ms=2 * MINUTE)[2]
    desk.pass_time(MINUTE - 1)
    assert not desk.is_granted(waiter)
    desk.pass_time(1)
    assert desk.is_granted(waiter)


def test_the_reserve_for_critical_work_does_not_shut_its_tenant_out(new_desk):
    desk = new_desk(resources=[resource(slots=6, reserved_for_critical=2)])
    reserve(desk, 2, 0)
    assert admitted(desk.ask_many(4, "api", tenant="globex", **LONG)) == 2
    assert admitted(desk.ask_many(2, "api", **LONG)) == 2


def test_a_rate_is_kept_clear_for_the_window_before_it(new_desk):
    desk = new_desk(resources=[resource(capacity={"requestsPerMinute": 10}, burst_percent=100)])
    reserve(desk, {"requestsPerMinute": 4}, 30 * SECOND)
    assert admitted(desk.ask_many(10, "api", tenant="globex")) == 6
    desk.pass_time(30 * SECOND)
    assert admitted(desk.ask_many(4, "api")) == 4


@pytest.mark.parametrize(("reserved", "least", "most"), [(5, 48, 55), (0, 0, 15)])
def test_its_tenant_gets_its_rate_beside_a_heavier_one(new_desk, reserved, least, most):
    desk = new_desk(
        tenants=[{"id": "acme"}, {"id": "globex", "weight": 20}],
        resources=[resource(capacity={"requestsPerSecond": 10})],
    )
    if reserved:
        reserve(desk, {"requestsPerSecond": reserved}, 0)
    assert admitted(desk.ask_many(10, "api", tenant="globex")) == 10
    desk.attend(*desk.ask_many(100, "api", tenant="globex"), *desk.ask_many(60, "api"))
    desk.pass_time(10_500)
    assert least <= Counter(each.tenant for each in desk.records if each.action == "grant")["acme"] <= most


def test_it_outlasts_an_edit_of_its_resource(desk):
    desk.edit("tenants", "globex", weight=1000)
    reserve(desk, 2, 0)
    desk.edit("resources", "api", capacity={"maxConcurrency": 5})
    assert admitted(desk.ask_many(5, "api", tenant="globex", **LONG)) == 3


def test_slots_are_not_lent_to_work_whose_like_has_run_long_on_renewals(desk):
    reserve(desk, 2, 0, 20 * MINUTE)
    running = desk.ask_many(2, "api", tenant="globex")
    for _ in range(4):
        desk.pass_time(30 * SECOND)
        for each in running:
            desk.renew(each)
    assert desk.ask("api", tenant="globex").reason == "CAPACITY_RESERVED"
    assert desk.ask("api", tenant="initech").decision == "ADMIT"


def test_work_that_it_keeps_out_is_told_when_to_come_back_and_if_that_is_too_late(desk):
    reserve(desk, 2, 0, 2 * HOUR)
    wide = {"tenant": "globex", "concurrency": 3, **LONG}
    assert 0 <= desk.ask("api", max_wait_ms=0, **wide).retry_after_ms - 2 * HOUR <= 30 * SECOND
    assert desk.ask("api", deadline=desk.now + 2 * HOUR, **wide).reason == "DEADLINE_EXCEEDED"
    desk.ask_many(2, "api", tenant="globex", **LONG)
    narrow = desk.ask("api", tenant="globex", max_wait_ms=0, **LONG)
    assert 0 <= narrow.retry_after_ms - 30 * MINUTE <= 30 * SECOND
    assert desk.ask("api", deadline=desk.now + 3 * HOUR, **wide).decision == "QUEUE"
