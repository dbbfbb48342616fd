"""The wait that a what-if predicts for another limit, against a real run under that limit.

Jobs run over HTTP under one limit. The what-if is asked, the limit is changed, and the same jobs run again,
timed by their callers. Every trial has a seed, a tenant and a resource of its own, and all run at once.
"""

import asyncio
import time
from collections.abc import Iterator
from contextlib import AsyncExitStack
from random import Random
from typing import NamedTuple

from benchmarks import large, workload
from benchmarks.cases.what_if import answered
from benchmarks.figures import Figure, percentile
from benchmarks.harness import Bench
from capacity_client import AsyncClient

ON_REQUEST = True
JOBS_A_SECOND, MEAN_S, SECONDS = 10, 0.8, 15
LIMITS = {"Lowered": (12, 7), "Raised": (6, 7)}


class Trial(NamedTuple):
    direction: str
    seed: int

    @property
    def id(self) -> str:
        return f"{self.direction.lower()}-{self.seed}"

    def slots(self, phase: int) -> dict[str, object]:
        return {"capacity": {"maxConcurrency": LIMITS[self.direction][phase]}}


def run(bench: Bench) -> Iterator[Figure]:
    trials = [Trial(direction, seed) for direction in LIMITS for seed in range(bench.runs)]
    configuration = {
        "tenants": [{"id": workload.TENANT}, *({"id": each.id} for each in trials)],
        "resources": [{"id": each.id, "type": "API", **each.slots(0)} for each in trials],
    }
    with bench.start(configuration) as stack:
        site, url = large.connect(stack), stack.installation.url
        with site.admin as admin, site.owner:
            key = stack.installation.run("key", "create", "--tenant=*")
            asyncio.run(_real_waits(url, key, trials))
            changes = [{"kind": "resource", "id": each.id, "set": each.slots(1)} for each in trials]
            result = answered(admin, {"changes": changes})
            for each in trials:
                large.call(admin, "PATCH", f"/resources/{each.id}", each.slots(1))
            real = dict(zip(trials, asyncio.run(_real_waits(url, key, trials)), strict=True))
    predicted = {each["tenant"]: each["after"]["waitP95Ms"] for each in result["tenants"]}
    same = f"Same decisions, of {result['before']['requests']:,} replayed"
    yield Figure(same, [100 * result["agreement"]], "%", at_least=99)
    for direction, (old, new) in LIMITS.items():
        its = [each for each in trials if each.direction == direction]
        errors = [100 * abs(predicted[each.id] - real[each]) / real[each] for each in its]
        yield Figure(
            f"{direction} from {old} to {new} slots: real p95 wait", [real[each] for each in its], "ms"
        )
        yield Figure("The prediction's error", errors, "%", at_most=15)


async def _real_waits(url: str, key: str, trials: list[Trial]) -> list[float]:
    async with AsyncExitStack() as stack:
        clients = [await stack.enter_async_context(AsyncClient(url, key, tenant=each.id)) for each in trials]
        await asyncio.gather(*(each.snapshot() for each in clients))  # connected before the clock starts
        return await asyncio.gather(*map(_p95_wait_ms, clients, trials))


async def _p95_wait_ms(client: AsyncClient, trial: Trial) -> float:
    random = Random(trial.seed)
    waits_ms: list[float] = []

    async def job(lasts_s: float) -> None:
        asked = time.monotonic()
        async with client.admit(resource=trial.id):
            waits_ms.append(1000 * (time.monotonic() - asked))
            await asyncio.sleep(lasts_s)

    due = start = time.monotonic()
    async with asyncio.TaskGroup() as jobs:
        while (due := due + random.expovariate(JOBS_A_SECOND)) < start + SECONDS:
            await asyncio.sleep(due - time.monotonic())
            jobs.create_task(job(MEAN_S * random.uniform(0.25, 1.75)))
    return percentile(waits_ms, 95)
