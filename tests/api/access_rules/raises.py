from datetime import UTC, datetime, timedelta

from apps.configuration.kinds import KINDS
from tests.api.access_rules import (
    OWNERS,
    READERS,
    Attempt,
    editing,
    made,
    own_list,
)


def higher(kind):
    until = (datetime.now(UTC) + timedelta(days=1)).isoformat()
    return {
        "field": "maxConcurrency" if kind.name == "resource" else "limit",
        "limit": "9999999",
        "until": until,
    }


def wish(c):
    return {"kind": "quota", "id": made(c, KINDS["quota"]), "limit": "9999999", "reason": "Launch"}


def open_request(c):
    return c.issue(c.tenant, role="viewer").post("/raise-requests", wish(c))["id"]


RULES = {
    "Raises.create": lambda c, kind: editing(c, kind, higher(kind)),
    "Raises.destroy_list": editing,
    "RaiseRequests.list": own_list(READERS),
    "RaiseRequests.create": lambda c, _: Attempt(
        READERS, body=wish(c) | {"tenant": c.tenant}, names=c.tenant
    ),
    "RaiseRequests.retrieve": lambda c, _: Attempt(READERS, open_request(c)),
    "RaiseRequests.grant": lambda c, _: Attempt(OWNERS, open_request(c)),
    "RaiseRequests.decline": lambda c, _: Attempt(OWNERS, open_request(c)),
    "RaiseRequests.withdraw": lambda c, _: Attempt(OWNERS, open_request(c)),
}
