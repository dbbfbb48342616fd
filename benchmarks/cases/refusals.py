"""What a refusal costs beside an admission, and what a flood of them stores."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from benchmarks import workload
from benchmarks.figures import Figure
from benchmarks.harness import Bench, Stack, over_http, rates, ratios
from benchmarks.load import Connection, WrongAnswer

HOUR_MS = 3_600_000
SLOTS, DEPTH = 50, 1000
FULL = [{"resourceId": "full"}]
CONFIGURATION = workload.CONFIGURATION | {
    "resources": [
        {"id": "open", "type": "API", "capacity": {"maxConcurrency": 10_000}, "cost": {"perRequest": "0.01"}},
        {
            "id": "full",
            "type": "API",
            "capacity": {"maxConcurrency": SLOTS, "estimatedLatencyMs": 10_000},
            "cost": {"perRequest": "0.01"},
            "queue": {"maxDepth": DEPTH, "maxWaitMs": HOUR_MS, "agingMs": HOUR_MS},
        },
    ]
}


def run(bench: Bench) -> Iterator[Figure]:
    with bench.start(CONFIGURATION) as stack:
        over_http(stack.target, _fill, connections=1)(0.001)
        flood = over_http(stack.target, _refused)
        admitted, refused = bench.alternate(over_http(stack.target, _admitted), flood, slices=8)
        yield Figure("Refusals", rates(refused), "calls/s")
        yield Figure("Admissions and their completions", rates(admitted), "calls/s")
        yield Figure("Time of a refusal, over an admission's", ratios(admitted, refused), "×", at_most=1)
        yield Figure(
            "Stored for a refusal", bench.repeat(partial(_stored, bench, stack, None)), "bytes", at_most=2000
        )
        again = partial(_stored, bench, stack, workload.new_request(FULL))
        yield Figure("Stored when it is asked again at once", bench.repeat(again), "bytes", at_most=200)


async def _fill(connection: Connection) -> int:
    """Every slot, and as many waiters as it will take."""
    for _ in range(SLOTS + DEPTH):
        await connection.post("/api/v1/admissions", workload.new_request(FULL) | {"leaseMs": HOUR_MS})
    return 1


async def _admitted(connection: Connection) -> int:
    """Counted as two calls: a refusal is set against one call of a cycle, not both."""
    request = workload.new_request([{"resourceId": "open"}])
    await workload.complete(connection, await workload.admit(connection, request))
    return 2


async def _refused(connection: Connection, request: dict[str, Any] | None = None) -> int:
    answer = await connection.post("/api/v1/admissions", request or workload.new_request(FULL))
    if answer["reason"] not in ("QUEUE_FULL", "LOAD_SHED"):
        raise WrongAnswer(f"Expected a refusal: {answer}")
    return 1


def _stored(bench: Bench, stack: Stack, request: dict[str, Any] | None) -> float:
    before = stack.stored_bytes()
    load = over_http(stack.target, partial(_refused, request=request))(bench.seconds / 2)
    return (stack.stored_bytes() - before) / load.cycles
