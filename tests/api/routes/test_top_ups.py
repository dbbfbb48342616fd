from datetime import UTC, datetime, timedelta

from tests.api.company import fresh, problem


def wallet(c, **fields):
    return (
        f"/budgets/{c.admin.create('budgets', resource=c.own, period='PREPAID', tenant=c.tenant, **fields)}"
    )


def test_a_wallet_is_topped_up_once_spent_and_listed(company):
    c, path = company, wallet(company, user="*")
    assert c.planner.admit(c.own, userId="ana")["reason"] == "BUDGET_EXCEEDED"
    expires_at = (datetime.now(UTC) + timedelta(days=9)).strftime("%Y-%m-%dT%H:%M:%SZ")
    asked = {"amount": "1", "user": "ana", "reason": "Invoice 7", "expiresAt": expires_at}
    answers = [c.admin.post(f"{path}/top-ups", asked, {"Idempotency-Key": "7"}) for _ in range(2)]
    assert [(each["replayed"], each["available"]) for each in answers] == [(False, "1.00"), (True, "1.00")]
    c.planner.act(c.planner.admit(c.own, userId="ana"), "complete")
    balance = c.planner.get(f"{path}/balance?user=ana").json
    assert balance == balance | {
        "limit": "1.00",
        "available": "0.75",
        "expiring": "0.75",
        "expiresAt": expires_at,
    }
    assert c.teammate.get("/usage")["totals"] == {"USD": "0.25"}
    [listed] = c.teammate.get(f"{path}/top-ups?user=ana")["results"]
    assert (listed["selectors"]["user"], listed["reason"]) == ("ana", "Invoice 7")
    assert c.teammate.get(f"{path}/top-ups?user=bo")["results"] == []
    for text, found in {"INVOICE": [listed], "ana": [listed], "user": [], "%25": []}.items():
        assert c.teammate.get(f"{path}/top-ups?q={text}")["results"] == found, text
    assert problem(c.admin.post(f"{path}/top-ups", {"amount": "1"})) == (400, "INVALID_INPUT", "user")
    assert problem(c.admin.post(f"{path}/top-ups", asked | {"amount": "-1"}))[2] == "amount"
    assert c.admin.get(f"{path}/forecast").status == 200


def test_a_tenant_neither_tops_up_a_shared_wallet_nor_sees_anothers_top_ups(company):
    c = company
    path = f"/budgets/{c.admin.create('budgets', tenant='*', resource=c.shared, period='PREPAID')}/top-ups"
    for tenant in (c.tenant, c.other):
        c.admin.post(path, {"amount": "5", "tenant": tenant})
    assert c.owner.post(path, {"amount": "5"}).status == 403
    assert [each["selectors"]["tenant"] for each in c.teammate.get(path)["results"]] == [c.tenant]


def test_a_top_up_is_no_way_round_an_approval(company):
    c, budget = company, fresh("budget")
    fields = {"tenant": c.tenant, "tenantEditable": True, "classification": c.regulated, "period": "PREPAID"}
    c.stack.apply({"budgets": [{"id": budget, **fields}]})
    statuses = [
        each.post(f"/budgets/{budget}/top-ups", {"amount": "5"}).status for each in (c.owner, c.admin)
    ]
    assert statuses == [403, 200]


def test_a_credit_is_no_way_to_top_up(company):
    c, path = company, wallet(company)
    booking = {"cost": "3", "resourceId": c.own, "reason": "Invoice"}
    c.owner.post("/usage", booking | {"at": (datetime.now(UTC) - timedelta(hours=1)).isoformat()})
    c.admin.post(f"{path}/top-ups", {"amount": "5"})
    assert c.owner.post("/usage", booking | {"kind": "CREDIT"}).status == 403
    c.owner.post("/usage", booking)
    assert c.owner.post("/usage", booking | {"kind": "CREDIT"}).status == 200
    assert c.planner.get(f"{path}/balance")["available"] == "5.00"


def test_only_a_prepaid_budget_has_no_limit_and_it_cannot_be_raised(company):
    c = company
    for kind, fields, field in (
        ("budgets", {}, "limit"),
        ("budgets", {"period": "PREPAID", "limit": "5"}, "limit"),
        ("quotas", {"period": "PREPAID", "limit": 5}, "period"),
    ):
        assert problem(c.admin.post(f"/{kind}", {"id": fresh("x"), **fields})) == (
            400,
            "INVALID_INPUT",
            field,
        )
    until = (datetime.now(UTC) + timedelta(days=1)).isoformat()
    assert c.admin.post(f"{wallet(c)}/raises", {"limit": "9", "until": until}).status == 400


def test_the_counter_of_those_who_name_none_has_one_name_in_every_call(company):
    c, path = company, wallet(company, user="*", labels={"project": "*"})
    for user in ("(none)", "7"):
        c.admin.post(f"{path}/top-ups", {"amount": "1", "user": user, "labels": {"project": "(none)"}})
    c.planner.act(c.planner.admit(c.own), "complete")
    assert c.planner.get(f"{path}/balance?user=(none)&label.project=(none)")["available"] == "0.75"
    filters = ("user=(none)", "user=7", "label.project=(none)")
    assert [len(c.admin.get(f"{path}/top-ups?{each}")["results"]) for each in filters] == [1, 1, 2]
