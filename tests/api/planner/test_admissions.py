from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.http import path_of, read_reply
from tests.support.waiting import eventually


def test_a_cycle_reserves_then_settles(site):
    admitted = site.planner.admit(site.api, executionId="permit-17", references={"ticket_id": [1, "ã"]})
    assert (admitted["decision"], admitted["state"], admitted["tenantId"]) == (
        "ADMIT",
        "ADMITTED",
        site.tenant,
    )
    assert admitted["references"] == {"ticket_id": [1, "ã"]}
    assert [grant["resourceId"] for grant in admitted["grants"]] == [site.api]
    assert (site.balance()["reserved"], site.balance()["available"]) == ("0.25", "0.75")

    assert site.second.act(admitted, "complete")["state"] == "COMPLETED"
    assert (site.balance()["reserved"], site.balance()["consumed"]) == ("0.00", "0.25")
    assert site.planner.resource(site.api)["inUse"] == 0


def test_tokens_are_settled_at_the_price_of_what_was_used(site):
    admitted = site.planner.admit(
        requirements=[{"resourceId": site.llm, "inputTokens": 1000, "outputTokens": 1000}]
    )
    assert site.balance()["reserved"] == "0.018"
    site.planner.act(
        admitted, "complete", usage=[{"inputTokens": 1000, "cachedTokens": 900, "outputTokens": 7}]
    )
    assert site.balance()["consumed"] == "0.000675"


@pytest.mark.parametrize("releaser", ["planner", "second"])
def test_a_held_call_is_answered_when_the_slot_frees(site, releaser):
    first = site.planner.admit(site.api)
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(site.planner.admit, site.api, waitMs=20_000)
        eventually(lambda: site.planner.resource(site.api)["queueDepth"] == 1)
        getattr(site, releaser).act(first, "complete")
        assert (waiting.result()["decision"], waiting.result()["replayed"]) == ("ADMIT", False)


def test_an_offer_reads_as_queued_until_it_is_collected(site):
    first, second = site.planner.admit(site.api), site.planner.admit(site.api, waitMs=30)
    assert (second["decision"], second["reason"], second["queuePosition"]) == (
        "QUEUE",
        "RESOURCE_SATURATED",
        1,
    )
    assert second["limitedBy"] == {"kind": "RESOURCE", "id": site.api}
    site.planner.act(first, "complete")
    assert site.planner.read(second)["decision"] == "QUEUE"
    assert site.planner.act(second, "complete").status == 409
    assert site.second.act(second, "wait")["decision"] == "ADMIT"


def test_a_caller_who_hung_up_gets_an_offer_and_not_a_lease(site):
    first, second = site.planner.admit(site.api), site.planner.admit(site.api)
    site.planner.send("POST", f"{path_of(second)}/wait", {"waitMs": 20_000}).close()
    site.planner.act(second, "wait", waitMs=100)
    site.planner.act(first, "complete")
    assert site.planner.read(second)["reason"] == "OFFERED"


def test_waits_answers_with_those_that_left_the_queue(site):
    first = site.planner.admit(site.api)
    ids = [site.planner.admit(site.api)["admissionId"] for _ in range(2)]
    timed_out = site.planner.post("/api/v1/waits", {"admissionIds": ids, "waitMs": 20})["admissions"]
    assert [each["queuePosition"] for each in timed_out] == [1, 2]

    poll = site.second.send("POST", "/api/v1/waits", {"admissionIds": ids, "waitMs": 20_000})
    site.planner.act(first, "cancel")
    assert [(each["admissionId"], each["decision"]) for each in read_reply(poll)["admissions"]] == [
        (ids[0], "ADMIT")
    ]


def test_a_key_replays_in_any_process_and_only_for_the_same_request(site):
    first = site.planner.admit(site.api, idempotencyKey="k'1\\")
    again = site.second.post(
        "/api/v1/admissions",
        {"requirements": [{"resourceId": site.api}], "waitMs": 5},
        {"Idempotency-Key": "k'1\\"},
    )
    assert (again["admissionId"], again["replayed"]) == (first["admissionId"], True)
    assert site.planner.admit(site.api, idempotencyKey="k'1\\", leaseMs=999).status == 422
    assert site.outsider.admit(site.api, idempotencyKey="k'1\\")["replayed"] is False


def test_a_deferral_says_when_to_retry_and_is_decided_afresh(site):
    first = site.planner.admit(site.api)
    deferred = site.planner.admit(site.api, maxWaitMs=0, idempotencyKey="later")
    assert (deferred["decision"], deferred["retryable"], deferred["preserved"]) == ("DEFER", True, False)
    assert int(deferred.headers["Retry-After"]) * 1000 >= deferred["retryAfterMs"] > 0
    site.planner.act(first, "complete")
    again = site.second.admit(site.api, maxWaitMs=0, idempotencyKey="later")
    assert (again["decision"], again["admissionId"]) == ("ADMIT", deferred["admissionId"])


