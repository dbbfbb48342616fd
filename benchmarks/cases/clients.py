"""The cycle through the Python clients: an empty `admit` block, and what governing adds to an SDK."""

import asyncio
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

from benchmarks import sdk_calls, workload
from benchmarks.figures import Figure
from benchmarks.harness import Bench, over_http, rates, ratios
from benchmarks.load import Load
from benchmarks.provider import Provider
from capacity_client import AsyncClient, Client

MANY = workload.CONNECTIONS


def run(bench: Bench) -> Iterator[Figure]:
    url, key = bench.stack.installation.url, bench.stack.key
    bench.stack.await_roll_ups()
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
    yield from _added_to_sdks(bench)


def _added_to_sdks(bench: Bench) -> Iterator[Figure]:
    """The same call to a provider that answers at once, governed and plain."""
    bench.stack.await_roll_ups()
    sdk_calls.add_model(bench.stack, sdk_calls.MODEL, {"tokensPerMinute": 10**9})
    url, key = bench.stack.installation.url, bench.stack.key
    with Provider(keeps_accounts=False).in_a_process() as provider, Client(url, key) as client:
        async_client = AsyncClient(url, key)
        try:
            runs = bench.alternate(
                *(sdk_calls.openai_replies(provider.url, each) for each in (None, client)),
                *(sdk_calls.anthropic_streams(provider.url, each) for each in (None, async_client)),
                share=0.25,
            )
        finally:
            asyncio.run(async_client.aclose())
    pairs = {"OpenAI reply": runs[:2], "AsyncAnthropic stream": runs[2:]}
    for name, (plain, governed) in pairs.items():
        added = [
            ours.latency_ms(50) - bare.latency_ms(50) for bare, ours in zip(plain, governed, strict=True)
        ]
        yield Figure(f"{name}, added to the p50", added, "ms", at_most=6)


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
