"""How long an edit holds admissions up, with 1,000 tenants, 5,000 resources and 1,000,000 admissions."""

import secrets
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import count

from benchmarks import large, workload
from benchmarks.figures import Figure
from benchmarks.harness import Bench, over_http

ON_REQUEST = LARGE = True
MOST_MS = 100
CONNECTIONS = 4


def run(bench: Bench) -> Iterator[Figure]:
    return measure(bench, large.installation(bench))


def measure(bench: Bench, site: large.Large) -> Iterator[Figure]:
    """The edits go through the web process that serves the admissions, and concern what they ask for."""
    load = over_http(site.stack.target, connections=CONNECTIONS)
    slots = count(10_001 + secrets.randbelow(10_000))
    added: list[str] = []

    def change_limit() -> None:
        body = {"capacity": {"maxConcurrency": next(slots)}}
        large.call(site.admin, "PATCH", f"/resources/{workload.RESOURCES[0]}", body)

    def add_budget() -> None:
        """For each tenant, so it starts from the whole month's ledger."""
        added.append(f"new-{secrets.token_hex(4)}")
        large.call(site.admin, "POST", "/budgets", {"id": added[-1], "tenant": "*", "limit": 10**9})

    def during(edit: Callable[[], None]) -> tuple[float, float]:
        """The slowest call from before the edit until after it, and the edit's own time."""
        with ThreadPoolExecutor(1) as editor:
            editing = editor.submit(_after_a_moment, edit)
            loads = [load(1)]
            while not editing.done():
                loads.append(load(1))
            loads.append(load(0.5))
        while added:
            large.call(site.admin, "DELETE", f"/budgets/{added.pop()}")
            load(0.2)
        return max(each.latency_ms(100) for each in loads), editing.result()

    load(1)
    yield Figure("slowest call, with no edit", [during(lambda: None)[0] for _ in range(bench.runs)], "ms")
    for name, edit in (("a changed limit", change_limit), ("a new budget", add_budget)):
        held_ms, took_ms = zip(*(during(edit) for _ in range(bench.runs)), strict=True)
        yield Figure(f"slowest call, during {name}", held_ms, "ms", at_most=MOST_MS)
        yield Figure("  the edit itself", took_ms, "ms")


def _after_a_moment(edit: Callable[[], None]) -> float:
    time.sleep(0.2)
    started = time.perf_counter()
    edit()
    return 1000 * (time.perf_counter() - started)
