"""The cycle in batches of 100 on 4 connections, beside etcd's grant, conditional put and revoke."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from typing import Any

from benchmarks import workload
from benchmarks.figures import Figure
from benchmarks.harness import Bench, over_http, rates, ratios, then_at_rest
from benchmarks.load import Connection, Load
from benchmarks.peers import etcd

SIZE = 100


def run(bench: Bench) -> Iterator[Figure]:
    batches = over_http(bench.stack.target, _cycles, connections=4)
    peers: dict[str, Callable[[float], Load]] = {}
    with ExitStack() as running:
        if not bench.quick:
            name, target = running.enter_context(etcd.running())
            peers |= _at_its_best(f"{name}, JSON", partial(over_http, target, etcd.gateway_cycle))
            peers |= _at_its_best(f"{name}, gRPC", lambda callers: partial(etcd.over_grpc, target, callers))
        ours, *theirs = bench.alternate(then_at_rest(bench.stack, batches), *peers.values(), share=1.25)
    yield Figure("Capacity Platform", rates(ours), "cycles/s")
    yield Figure("  p99 of a batch", [each.latency_ms(99) for each in ours], "ms")
    for name, peer in zip(peers, theirs, strict=True):
        yield Figure(name, rates(peer), "cycles/s")
        yield Figure("  ours against it", ratios(ours, peer), "x", at_least=1.2)
        yield Figure("  load generator's CPU", [each.cpu_percent for each in peer], "% of core")


def _at_its_best(
    name: str, load_with: Callable[[int], Callable[[float], Load]]
) -> dict[str, Callable[[float], Load]]:
    callers = max(etcd.CALLERS, key=lambda count: load_with(count)(1).rate)
    return {f"{name}, {callers} callers": load_with(callers)}


async def _cycles(connection: Connection) -> int:
    admits = [{"op": "admit", **workload.new_request()} for _ in range(SIZE)]
    admitted = await _send(connection, admits, "ADMITTED")
    completes = [{"op": "complete", "admissionId": each["admissionId"]} for each in admitted]
    return len(await _send(connection, completes, "COMPLETED"))


async def _send(connection: Connection, operations: list[dict[str, Any]], state: str) -> list[dict[str, Any]]:
    answer = await connection.post("/api/v1/batch", {"operations": operations})
    return [workload.expect(result, state) for result in answer["results"]]
