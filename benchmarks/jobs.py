"""The jobs of the handover. With no time lost between them they would take 1 s."""

import asyncio
import time
from collections.abc import Awaitable, Callable

from benchmarks import workload
from benchmarks.load import WrongAnswer


class Jobs:
    count, seconds = 100, 0.05

    def __init__(self) -> None:
        self._running = 0

    async def work(self) -> None:
        self._running += 1
        if self._running > workload.NARROW_SLOTS:
            raise WrongAnswer(f"{self._running} jobs ran at once.")
        await asyncio.sleep(self.seconds)
        self._running -= 1

    async def time(self, job: Callable[[int], Awaitable[None]]) -> float:
        """From the first request until the last completion is answered."""
        started = time.perf_counter()
        await asyncio.gather(*map(job, range(self.count)))
        return time.perf_counter() - started
