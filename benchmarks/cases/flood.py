"""One tenant's cycle while another's key floods the same web process."""

import asyncio
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

import msgspec
import uvloop

from benchmarks import workload
from benchmarks.figures import Figure
from benchmarks.harness import Bench
from benchmarks.load import Connection, Load, Refused, Step, Target, connections_to

_FLOODER = "flooder"
_CONFIGURATION = workload.CONFIGURATION | {"tenants": [{"id": workload.TENANT}, {"id": _FLOODER}]}
_ASK = {"requirements": [{"resourceId": workload.NARROW_RESOURCE}], "maxWaitMs": 0}
_BATCH = msgspec.json.encode({"operations": [{"op": "admit", **_ASK}] * 1000})


def run(bench: Bench) -> Iterator[Figure]:
    with bench.start(_CONFIGURATION) as stack:
        url, create = stack.target.url, partial(stack.installation.run, "key", "create", "--tenant", _FLOODER)
        free, limited = Target(url, create()), Target(url, create("--calls-per-second=100"))
        floods: dict[str, tuple[Target, Step, int]] = {
            "No flood": (free, _single, 0),
            "1,000 connections of single calls": (free, _single, 1000),
            "The same, from a key of 100 calls a second": (limited, _single, 1000),
            "The same, with a wrong key": (Target(url, "wrong"), _single, 1000),
            "200 connections of lists": (free, _listing, 200),
            "32 connections of batches of 1,000": (free, _batch, 32),
        }
        for name, flood in floods.items():
            served = uvloop.run(_beside(stack.target, *flood, seconds=bench.seconds))
            yield Figure(f"{name}: median call", [served.latency_ms(50)], "ms")
            yield Figure("  p99", [served.latency_ms(99)], "ms", at_most=1000)


async def _beside(target: Target, flooder: Target, step: Step, count: int, *, seconds: float) -> Load:
    served = Load()

    async def regardless(connection: Connection) -> int:
        with suppress(Refused):
            await step(connection)
        return 1

    async def after_the_first_wave(callers: list[Connection]) -> None:
        await asyncio.sleep(1)
        await served.repeat([partial(workload.cycle, each) for each in callers], seconds)

    async with (
        connections_to(flooder, count) as flooding,
        connections_to(target, 4, served.latencies_s) as callers,
    ):
        flood = Load().repeat([partial(regardless, each) for each in flooding], seconds + 1)
        await asyncio.gather(flood, after_the_first_wave(callers))
    return served


async def _single(connection: Connection) -> int:
    await connection.post("/api/v1/admissions", _ASK)
    return 1


async def _listing(connection: Connection) -> int:
    await connection.call(b"GET", "/api/v1/admissions")
    return 1


async def _batch(connection: Connection) -> int:
    await connection.call(b"POST", "/api/v1/batch", _BATCH)
    return 1
