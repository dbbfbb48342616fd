from apps.configuration.kinds import KINDS
from tests.api.access_rules import OWNERS, READERS, Attempt, new, own_list


def pending_change(c):
    body = new(c, KINDS["resource"]) | {"classification": c.regulated}
    return c.issue(c.tenant, role="owner").post("/resources", body)["changeId"]


def applied_change(c):
    return c.admin.post("/resources", new(c, KINDS["resource"]))["changeId"]


RULES = {
    "list_changes": own_list(READERS),
    "read_change": lambda c, _: Attempt(READERS, applied_change(c)),
    "list_changed_objects": lambda c, _: Attempt(READERS, applied_change(c)),
    "approve_change": lambda c, _: Attempt(OWNERS, pending_change(c)),
    "reject_change": lambda c, _: Attempt(OWNERS, pending_change(c)),
    "roll_back_change": lambda c, _: Attempt(OWNERS, applied_change(c)),
}
