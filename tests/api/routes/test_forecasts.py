from tests.api.company import problem


def answered(c, caller, body):
    from apps.insights.what_if import asking

    reply = caller.post("/what-ifs", body)
    assert (reply.status, reply["status"], reply["result"]) == (202, "PENDING", None)
    with c.stack.orm():
        asking.run(reply["id"])
    return caller.get(reply.headers["Location"])


def test_real_turns_are_replayed_under_a_change_or_one_that_waits_for_approval(company):
    c = company
    first = c.planner.admit(c.own)
    assert c.planner.admit(c.own, maxWaitMs=0)["decision"] == "DEFER"
    c.planner.act(first, "complete")
    wider = {"capacity": {"maxConcurrency": 2}}
    c.admin.patch(f"/resources/{c.own}", {"classification": c.regulated})
    [pending] = c.owner.ids("/changes?status=PENDING")
    c.owner.post(f"/changes/{pending}/approve")
    change_id = c.owner.patch(f"/resources/{c.own}", wider)["changeId"]
    for body in ({"changes": [{"kind": "resource", "id": c.own, "set": wider}]}, {"changeId": change_id}):
        found = answered(c, c.owner, body)
        [own] = found["result"]["tenants"]
        assert (found["changed"], found["result"]["agreement"]) == ([f"resource/{c.own}"], 1)
        assert (own["before"]["turnedAway"], own["before"]["cost"]) == (1, {"USD": "0.25"})
        assert (own["after"]["turnedAway"], own["after"]["cost"]) == (0, {"USD": "0.50"})


def test_a_trace_is_played_in_place_of_recorded_traffic(company):
    c = company
    trace = {"csv": "When\r\n0\r\n0\r\n", "at": "When", "tenant": c.tenant, "resource": c.own, "meanMs": 3000}
    wider = {"kind": "resource", "id": c.own, "set": {"capacity": {"maxConcurrency": 2}}}
    [own] = answered(c, c.owner, {"trace": trace, "changes": [wider]})["result"]["tenants"]
    assert [(own[each]["started"], own[each]["waitP95Ms"]) for each in ("before", "after")] == [
        (2, 3000),
        (2, 0),
    ]
    assert own["after"]["cost"] == {"USD": "0.50"}
    bad_row = c.owner.post("/what-ifs", {"trace": trace | {"csv": "When\n0\nsoon"}})
    assert (problem(bad_row)[::2], "line 3" in bad_row.json["detail"]) == ((400, "trace.csv"), True)
    assert c.owner.post("/what-ifs", {"trace": trace | {"tenant": c.other}}).status in (403, 404)


def test_a_bad_question_is_refused_by_its_field(shared_company):
    c = shared_company
    closed = {"kind": "resource", "id": c.shared, "set": {"capacity": {"maxConcurrency": 0}}}
    for body, status, field in (
        ({"traffic": 0}, 400, "traffic"),
        ({"from": "2027-01-01T10:00:00Z", "to": "2026-01-01T00:00:00Z"}, 400, "to"),
        ({"find": {"id": c.own, "field": "colour", "targetWaitMs": 1}}, 400, "find.field"),
        ({"find": {"id": c.shared, "targetWaitMs": 1}}, 403, None),
        ({"changes": [closed]}, 403, None),
    ):
        assert problem(c.owner.post("/what-ifs", body))[::2] == (status, field), body


def test_with_too_little_history_a_forecast_says_so(company):
    c = company
    for planner in (c.planner, c.other_planner):
        planner.act(planner.admit(c.shared), "complete")
    assert c.owner.get(f"/resources/{c.own}/forecast")["pattern"] == "TOO_LITTLE_HISTORY"
    [own] = c.owner.get(f"/budgets/{c.cap}/forecast")["results"]
    assert (own["selectors"]["tenant"], own["consumed"]) == (c.tenant, "0.25")
    assert (own["pattern"], own["exhaustedAt"]) == ("TOO_LITTLE_HISTORY", None)


def test_what_ifs_are_found_by_their_object_state_and_time(company):
    c = company
    trace = {"csv": "When\n0", "at": "When", "tenant": c.tenant, "resource": c.own}
    wider = {"kind": "resource", "id": c.own, "set": {"capacity": {"maxConcurrency": 2}}}
    bodies = ({"changes": [wider]}, {"find": {"id": c.own, "targetWaitMs": 1000}}, {"trace": trace}, {})
    *about_it, plain = (answered(c, c.owner, body)["id"] for body in bodies)
    assert set(c.owner.ids(f"/what-ifs?q={c.own[1:].upper()}")) == set(about_it)
    assert set(c.owner.ids("/what-ifs?status=DONE,FAILED")) == {*about_it, plain}
    for query in ("q=maxConcurrency", "status=PENDING", "to=2020-01-01T00:00:00Z"):
        assert c.owner.ids(f"/what-ifs?{query}") == [], query
