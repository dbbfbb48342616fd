import pytest

from apps.kernel.model.periods import to_datetime
from tests.kernel.desk import HOUR, MINUTE, SECOND, ms, resource

NIGHT = {"priority": "BACKGROUND", "from": "22:00", "to": "06:00"}
EVENING, MORNING = ms("2027-01-04T22:00:00Z"), ms("2027-01-05T06:00:00Z")


@pytest.fixture
def desk(new_desk):
    return new_desk(resources=[resource(slots=1)], windows=[NIGHT])


def background(desk, resource_id="api", **fields):
    return desk.ask(resource_id, priority="BACKGROUND", **fields)


def test_by_day_it_is_told_when_to_come_back_and_other_work_runs(desk):
    answer = background(desk)
    assert (answer.decision, answer.reason) == ("DEFER", "OUTSIDE_WINDOW")
    assert 0 <= desk.now + answer.retry_after_ms - EVENING <= 30 * SECOND
    assert desk.ask("api", priority="LOW").decision == "ADMIT"


@pytest.mark.parametrize(
    ("at", "decision"),
    [(EVENING, "ADMIT"), (EVENING + 3 * HOUR, "ADMIT"), (MORNING - 1, "ADMIT"), (MORNING, "DEFER")],
)
def test_a_window_runs_past_midnight(desk, at, decision):
    desk.go_to(at)
    assert background(desk).decision == decision


def test_it_is_kept_for_the_opening_if_it_gives_a_time_or_can_wait_that_long(desk):
    kept = background(desk, not_before=to_datetime(desk.now))
    desk.go_to(EVENING - MINUTE)
    patient, hasty = background(desk), background(desk, max_wait_ms=SECOND)
    assert (ms(kept.estimated_start_at), patient.decision, hasty.decision) == (EVENING, "QUEUE", "DEFER")
    assert desk.state("api").queue_depth == 0
    desk.go_to(EVENING)
    assert (desk.is_granted(kept), desk.read(patient).reason) == (True, "RESOURCE_SATURATED")


def test_a_waiter_does_not_start_after_the_window_has_closed(desk):
    desk.go_to(MORNING - SECOND)
    running, plain = background(desk), background(desk)
    kept = background(desk, not_before=to_datetime(desk.now))
    desk.pass_time(2 * SECOND)
    desk.complete(running)
    assert (desk.read(plain).decision, desk.read(plain).reason) == ("DEFER", "OUTSIDE_WINDOW")
    assert (ms(desk.read(kept).estimated_start_at), desk.state("api").available) == (EVENING + 24 * HOUR, 1)


def test_a_deadline_before_the_opening_is_refused(desk):
    assert background(desk, deadline=desk.now + HOUR).reason == "DEADLINE_EXCEEDED"


def test_an_edit_moves_the_work_that_waits_for_a_window(desk):
    kept = background(desk, not_before=to_datetime(desk.now))
    desk.configure({**desk.configuration, "windows": [NIGHT | {"from": "20:00"}]})
    assert ms(desk.read(kept).estimated_start_at) == EVENING - 2 * HOUR
    desk.configure({**desk.configuration, "windows": []})
    assert desk.is_granted(kept)


def test_a_resource_has_its_own_windows_in_its_own_zone_and_a_pool_avoids_it(new_desk):
    desk = new_desk(
        resources=[resource("db", windows=[NIGHT], time_zone="America/Sao_Paulo"), resource("copy")],
        pools=[{"id": "either", "resources": ["db", "copy"]}],
    )
    kept = background(desk, "db", not_before=to_datetime(desk.now))
    assert (ms(kept.estimated_start_at), kept.limited_by.id) == (EVENING + 3 * HOUR, "db")
    pooled = desk.ask(requirements=[{"poolId": "either"}], priority="BACKGROUND")
    assert [each.resource_id for each in pooled.grants] == ["copy"]


def test_any_of_one_owners_windows_will_do_and_every_owners_must_hold(new_desk):
    lunch = NIGHT | {"from": "12:00", "to": "13:00"}
    desk = new_desk(
        resources=[
            resource(),
            resource("late", windows=[NIGHT | {"from": "02:00", "to": "09:00"}]),
            resource("never", windows=[NIGHT | {"from": "07:00", "to": "09:00"}]),
        ],
        windows=[NIGHT, lunch],
    )
    assert background(desk).decision == "ADMIT"
    late = background(desk, "late", not_before=to_datetime(desk.now))
    assert ms(late.estimated_start_at) == EVENING + 4 * HOUR
    assert (background(desk, "never").decision, background(desk, "never").reason) == (
        "REJECT",
        "OUTSIDE_WINDOW",
    )


def test_a_window_may_name_a_class(new_desk):
    desk = new_desk(
        resources=[resource()],
        work_classes=[{"id": "bulk", "rules": [{"tenant": "*", "labels": {"kind": "bulk"}}]}],
        windows=[{"workClass": "bulk", "from": "22:00", "to": "06:00"}],
    )
    assert desk.ask("api", labels={"kind": "bulk"}, priority="HIGH").reason == "OUTSIDE_WINDOW"
    assert background(desk).decision == "ADMIT"


def test_work_that_is_under_way_can_still_have_children(new_desk):
    desk = new_desk(resources=[resource()], windows=[NIGHT], at=MORNING - SECOND)
    parent = background(desk)
    desk.pass_time(2 * SECOND)
    assert background(desk, parent_id=parent).decision == "ADMIT"


def test_a_long_wait_reaches_the_opening_and_the_queue_still_bounds_its_own_part(desk):
    first, second = (background(desk, max_wait_ms=24 * HOUR, lease_ms=HOUR) for _ in range(2))
    assert (first.decision, ms(first.estimated_start_at)) == ("QUEUE", EVENING)
    assert background(desk, max_wait_ms=HOUR).decision == "DEFER"
    desk.attend(first, second)
    desk.go_to(EVENING + 5 * MINUTE - 1)
    assert (desk.is_granted(first), desk.read(second).decision) == (True, "QUEUE")
    desk.pass_time(1)
    assert desk.read(second).decision == "DEFER"