def test_a_dry_run_stores_nothing(site):
    answer = site.planner.admit(site.api, dryRun=True, idempotencyKey="dry")
    assert (answer["decision"], answer["admissionId"]) == ("ADMIT", None)
    assert site.planner.admit(site.api, idempotencyKey="dry")["replayed"] is False
    assert site.planner.admit(site.api, dryRun=True)["decision"] == "QUEUE"
    assert site.planner.resource(site.api)["queueDepth"] == 0


def test_a_batch_runs_in_order_and_a_bad_operation_fails_alone(site):
    first = site.planner.admit(site.api)["admissionId"]
    ask = {"op": "admit", "requirements": [{"resourceId": site.api}], "idempotencyKey": "b"}
    operations = [
        {"op": "complete", "admissionId": "nonsense"},
        {"op": "complete", "admissionId": first, "outcom": "SUCCESS"},
        {"op": "explode"},
        7,
        {"op": "complete", "admissionId": first},
        ask,
        ask,
    ]
    results = site.planner.post("/api/v1/batch", {"operations": operations})["results"]
    assert [each.get("status") or each["state"] for each in results] == [
        *(404, 400, 400, 400),
        *("COMPLETED", "ADMITTED", "ADMITTED"),
    ]
    assert "`outcome`" in results[1]["detail"]
    assert results[6]["admissionId"] == results[5]["admissionId"]


def test_a_late_completion_corrects_the_charge_of_an_expired_lease(site):
    admitted = site.planner.admit(site.api, leaseMs=100)
    eventually(lambda: site.planner.read(admitted)["state"] == "LEASE_EXPIRED")
    assert site.planner.act(admitted, "renew").json["code"] == "LEASE_EXPIRED"
    assert site.balance()["consumed"] == "0.25"
    assert site.second.act(admitted, "reconcile", usage=[{"cost": "0.10"}])["state"] == "COMPLETED"
    assert site.balance()["consumed"] == "0.10"


def test_a_child_is_held_to_a_parent_that_has_already_ended(site):
    ask = {"requirements": [{"resourceId": site.llm, "cost": "0.10"}]}
    root = site.planner.admit(**ask, maxCost="0.30")
    child = site.planner.admit(**ask, parentId=root["admissionId"])
    for each in (root, child):
        site.planner.act(each, "complete")
    assert site.second.admit(**ask, parentId=child["admissionId"])["decision"] == "ADMIT"
    assert site.planner.admit(**ask, parentId=child["admissionId"])["reason"] == "BUDGET_EXCEEDED"


def test_another_tenants_things_answer_like_unknown_ones(site):
    admitted = site.planner.admit(site.api)
    replies = [
        site.outsider.read(admitted),
        site.outsider.get(f"{path_of(admitted)}/explanation"),
        *(site.outsider.act(admitted, verb) for verb in ("wait", "renew", "complete", "cancel", "reconcile")),
        site.outsider.post("/api/v1/waits", {"admissionIds": [admitted["admissionId"]]}),
        site.outsider.admit(site.llm),
        site.outsider.admit(site.api, parentId=admitted["admissionId"]),
        site.outsider.admit(site.api, supersedes=admitted["admissionId"]),
        site.outsider.get(f"/api/v1/budgets/{site.cap}/balance"),
        site.outsider.get("/api/v1/snapshot", {"Capacity-Tenant": site.tenant}),
    ]
    assert [reply.status for reply in replies] == [404] * len(replies)
    assert site.llm not in [each["resourceId"] for each in site.outsider.get("/api/v1/snapshot")["resources"]]
    assert site.planner.read(admitted)["decision"] == "ADMIT"


def test_a_key_asks_only_as_its_role_and_tenants_allow(site):
    stack = site.stack
    assert stack.caller().admit(site.api).status == 401
    assert stack.caller("cap_wrong").admit(site.api).status == 401
    assert stack.caller(stack.key(site.tenant, role="viewer")).admit(site.api).status == 403
    assert (
        stack.caller(stack.key(site.tenant, max_priority="HIGH")).admit(site.api, priority="CRITICAL").status
        == 403
    )
    both = stack.caller(stack.key(site.tenant, site.other))
    assert both.admit(site.api).json["field"] == "Capacity-Tenant"
    named = both.post(
        "/api/v1/admissions", {"requirements": [{"resourceId": site.api}]}, {"Capacity-Tenant": site.other}
    )
    assert named["tenantId"] == site.other
    assert both.act(named, "complete")["state"] == "COMPLETED"
