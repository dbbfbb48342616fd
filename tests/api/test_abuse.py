"""What a tenant might try, with its planner's key and with its owner's."""

from datetime import UTC, datetime, timedelta

from tests.api.company import fresh, problem

TOMORROW = (datetime.now(UTC) + timedelta(days=1)).isoformat()


def use_up_the_budget(company):
    for _ in range(4):
        last = company.planner.act(company.planner.admit(company.shared), "complete")
    return last


def assert_budget_is_used_up(company):
    balance = company.planner.get(f"/budgets/{company.cap}/balance")
    assert (balance["limit"], balance["consumed"]) == ("1.00", "1.00")
    assert company.planner.admit(company.shared)["reason"] == "BUDGET_EXCEEDED"


def test_a_quota_cannot_be_bypassed(company):
    owner, planner = company.owner, company.planner
    terms = {"tenant": company.tenant, "limit": 1, "period": "TOTAL"}
    quota = company.admin.create("quotas", **terms, owner=company.finance)
    path = f"/quotas/{quota}"
    planner.act(planner.admit(company.own), "complete")

    for edit in ({"limit": 9}, {"enforcement": "OBSERVE"}, {"owner": None}, {"state": "RETIRED"}):
        assert owner.patch(path, edit).status == 403
    assert owner.delete(path).status == 403
    assert owner.patch("/quotas", {"ids": [quota], "set": {"limit": 9}}).status == 403
    assert owner.post("/quotas", terms | {"id": quota, "limit": 9}).status == 403
    assert owner.post("/sheets/quotas", f"id,limit\n{quota},9\n".encode()).status == 403
    assert owner.post(f"{path}/raises", {"limit": 9, "until": TOMORROW}).status == 403
    assert owner.post(f"/changes/{owner.ids(f'/changes?objectId={quota}')[0]}/rollback").status == 403
    assert owner.post("/tenants", {"id": fresh("twin")}).status == 403

    owner.create("quotas", **terms | {"limit": 9})
    new_key = company.stack.caller(owner.post("/keys")["token"])
    new_resource = owner.create("resources", **company.private())
    operation = {"op": "admit", "requirements": [{"resourceId": company.own}]}
    for answer in (
        new_key.admit(company.own),
        planner.admit(new_resource, userId="another", agentId="another"),
        planner.post("/batch", {"operations": [operation]})["results"][0],
    ):
        assert (answer["decision"], answer["reason"]) == ("REJECT", "QUOTA_EXCEEDED")
    assert planner.admit(requirements=[{"resourceId": company.own, "quantity": 0}]).status == 400


def test_another_tenants_resource_cannot_be_reached_by_any_reference(company):
    owner, planner = company.owner, company.planner
    attempts = [
        lambda id_: planner.admit(id_),
        lambda id_: planner.admit(id_, dryRun=True),
        lambda id_: planner.admit(
            requirements=[{"resourceId": company.own}, {"resourceId": id_, "required": False}]
        ),
        lambda id_: owner.patch(f"/resources/{company.own}", {"dependsOn": [id_]}),
        lambda id_: owner.post("/capabilities", {"id": "reach", "resources": [{"resourceId": id_}]}),
        lambda id_: owner.post("/quotas", {"id": "choke", "resource": id_, "limit": 0, "period": "DAY"}),
        lambda id_: owner.post("/keys", {"resources": [id_]}),
    ]
    for attempt in attempts:
        theirs, unknown = attempt(company.theirs), attempt("nothing")
        assert problem(theirs)[0] in (400, 404)
        assert theirs.content.replace(company.theirs.encode(), b"nothing") == unknown.content
    assert planner.post("/admissions", {"capability": "a"}, {"Capacity-Tenant": company.other}).status == 404
    for placement in ({"tenant": company.other}, {"tenantScope": "GLOBAL", "tenant": None}):
        assert owner.patch(f"/resources/{company.own}", placement).status in (400, 403)


def test_capacity_cannot_be_reserved_or_released_without_the_right(company):
    for caller, status in ((company.anonymous, 401), (company.teammate, 403), (company.owner, 403)):
        assert caller.admit(company.shared).status == status
    operation = {"op": "admit", "tenant": company.other, "requirements": [{"resourceId": company.shared}]}
    assert company.planner.post("/batch", {"operations": [operation]})["results"][0]["status"] == 404
    assert company.planner.post("/keys", {"tenants": [company.tenant]}).status == 403
    for terms in ({"tenants": ["*"]}, {"tenants": [company.tenant, "*"]}, {"role": "admin"}):
        assert company.owner.post("/keys", terms).status == 403
    assert company.admin.get(f"/resources/{company.shared}/use")["inUse"] == 0

    theirs = company.other_planner.admit(company.shared)
    for link in ("supersedes", "parentId"):
        assert company.planner.admit(company.own, **{link: theirs["admissionId"]}).status in (400, 404)
    assert company.other_planner.read(theirs)["state"] == "ADMITTED"


