from tests.api.access_rules import READERS, Attempt, own_list

RULES = {
    "read_overload": lambda c, _: Attempt(f"{READERS} outsider", query="groupBy=tenant,resource,limit"),
    "read_metrics": own_list(READERS),
    "read_usage": lambda c, _: Attempt(f"{READERS} outsider", query="groupBy=tenant,resource,execution"),
    "list_charges": own_list(READERS),
    "read_statement": lambda c, _: Attempt(READERS, c.tenant),
    "book_usage": lambda c, _: Attempt(
        "planner owner admin", body={"tenant": c.tenant, "cost": "0.01", "reason": "Invoice"}, names=c.tenant
    ),
}
