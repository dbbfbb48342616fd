"""A plan's estimate against its real run, with workers over HTTP whose steps vary by 30% either way."""

import asyncio
import random
import time
from collections.abc import Iterator
from typing import Any

import uvloop

from benchmarks import workload
from benchmarks.figures import Figure
from benchmarks.harness import Bench
from benchmarks.load import Connection, Target, WrongAnswer, connections_to

ON_REQUEST = True
WORKERS = 48
RESOURCES: dict[str, tuple[dict[str, int], int]] = {
    "training": ({"maxConcurrency": 20}, 200),
    "risk": ({"maxConcurrency": 10}, 150),
    "compliance": ({"maxConcurrency": 5}, 400),
    "decision": ({}, 20),
    "metered": ({"requestsPerSecond": 12}, 300),
}
"""Limits and latency."""
CONFIGURATION = {
    "tenants": [{"id": workload.TENANT}, {"id": "rival"}],
    "resources": [
        {
            "id": name,
            "type": "API",
            "capacity": {**limits, "estimatedLatencyMs": latency_ms},
            "cost": {"perRequest": "0.013"},
        }
        for name, (limits, latency_ms) in RESOURCES.items()
    ],
}


def _plan(items: int, *steps: tuple[str, list[int]]) -> dict[str, Any]:
    """A step is its resource, and the places of the steps that it comes after."""
    shaped = [
        {"id": f"s{at}", "requirements": [{"resourceId": name}], "after": [f"s{each}" for each in after]}
        for at, (name, after) in enumerate(steps)
    ]
    return {"items": items, "steps": shaped}


SHAPES: dict[str, tuple[dict[str, Any], dict[str, Any] | None]] = {
    "Work Permit": (
        _plan(100, ("training", []), ("risk", [0]), ("compliance", [1]), ("decision", [2])),
        None,
    ),
    "A diamond": (
        _plan(55, ("risk", []), ("training", [0]), ("compliance", [0]), ("decision", [1, 2])),
        None,
    ),
    "One resource twice": (_plan(130, ("risk", []), ("training", [0]), ("risk", [1])), None),
    "Bound by a rate": (_plan(58, ("risk", []), ("metered", [0])), None),
    "Beside another tenant's plan": (
        _plan(30, ("risk", []), ("compliance", [0])),
        _plan(40, ("compliance", [])),
    ),
}


def run(bench: Bench) -> Iterator[Figure]:
    with bench.start(CONFIGURATION) as stack:
        rival = Target(stack.target.url, stack.installation.run("key", "create", "--tenant", "rival"))
        workers = Target(stack.target.url, stack.installation.run("key", "create", "--tenant", "*"))
        for name, plans in SHAPES.items():
            errors = [
                uvloop.run(_error(stack.target, rival, workers, *plans)) for _ in range(min(bench.runs, 3))
            ]
            yield Figure(f"{name}: off by", errors, "%", at_least=-10, at_most=10)


async def _error(
    own: Target, rival: Target, workers: Target, plan: dict[str, Any], rivals_plan: dict[str, Any] | None
) -> float:
    async with (
        connections_to(own, 1) as (planner,),
        connections_to(rival, 1) as (other,),
        connections_to(workers, WORKERS) as crew,
    ):
        is_over = asyncio.Event()
        working = [asyncio.create_task(_work(each, is_over)) for each in crew]
        theirs = await other.post("/api/v1/plans", rivals_plan) if rivals_plan else None
        (expected,) = (await planner.post("/api/v1/plans/evaluate", {"candidates": [plan]}))["candidates"]
        started = time.perf_counter()
        ended = await _end_of(planner, await planner.post("/api/v1/plans", plan))
        took_ms = 1000 * (time.perf_counter() - started)
        if theirs:
            await _end_of(other, theirs)
        is_over.set()
        await asyncio.gather(*working)
    if ended["cost"] != expected["estimatedCost"]:
        raise WrongAnswer(f"It was to cost {expected['estimatedCost']}, and cost {ended['cost']}.")
    return float(100 * (expected["estimatedDurationMs"] / took_ms - 1))


async def _end_of(connection: Connection, plan: dict[str, Any]) -> dict[str, Any]:
    while not plan["endedAt"]:
        await asyncio.sleep(0.02)
        plan = await connection.call(b"GET", f"/api/v1/plans/{plan['planId']}")
    return workload.expect(plan, "COMPLETED")


async def _work(connection: Connection, is_over: asyncio.Event) -> None:
    while not is_over.is_set():
        for step in (await connection.post("/api/v1/claims", {"waitMs": 1000}))["admissions"]:
            await asyncio.sleep(
                RESOURCES[step["grants"][0]["resourceId"]][1] * random.uniform(0.7, 1.3) / 1000
            )
            await workload.complete(connection, step["admissionId"])
