"""The cycle while 2,000 other callers wait, each on a connection of its own, against while none do."""

import asyncio
from collections.abc import Iterator
from functools import partial

import psutil
import uvloop

from benchmarks import workload
from benchmarks.figures import Figure
from benchmarks.harness import Bench, Stack, over_http, ratios
from benchmarks.load import Load, WrongAnswer, connections_to

WAITS = 2000
_NARROW = {"requirements": [{"resourceId": workload.NARROW_RESOURCE}], "leaseMs": 3_600_000}


def run(bench: Bench) -> Iterator[Figure]:
    with bench.start() as calm, bench.start() as crowded:
        waiting = uvloop.run(_queue_up(crowded))
        without, beside = bench.alternate(
            over_http(calm.target), lambda seconds: uvloop.run(_beside(crowded, waiting, seconds)), share=0.5
        )
        resident_mb = psutil.Process(crowded.installation.pid("web-1")).memory_info().rss / 10**6
    p99s = [[each.latency_ms(99) for each in runs] for runs in (without, beside)]
    yield Figure("p99 of a call, with none", p99s[0], "ms")
    yield Figure(f"p99 of a call, with {WAITS:,}", p99s[1], "ms")
    yield Figure("  against none", [slow / fast for fast, slow in zip(*p99s, strict=True)], "x", at_most=2)
    yield Figure("The rate, against none", ratios(beside, without), "x")
    yield Figure("Web process's memory", [resident_mb], "MB")


async def _queue_up(stack: Stack) -> list[str]:
    async with connections_to(stack.target, 1) as [connection]:
        for _ in range(workload.NARROW_SLOTS):
            await workload.admit(connection, _NARROW)
        batch = {"operations": [{"op": "admit", **_NARROW}] * 500}
        answers = [await connection.post("/api/v1/batch", batch) for _ in range(WAITS // 500)]
    return [
        workload.expect(each, "QUEUED")["admissionId"] for answer in answers for each in answer["results"]
    ]


async def _beside(stack: Stack, waiting: list[str], seconds: float) -> Load:
    load = Load()
    async with (
        connections_to(stack.target, len(waiting)) as waiters,
        connections_to(stack.target, workload.CONNECTIONS, load.latencies_s) as callers,
    ):
        waits = [
            asyncio.create_task(waiter.post(f"/api/v1/admissions/{admission_id}/wait", {"waitMs": 60_000}))
            for waiter, admission_id in zip(waiters, waiting, strict=True)
        ]
        await _settled(stack)
        await load.repeat([partial(workload.cycle, each) for each in callers], seconds)
        if ended := [wait.result() for wait in waits if not wait.cancel()]:
            raise WrongAnswer(f"{len(ended)} waits ended early: {ended[0]}")
    await _settled(stack)
    return load


async def _settled(stack: Stack) -> None:
    """Until the web process has dealt with the waits' coming or going."""
    web = psutil.Process(stack.installation.pid("web-1"))
    web.cpu_percent()
    for _ in range(100):
        await asyncio.sleep(0.2)
        if web.cpu_percent() < 5 and web.status() == psutil.STATUS_SLEEPING:
            return
