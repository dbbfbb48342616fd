"""Five times the capacity over HTTP, with a light tenant beside the flood.

Goodput is the slot time of the work that ended by its deadline, as a share of all the slot time there was.
"""

import asyncio
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from random import Random

from benchmarks import workload
from benchmarks.figures import Figure
from benchmarks.harness import Bench
from benchmarks.load import WrongAnswer
from capacity_client import AsyncClient, NotAdmitted

ON_REQUEST = True
SLOTS, MEAN_S, DEADLINE_S = 10, 0.4, 4
CAPACITY = SLOTS / MEAN_S
FLOOD, LIGHT = 5 * CAPACITY, 0.1 * CAPACITY
WARM_UP_S, MEASURED_S = 5, 15
CONFIGURATION = {
    "tenants": [{"id": workload.TENANT}, {"id": "light"}],
    "resources": [{"id": "model", "type": "LLM", "capacity": {"maxConcurrency": SLOTS}}],
}


@dataclass
class Tally:
    """Of one tenant's jobs. Time counts only within the measured stretch."""

    start: float = field(default_factory=lambda: time.monotonic() + WARM_UP_S)
    sent: int = 0
    on_time: int = 0
    useful_s: float = 0


def run(bench: Bench) -> Iterator[Figure]:
    with bench.start(CONFIGURATION) as stack:
        url, keys = (
            stack.installation.url,
            (stack.key, stack.installation.run("key", "create", "--tenant", "light")),
        )
        runs = [asyncio.run(_Trial(seed).run(url, *keys)) for seed in range(bench.runs)]
    goodput = [100 * (flood.useful_s + light.useful_s) / (SLOTS * MEASURED_S) for flood, light in runs]
    yield Figure("Goodput at 5×", goodput, "%", at_least=90)
    yield Figure("The flood's jobs done on time", [100 * each.on_time / each.sent for each, _ in runs], "%")
    lost = sum(each.sent - each.on_time for _, each in runs)
    yield Figure(
        f"The light tenant's losses, of {sum(each.sent for _, each in runs)}", [lost], "jobs", at_most=0
    )


class _Trial:
    def __init__(self, seed: int) -> None:
        self._random = Random(seed)
        self._running = 0

    async def run(self, url: str, flood_key: str, light_key: str) -> tuple[Tally, Tally]:
        return await asyncio.gather(self._send(url, flood_key, FLOOD), self._send(url, light_key, LIGHT))

    async def _send(self, url: str, key: str, per_second: float) -> Tally:
        """Arrivals keep their own times, however slowly they are answered."""
        tally, due = Tally(), time.monotonic()
        async with AsyncClient(url, key) as client, asyncio.TaskGroup() as jobs:
            while (due := due + self._random.expovariate(per_second)) < tally.start + MEASURED_S:
                await asyncio.sleep(due - time.monotonic())
                jobs.create_task(self._job(client, tally, MEAN_S * self._random.uniform(0.25, 1.75)))
        return tally

    async def _job(self, client: AsyncClient, tally: Tally, lasts_s: float) -> None:
        tally.sent += 1
        deadline = datetime.now(UTC) + timedelta(seconds=DEADLINE_S)
        try:
            async with client.admit(resource="model", deadline=deadline):
                began = time.monotonic()
                await self._work(lasts_s)
                is_on_time = datetime.now(UTC) <= deadline
        except NotAdmitted:
            return
        if is_on_time:
            tally.on_time += 1
            tally.useful_s += max(0, min(began + lasts_s, tally.start + MEASURED_S) - max(began, tally.start))

    async def _work(self, lasts_s: float) -> None:
        self._running += 1
        if self._running > SLOTS:
            raise WrongAnswer(f"{self._running} jobs ran at once.")
        await asyncio.sleep(lasts_s)
        self._running -= 1
