"""100 jobs of 50 ms through 5 slots, beside DBOS and Prefect. With no time lost it would take 1 s."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack

from benchmarks import workload
from benchmarks.figures import Figure
from benchmarks.harness import Bench, Stack
from benchmarks.jobs import Jobs
from benchmarks.load import connections_to
from benchmarks.peers import dbos, prefect
from capacity_client import AsyncClient


def run(bench: Bench) -> Iterator[Figure]:
    stack = bench.stack
    stack.await_roll_ups()
    # On asyncio's own loop: uvloop's timers can fire a little early, which would shorten the jobs.
    ours: dict[str, Callable[[], float]] = {
        "Over HTTP, a connection a job": lambda: asyncio.run(_over_http(stack)),
        "Through AsyncClient": lambda: asyncio.run(_through_client(stack)),
    }
    everyone = dict(ours)
    with ExitStack() as peers:
        if not bench.quick:
            everyone |= _at_its_best(*peers.enter_context(dbos.running()), dbos.PAUSES_S)
            name, target = prefect.server(bench)
            everyone |= _at_its_best(
                name, lambda pause_s: asyncio.run(prefect.hand_over(target, pause_s)), prefect.PAUSES_S
            )
        rounds = bench.repeat(lambda: {name: measure() for name, measure in everyone.items()})
    for name in everyone:
        yield Figure(name, [each[name] for each in rounds], "s", at_most=1.15 if name in ours else None)


def _at_its_best(
    name: str, measure: Callable[[float], float], pauses_s: Sequence[float]
) -> dict[str, Callable[[], float]]:
    """The peers poll, and how often they should depends on the machine. Each pause is tried once."""
    best_s = min(reversed(pauses_s), key=measure)
    return {f"{name}, polling after {1000 * best_s:g} ms": lambda: measure(best_s)}


async def _over_http(stack: Stack) -> float:
    jobs = Jobs()
    async with connections_to(stack.target, jobs.count) as connections:

        async def job(number: int) -> None:
            request = workload.new_request([{"resourceId": workload.NARROW_RESOURCE}]) | {"waitMs": 60_000}
            admission_id = await workload.admit(connections[number], request)
            await jobs.work()
            await workload.complete(connections[number], admission_id)

        return await jobs.time(job)


async def _through_client(stack: Stack) -> float:
    jobs = Jobs()
    async with AsyncClient(stack.installation.url, stack.key) as client:
        await client.snapshot()

        async def job(_: int) -> None:
            async with client.admit(resource=workload.NARROW_RESOURCE):
                await jobs.work()

        return await jobs.time(job)
