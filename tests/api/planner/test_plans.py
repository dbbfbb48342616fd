import time

import pytest

from tests.support.http import read_reply


def on(resource, id="only", **fields):
    return {"id": id, "requirements": [{"resourceId": resource}], **fields}


def submit(site, *steps, **fields):
    return site.planner.post("/api/v1/plans", {"steps": steps or [on(site.llm)], **fields})


def claim(caller, **fields):
    return caller.post("/api/v1/claims", fields)["admissions"]


def test_a_plan_is_evaluated_submitted_and_worked_through_another_process(site):
    plan = {
        "id": "usual",
        "items": ["x", "y"],
        "steps": [on(site.api, "check"), on(site.llm, "write", after=["check"])],
    }
    found = site.planner.post(
        "/api/v1/plans/evaluate", {"candidates": [plan | {"id": "big", "items": 5}, plan]}
    )
    assert found["selected"] == "usual"
    assert [(each["feasible"], each["reason"]) for each in found["candidates"]] == [
        (False, "BUDGET_EXCEEDED"),
        (True, None),
    ]
    accepted = site.planner.post("/api/v1/plans", plan, {"Idempotency-Key": "k"})
    assert (accepted["decision"], accepted["estimatedCost"], accepted["bottleneck"]["resourceId"]) == (
        "ADMIT",
        "0.50",
        site.api,
    )

    path, done = f"/api/v1/plans/{accepted['planId']}", []
    while taken := claim(site.second, planId=accepted["planId"], max=5, waitMs=20_000):
        done += [(each["itemId"], each["stepId"]) for each in taken]
        for each in taken:
            site.planner.act(each, "complete", outcome="DECLINED" if each["itemId"] == "y" else "SUCCESS")
    assert sorted(done) == [("x", "check"), ("x", "write"), ("y", "check")]
    ended = site.second.get(path)
    assert (ended["state"], ended["cost"], ended["counts"]["declined"]) == ("COMPLETED", "0.50", 1)
    assert [(each["itemId"], each["state"]) for each in site.second.get(f"{path}/items")["results"]] == [
        ("x", "COMPLETED"),
        ("y", "DECLINED"),
    ]
    assert site.second.post("/api/v1/plans", plan | {"idempotencyKey": "k"})["planId"] == accepted["planId"]
    assert site.second.post("/api/v1/plans", plan | {"idempotencyKey": "k", "items": 1}).status == 422


@pytest.mark.parametrize("worker", ["planner", "second"])
def test_a_waiting_claim_is_answered_when_a_step_is_granted(site, worker):
    assert claim(site.planner, waitMs=20) == []
    waiting = getattr(site, worker).send("POST", "/api/v1/claims", {"waitMs": 20_000, "idempotencyKey": "k"})
    time.sleep(0.1)
    plan = submit(site, items=2)
    (taken,) = read_reply(waiting)["admissions"]
    assert (taken["decision"], taken["planId"], taken["itemId"]) == ("ADMIT", plan["planId"], "1")
    assert [each["admissionId"] for each in claim(site.second, idempotencyKey="k")] == [taken["admissionId"]]
    site.planner.act(taken, "complete")
    assert claim(site.second, idempotencyKey="k") == []
    assert claim(site.outsider) == []


def test_a_waiting_claim_is_let_go_when_its_plan_is_cancelled(site):
    plan = submit(site)
    claim(site.planner)
    waiting = site.planner.send("POST", "/api/v1/claims", {"planId": plan["planId"], "waitMs": 60_000})
    time.sleep(0.1)
    site.second.post(f"/api/v1/plans/{plan['planId']}/cancel")
    assert read_reply(waiting)["admissions"] == []


def test_items_come_in_pages_whether_ended_open_or_not_yet_begun(site):
    ids = [f"é {number}" for number in range(7)]
    path = f"/api/v1/plans/{submit(site, on(site.llm, concurrency=2), items=ids)['planId']}"
    first, _ = claim(site.planner, max=2)
    site.planner.act(first, "complete")

    def listed(query):
        found, following = [], f"{path}/items?limit=2&{query}"
        while following:
            page = site.second.get(following.removeprefix(site.second.url))
            found, following = found + page["results"], page["next"]
        return [(each["itemId"], each["state"]) for each in found]

    assert listed("") == list(zip(ids, ["COMPLETED", "RUNNING", "QUEUED", *["PENDING"] * 4], strict=True))
    site.planner.post(f"{path}/cancel")
    assert listed("state=CANCELLED") == [(each, "CANCELLED") for each in ids[2:]]


def test_a_reviewers_key_takes_and_declines_a_review(site):
    people = f"people-{site.tenant}"
    site.stack.apply({"resources": [{"id": people, "type": "HUMAN"}]})
    reviewer = site.stack.caller(site.stack.key(site.tenant, role="reviewer"))
    plan = submit(site, on(people, "review", references={"permit": 17}))
    assert claim(site.planner, stepIds=["review"]) == claim(reviewer) == []
    (taken,) = claim(reviewer, stepIds=["review"])
    assert (taken["references"], site.planner.act(taken, "complete").status) == ({"permit": 17}, 403)
    reviewer.act(taken, "complete", outcome="DECLINED", reason="Unsigned")
    (item,) = reviewer.get(f"/api/v1/plans/{plan['planId']}/items")["results"]
    assert (item["state"], item["steps"]["review"]["reason"]) == ("DECLINED", "Unsigned")


def test_rotating_a_key_does_not_let_it_review_its_own_plan(site):
    people, stack = f"people-{site.tenant}", site.stack
    stack.apply({"resources": [{"id": people, "type": "HUMAN"}]})
    admin, made = stack.caller(stack.key(role="admin")), []
    path, body = "/api/v1/keys", {"tenants": [site.tenant]}
    for _ in range(3):
        made.append(admin.post(path, body))
        path, body = f"/api/v1/keys/{made[-1]['id']}/rotate", {}
    first, second, third = (stack.caller(each["token"]) for each in made)
    second.post("/api/v1/plans", {"steps": [on(people, "review")]})
    assert claim(first, stepIds=["review"]) == claim(third, stepIds=["review"]) == []
    assert len(claim(site.planner, stepIds=["review"])) == 1


@pytest.mark.parametrize(
    ("fields", "field", "words"),
    [
        ({"items": 1_000_001}, "items", "1000000"),
        ({"items": 0}, "items", ">= 1"),
        ({"items": ["a", "\0"]}, "items[1]", "text on one line"),
        ({"steps": [on("x", f"s{each}") for each in range(51)]}, "steps", "50"),
        (
            {"steps": [{"id": f"s{each}", "requirements": [{"resourceId": "x"}] * 5} for each in range(50)]},
            "steps",
            "200",
        ),
        ({"steps": [on("x", afer=[])]}, "steps[0].afer", "`after`"),
    ],
)
def test_a_bad_plan_gets_a_400_that_names_the_cause(shared_site, fields, field, words):
    reply = shared_site.planner.post("/api/v1/plans", {"steps": [on(shared_site.api)], **fields})
    assert (reply.status, reply.json["field"]) == (400, field)
    assert words in reply.json["detail"]


def test_a_correction_after_its_end_reaches_a_plans_cost(site):
    path = f"/api/v1/plans/{submit(site, on(site.api))['planId']}"
    (taken,) = claim(site.planner)
    site.planner.act(taken, "complete", outcome="UNKNOWN")
    assert site.planner.post(f"{path}/cancel")["cost"] == "0.25"
    site.second.act(taken, "reconcile", usage=[{"cost": "0.10"}])
    assert site.planner.get(path)["cost"] == "0.10"
