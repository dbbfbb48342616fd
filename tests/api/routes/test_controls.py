from datetime import UTC, datetime, timedelta

import pytest

from tests.api.company import problem

ORDERS = ("pause", "drain", "resume", "circuit", "band", "heartbeat")


def in_hours(hours):
    return (datetime.now(UTC) + timedelta(hours=hours)).isoformat()


@pytest.mark.parametrize(
    ("verb", "undo", "body"), [("pause", "resume", None), ("circuit", "circuit", {"state": "closed"})]
)
def test_an_order_with_no_body_holds_work_until_it_is_undone(company, verb, undo, body):
    c = company
    assert c.owner.request("POST", f"/resources/{c.own}/{verb}")["status"] == "UNAVAILABLE"
    waiter = c.planner.admit(c.own)
    assert (waiter["state"], waiter["reason"]) == ("WAITING_RESOURCE", "RESOURCE_UNAVAILABLE")
    assert c.owner.request("POST", f"/resources/{c.own}/{undo}", body)["orders"] == []
    assert c.planner.act(waiter, "wait")["decision"] == "ADMIT"


def test_a_drain_defers_until_its_end_and_is_audited_with_its_reason(company):
    c = company
    [order] = c.owner.post(f"/resources/{c.own}/drain", {"reason": "Upgrade", "until": in_hours(1)})["orders"]
    assert (order["order"], order["reason"]) == ("DRAIN", "Upgrade")
    deferred = c.planner.admit(c.own)
    assert (deferred["decision"], deferred["retryAfterMs"] > 3_500_000) == ("DEFER", True)
    latest = next(each for each in c.owner.get("/audit-records")["results"] if each["kind"] == "resource")
    assert (latest["action"], latest["objectId"], latest["reason"]) == ("drain", c.own, "Upgrade")


def test_an_override_of_the_band_needs_an_end_and_sheds_only_what_would_wait(company):
    c, path = company, f"/resources/{company.own}/band"
    assert problem(c.owner.post(path, {"band": "PROTECTION"})) == (400, "INVALID_INPUT", "until")
    assert c.owner.post(path, {"band": "PROTECTION", "until": in_hours(1)})["band"] == "PROTECTION"
    assert [c.planner.admit(c.own)["reason"] for _ in range(2)] == [None, "LOAD_SHED"]
    assert c.owner.post(path)["band"] == "NORMAL"
    assert c.planner.admit(c.own)["decision"] == "QUEUE"


def test_a_resource_reports_for_itself(company):
    c, path = company, f"/resources/{company.own}/heartbeat"
    assert c.owner.post(path, {"status": "UNAVAILABLE"})["status"] == "UNAVAILABLE"
    assert c.planner.resource(c.own)["status"] == "UNAVAILABLE"
    assert c.owner.post(path)["heartbeat"] == "HEALTHY"
    assert c.planner.admit(c.own)["decision"] == "ADMIT"


def test_only_those_who_may_edit_a_resource_give_it_orders(company):
    c = company
    limited = c.issue(c.tenant, resources=(c.own,))
    for verb in ORDERS:
        assert c.owner.post(f"/resources/{c.shared}/{verb}").status == 403
        assert c.owner.post(f"/resources/{c.theirs}/{verb}").status == 404
        assert {limited.post(f"/resources/{each}/{verb}").status for each in (c.own, c.shared)} == {403}
    assert c.other_planner.admit(c.shared)["decision"] == "ADMIT"


def test_a_tenant_learns_that_a_shared_resource_is_paused_but_not_by_whom_or_why(company):
    c = company
    c.admin.post(f"/resources/{c.shared}/pause", {"reason": f"{c.other} floods it"})
    [order] = c.teammate.get(f"/resources/{c.shared}/health")["orders"]
    assert (order["order"], order["actor"], order["reason"]) == ("PAUSE", "", "")
    assert c.other in c.admin.get(f"/resources/{c.shared}/health")["orders"][0]["reason"]


def test_a_resource_out_of_service_takes_no_orders(company):
    c = company
    assert c.owner.delete(f"/resources/{c.own}").status == 200
    assert problem(c.owner.post(f"/resources/{c.own}/pause"))[:2] == (409, "WRONG_STATE")


def test_an_owner_pauses_and_resumes_one_of_its_agents(company):
    c, agent = company, {"agentId": "crawler"}
    [pause] = c.owner.post(f"/tenants/{c.tenant}/pause", agent)["results"]
    assert (pause["tenantId"], pause["agentId"], pause["imposed"]) == (c.tenant, "crawler", False)
    waiter = c.planner.admit(c.own, **agent)
    assert waiter["reason"] == "PAUSED"
    assert c.planner.admit(c.shared, agentId="writer")["decision"] == "ADMIT"
    assert c.owner.post(f"/tenants/{c.tenant}/resume", agent)["results"] == []
    assert c.planner.act(waiter, "wait")["decision"] == "ADMIT"


@pytest.mark.parametrize("whom", [{}, {"agentId": "crawler"}])
def test_a_tenant_can_neither_lift_nor_shorten_the_platforms_pause(company, whom):
    c, path = company, f"/tenants/{company.tenant}"
    assert c.admin.post(f"{path}/pause", whom, {"Capacity-Tenant": c.tenant})["results"][0]["imposed"]
    assert c.owner.post(f"{path}/resume", whom).status == 403
    assert c.owner.post(f"{path}/pause", whom | {"until": in_hours(0.01)}).status == 403
    assert c.planner.admit(c.own, **whom)["reason"] == "PAUSED"
    assert c.admin.post(f"{path}/resume", whom)["results"] == []
