"""Configuration at 1,000 tenants and 5,000 resources, with 1,000 capabilities, quotas and budgets."""

import json
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from copy import deepcopy
from functools import partial
from typing import Any, TypeVar

import yaml

from benchmarks.figures import Figure
from benchmarks.harness import Bench
from capacity_platform.demo.scratch import scratch_installation

T = TypeVar("T")

ON_REQUEST = True
TENANTS = 1000
SHARED = 1000
RESOURCES_EACH = 4
EDITS = 21


def run(bench: Bench) -> Iterator[Figure]:
    with scratch_installation() as installation:
        file = installation.folder.file("large.yaml")
        file.write_text(yaml.safe_dump(configuration()))
        for name in ("`capacity apply`, all new", "`capacity apply`, no difference"):
            yield Figure(name, [_timed(partial(installation.run, "apply", file))[0] / 1000], "s")
        code = f"from {__name__} import measure; measure()"
        for name, runs in json.loads(installation.run("shell", "--no-imports", "-c", code)).items():
            yield Figure(name, runs, "ms", at_most=None if "whole" in name else 100)


def configuration() -> dict[str, Any]:
    tenants = [f"tenant-{number}" for number in range(TENANTS)]
    common = {"type": "API", "capacity": {"maxConcurrency": 10}, "cost": {"perRequest": "0.01"}}
    own: list[dict[str, Any]] = [
        {"id": f"{tenant}.{n}", "tenantScope": "TENANT", "tenant": tenant, "dependsOn": [f"shared-{n}"]}
        for tenant in tenants
        for n in range(RESOURCES_EACH)
    ]
    shared: list[dict[str, Any]] = [{"id": f"shared-{number}"} for number in range(SHARED)]
    return {
        "tenants": [{"id": tenant} for tenant in tenants],
        "resources": [each | deepcopy(common) for each in (*shared, *own)],  # Or the YAML would use aliases.
        "capabilities": [{"id": each, "resources": [{"resourceId": f"{each}.0"}]} for each in tenants],
        "quotas": [{"id": each, "tenant": each, "limit": 1000, "period": "DAY"} for each in tenants],
        "budgets": [{"id": each, "tenant": each, "limit": "100"} for each in tenants],
    }


def measure() -> None:
    """Runs inside the installation, and prints each step's times in milliseconds."""
    from apps.configuration import changes, edits, published
    from apps.configuration.kinds import KINDS
    from apps.tenancy.actor import Actor

    owner = Actor("user:1", "owner", {"tenant-7": "owner"})
    admin = Actor("user:2", "admin", {"*": "admin"})

    def edit(actor: Actor, id_: str, slots: int) -> None:
        fields = {"capacity": {"maxConcurrency": slots}}
        changes.submit(actor, [edits.patch(actor, KINDS["resource"], id_, fields)])

    times = defaultdict(list)
    loaded = published.current()
    for slots in range(11, 11 + EDITS):
        times["edit a tenant's resource"].append(_timed(partial(edit, owner, "tenant-7.0", slots))[0])
        times["edit one that 1,000 depend on"].append(_timed(partial(edit, admin, "shared-0", slots))[0])
        elapsed, loaded = _timed(partial(published.load, loaded))
        times["load what changed"].append(elapsed)
    times["load the whole"] = [_timed(partial(published.load, None))[0] for _ in range(5)]
    print(json.dumps(times))


def _timed(call: Callable[[], T]) -> tuple[float, T]:
    started = time.perf_counter()
    result = call()
    return (time.perf_counter() - started) * 1000, result
