from datetime import UTC, datetime, timedelta, timezone

from tests.api.company import problem
from tests.support.waiting import eventually


def later(zone=UTC, **by):
    return (datetime.now(zone) + timedelta(**by)).isoformat()


def limit(caller, company):
    return caller.get(f"/budgets/{company.cap}/balance")["limit"]


def test_a_temporary_raise_ends_by_itself(company):
    given = {"value": company.tenant, "limit": 5, "until": later(seconds=1.5)}
    assert company.admin.post(f"/budgets/{company.cap}/raises", given)["status"] == "APPLIED"
    assert limit(company.planner, company) == "5.00"
    eventually(lambda: limit(company.planner, company) == "1.00")
    assert "raises" not in company.owner.get(f"/budgets/{company.cap}").json


def test_a_raise_can_be_ended_early_and_a_dry_run_shows_what_runs_above(company):
    owner, path = company.owner, f"/resources/{company.own}"
    far_east = timezone(timedelta(hours=23))
    owner.post(f"{path}/raises", {"field": "maxConcurrency", "limit": 2, "until": later(far_east, hours=1)})
    assert [company.planner.admit(company.own)["decision"] for _ in range(2)] == ["ADMIT", "ADMIT"]
    read = owner.get(path)
    assert [each["limit"] for each in read["raises"]] == ["2"]
    assert owner.patch(path, read.json)["version"] == read["version"]
    assert problem(owner.patch(path, {"raises": [read["raises"][0] | {"limit": "9"}]}))[::2] == (
        400,
        "raises",
    )
    [over] = owner.delete(f"{path}/raises?field=maxConcurrency&dryRun=true")["effect"]["over"]
    assert (over["limit"], over["reserved"]) == (1, 2)
    assert owner.delete(f"{path}/raises", {"field": "maxConcurrency"})["status"] == "APPLIED"
    assert owner.get(f"{path}/use")["limits"][0]["limit"] == 1


def test_a_tenant_asks_for_more_and_only_the_limits_owner_answers(company):
    wish = {"kind": "budget", "id": company.cap, "limit": "50", "reason": "Launch"}
    asked = company.teammate.post("/raise-requests", wish)
    path = asked.headers["Location"]
    assert (asked.status, asked["tenant"], asked["value"]) == (201, company.tenant, company.tenant)
    assert company.owner.post(f"{path}/grant").status == 403
    assert company.admin.ids(f"/raise-requests?status=OPEN&objectId={company.cap}") == [asked["id"]]
    granted = company.admin.post(f"{path}/grant", {"limit": "20", "until": later(days=1), "reason": "Less"})
    assert (granted["status"], granted["answer"]) == ("GRANTED", "Less")
    assert (limit(company.planner, company), limit(company.other_planner, company)) == ("20.00", "77.70")
    assert "raises" not in company.outsider.get(f"/budgets/{company.cap}").json

    for answerer, verb, status in (
        (company.admin, "decline", "DECLINED"),
        (company.teammate, "withdraw", "WITHDRAWN"),
    ):
        path = company.teammate.post("/raise-requests", wish).headers["Location"]
        assert answerer.post(f"{path}/{verb}")["status"] == status
    assert problem(company.admin.post("/raise-requests", wish))[::2] == (400, "tenant")
