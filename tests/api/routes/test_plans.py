def test_plans_are_listed_newest_first_as_they_stand_and_filtered(company):
    steps = [{"id": "only", "requirements": [{"resourceId": company.own}]}]
    old, new = (
        company.planner.post("/plans", {"steps": steps, "items": 2, "idempotencyKey": key})["planId"]
        for key in ("old", "new")
    )
    company.planner.post(f"/plans/{new}/cancel")
    [taken] = company.planner.post("/claims", {"planId": old})["admissions"]
    company.planner.act(taken, "complete")

    def listed(query):
        return company.teammate.ids(f"/plans?limit=1&{query}", key="planId")

    assert listed("") == listed("isAtRisk=false") == [new, old]
    assert listed("state=RUNNING,PAUSED") == listed("idempotencyKey=old") == [old]
    assert (
        listed("isAtRisk=true") == listed("to=2020-01-01T00:00:00Z") == company.outsider.ids("/plans") == []
    )
    assert company.planner.get("/plans?state=RUNNING")["results"][0]["counts"]["completed"] == 1
    assert company.issue(company.tenant, resources=(company.own,)).get("/plans").status == 403
