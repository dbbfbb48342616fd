import pytest

from tests.api.company import fresh, problem
from tests.support.waiting import all_at_once

TWO_SLOTS = {"capacity": {"maxConcurrency": 2}}


def test_an_edit_binds_the_next_decision_and_is_in_the_history(company):
    owner, path = company.owner, f"/resources/{company.own}"
    company.planner.admit(company.own)
    edited = owner.patch(path, TWO_SLOTS | {"reason": "Launch"})
    assert (edited["version"], edited.headers["ETag"]) == (2, '"2"')
    assert edited["cost"]["perRequest"] == "0.25"
    assert [company.planner.admit(company.own)["decision"] for _ in range(2)] == ["ADMIT", "QUEUE"]
    latest, first = company.teammate.get(f"{path}/history")["results"]
    assert (latest["action"], latest["reason"], first["action"]) == ("update", "Launch", "create")
    assert (latest["actorId"], latest["changeId"]) == (f"key:{owner.key_id}", edited["changeId"])
    assert [latest[side]["capacity"]["maxConcurrency"] for side in ("before", "after")] == [1, 2]


def test_null_restores_a_default_and_a_number_is_exact_money(company):
    body = b'{"capacity": {"maxConcurrency": null}, "cost": {"perRequest": 123456789012345.123456789}}'
    edited = company.owner.patch(f"/resources/{company.own}", body)
    assert (edited["capacity"], edited["cost"]["perRequest"]) == ({}, "123456789012345.123456789")


@pytest.mark.parametrize(
    ("body", "headers"), [({"version": 1}, {}), ({}, {"If-Match": '"1"'}), ({}, {"If-Match": 'W/"1"'})]
)
def test_a_stale_edit_is_refused(company, body, headers):
    owner, path = company.owner, f"/resources/{company.own}"
    assert owner.patch(path, body | {"name": "First"}, headers)["version"] == 2
    assert problem(owner.patch(path, body | {"name": "Second"}, headers))[:2] == (409, "STALE_EDIT")
    assert problem(owner.delete(path, body, headers))[:2] == (409, "STALE_EDIT")
    assert (owner.get(path)["name"], owner.get(path)["state"]) == ("First", "ACTIVE")


def test_of_simultaneous_edits_from_one_version_one_wins(company):
    owner, path = company.owner, f"/resources/{company.own}"
    replies = all_at_once(8, lambda number: owner.patch(path, {"version": 1, "name": f"Edit {number}"}))
    assert sorted(each.status for each in replies) == [200] + [409] * 7


def test_a_condition_that_would_not_be_checked_is_refused(company):
    owner, path = company.owner, f"/resources/{company.own}"
    assert problem(owner.patch(path, {"name": "A"}, {"If-Match": "soon"}))[::2] == (400, "If-Match")
    assert problem(owner.patch(path, {"version": 1}, {"If-Match": '"2"'}))[::2] == (400, "version")
    many = {"ids": [company.own], "set": {"name": "A"}}
    assert problem(owner.patch("/resources", many, {"If-Match": '"1"'}))[::2] == (400, "If-Match")


def test_a_dry_run_gives_the_difference_and_its_effect_and_stores_nothing(company):
    owner, path = company.owner, f"/resources/{company.own}"
    owner.patch(path, {"capacity": {"maxConcurrency": 3}})
    wide = [{"resourceId": company.own, "concurrency": 3}]
    assert [company.planner.admit(requirements=wide)["decision"] for _ in range(3)] == [
        "ADMIT",
        *["QUEUE"] * 2,
    ]
    tried = owner.patch(path, TWO_SLOTS | {"dryRun": True})
    assert (tried["status"], tried["needsApproval"], tried["changeId"]) == ("DRY_RUN", False, None)
    assert tried["objects"][0]["differences"] == [
        {"field": "capacity.maxConcurrency", "before": 3, "after": 2}
    ]
    [over] = tried["effect"]["over"]
    assert (over["field"], over["limit"], over["reserved"]) == ("maxConcurrency", 2, 3)
    assert tried["effect"]["rejectedWaiters"] == 2
    assert owner.delete(f"{path}?dryRun=true")["objects"][0]["action"] == "retire"
    assert owner.get(path)["version"] == 2
    unborn = {"id": fresh("api"), **company.private(), "dryRun": True}
    assert owner.post("/resources", unborn)["status"] == "DRY_RUN"
    assert owner.get(f"/resources/{unborn['id']}").status == 404


def test_a_draft_serves_only_once_active_and_a_retired_object_leaves_the_list(company):
    owner, planner = company.owner, company.planner
    name = owner.create("resources", **company.private(), state="draft")
    path, own = f"/resources/{name}", f"/resources?tenant={company.tenant}"
    assert planner.admit(name).status == 404
    assert problem(owner.patch(path, {"state": "DEPRECATED"}))[:2] == (409, "WRONG_STATE")
    assert owner.patch(path, TWO_SLOTS | {"state": "ACTIVE"})["capacity"] == TWO_SLOTS["capacity"]
    assert planner.admit(name)["decision"] == "ADMIT"
    assert owner.delete(f"{path}?reason=Replaced")["state"] == "RETIRED"
    assert owner.get(f"{path}/history?limit=1")["results"][0]["reason"] == "Replaced"
    assert planner.admit(name).status == 404
    assert (owner.ids(own), owner.ids(f"{own}&state=retired,draft")) == ([company.own], [name])
    assert problem(owner.patch(path, {"name": "Late"}))[:2] == (409, "WRONG_STATE")
    assert owner.patch(path, {"state": "ACTIVE"})["state"] == "ACTIVE"


