"""The cycle with 100,000 waiting and 1,000,000 past admissions, against the same configuration with none.

It leaves them waiting, and its name makes it the last case.
"""

import time
from collections.abc import Iterator

import psutil

from benchmarks import large
from benchmarks.figures import Figure
from benchmarks.harness import Bench, over_http, rates, ratios, seconds_of

ON_REQUEST = LARGE = True
WAITING = 100_000
MOST_RESTARTS = 3
AGING_S = 30
"""So long after it came, each waiter moves up a class. Here all do within half a minute."""


def run(bench: Bench) -> Iterator[Figure]:
    site = large.installation(bench)
    full, installation = site.stack, site.stack.installation
    large.add_waiters(site, WAITING - large.WAITERS)
    aged_at = time.monotonic() + AGING_S
    full.await_roll_ups()
    with bench.start(large.CONFIGURATION | large.LIMITS) as empty:
        loads = over_http(empty.target), over_http(full.target)
        before, aging = bench.alternate(*loads, slices=8)
        time.sleep(max(0, aged_at - time.monotonic()))
        without, loaded = bench.alternate(*loads, slices=8)
    yield Figure("Empty", rates(without), "cycles/s")
    yield Figure("Full", rates(loaded), "cycles/s")
    yield Figure("  against empty", ratios(loaded, without), "x", at_least=0.8)
    yield Figure("  the same, just after they came", ratios(aging, before), "x")
    yield Figure("p99 of a call, empty", [each.latency_ms(99) for each in without], "ms")
    yield Figure("p99 of a call, full", [each.latency_ms(99) for each in loaded], "ms")
    yield Figure("The slowest call, full", [max(each.latency_ms(100) for each in loaded)], "ms")
    for name in ("web-1", "worker-turns"):
        resident_mb = psutil.Process(installation.pid(name)).memory_info().rss / 10**6
        yield Figure(f"Memory of {name}", [resident_mb], "MB", at_most=500)
    yield Figure("Memory of all processes, with PostgreSQL", [full.memory_mb()], "MB")

    def kill_web() -> float:
        psutil.Process(installation.pid("web-1")).kill()
        return seconds_of(full.await_ready)

    def restart() -> float:
        installation.stop()
        return seconds_of(full.start_until_ready)

    for name, measure in (("after `kill -9` of the web process", kill_web), ("from `up`", restart)):
        yield Figure(f"Ready, {name}", [measure() for _ in range(bench.runs)[:MOST_RESTARTS]], "s", at_most=5)
