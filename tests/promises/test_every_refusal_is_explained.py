"""Every refusal has a reason, a state and a record. Nothing is dropped silently."""

from datetime import timedelta

import pytest

from tests.promises.scenario import LONG_LEASE_MS, budget, resource, set_up
from tests.support.clock import StoppedClock
from tests.support.http import path_of

LAST_RECORD = (
    "SELECT state, reason FROM admission_record WHERE admission_id = %s ORDER BY number DESC LIMIT 1"
)


def refuse_in_every_way(stack):
    clock = StoppedClock(stack)
    api, other = set_up(
        stack,
        resource("busy", maxConcurrency=1) | {"queue": {"maxDepth": 2}},
        resource("dear"),
        resource("rationed"),
        budgets=[budget(1, resource="dear")],
        quotas=[{"id": "daily", "resource": "rationed", "unit": "REQUESTS", "limit": 1, "period": "DAY"}],
    )
    api.admit("busy", leaseMs=LONG_LEASE_MS)
    for name in ("dear", "rationed"):
        api.act(api.admit(name), "complete")
    soon = (clock.now + timedelta(seconds=20)).isoformat()
    expected = [
        (api.admit("dear"), "REJECTED", "BUDGET_EXCEEDED"),
        (api.admit("rationed"), "DEFERRED", "QUOTA_EXCEEDED"),
        (api.admit(requirements=[{"resourceId": "busy", "concurrency": 2}]), "REJECTED", "EXCEEDS_CAPACITY"),
        (api.admit("busy", maxWaitMs=0), "DEFERRED", "RESOURCE_SATURATED"),
        (api.admit("busy", deadline="2020-01-01T00:00:00Z"), "REJECTED", "DEADLINE_EXCEEDED"),
        # These two wait, and are refused later, when nobody is asking.
        (api.admit("busy", maxWaitMs=20_000), "DEFERRED", "RESOURCE_SATURATED"),
        (api.admit("busy", deadline=soon), "EXPIRED", "DEADLINE_EXCEEDED"),
        (api.admit("busy"), "DEFERRED", "QUEUE_FULL"),
    ]
    clock.advance(seconds=21)

    for admission, state, reason in expected:
        now = other.read(admission)
        assert (now["state"], now["reason"]) == (state, reason)
        assert stack.sql(LAST_RECORD, [admission["admissionId"]]) == [(state, reason)], "no record"
        assert other.get(f"{path_of(admission)}/explanation")["timeline"][-1]["reason"] == reason
    assert len(stack.stored_states()) == 3 + len(expected)


def test_each_kind_of_refusal_can_be_read_back_from_another_process(stack):
    refuse_in_every_way(stack)


def test_control_refusals_leave_no_record(without):
    with pytest.raises(AssertionError, match="no record"):
        refuse_in_every_way(without("records-of-refusals"))
