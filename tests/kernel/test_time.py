"""Periods, rate windows, outages, and a clock that is set back."""

import pytest

from tests.kernel.desk import DAY, HOUR, MINUTE, SECOND, ms, resource


@pytest.mark.parametrize(
    ("zone", "period", "first", "following"),
    [
        ("America/Sao_Paulo", "DAY", "2027-01-04T00:00-03:00", "2027-01-05T00:00-03:00"),
        ("Asia/Tokyo", "DAY", "2027-01-04T00:00+09:00", "2027-01-05T00:00+09:00"),
        ("America/New_York", "DAY", "2027-03-14T00:00-05:00", "2027-03-15T00:00-04:00"),
        ("America/New_York", "DAY", "2027-11-07T00:00-04:00", "2027-11-08T00:00-05:00"),
        ("America/New_York", "HOUR", "2027-11-07T01:00-04:00", "2027-11-07T01:00-05:00"),
        ("America/Havana", "DAY", "2027-03-13T00:00-05:00", "2027-03-14T01:00-04:00"),  # no midnight
        ("America/Havana", "DAY", "2027-11-07T00:00-04:00", "2027-11-08T00:00-05:00"),  # two midnights
        ("America/Santiago", "DAY", "2027-04-03T00:00-03:00", "2027-04-04T00:00-04:00"),
        ("Asia/Kathmandu", "HOUR", "2027-01-04T10:00+05:45", "2027-01-04T11:00+05:45"),
        ("Europe/Berlin", "WEEK", "2027-03-22T00:00+01:00", "2027-03-29T00:00+02:00"),
        ("UTC", "MINUTE", "2027-01-04T10:00Z", "2027-01-04T10:01Z"),
        ("UTC", "MONTH", "2028-02-01T00:00Z", "2028-03-01T00:00Z"),
        ("UTC", "MONTH", "2027-12-01T00:00Z", "2028-01-01T00:00Z"),
    ],
)
def test_a_quota_reopens_at_the_local_start_of_its_next_period(new_desk, zone, period, first, following):
    quotas = [{"id": "cap", "limit": 1, "period": period}]
    desk = new_desk(at=first, time_zone=zone, resources=[resource()], quotas=quotas)
    desk.run("api")
    desk.jump(ms(following) - desk.now - 1)
    assert desk.ask("api").reason == "QUOTA_EXCEEDED"
    assert desk.balance("cap").resets_at == ms(following)
    desk.jump(1)
    assert desk.ask("api").decision == "ADMIT"


def test_a_limit_may_have_its_own_zone(new_desk):
    desk = new_desk(
        resources=[resource(time_zone="Asia/Tokyo", capacity={"dailyLimit": 1})],
        budgets=[{"id": "cap", "limit": "1", "period": "DAY", "timeZone": "America/Sao_Paulo"}],
    )
    assert desk.limits("api")["dailyLimit"].resets_at == ms("2027-01-05T00:00+09:00")
    assert desk.balance("cap").resets_at == ms("2027-01-05T00:00-03:00")


@pytest.mark.parametrize("lease_ms", [SECOND, HOUR], ids=["late", "in time"])
def test_a_hold_settled_after_midnight_is_charged_once_to_the_day_of_its_grant(new_desk, lease_ms):
    quotas = [{"id": period, "limit": 9, "period": period} for period in ("DAY", "MONTH")]
    desk = new_desk(at="2027-01-04T23:59:00Z", resources=[resource()], quotas=quotas)
    answer = desk.ask("api", lease_ms=lease_ms)
    desk.pass_time(2 * MINUTE)
    assert desk.balance("DAY").available == 9
    desk.complete(answer, usage={"quantity": 4})
    assert (desk.balance("DAY").available, desk.balance("MONTH").available) == (9, 5)
    assert {each.charged_at for each in desk.records if each.charges} == {desk.started_at}


def test_work_that_waits_for_a_daily_limit_starts_at_midnight(new_desk):
    desk = new_desk(resources=[resource(capacity={"dailyLimit": 1}, queue={"maxWaitMs": DAY})])
    desk.run("api")
    waiter = desk.ask("api")
    assert ms(waiter.estimated_start_at) == ms("2027-01-05T00:00Z")
    desk.pass_time(DAY)
    assert desk.records_of(waiter)[1].at == ms("2027-01-05T00:00Z")


