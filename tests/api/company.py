"""Two tenants of a test's own on a shared stack, and callers whose paths start after /api/v1."""

import itertools
from functools import cached_property

from tests.support.http import Caller

_numbers = itertools.count(1)


def fresh(name):
    return f"{name}-{next(_numbers)}"


class Api(Caller):
    def request(self, method, path, body=None, headers=None):
        path = path.removeprefix(self.url)
        return super().request(
            method, path if path.startswith(("/api", "/metrics")) else f"/api/v1{path}", body, headers
        )

    def patch(self, path, body, headers=None):
        return self.request("PATCH", path, body, headers)

    def delete(self, path, body=None, headers=None):
        return self.request("DELETE", path, body, headers)

    def create(self, kinds, **fields):
        """Gives the new object's id."""
        reply = self.post(f"/{kinds}", {"id": fresh(kinds)} | fields)
        assert reply.status == 201, reply
        return reply["id"]

    def ids(self, path, headers=None, key="id"):
        """Of every page."""
        found = []
        while path:
            page = self.get(path, headers)
            found += [each[key] for each in page["results"]]
            path = page["next"]
        return found


class Company:
    """`owner`, `teammate` (a viewer) and `planner` are in `tenant`, and `outsider` owns `other`.

    `shared` has one slot, costs 0.25 a request and has a credential. `own` and `theirs` are private.
    """

    def __init__(self, stack):
        self.stack = stack
        self.admin = Api(stack.url, stack.admin_key)
        self.anonymous = Api(stack.url)
        names = ("acme", "globex", "shared", "own", "theirs", "finance", "regulated", "cap")
        (
            self.tenant,
            self.other,
            self.shared,
            self.own,
            self.theirs,
            self.finance,
            self.regulated,
            self.cap,
        ) = (fresh(name) for name in names)
        one_slot = {"capacity": {"maxConcurrency": 1}, "cost": {"perRequest": "0.25"}}
        stack.apply(
            {
                "owners": [{"id": self.finance}],
                "classifications": [{"id": self.regulated, "requiresApproval": True}],
                "tenants": [{"id": self.tenant}, {"id": self.other}],
                "resources": [
                    {"id": self.shared, "type": "API", "credentialRef": "vault:shared-secret", **one_slot},
                    {"id": self.own, **self.private(), "credentialRef": "vault:own-secret", **one_slot},
                    {"id": self.theirs, **self.private(self.other)},
                ],
                "budgets": [
                    {
                        "id": self.cap,
                        "owner": self.finance,
                        "tenant": "*",
                        "resource": self.shared,
                        "limit": "1.00",
                        "overrides": {self.other: "77.70"},
                    }
                ],
            }
        )

    def private(self, tenant=None):
        return {
            "type": "API",
            "tenantScope": "TENANT",
            "tenant": tenant or self.tenant,
            "tenantEditable": True,
        }

    def issue(self, *tenants, **terms):
        """From the command line, so that no two keys count as one person."""
        from tests.factories import KeyFactory  # conftest.py imports this module before Django is set up

        with self.stack.orm():
            key = KeyFactory(tenants=tenants, **terms)
        caller = Api(self.stack.url, key.token)
        caller.key_id = key.id
        return caller

    def person(self):
        return self.admin.post("/users", {"username": fresh("person")}).json

    @cached_property
    def owner(self):
        return self.issue(self.tenant, role="owner")

    @cached_property
    def teammate(self):
        return self.issue(self.tenant, role="viewer")

    @cached_property
    def planner(self):
        return self.issue(self.tenant)

    @cached_property
    def outsider(self):
        return self.issue(self.other, role="owner")

    @cached_property
    def other_planner(self):
        return self.issue(self.other)


def problem(reply):
    """(status, code, field) of a reply that must be an RFC 9457 problem."""
    assert reply.headers["Content-Type"] == "application/problem+json", reply
    assert reply.json["status"] == reply.status
    return reply.status, reply.json["code"], reply.json.get("field")
