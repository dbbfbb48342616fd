from tests.api.access_rules import ADMIN, OWNERS, Attempt, editing, own_list
from tests.api.company import fresh


def member(c):
    body = {"username": c.person()["username"], "tenant": c.tenant, "role": "viewer"}
    return c.admin.post("/members", body)["id"]


RULES = {
    "Accounts.list": own_list(OWNERS),
    "Accounts.create": lambda c, _: Attempt(ADMIN, body={"username": fresh("person")}, shared=True),
    "Accounts.partial_update": lambda c, _: Attempt(ADMIN, c.person()["id"], {"active": False}),
    "Erasures.create": lambda c, _: Attempt(
        ADMIN, body={"tenant": c.tenant, "user": fresh("user")}, shared=True
    ),
    "Members.list": own_list(OWNERS),
    "Members.create": lambda c, _: Attempt(
        OWNERS, body={"username": c.person()["username"], "tenant": c.tenant, "role": "owner"}, names=c.tenant
    ),
    "Members.destroy": lambda c, _: Attempt(OWNERS, member(c)),
    "Grants.list": editing,
    "Grants.create": lambda c, kind: editing(c, kind, {"username": c.person()["username"], "role": "viewer"}),
    "Grants.destroy_list": lambda c, kind: editing(c, kind, query=f"username={c.person()['username']}"),
}
