from tests.api.access_rules import READERS, Attempt, own_list, reading


def asking(c, _kind):
    return Attempt("owner admin", body={"find": {"id": c.own, "targetWaitMs": 0}}, names=c.own)


def asked(c, _kind):
    return Attempt("owner admin", c.owner.post("/what-ifs")["id"])


RULES = {
    "OverloadReport.list": lambda c, _: Attempt(f"{READERS} outsider", query="groupBy=tenant,resource,limit"),
    "Metrics.list": own_list(READERS),
    "Usage.list": lambda c, _: Attempt(f"{READERS} outsider", query="groupBy=tenant,resource,execution"),
    "Usage.charges": own_list(READERS),
    "Statements.statement": lambda c, _: Attempt(READERS, c.tenant),
    "DemandForecasts.forecast": reading,
    "BurnForecasts.forecast": reading,
    "WhatIfs.create": asking,
    "WhatIfs.list": own_list(READERS),
    "WhatIfs.retrieve": asked,
    "Usage.create": lambda c, _: Attempt(
        "planner owner admin", body={"tenant": c.tenant, "cost": "0.01", "reason": "Invoice"}, names=c.tenant
    ),
}
