"""A cycle through a pool of 50, beside one on a resource asked for by name."""

from collections.abc import Iterator
from functools import partial

from benchmarks import workload
from benchmarks.figures import Figure
from benchmarks.harness import Bench, over_http, rates, ratios
from benchmarks.load import Connection

MEMBERS = [f"member-{number}" for number in range(50)]
STRATEGIES = ("ROUND_ROBIN", "LEAST_LOADED", "LOWEST_COST")
CONFIGURATION = workload.CONFIGURATION | {
    "resources": [
        {
            "id": name,
            "type": "API",
            "capacity": {"maxConcurrency": 4},
            "cost": {"perRequest": f"0.{101 + number}"},
        }
        for number, name in enumerate(MEMBERS)
    ]
    + [{"id": "alone", "type": "API", "capacity": {"maxConcurrency": 200}, "cost": {"perRequest": "0.1"}}],
    "pools": [{"id": strategy, "resources": MEMBERS, "strategy": strategy} for strategy in STRATEGIES],
}


def run(bench: Bench) -> Iterator[Figure]:
    asked = [{"resourceId": "alone"}, *({"poolId": strategy} for strategy in STRATEGIES)]
    with bench.start(CONFIGURATION) as stack:
        loads = [over_http(stack.target, partial(_cycle, requirement)) for requirement in asked]
        alone, *pooled = bench.alternate(*loads, share=0.5)
    yield Figure("One resource, by name", rates(alone), "cycles/s")
    for strategy, runs in zip(STRATEGIES, pooled, strict=True):
        yield Figure(f"Pool of 50, {strategy}", rates(runs), "cycles/s")
        yield Figure("  against one by name", ratios(runs, alone), "×")


async def _cycle(requirement: dict[str, str], connection: Connection) -> int:
    await workload.complete(connection, await workload.admit(connection, workload.new_request([requirement])))
    return 1
