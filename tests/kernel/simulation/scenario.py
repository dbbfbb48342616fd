"""Short ways to write a workload."""

import msgspec

from apps.kernel.model.schema import Configuration
from apps.kernel.simulation.run import simulate
from apps.kernel.simulation.workload import Workload

SEEDS = range(1, 6)


def stream(name, mean_ms=100, shape="EXPONENTIAL", *, needs="api", width=1, priority=None, **fields):
    """Its tenant is the first letter of its name."""
    requirements = [{"resourceId": each, "concurrency": width} for each in needs.split("+")]
    request = {"requirements": requirements, "priority": priority, **fields.pop("request", {})}
    return {
        "id": name,
        "tenant": name[0],
        "request": request,
        "lasts": {"meanMs": mean_ms, "shape": shape},
        **fields,
    }


def resource(name="api", slots=10, **fields):
    return {
        "id": name,
        "type": "API",
        "capacity": {"maxConcurrency": slots, **fields.pop("capacity", {})},
        **fields,
    }


def run(streams, seconds, seed=1, *, resources=None, weights=None, first_come=False, policy=None, **workload):
    tenants = [
        {"id": name, "weight": (weights or {}).get(name, 1)} for name in {each["tenant"] for each in streams}
    ]
    configuration = {"tenants": tenants, "resources": resources or [resource()]} | (
        {"sheddingPolicies": [{"id": "default", **policy}]} if policy else {}
    )
    return Outcome(
        simulate(
            msgspec.convert(configuration, Configuration),
            msgspec.convert(
                {"streams": streams, "durationMs": seconds * 1000, "seed": seed, **workload}, Workload
            ),
            first_come=first_come,
        )
    )


def hardly_waits(light):
    return light.wait_p95_ms <= 1000 and light.wait_p99_ms <= 3000


class Outcome:
    def __init__(self, report):
        self.report = report
        self.streams = {each.id: each for each in report.streams}
        self.resources = {each.id: each for each in report.resources}
        self.api = self.resources.get("api")
