from apps.configuration.kinds import KINDS
from tests.api.access_rules import OWNERS, READERS, Attempt, new, own_list


def pending_change(c):
    body = new(c, KINDS["resource"]) | {"classification": c.regulated}
    return c.issue(c.tenant, role="owner").post("/resources", body)["changeId"]


def applied_change(c):
    return c.admin.post("/resources", new(c, KINDS["resource"]))["changeId"]


RULES = {
    "Changes.list": own_list(READERS),
    "Changes.retrieve": lambda c, _: Attempt(READERS, applied_change(c)),
    "Changes.objects": lambda c, _: Attempt(READERS, applied_change(c)),
    "Changes.approve": lambda c, _: Attempt(OWNERS, pending_change(c)),
    "Changes.reject": lambda c, _: Attempt(OWNERS, pending_change(c)),
    "Changes.rollback": lambda c, _: Attempt(OWNERS, applied_change(c)),
}
