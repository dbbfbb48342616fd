"""Fair shares over HTTP. The clock stands still, so that a busy machine cannot change a job's length."""

from collections import Counter

import pytest

from tests.promises.scenario import LONG_LEASE_MS, resource
from tests.support.clock import StoppedClock

SLOTS, ROUNDS = 4, 40


def let_the_lighter_tenant_come_first_with_more_and_louder(stack):
    clock = StoppedClock(stack)
    tenants = [{"id": "loud", "weight": 1}, {"id": "heavy", "weight": 3}]
    stack.apply({"tenants": tenants, "resources": [resource(maxConcurrency=SLOTS, estimatedLatencyMs=1000)]})
    key = stack.key("loud", "heavy")
    asking, finishing = stack.callers(key)

    def batch(api, operations):
        return api.post("/api/v1/batch", {"operations": operations})["results"]

    ask = {"op": "admit", "requirements": [{"resourceId": "api"}], "leaseMs": LONG_LEASE_MS}
    asked = batch(
        asking, [ask | {"tenant": "loud", "priority": "HIGH"}] * 300 + [ask | {"tenant": "heavy"}] * 200
    )
    waiting = {each["admissionId"] for each in asked}
    served = Counter()
    for _ in range(ROUNDS):
        running = asking.post("/api/v1/waits", {"admissionIds": sorted(waiting), "waitMs": 10_000})[
            "admissions"
        ]
        assert [each["decision"] for each in running] == ["ADMIT"] * SLOTS
        waiting -= {each["admissionId"] for each in running}
        served.update(each["tenantId"] for each in running)
        clock.advance(seconds=1)
        batch(finishing, [{"op": "complete", "admissionId": each["admissionId"]} for each in running])
    assert abs(served["heavy"] / served.total() - 0.75) <= 0.05, f"unfair: {served}"


def test_slots_follow_the_weights(stack):
    let_the_lighter_tenant_come_first_with_more_and_louder(stack)


def test_control_the_first_to_come_takes_all(without):
    with pytest.raises(AssertionError, match="unfair"):
        let_the_lighter_tenant_come_first_with_more_and_louder(without("fair-share"))
