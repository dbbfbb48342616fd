from tests.api.access_rules import READERS, Attempt, own_list, reading


def asking(c, _kind):
    return Attempt("owner admin", body={"find": {"id": c.own, "targetWaitMs": 0}}, names=c.own)


def asked(c, _kind):
    return Attempt("owner admin", c.owner.post("/what-ifs")["id"])


RULES = {
    "read_overload": lambda c, _: Attempt(f"{READERS} outsider", query="groupBy=tenant,resource,limit"),
    "read_metrics": own_list(READERS),
    "read_usage": lambda c, _: Attempt(f"{READERS} outsider", query="groupBy=tenant,resource,execution"),
    "list_charges": own_list(READERS),
    "read_statement": lambda c, _: Attempt(READERS, c.tenant),
    "read_demand_forecast": reading,
    "read_counter_forecast": reading,
    "ask_what_if": asking,
    "list_what_ifs": own_list(READERS),
    "read_what_if": asked,
    "book_usage": lambda c, _: Attempt(
        "planner owner admin", body={"tenant": c.tenant, "cost": "0.01", "reason": "Invoice"}, names=c.tenant
    ),
}
