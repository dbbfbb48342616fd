from datetime import timedelta

import pytest

from capacity_client import Client, Rejected
from tests.api.company import fresh


def test_the_client_asks_for_trust_and_is_told_its_class(company):
    admin = company.admin
    safe = admin.create(
        "resources", type="API", trust="HIGH", **{"tenantScope": "TENANT", "tenant": company.tenant}
    )
    pool = admin.create("pools", resources=[company.own, safe])
    rules = [{"tenant": company.tenant, "labels": {"consequence": "high"}}]
    grave = admin.create("work-classes", rules=rules, priority="HIGH", minTrust="HIGH")
    with Client(company.stack.url, company.planner.key) as client:
        with client.admit(requirements=[{"pool_id": pool}], labels={"consequence": "high"}) as lease:
            granted = lease.admission
            assert (granted.work_class, granted.priority) == (grave, "HIGH")
            assert [each.resource_id for each in granted.grants] == [safe]
        with (
            pytest.raises(Rejected, match="TRUST_TOO_LOW"),
            client.admit(resource=company.own, min_trust="LOW"),
        ):
            pass
        assert {each.resource_id: each.trust for each in client.snapshot().resources}[safe] == "HIGH"
        people = admin.create("resources", type="HUMAN", tenantScope="TENANT", tenant=company.tenant)
        steps = [
            {"id": "check", "resource": people, "approval": {"valid_for_ms": timedelta(hours=1)}},
            {"id": "pay", "resource": safe, "after": ["check"]},
        ]
        plan = client.submit(steps=steps)
    [review] = company.owner.post("/claims", {"planId": plan.plan_id, "stepIds": ["check"]})["admissions"]
    company.owner.act(review, "complete")
    [item] = company.planner.get(f"/plans/{plan.plan_id}/items")["results"]
    assert item["steps"]["check"]["approves"] == {"pay": {"requirements": [{"resourceId": safe}]}}
    assert item["steps"]["check"]["expiresAt"]


def test_the_snapshot_has_todays_versions_and_the_explanation_those_of_the_decision(company):
    admin, planner = company.admin, company.planner
    policy = admin.create("shedding-policies")
    resource = admin.create("resources", sheddingPolicy=policy, **company.private())
    quota = admin.create("quotas", resource=resource, limit=5, period="DAY")
    admin.patch(f"/quotas/{quota}", {"limit": 6})
    capability = admin.create("capabilities", resources=[{"resourceId": resource}])
    answer = planner.post("/admissions", {"capability": capability})
    for path in (f"/resources/{resource}", f"/quotas/{quota}", *[f"/shedding-policies/{policy}"] * 2):
        admin.patch(path, {"name": fresh("name")})
    explained = planner.get(f"/admissions/{answer['admissionId']}/explanation")
    versions = {each["id"]: each["version"] for each in explained["versions"]}
    assert versions.items() >= {resource: 1, quota: 2, policy: 1, capability: 1, company.tenant: 1}.items()
    snapshot = planner.get("/snapshot")
    [now] = [each for each in snapshot["resources"] if each["resourceId"] == resource]
    assert (now["resourceVersion"], now["policyVersion"]) == (2, 3)
    assert snapshot["configurationVersion"] == explained["configurationVersion"] + 4
