"""Calls that Django REST framework serves: on one connection for the time, and on eight for the rate."""

from collections.abc import Iterator
from itertools import count

from benchmarks import workload
from benchmarks.figures import Figure
from benchmarks.harness import Bench, over_http, rates
from benchmarks.load import Connection, Step, Target

_RESOURCE = f"/api/v1/resources/{workload.RESOURCES[0]}"


def run(bench: Bench) -> Iterator[Figure]:
    site = bench.stack.installation
    target = Target(site.url, site.run("key", "create", "--role=admin"))
    over_http(bench.stack.target, connections=1)(0.5)
    slots = count(10_001)

    async def edit(connection: Connection) -> int:
        await connection.call(b"PATCH", _RESOURCE, b'{"capacity": {"maxConcurrency": %d}}' % next(slots))
        return 1

    steps = {
        "Reading a resource": _reading(_RESOURCE),
        "Listing 50 admissions": _reading("/api/v1/admissions?limit=50"),
        "Editing a resource": edit,
    }
    *timed, many = bench.alternate(
        *(over_http(target, step, connections=1) for step in steps.values()),
        over_http(target, _reading(_RESOURCE), connections=8),
        share=0.125,
    )
    for name, runs in zip(steps, timed, strict=True):
        yield Figure(f"{name}, p50", [each.latency_ms(50) for each in runs], "ms")
    yield Figure("Reading a resource, on 8 connections", rates(many), "calls/s")


def _reading(path: str) -> Step:
    async def read(connection: Connection) -> int:
        await connection.call(b"GET", path)
        return 1

    return read
