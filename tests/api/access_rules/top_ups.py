from apps.attention.causes.counters import HighCounter
from apps.attention.findings import Finding
from tests.api.access_rules import OWNERS, READERS, Attempt
from tests.api.access_rules.attention import reported


def wallet(c):
    budget = c.admin.create("budgets", tenant=c.tenant, user="payer", period="PREPAID", tenantEditable=True)
    c.admin.post(f"/budgets/{budget}/top-ups", {"amount": "1"})
    return budget


def low_balance(c):
    budget = wallet(c)
    figures = {"threshold": 80, "limit": "1", "consumed": "1", "left_amount": "0", "currency": "USD"}
    evidence = HighCounter(
        id=budget, field="limit", value=None, selectors={}, others=0, is_shared=False, **figures
    )
    about = {"kind": "budget", "object_id": budget, "tenant": c.tenant, "evidence": evidence}
    finding = Finding(
        cause=f"limit/BUDGET/{budget}/", alert="BUDGET_WARNING", severity="WARNING", title="Low", **about
    )
    return reported(c, lambda: finding)


RULES = {
    "TopUps.create": lambda c, _: Attempt(OWNERS, wallet(c), {"amount": "1"}),
    "TopUps.list": lambda c, _: Attempt(READERS, wallet(c)),
    "Remedies.top_up": lambda c, _: Attempt(OWNERS, low_balance(c), {"amount": "1"}),
}
