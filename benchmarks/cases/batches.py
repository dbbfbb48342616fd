"""The cycle in batches of 100, on 4 connections."""

from collections.abc import Iterator
from typing import Any

from benchmarks import workload
from benchmarks.figures import Figure
from benchmarks.harness import Bench, over_http, rates
from benchmarks.load import Connection

SIZE = 100


def run(bench: Bench) -> Iterator[Figure]:
    [runs] = bench.alternate(over_http(bench.stack.target, _cycles, connections=4), share=0.5)
    yield Figure("Rate", rates(runs), "cycles/s")
    yield Figure("p99 of a batch", [each.latency_ms(99) for each in runs], "ms")


async def _cycles(connection: Connection) -> int:
    admits = [{"op": "admit", **workload.new_request()} for _ in range(SIZE)]
    admitted = await _send(connection, admits, "ADMITTED")
    completes = [{"op": "complete", "admissionId": each["admissionId"]} for each in admitted]
    return len(await _send(connection, completes, "COMPLETED"))


async def _send(connection: Connection, operations: list[dict[str, Any]], state: str) -> list[dict[str, Any]]:
    answer = await connection.post("/api/v1/batch", {"operations": operations})
    return [workload.expect(result, state) for result in answer["results"]]
