"""100 jobs of 50 ms through 5 slots. With no time lost between jobs it would take 1 s."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterator

from benchmarks import workload
from benchmarks.figures import Figure
from benchmarks.harness import Bench, Stack
from benchmarks.load import Connection, WrongAnswer, connect
from capacity_client import AsyncClient

JOBS, JOB_S = 100, 0.05


def run(bench: Bench) -> Iterator[Figure]:
    stack = bench.stack
    # On asyncio's own loop: uvloop's timers can fire a little early, which would shorten the jobs.
    over_http = bench.repeat(lambda: asyncio.run(_over_http(stack)))
    yield Figure("Over HTTP, a connection a job", over_http, "s", at_most=1.15)
    through_client = bench.repeat(lambda: asyncio.run(_through_client(stack)))
    yield Figure("Through AsyncClient", through_client, "s", at_most=1.15)


class _Jobs:
    def __init__(self) -> None:
        self._running = 0

    async def work(self) -> None:
        self._running += 1
        if self._running > workload.NARROW_SLOTS:
            raise WrongAnswer(f"{self._running} jobs ran at once.")
        await asyncio.sleep(JOB_S)
        self._running -= 1

    async def time(self, job: Callable[[int], Awaitable[None]]) -> float:
        """From the first request until the last completion is answered."""
        started = time.perf_counter()
        await asyncio.gather(*map(job, range(JOBS)))
        return time.perf_counter() - started


async def _over_http(stack: Stack) -> float:
    jobs = _Jobs()
    connections: list[Connection] = [await connect(stack.target, []) for _ in range(JOBS)]

    async def job(number: int) -> None:
        request = workload.new_request([{"resourceId": workload.NARROW_RESOURCE}]) | {"waitMs": 60_000}
        admission_id = await workload.admit(connections[number], request)
        await jobs.work()
        await workload.complete(connections[number], admission_id)

    try:
        return await jobs.time(job)
    finally:
        for connection in connections:
            connection.transport.close()


async def _through_client(stack: Stack) -> float:
    jobs = _Jobs()
    async with AsyncClient(stack.installation.url, stack.key) as client:
        await client.snapshot()

        async def job(_: int) -> None:
            async with client.admit(resource=workload.NARROW_RESOURCE):
                await jobs.work()

        return await jobs.time(job)
