import itertools

import pytest

_numbers = itertools.count(1)


class Site:
    """Two web processes shared by all these tests; each test has tenants and resources of its own."""

    def __init__(self, stack):
        self.stack = stack
        number = next(_numbers)
        self.tenant, self.other, self.api, self.llm, self.cap = (
            f"{name}-{number}" for name in ("acme", "globex", "api", "llm", "cap")
        )
        price = {
            "perMillionInputTokens": "3",
            "perMillionOutputTokens": "15",
            "perMillionCachedTokens": "0.3",
        }
        stack.apply(
            {
                "tenants": [{"id": self.tenant}, {"id": self.other}],
                "resources": [
                    {
                        "id": self.api,
                        "type": "API",
                        "capacity": {"maxConcurrency": 1},
                        "cost": {"perRequest": "0.25"},
                    },
                    {
                        "id": self.llm,
                        "type": "LLM",
                        "cost": price,
                        "tenantScope": "TENANT",
                        "tenant": self.tenant,
                    },
                ],
                "budgets": [{"id": self.cap, "tenant": self.tenant, "limit": "1.00"}],
            }
        )
        self.planner, self.second = stack.callers(stack.key(self.tenant))
        self.outsider = stack.caller(stack.key(self.other))

    def balance(self, query=""):
        return self.planner.get(f"/api/v1/budgets/{self.cap}/balance{query}")


@pytest.fixture(scope="package")
def planner_stack(stacks):
    with stacks(web=2) as stack:
        yield stack
        assert stack.command("verify").startswith("No difference")


@pytest.fixture
def site(planner_stack):
    return Site(planner_stack)


@pytest.fixture(scope="module")
def shared_site(planner_stack):
    return Site(planner_stack)
