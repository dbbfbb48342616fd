import pytest

from tests.api.company import fresh, problem


@pytest.mark.parametrize("header", ["", "Bearer", "Bearer cap_nothing", "Basic YTpi", "Bearer \xff"])
@pytest.mark.parametrize("path", ["/resources", "/snapshot"])
def test_both_kinds_of_route_refuse_a_bad_key_alike(shared_company, path, header):
    reply = shared_company.anonymous.get(path, {"Authorization": header})
    assert problem(reply) == (401, "UNAUTHENTICATED", None)
    assert reply.headers["WWW-Authenticate"] == "Bearer"


@pytest.mark.parametrize("spans_all", [False, True])
def test_capacity_tenant_narrows_reading_and_editing(company, spans_all):
    wide = company.admin if spans_all else company.issue(company.tenant, company.other, role="owner")
    narrow = {"Capacity-Tenant": company.tenant}
    assert {company.own, company.theirs} <= set(wide.ids("/resources"))
    assert wide.ids("/resources", narrow) == company.owner.ids("/resources")
    assert wide.ids("/audit-records", narrow) == company.owner.ids("/audit-records")
    assert wide.patch(f"/resources/{company.theirs}", {"name": "A"}, narrow).status == 404
    assert wide.patch(f"/resources/{company.shared}", {"name": "A"}, narrow).status == 403
    assert (
        wide.post("/resources", {"id": fresh("api"), **company.private(company.other)}, narrow).status == 400
    )
    assert wide.post("/keys", {"role": "owner"}, narrow)["tenants"] == [company.tenant]
    assert wide.patch(f"/resources/{company.own}", {"name": "A"}, narrow).status == 200
    assert wide.get("/resources", {"Capacity-Tenant": "nobody"}).status == 404


def test_capacity_tenant_never_widens(shared_company):
    c = shared_company
    theirs, unknown = (c.owner.get("/resources", {"Capacity-Tenant": each}) for each in (c.other, "nobody"))
    assert problem(theirs)[:2] == (404, "NOT_FOUND")
    assert theirs.content.replace(c.other.encode(), b"nobody") == unknown.content
    assert c.owner.get("/resources", {"Capacity-Tenant": "*"}).status == 404
    assert c.admin.get("/resources", {"Capacity-Tenant": "*"}).status == 404
