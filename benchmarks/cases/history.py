"""Half a million model calls: what each stores, and the time and memory in which `verify` checks them.

That is ten times the calls of `cycle`, so each user's own rows weigh as they do in a day's work. `--quick`
makes a fifth of them.
"""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress

import psutil

from benchmarks import model_calls
from benchmarks.figures import Figure
from benchmarks.harness import Bench, Stack, over_http, seconds_of

ON_REQUEST = True
CALLS = 500_000


def run(bench: Bench) -> Iterator[Figure]:
    with bench.start(model_calls.CONFIGURATION) as stack:
        empty_bytes, calls = stack.stored_bytes(), 0
        load = over_http(stack.target, model_calls.cycle)
        while calls < CALLS // (5 if bench.quick else 1):
            calls += load(5).cycles
        stack.await_roll_ups()
        yield from _verifying(stack, "The first verify")
        calls += load(1).cycles
        yield from _verifying(stack, "From its checkpoint, a second of calls later")
        yield from _verifying(stack, "With --full", "--full")
        stack.await_roll_ups()
        yield Figure("Calls", [calls], "cycles")
        yield Figure(
            "Stored for a cycle", [(stack.stored_bytes() - empty_bytes) / calls / 1000], "KB", at_most=1.8
        )


def _verifying(stack: Stack, name: str, *options: str) -> Iterator[Figure]:
    most_bytes = 0
    with ThreadPoolExecutor(1) as other:
        verifying = other.submit(seconds_of, lambda: stack.installation.run("verify", *options))
        while wait([verifying], timeout=0.05).not_done:
            for child in psutil.Process().children():
                with suppress(psutil.NoSuchProcess):
                    if "verify" in child.cmdline():
                        most_bytes = max(most_bytes, child.memory_info().rss)
    yield Figure(name, [verifying.result()], "s")
    yield Figure("  its memory", [most_bytes / 10**6], "MB")
