"""The configuration of a run. The callers press on every limit in it, and the checks hold them to it."""

from typing import Any

TENANTS = GREEDY, MODEST, BYSTANDER = "greedy", "modest", "bystander"

SLOTS = {"wide": 120, "narrow": 5, "contested": 2, "planned": 3}
NARROW_SLOTS_A_TENANT = 3
PACED_A_SECOND = 10
PAID_CENTS_A_USER = 200
STEP_CENTS = 2

_QUEUE = {"maxWaitMs": 4000, "claimWithinMs": 500}
_CAPACITIES: dict[str, dict[str, int]] = {
    **{name: {"maxConcurrency": slots} for name, slots in SLOTS.items()},
    "paced": {"requestsPerSecond": PACED_A_SECOND},
    "paid": {},
    "edited": {"maxConcurrency": 1},
}

CONFIGURATION: dict[str, list[dict[str, Any]]] = {
    "tenants": [{"id": name} for name in TENANTS],
    "resources": [
        {"id": name, "type": "API", "capacity": capacity, "cost": {"currency": "USD"}, "queue": _QUEUE}
        for name, capacity in _CAPACITIES.items()
    ],
    "quotas": [
        {
            "id": "narrow-each",
            "tenant": "*",
            "resource": "narrow",
            "unit": "CONCURRENCY",
            "limit": NARROW_SLOTS_A_TENANT,
        }
    ],
    "budgets": [
        {"id": "spend", "tenant": "*", "limit": "1000000000", "period": "TOTAL"},
        {
            "id": "paid-each",
            "tenant": "*",
            "user": "*",
            "resource": "paid",
            "limit": f"{PAID_CENTS_A_USER / 100:.2f}",
            "period": "TOTAL",
        },
    ],
}