def test_a_rate_is_strict_across_a_boundary_reaches_its_limit_and_drains_in_order(new_desk):
    desk = new_desk(at="2027-01-04T12:00:00.900Z", resources=[resource(capacity={"requestsPerSecond": 5})])
    answers = desk.ask_many(30, "api")
    desk.attend(*answers)
    desk.restart()
    desk.pass_time(6 * SECOND)
    starts = [desk.stored(each).started_at for each in answers]
    assert starts == sorted(starts)
    assert all(SECOND <= later - earlier <= 1045 for earlier, later in zip(starts, starts[5:], strict=False))


def test_unused_tokens_return_to_the_rate_and_extra_ones_count(new_desk):
    desk = new_desk(resources=[resource(capacity={"tokensPerMinute": 100})])
    first, second = desk.ask_many(2, "api", input_tokens=80)
    desk.complete(first, usage={"input_tokens": 10})
    desk.complete(desk.wait(second), usage={"input_tokens": 500})
    assert desk.ask("api", input_tokens=1).decision == "QUEUE"


@pytest.mark.parametrize(("lease_ms", "grace_ms"), [(2 * SECOND, 2 * SECOND), (MINUTE, 10 * SECOND)])
def test_a_lease_that_fell_due_in_an_outage_gets_a_grace(new_desk, lease_ms, grace_ms):
    desk = new_desk(resources=[resource(slots=2)])
    renewing, dead, waiter = desk.ask_many(3, "api", lease_ms=lease_ms)
    desk.outage(2 * MINUTE)
    desk.pass_time(0)
    desk.pass_time(grace_ms - 1)
    assert desk.renew(renewing).decision == "ADMIT"
    assert not desk.is_granted(waiter)
    desk.pass_time(1)
    assert desk.read(dead).state == "LEASE_EXPIRED"
    assert desk.is_granted(waiter)


def test_an_offer_that_fell_due_in_an_outage_can_still_be_collected(new_desk):
    desk = new_desk(resources=[resource(slots=1)])
    holder, waiter = desk.ask_many(2, "api")
    desk.complete(holder)
    desk.outage(MINUTE)
    assert desk.wait(waiter).decision == "ADMIT"


def test_an_outage_does_not_stretch_an_offer_past_its_deadline(new_desk):
    desk = new_desk(resources=[resource(slots=1)])
    holder, waiter = desk.ask("api"), desk.ask("api", deadline=desk.now + 5 * SECOND)
    desk.complete(holder)
    desk.outage(MINUTE)
    assert desk.wait(waiter).reason == "DEADLINE_EXCEEDED"


def test_time_stands_still_when_the_clock_slips_back_a_little(new_desk):
    desk = new_desk(resources=[resource()])
    desk.ask("api")
    desk.jump(-2 * SECOND)
    desk.ask("api")
    assert [each.at for each in desk.records] == [desk.started_at] * 2
    assert "CLOCK_STEPPED_BACK" not in [each.type for each in desk.events]


def test_open_timers_move_with_a_clock_that_is_set_far_back(new_desk):
    desk = new_desk(resources=[resource(slots=1), resource("rated", capacity={"requestsPerMinute": 1})])
    holder, _ = desk.ask("api"), desk.run("rated")
    waiters = [desk.ask("api"), desk.ask("rated")]
    desk.jump(-HOUR)
    desk.tick()
    desk.pass_time(MINUTE - 1)
    assert [desk.is_granted(each) for each in (holder, *waiters)] == [True, False, False]
    desk.pass_time(2 * SECOND)
    assert [desk.is_granted(each) for each in (holder, *waiters)] == [False, True, True]
    assert [each.type for each in desk.events].count("CLOCK_STEPPED_BACK") == 1


def test_setting_the_clock_back_over_midnight_forgets_neither_days_spend(new_desk):
    quotas = [{"id": "cap", "limit": 5, "period": "DAY"}]
    desk = new_desk(at="2027-01-04T23:50:00Z", resources=[resource()], quotas=quotas)
    desk.run("api", quantity=2)
    desk.pass_time(20 * MINUTE)
    desk.run("api", quantity=3)
    desk.jump(-15 * MINUTE)
    assert desk.balance("cap").consumed == 2
    desk.pass_time(20 * MINUTE)
    assert desk.balance("cap").consumed == 3


def test_a_waiter_whose_time_is_up_as_room_returns_is_told_of_the_limit_that_held_it(new_desk):
    desk = new_desk(resources=[resource(capacity={"requestsPerSecond": 1})])
    desk.ask("api")
    waiter = desk.ask("api", max_wait_ms=1500)
    desk.jump(2 * SECOND)
    answer = desk.read(waiter)
    assert (answer.decision, answer.reason, answer.limited_by.id) == ("DEFER", "RESOURCE_SATURATED", "api")
