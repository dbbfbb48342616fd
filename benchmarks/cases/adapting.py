"""The adaptive limit against an HTTP service whose hidden capacity falls from 50 to 10 and returns.

Each figure is the goodput of the ten seconds that end 30 s after a change, as a share of what was possible.
"""

import asyncio
import time
from collections.abc import Iterator
from decimal import Decimal

from benchmarks import workload
from benchmarks.figures import Figure
from benchmarks.harness import Bench
from benchmarks.load import Connection, Target, WrongAnswer, connect
from capacity_platform.demo.services import Service, serving

ON_REQUEST = True
MAXIMUM, FALLEN, CALLERS = 50, 10, 70
LATENCY_S = 0.4
SETTLED_S, JUDGED_S = 30, 10
REQUEST = {"requirements": [{"resourceId": "api"}], "waitMs": 60_000}
CONFIGURATION = {
    "tenants": [{"id": workload.TENANT}],
    "resources": [{"id": "api", "type": "API", "adaptive": True, "capacity": {"maxConcurrency": MAXIMUM}}],
}


def run(bench: Bench) -> Iterator[Figure]:
    """Once: a run takes over a minute."""
    service = Service("Mock", "api", MAXIMUM, LATENCY_S, Decimal(1))
    with bench.start(CONFIGURATION) as stack:
        fallen, returned = asyncio.run(_trial(stack.target, service))
    yield Figure("Goodput after the fall to 10", [fallen], "%", at_least=85)
    yield Figure("Goodput after the return to 50", [returned], "%", at_least=85)
    yield Figure("Most calls at once", [service.peak], "calls", at_most=MAXIMUM)


async def _trial(target: Target, service: Service) -> list[float]:
    is_over = asyncio.Event()
    async with serving(service), asyncio.TaskGroup() as callers:
        for _ in range(CALLERS):
            callers.create_task(_keep_calling(target, service, is_over))
        await asyncio.sleep(3)
        shares = [await _goodput_at(service, limit) for limit in (FALLEN, MAXIMUM)]
        is_over.set()
    return shares


async def _goodput_at(service: Service, limit: int) -> float:
    """The service bills 1 for each success."""
    service.limit = limit
    await asyncio.sleep(SETTLED_S - JUDGED_S)
    before, started = service.billed, time.monotonic()
    await asyncio.sleep(JUDGED_S)
    return 100 * float(service.billed - before) * LATENCY_S / (limit * (time.monotonic() - started))


async def _keep_calling(target: Target, service: Service, is_over: asyncio.Event) -> None:
    platform = await connect(target, [])
    while not is_over.is_set():
        admission_id = await workload.admit(platform, REQUEST)
        outcome = await _call(await connect(Target(service.url), []))
        await platform.post(f"/api/v1/admissions/{admission_id}/complete", {"outcome": outcome})
    platform.transport.close()


async def _call(upstream: Connection) -> str:
    try:
        await upstream.post("/checks/any", {})
    except WrongAnswer:
        return "RATE_LIMITED"
    finally:
        upstream.transport.close()
    return "SUCCESS"
