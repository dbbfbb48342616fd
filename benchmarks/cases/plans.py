"""Evaluating and accepting a plan of 100,000 items, and claiming its steps beside the cycle."""

import asyncio
import random
import time
from collections.abc import Iterator
from functools import partial
from typing import Any

import uvloop

from benchmarks import workload
from benchmarks.figures import Figure
from benchmarks.harness import Bench, over_http, rates, ratios
from benchmarks.load import Connection, Target, WrongAnswer, connections_to

ITEMS = 100_000
STEPS = {"training": (20, 200), "risk": (10, 150), "compliance": (5, 400), "decision": (20, 20)}
"""Slots and latency."""
CONFIGURATION = workload.CONFIGURATION | {
    "resources": [
        *workload.CONFIGURATION["resources"],  # type: ignore[misc]
        *(
            {
                "id": name,
                "type": "API",
                "capacity": {"maxConcurrency": slots, "estimatedLatencyMs": latency_ms},
            }
            for name, (slots, latency_ms) in STEPS.items()
        ),
    ]
}


def run(bench: Bench) -> Iterator[Figure]:
    listed = [f"p{number}" for number in range(ITEMS)]
    with bench.start(CONFIGURATION) as stack:
        for name, items in (("100 items", 100), ("100,000 items", ITEMS), ("100,000 listed ids", listed)):
            plan = _chain({step: [{"resourceId": step}] for step in STEPS}, items)
            for verb, path, body, most_ms in (
                ("Evaluating", "/api/v1/plans/evaluate", {"candidates": [plan]}, 200),
                ("Accepting", "/api/v1/plans", plan, 1000),
            ):
                took_ms, held_ms = zip(*bench.repeat(partial(_time, stack.target, path, body)), strict=True)
                yield Figure(f"{verb} {name}", took_ms, "ms", at_most=most_ms)
                yield Figure("  longest other call meanwhile", held_ms, "ms", at_most=100)

        # Each step takes what a cycle takes, and a worker has a step to itself as a cycle has its connection.
        steps = dict.fromkeys(STEPS, workload.REQUIREMENTS)
        uvloop.run(_post(stack.target, "/api/v1/plans", _chain(steps, 1_000_000, concurrency=100)))
        cycles, singly, batched = bench.alternate(
            over_http(stack.target),
            over_http(stack.target, _claim_one),
            over_http(stack.target, _claim_many, 4),
        )
        stack.installation.run("verify")
    yield Figure("Cycles", rates(cycles), "cycles/s")
    yield Figure("Claims of one step, 32 connections", rates(singly), "steps/s")
    yield Figure("  against cycles", ratios(singly, cycles), "x", at_least=0.5)
    yield Figure("Claims of 25 steps, 4 connections", rates(batched), "steps/s")


def _chain(steps: dict[str, list[dict[str, str]]], items: object, **more: object) -> dict[str, Any]:
    names = list(steps)
    chained = [
        {"id": name, "requirements": steps[name], "after": names[:at][-1:], **more}
        for at, name in enumerate(names)
    ]
    return {"items": items, "steps": chained}


async def _post(target: Target, path: str, body: object) -> None:
    async with connections_to(target, 1) as (connection,):
        await connection.post(path, body)


def _time(target: Target, path: str, body: object) -> tuple[float, float]:
    """How long the call takes, and the longest call of a connection that runs cycles beside it."""

    async def measure() -> tuple[float, float]:
        others_s: list[float] = []
        async with connections_to(target, 1) as (own,), connections_to(target, 1, others_s) as (other,):
            started = time.perf_counter()
            call = asyncio.create_task(own.post(path, body))
            while not call.done():
                await workload.cycle(other)
                await asyncio.sleep(0.005)
            took_s, answer = time.perf_counter() - started, call.result()
            if "planId" in answer:
                await own.post(f"/api/v1/plans/{workload.expect(answer, 'RUNNING')['planId']}/cancel", {})
            elif not answer["selected"]:
                raise WrongAnswer(f"The plan was not feasible: {answer}")
        return 1000 * took_s, 1000 * max(others_s)

    return uvloop.run(measure())


async def _claim(connection: Connection, most: int) -> list[str]:
    claim = {"max": most, "waitMs": 1000, "idempotencyKey": f"{random.getrandbits(128):032x}"}
    taken = (await connection.post("/api/v1/claims", claim))["admissions"]
    return [workload.expect(each, "ADMITTED")["admissionId"] for each in taken]


async def _claim_one(connection: Connection) -> int:
    taken = await _claim(connection, 1)
    for admission_id in taken:
        await workload.complete(connection, admission_id)
    return len(taken)


async def _claim_many(connection: Connection) -> int:
    operations = [{"op": "complete", "admissionId": each} for each in await _claim(connection, 25)]
    results = (await connection.post("/api/v1/batch", {"operations": operations}))["results"]
    return len([workload.expect(each, "COMPLETED") for each in results])