@pytest.mark.parametrize(
    ("body", "field", "saying"),
    [
        ({"capacity": {"maxConcurency": 1}}, "capacity.maxConcurency", "`maxConcurrency`"),
        ({"capacity": {"maxConcurency": None}}, "capacity.maxConcurency", "`maxConcurrency`"),
        ({"dryrun": True, "name": "A"}, "dryrun", "`dryRun`"),
        ({"capacity": {"maxConcurrency": -1}}, "capacity.maxConcurrency", ">= 0"),
        ({"cost": {"perRequest": "NaN"}}, "cost.perRequest", "amount"),
        ({"name": "a\0b"}, "name", "one line"),
        ({"name": "A", "reason": "a\0b"}, "reason", "text"),
        ({"id": "another"}, "id", "cannot be changed"),
        ({"type": None}, "type", "required"),
        ({"dependsOn": ["nothing"]}, "dependsOn[0]", "nothing"),
    ],
)
def test_a_bad_edit_names_its_field_and_changes_nothing(shared_company, body, field, saying):
    owner, path = shared_company.owner, f"/resources/{shared_company.own}"
    reply = owner.patch(path, body)
    assert problem(reply) == (400, "INVALID_INPUT", field)
    assert saying in reply.json["detail"]
    assert owner.get(path)["version"] == 1


def test_a_bulk_edit_is_all_or_nothing_and_refuses_what_changed_since_its_dry_run(company):
    owner = company.owner
    ids = [company.own, owner.create("resources", **company.private())]
    edit = {"ids": ids, "set": TWO_SLOTS}
    assert owner.patch("/resources", edit | {"ids": [*ids, company.shared]}).status == 403
    assert owner.patch("/resources", {"ids": ids}).status == 400
    revision = owner.patch("/resources", edit | {"dryRun": True})["revision"]
    owner.patch(f"/resources/{ids[1]}", {"name": "Meanwhile"})
    assert problem(owner.patch("/resources", edit | {"revision": revision}))[:2] == (409, "STALE_EDIT")
    assert owner.get(f"/resources/{ids[0]}")["version"] == 1
    applied = owner.patch("/resources", edit)
    assert [each["id"] for each in applied["objects"]] == ids
    assert owner.ids(f"/changes/{applied['changeId']}/objects?limit=1") == ids
    assert owner.patch("/resources", edit)["status"] == "UNCHANGED"
    owner.patch("/resources", {"ids": ids, "state": "DEPRECATED"})
    assert owner.ids(f"/resources?tenant={company.tenant}&state=DEPRECATED") == ids


def test_pages_give_each_row_once_while_rows_arrive(company):
    owner, first = company.owner, f"/resources?tenant={company.tenant}&type=llm&limit=2"
    stem = fresh("model")
    ids = [
        owner.create("resources", **company.private() | {"type": "LLM", "id": f"{stem}{each}"})
        for each in "bcde"
    ]
    page = owner.get(first)
    owner.create("resources", **company.private() | {"type": "LLM", "id": f"{stem}a"})
    last = owner.get(page["next"])
    assert ([each["id"] for each in page["results"] + last["results"]], last["next"]) == (ids, None)


def test_discovered_resources_are_drafts_and_a_scan_can_be_repeated(company):
    owner, name = company.owner, fresh("found")
    scan = {"resources": [{"id": company.own, **company.private()}, {"id": name, **company.private()}]}
    assert [each["id"] for each in owner.post("/discoveries", scan)["objects"]] == [name]
    assert owner.get(f"/resources/{name}")["state"] == "DRAFT"
    assert company.planner.admit(name).status == 404
    assert owner.post("/discoveries", scan)["status"] == "UNCHANGED"
    scan["resources"].append({"id": fresh("found"), **company.private(), "dependsOn": ["nothing"]})
    assert problem(owner.post("/discoveries", scan))[2] == "resources[2].dependsOn[0]"


def test_settings_are_edited_like_an_object(company):
    admin = company.admin
    before = admin.get("/settings")
    edited = admin.patch("/settings", {"timeZone": "Asia/Tokyo"}, {"If-Match": before.headers["ETag"]})
    assert company.teammate.get("/settings").json == before.json | {
        "timeZone": "Asia/Tokyo",
        "version": before["version"] + 1,
    }
    assert admin.patch("/settings", {"timeZone": "UTC", "version": before["version"]}).status == 409
    assert problem(admin.patch("/settings", {"timeZone": "Mars/Base"}))[::2] == (400, "timeZone")
    admin.post(f"/changes/{edited['changeId']}/rollback")
    assert admin.get("/settings")["timeZone"] == "UTC"


def test_quotas_are_listed_by_any_of_several_units(company):
    c = company
    made = [
        c.admin.create("quotas", tenant=c.tenant, unit=unit, limit=5, period="DAY")
        for unit in ("REQUESTS", "TOKENS")
    ]
    for query in ("unit=REQUESTS,TOKENS", "unit=requests&unit=tokens"):
        assert set(made) <= set(c.teammate.ids(f"/quotas?{query}")), query
    assert set(made) & set(c.teammate.ids("/quotas?unit=TOKENS")) == {made[1]}
    assert problem(c.teammate.get("/quotas?unit=")) == (400, "INVALID_INPUT", "unit[0]")
    assert problem(c.teammate.get("/usage?groupBy=user,colour")) == (400, "INVALID_INPUT", "groupBy[1]")
