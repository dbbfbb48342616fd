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
    "give_raise": lambda c, kind: editing(c, kind, higher(kind)),
    "end_raise": editing,
    "list_raise_requests": own_list(READERS),
    "request_raise": lambda c, _: Attempt(READERS, body=wish(c) | {"tenant": c.tenant}, names=c.tenant),
    "read_raise_request": lambda c, _: Attempt(READERS, open_request(c)),
    "grant_raise_request": lambda c, _: Attempt(OWNERS, open_request(c)),
    "decline_raise_request": lambda c, _: Attempt(OWNERS, open_request(c)),
    "withdraw_raise_request": lambda c, _: Attempt(OWNERS, open_request(c)),
}
