"""The cycle through the Python clients: an empty `admit` block, from entering it to leaving it."""

import asyncio
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

from benchmarks import workload
from benchmarks.figures import Figure
from benchmarks.harness import Bench, over_http, rates, ratios
from benchmarks.load import Load
from capacity_client import AsyncClient, Client

MANY = workload.CONNECTIONS


def run(bench: Bench) -> Iterator[Figure]:
    url, key = bench.stack.installation.url, bench.stack.key
    with Client(url, key) as client:
        async_client = AsyncClient(url, key)
        try:
            alone = bench.alternate(_threads(client, 1), _tasks(async_client, 1), share=0.25)
            http, threads, tasks, crowd = bench.alternate(
                over_http(bench.stack.target),
                _threads(client, MANY),
                _tasks(async_client, MANY),
                _tasks(async_client, 1000),
                share=0.4,
            )
        finally:
            asyncio.run(async_client.aclose())
    for name, runs in zip(("Client", "AsyncClient"), alone, strict=True):
        yield Figure(f"{name}, p50 of a block alone", [each.latency_ms(50) for each in runs], "ms", at_most=6)
    yield Figure(f"Client, {MANY} threads", rates(threads), "cycles/s")
    yield Figure(f"AsyncClient, {MANY} tasks", rates(tasks), "cycles/s")
    yield Figure(f"The same, against {MANY} connections", ratios(tasks, http), "x", at_least=0.8)
    yield Figure("AsyncClient, 1,000 tasks", rates(crowd), "cycles/s")


def _threads(client: Client, count: int) -> Callable[[float], Load]:
    def measure(seconds: float) -> Load:
        load, started = Load(), time.perf_counter()

        def loop(_: int) -> None:
            while (entered := time.perf_counter()) - started < seconds:
                with client.admit(requirements=workload.REQUIREMENTS) as lease:
                    pass
                load.latencies_s.append(time.perf_counter() - entered)
                workload.expect(lease.admission.raw, "COMPLETED")

        with ThreadPoolExecutor(count) as pool:
            list(pool.map(loop, range(count)))
        load.cycles, load.seconds = len(load.latencies_s), time.perf_counter() - started
        return load

    return measure


def _tasks(client: AsyncClient, count: int) -> Callable[[float], Load]:
    def measure(seconds: float) -> Load:
        load = Load()

        async def step() -> int:
            entered = time.perf_counter()
            async with client.admit(requirements=workload.REQUIREMENTS) as lease:
                pass
            load.latencies_s.append(time.perf_counter() - entered)
            workload.expect(lease.admission.raw, "COMPLETED")
            return 1

        asyncio.run(load.repeat([step] * count, seconds))
        return load

    return measure
