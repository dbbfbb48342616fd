"""Days and months turn at local midnight, with no Celery and nothing to reset."""

from datetime import datetime, timedelta

import pytest

from tests.promises.scenario import await_more, budget, costing, money, set_up, traffic
from tests.support.clock import StoppedClock


@pytest.mark.parametrize(
    ("zone", "midnight"),
    [
        ("America/Sao_Paulo", "2090-06-16T03:00:00Z"),
        ("Asia/Tokyo", "2090-06-15T15:00:00Z"),
        ("America/New_York", "2090-03-13T04:00:00Z"),  # the end of a day of 23 hours
    ],
)
def test_a_daily_quota_reopens_exactly_at_local_midnight(stack, zone, midnight):
    midnight = datetime.fromisoformat(midnight)
    clock = StoppedClock(stack, midnight - timedelta(hours=22, minutes=59))
    quota = {"id": "daily", "unit": "REQUESTS", "limit": 1, "period": "DAY", "timeZone": zone}
    api, other = set_up(stack, quotas=[quota])
    api.act(api.admit("api"), "complete")

    clock.set(midnight - timedelta(seconds=1))
    refused = other.admit("api")
    assert (refused["decision"], refused["reason"]) == ("DEFER", "QUOTA_EXCEEDED")
    assert refused["retryAfterMs"] >= 1000
    assert datetime.fromisoformat(other.balance("quota", "daily")["resetsAt"]) == midnight
    clock.set(midnight)
    assert other.admit("api")["decision"] == "ADMIT"


def test_the_first_call_of_a_new_month_is_admitted_under_constant_retries(stack):
    clock = StoppedClock(stack, "2090-06-30T23:59:59.999Z")
    callers = api, _ = set_up(stack, budgets=[budget(1, "MONTH")])
    api.act(api.admit("api"), "complete")

    with traffic(callers, lambda each: each.admit("api", idempotencyKey="again")["decision"]) as decisions:
        await_more(decisions)
        assert set(decisions) == {"DEFER"}
        clock.advance(milliseconds=1)
        assert api.admit("api", idempotencyKey="again")["decision"] == "ADMIT"
    assert money(api) == (0, 1)


def test_a_hold_settled_after_midnight_is_charged_once_to_the_day_of_its_grant(stack):
    clock = StoppedClock(stack, "2090-06-15T23:59:50Z")
    api, other = set_up(stack, budgets=[budget(10, "DAY")])
    admission = api.admit("api")
    clock.advance(seconds=20)
    other.act(admission, "complete", usage=costing(4))
    for each in (api, other):
        assert money(each) == (0, 0)
        assert money(each, at="2090-06-15T12:00:00Z") == (4, 0)
