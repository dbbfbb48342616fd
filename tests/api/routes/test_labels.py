import csv
from datetime import UTC, datetime, timedelta

import pytest

from tests.api.company import problem


def test_a_label_is_limited_found_reported_and_exported(company):
    c = company
    budget = c.admin.create("budgets", tenant=c.tenant, labels={"project": "*"}, limit="0.50", period="YEAR")
    parent = c.planner.admit(c.own, labels={"project": "=apollo", "team": "blue"})
    c.planner.act(parent, "complete")
    child = c.planner.admit(c.own, parentId=parent["admissionId"])
    c.planner.act(child, "complete")
    c.planner.act(c.planner.admit(c.own), "complete")
    assert c.planner.admit(c.own, labels={"project": "=apollo"})["reason"] == "BUDGET_EXCEEDED"
    c.planner.post("/usage", {"cost": "0.10", "reason": "Invoice", "labels": {"project": "gemini"}})

    assert c.planner.get(f"/budgets/{budget}/balance?label.project=gemini")["available"] == "0.40"
    lines = c.teammate.get("/usage?groupBy=label.project,label.team")["results"]
    assert [(each["label.project"], each["label.team"], each["cost"]) for each in lines] == [
        ("=apollo", "blue", "0.50"),
        (None, None, "0.25"),
        ("gemini", None, "0.10"),
    ]
    statement = f"/tenants/{c.tenant}/statement"
    assert c.teammate.get(f"{statement}?label.team=blue")["totals"] == {"USD": "0.50"}
    sheet = c.teammate.get(f"{statement}?groupBy=label.project", {"Accept": "text/csv"}).content.decode()
    assert [row["label.project"] for row in csv.DictReader(sheet.splitlines())] == ["'=apollo", "", "gemini"]
    for path in ("/usage/charges", "/admissions"):
        found = c.teammate.get(f"{path}?label.team=blue")["results"]
        assert [each["admissionId"] for each in found] == [child["admissionId"], parent["admissionId"]]
        assert found[0]["labels"] == {"project": "=apollo", "team": "blue"}
    assert c.outsider.get("/usage?label.team=blue")["totals"] == {}
    assert c.admin.get(f"/budgets/{budget}/forecast").status == 200


@pytest.mark.parametrize(
    ("path", "field"),
    [
        ("/usage?label.a%27b=1", "label.a'b"),
        ("/usage?label.project=", "label.project"),
        ("/usage?labels=x", "labels"),
        ("/usage?groupBy=label.a%22", "groupBy[0]"),
        ("/usage?groupBy=labels", "groupBy[0]"),
        ("/budgets/any/balance?label.=1", "label."),
    ],
)
def test_a_bad_label_in_a_query_is_named(company, path, field):
    assert problem(company.teammate.get(path)) == (400, "INVALID_INPUT", field)


def test_a_bad_value_among_labels_or_amounts_is_named_by_its_key(company):
    c, labels = company, {"a": "x", "b": "", "c": 1}
    assert problem(c.planner.post("/admissions", {"labels": labels}))[2] == "labels.b"
    assert problem(c.admin.post("/budgets", {"id": "b", "limit": "1", "labels": labels}))[2] == "labels.b"
    asked = {"requirements": [{"resourceId": "any", "amounts": {"images": 1, "audioSeconds": 2.5}}]}
    [result] = c.planner.post("/batch", {"operations": [{"op": "admit", **asked}]})["results"]
    assert result["field"] == "requirements[0].amounts.audioSeconds"


def test_a_statement_follows_a_budgets_period(company):
    c = company
    terms = {"period": "QUARTER", "startsOnDay": 31, "timeZone": "America/Sao_Paulo"}
    budget, path = (
        c.admin.create("budgets", tenant=c.tenant, limit="9", **terms),
        f"/tenants/{c.tenant}/statement",
    )
    followed = c.teammate.get(f"{path}?budget={budget}&month=2027-02")
    assert (followed["from"], followed["to"]) == ("2027-01-31T03:00:00Z", "2027-04-30T03:00:00Z")
    stated = c.teammate.get(f"{path}?startsOnDay=15&month=2027-02")
    assert (stated["from"], stated["to"]) == ("2027-02-15T00:00:00Z", "2027-03-15T00:00:00Z")

    running = c.teammate.get(f"{path}?budget={budget}")
    start = datetime.fromisoformat(running["from"])
    assert start <= datetime.now(UTC)
    for cost, at in (("1", start), ("2", start - timedelta(milliseconds=1))):
        c.planner.post("/usage", {"cost": cost, "reason": "Invoice", "at": at.isoformat()})
    balance = c.planner.get(f"/budgets/{budget}/balance")
    assert (
        c.teammate.get(f"{path}?budget={budget}")["totals"] == {"USD": balance["consumed"]} == {"USD": "1.00"}
    )
    assert balance["resetsAt"] == running["to"]
    assert c.outsider.get(f"/tenants/{c.other}/statement?budget={budget}").status == 404
    weekly = {"id": f"{budget}-2", "limit": "1", "period": "WEEK", "startsOnDay": 2}
    assert problem(c.admin.post("/budgets", weekly)) == (400, "INVALID_INPUT", "startsOnDay")
