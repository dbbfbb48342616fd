from datetime import UTC, datetime, timedelta

from tests.support.http import path_of


def test_the_explanation_gives_each_limit_as_it_stood(site):
    first, second = site.planner.admit(site.api), site.planner.admit(site.api)
    site.planner.act(first, "complete")
    site.planner.act(second, "wait")
    site.planner.act(second, "complete")
    explanation = site.second.get(f"{path_of(second)}/explanation")
    assert [step["action"] for step in explanation["timeline"]] == ["admit", "grant", "collect", "complete"]
    assert [
        (each["id"], each["limit"], each["used"], each["asked"], each["binds"])
        for each in explanation["timeline"][0]["limits"]
    ] == [(site.cap, "1.00", "0.25", "0.25", False), (site.api, 1, 1, 1, True)]
    assert [each["pressure"] for each in explanation["timeline"][0]["limits"]] == [0.25, 1]
    assert explanation["resourcePressure"] == 0
    assert explanation["timeline"][-1]["charges"][0]["cost"] == "0.25"


def test_the_snapshot_counts_slots_and_waiters(site):
    site.planner.admit(site.api), site.outsider.admit(site.api)
    line = site.second.resource(site.api)
    assert (line["status"], line["inUse"], line["available"], line["queueDepth"]) == ("SATURATED", 1, 0, 1)
    outline = next(
        each
        for each in site.planner.get("/api/v1/snapshot?view=llm")["resources"]
        if each["resourceId"] == site.api
    )
    assert outline == {
        "resourceId": site.api,
        "available": False,
        "estimatedLatencyMs": None,
        "capacityClass": "NONE",
    }


def test_a_balance_can_be_read_for_another_period(site):
    site.planner.act(site.planner.admit(site.api), "complete")
    now = datetime.now(UTC)
    assert site.balance(f"?at={now:%Y-%m-%dT%H:%M:%SZ}")["consumed"] == "0.25"
    assert site.balance(f"?at={now + timedelta(days=40):%Y-%m-%dT%H:%M:%SZ}")["consumed"] == "0.00"
    assert site.balance("?at=yesterday").json["field"] == "at"


def test_a_new_limit_starts_from_the_usage_already_recorded(site):
    for user in ("ana", "ana", "bo"):
        site.planner.act(site.planner.admit(site.api, userId=user), "complete")
    site.planner.admit(site.llm, userId="bo")
    quota = {"id": site.cap, "tenant": site.tenant, "user": "*", "limit": 2, "period": "TOTAL"}
    site.stack.apply({"quotas": [quota]})
    bo = site.second.get(f"/api/v1/quotas/{site.cap}/balance?user=bo")
    assert (bo["consumed"], bo["reserved"]) == (1, 1)
    assert site.planner.admit(site.api, userId="ana")["reason"] == "QUOTA_EXCEEDED"

    site.stack.apply({"quotas": [quota | {"unit": "TOKENS"}]})
    site.planner.act(site.planner.admit(site.api, userId="ana"), "complete")
    site.stack.apply({"quotas": [quota]})
    assert site.second.get(f"/api/v1/quotas/{site.cap}/balance?user=ana")["consumed"] == 3


def test_a_new_rate_starts_from_recent_starts(site):
    site.planner.act(site.planner.admit(site.api), "complete")
    site.planner.admit(site.api)
    site.stack.apply({"resources": [{"id": site.api, "type": "API", "capacity": {"requestsPerMinute": 3}}]})
    assert [site.second.admit(site.api)["decision"] for _ in range(2)] == ["ADMIT", "QUEUE"]
