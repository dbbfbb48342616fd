"""One service for all the client's tests. Each test has a tenant, a resource and a budget of its own."""

import itertools

import pytest

from capacity_client import Client
from tests.client.relay import Relay
from tests.support.waiting import eventually

_numbers = itertools.count(1)


class Site:
    def __init__(self, stack):
        self.stack = stack
        self.url = stack.url
        self.tenant, self.resource, self.budget, self.quota = (
            f"{kind}-{next(_numbers)}" for kind in ("tenant", "api", "budget", "quota")
        )
        self.configure()
        self.key = stack.key(self.tenant)
        self.api = stack.caller(self.key)

    def configure(self, slots=1, budget="100.00", requests=10**6, **resource):
        priced = {"perRequest": "0.01", "perMillionInputTokens": "2.00", "perMillionOutputTokens": "10.00"}
        defaults = {"type": "API", "capacity": {"maxConcurrency": slots}, "cost": priced}
        self.stack.apply(
            {
                "tenants": [{"id": self.tenant}],
                "resources": [{"id": self.resource, **defaults, **resource}],
                "budgets": [{"id": self.budget, "tenant": self.tenant, "limit": budget, "period": "TOTAL"}],
                "quotas": [{"id": self.quota, "tenant": self.tenant, "limit": requests, "period": "MONTH"}],
            }
        )

    def api_as(self, role):
        return self.stack.caller(self.stack.key(self.tenant, role=role))

    def load(self):
        """Slots in use, and waiters."""
        resource = self.api.resource(self.resource)
        return resource["inUse"], resource["queueDepth"]

    def await_load(self, in_use, queued):
        eventually(lambda: self.load() == (in_use, queued))

    def state(self, admission_id):
        return self.api.get(f"/api/v1/admissions/{admission_id}")["state"]

    def money(self):
        """Consumed, and reserved."""
        balance = self.api.get(f"/api/v1/budgets/{self.budget}/balance")
        return balance["consumed"], balance["reserved"]

    def occupy(self):
        """Takes the slot from outside the client, and gives the function that frees it."""
        holder = self.api.admit(self.resource)
        assert holder["decision"] == "ADMIT"
        return lambda: self.api.act(holder, "cancel")


@pytest.fixture(scope="package")
def service(stacks):
    with stacks() as stack:
        yield stack


@pytest.fixture(autouse=True)
def state_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    return tmp_path


@pytest.fixture
def site(service):
    return Site(service)


@pytest.fixture
def capacity(site):
    with Client(site.url, site.key) as client:
        yield client


@pytest.fixture
def relay(site):
    with Relay(site.url) as relay:
        yield relay
        relay.shutdown()