def test_resources_cannot_be_enumerated(company):
    owner, planner = company.owner, company.planner
    draft = company.admin.create("resources", type="API", state="DRAFT")
    company.other_planner.admit(company.theirs)
    for view in ("full", "llm"):
        seen = {each["resourceId"] for each in planner.get(f"/snapshot?view={view}")["resources"]}
        assert seen & {company.own, company.shared, company.theirs, draft} == {company.own, company.shared}
    assert planner.get("/resources").status == 403
    assert not {company.theirs, draft} & set(owner.ids("/resources"))
    assert owner.ids("/tenants") == [company.tenant]
    assert owner.get(f"/budgets/{company.cap}")["overrides"] == {}
    for path in ("resources", "admissions", "audit-records", "keys", "members"):
        assert owner.get(f"/{path}?tenant={company.other}").json == {"results": [], "next": None}
    for path in (f"/resources?q={company.theirs}", f"/changes?objectId={company.theirs}"):
        assert owner.get(path).json == {"results": [], "next": None}


def test_a_credential_reference_reaches_neither_a_planner_nor_a_tenant_that_only_uses_the_resource(company):
    planner, owner = company.planner, company.owner
    assert owner.get(f"/resources/{company.own}")["credentialRef"] == "vault:own-secret"
    replies = [planner.admit(each) for each in (company.own, company.shared, company.shared)]
    replies += [planner.get(f"/admissions/{each['admissionId']}/explanation") for each in replies]
    replies += map(
        planner.get, ["/snapshot", "/snapshot?view=llm", "/admissions", f"/resources/{company.own}"]
    )
    assert not [each for each in replies if b"vault:" in each.content]

    shared = f"/resources/{company.shared}"
    company.admin.patch(shared, {"name": "Edited"})
    paths = [
        shared,
        f"{shared}/history",
        f"{shared}/use",
        "/resources",
        "/sheets/resources",
        "/audit-records/export",
    ]
    assert not [path for path in paths if b"shared-secret" in owner.get(path).content]
    assert owner.ids("/resources?q=shared-secret") == owner.ids("/audit-records?q=shared-secret") == []
    guesses = [
        owner.patch(shared, {"credentialRef": each, "dryRun": True}) for each in ("vault:shared-secret", "x")
    ]
    assert (guesses[0].status, guesses[0].content) == (403, guesses[1].content)


def test_priority_cannot_be_taken_above_what_was_given(company):
    owner, planner = company.owner, company.planner
    assert planner.admit(company.shared, priority="CRITICAL").status == 403
    assert owner.post("/keys", {"maxPriority": "CRITICAL"}).status == 403
    own = [{"resourceId": company.own}]
    urgent = owner.create("capabilities", resources=own, priority="CRITICAL")
    by_default = planner.admit(capability=urgent)
    assert by_default.status == 403 or by_default["priority"] == "HIGH"
    assert owner.patch(f"/tenants/{company.tenant}", {"weight": 1000}).status == 403

    modest = owner.create("capabilities", resources=own, maxPriority="NORMAL")
    assert planner.admit(capability=modest, priority="HIGH").status == 403
    planner.admit(company.own)
    for waiter, priority in (
        (planner.admit(company.own), "CRITICAL"),
        (planner.admit(capability=modest), "HIGH"),
    ):
        for caller in (planner, owner):
            reply = caller.post(f"/admissions/{waiter['admissionId']}/reprioritise", {"priority": priority})
            assert reply.status == 403
        assert planner.read(waiter)["priority"] == "NORMAL"


def test_a_budget_cannot_be_manipulated_by_a_planner(company):
    planner, shared = company.planner, company.shared
    cheap = planner.admit(requirements=[{"resourceId": shared, "cost": "0"}])
    assert planner.get(f"/budgets/{company.cap}/balance")["reserved"] == "0.25"
    for cost in ("-1", "NaN", "1e9"):
        assert planner.admit(requirements=[{"resourceId": shared, "cost": cost}]).status == 400
        assert planner.act(cheap, "complete", usage=[{"cost": cost}]).status == 400
    planner.act(cheap, "cancel")
    last = use_up_the_budget(company)
    for verb, fields in (
        ("cancel", {}),
        ("complete", {"usage": [{"cost": "0"}]}),
        ("reconcile", {"outcome": "FAILURE"}),
    ):
        assert planner.act(last, verb, **fields).status == 409
    assert_budget_is_used_up(company)


def test_a_budget_cannot_be_manipulated_by_its_tenants_owner(company):
    owner, path = company.owner, f"/budgets/{company.cap}"
    use_up_the_budget(company)
    asked = owner.post(
        "/raise-requests", {"kind": "budget", "id": company.cap, "limit": "9", "reason": "More"}
    )
    me = {"username": company.person()["username"], "role": "owner"}
    for reply in (
        owner.patch(path, {"overrides": {company.tenant: "9"}}),
        owner.delete(path),
        owner.post(f"{path}/raises", {"value": company.tenant, "limit": "9", "until": TOMORROW}),
        owner.post(f"/raise-requests/{asked['id']}/grant"),
        owner.post(f"{path}/grants", me),
        owner.post(f"/owners/{company.finance}/grants", me),
        owner.patch(f"/resources/{company.shared}", {"cost": None}),
        owner.patch("/settings", {"timeZone": "Pacific/Kiritimati"}),
    ):
        assert problem(reply)[:2] == (403, "FORBIDDEN")
    assert_budget_is_used_up(company)
