"""What all processes use while nobody calls, after some work: PostgreSQL, Redis, web and Celery."""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress

import psutil

from benchmarks.figures import Figure
from benchmarks.harness import Bench, Stack, over_http

SETTLE_S = 35
"""Until autovacuum has been over the new database."""


def run(bench: Bench) -> Iterator[Figure]:
    """One run, of a minute by default, which takes in the tasks that come round only that often."""
    with bench.start() as stack:
        over_http(stack.target, connections=1)(0.2)
        time.sleep(SETTLE_S)
        before, started = _cpu_seconds(stack), time.monotonic()
        time.sleep(bench.seconds * (4 if bench.quick else 15))
        used, elapsed_s = _cpu_seconds(stack) - before, time.monotonic() - started
        yield Figure("CPU", [100 * sum(used.values()) / elapsed_s], "% of core", at_most=2)
        for name, seconds in used.most_common(4):
            yield Figure(f"  {name}", [100 * seconds / elapsed_s], "% of core")
        yield Figure("Memory, shared pages counted once", [stack.memory_mb()], "MB")


def _cpu_seconds(stack: Stack) -> Counter[str]:
    """For each child of `up` with its own children, those that have ended too."""
    names = {int(file.read_text()): file.stem for file in stack.installation.folder.path.glob("run/*.pid")}
    used: Counter[str] = Counter()
    for process in stack.processes():
        with suppress(psutil.NoSuchProcess):
            name = names.get(process.pid) or names.get(process.ppid(), "up")
            used[name] += sum(process.cpu_times()[:4])  # type: ignore[assignment]
    return used
