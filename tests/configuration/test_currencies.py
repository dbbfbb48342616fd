import pytest

from tests.support.governance import load, refused, serving

BASE = """
tenants: [{id: acme}, {id: globex}]
resources:
  - {id: usd, type: API, cost: {perRequest: 1}}
  - {id: eur, type: API, tenantScope: TENANT, tenant: globex, cost: {currency: EUR, perRequest: 1}}
  - {id: free, type: API}
capabilities: [{id: in-usd, resources: [{resourceId: usd}, {resourceId: free}]}]
"""


@pytest.fixture(autouse=True)
def base(db):
    load(BASE)


@pytest.mark.parametrize(
    "selectors", ["tenant: acme", "resource: usd", "capability: in-usd", "resource: eur, currency: EUR"]
)
def test_a_budget_that_meets_one_currency_is_accepted(selectors):
    load(f"budgets: [{{id: b, limit: 1, {selectors}}}]")
    assert serving("budget", "b")


@pytest.mark.parametrize(
    "selectors",
    ["tenant: '*'", "tenant: globex", "resource: '*'", "resource: eur", "capability: in-usd, currency: EUR"],
)
def test_a_budget_that_would_miss_spend_in_another_currency_is_refused(selectors):
    with refused(400, "budgets[0].currency", "can match"):
        load(f"budgets: [{{id: b, limit: 1, {selectors}}}]")


def test_a_resource_cannot_slip_out_of_a_budget_by_changing_currency():
    load("budgets: [{id: b, limit: 1, tenant: acme}]")
    with refused(400, "resource", "Budget 'b'"):
        load("resource: {id: usd, type: API, cost: {currency: BRL}}")


def test_one_unpriced_cost_is_never_counted_as_two_currencies():
    load("budgets: [{id: a, limit: 1, resource: free, tenant: acme}]")
    load("budgets: [{id: b, limit: 1, resource: free, tenant: globex, currency: EUR}]")
    with refused(400, saying="same spend"):
        load("budgets: [{id: c, limit: 1, resource: free, currency: EUR}]")


@pytest.mark.parametrize(
    "text",
    [
        "capabilities: [{id: c, resources: [{resourceId: usd}, {resourceId: eur}]}]",
        "resource: {id: r, type: API, cost: {currency: BRL}, dependsOn: [usd]}",
        "pools: [{id: p, resources: [usd, eur]}]",
        "pools: [{id: p, resources: [usd]}]\n"
        "resource: {id: r, type: API, cost: {currency: BRL}, fallback: {pool: p}}",
    ],
)
def test_one_request_is_charged_in_one_currency(text):
    with refused(400, saying="several currencies"):
        load(text)
