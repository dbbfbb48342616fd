"""A what-if over 100,000 admissions, through the API and Celery, while a planner goes on asking."""

import time
from collections.abc import Callable, Iterator
from typing import Any

import httpx2

from benchmarks import large, workload
from benchmarks.figures import Figure, percentile
from benchmarks.harness import Bench
from benchmarks.load import WrongAnswer

ON_REQUEST = LARGE = True
ADMISSIONS = 100_000
_LONGEST_SECONDS = 1200


def run(bench: Bench) -> Iterator[Figure]:
    site, cycles_ms = large.installation(bench), []
    with site.stack.connect() as connection:
        first = "SELECT created_at FROM admission_admission ORDER BY id LIMIT %s"
        wanted = ADMISSIONS // 10 if bench.quick else ADMISSIONS
        period = f"SELECT min(created_at), max(created_at) + '1 ms' FROM ({first}) first"
        [(start, end)] = connection.execute(period.encode(), [wanted]).fetchall()

    headers = {"Authorization": f"Bearer {site.stack.key}"}
    planner = bench.enter_context(
        httpx2.Client(base_url=site.admin.base_url, headers=headers, trust_env=False)
    )

    def cycle() -> None:
        began = time.perf_counter()
        admitted = large.call(planner, "POST", "/admissions", workload.new_request())
        large.call(planner, "POST", f"/admissions/{admitted['admissionId']}/cancel", {})
        cycles_ms.append(1000 * (time.perf_counter() - began))

    change = {"kind": "resource", "id": workload.RESOURCES[0], "set": {"capacity": {"maxConcurrency": 1}}}
    began = time.perf_counter()
    result = answered(
        site.admin, {"from": start.isoformat(), "to": end.isoformat(), "changes": [change]}, cycle
    )
    replayed = result["before"]["requests"]
    yield Figure(f"Before and after, of {replayed:,}", [time.perf_counter() - began], "s", at_most=60)
    yield Figure("Admit and cancel meanwhile, median", [percentile(cycles_ms, 50)], "ms")
    yield Figure(f"The slowest of those {len(cycles_ms)}", [max(cycles_ms)], "ms")


def answered(client: httpx2.Client, question: object, meanwhile: Callable[[], None] = lambda: None) -> Any:
    what_if, give_up_at = (
        large.call(client, "POST", "/what-ifs", question),
        time.monotonic() + _LONGEST_SECONDS,
    )
    while what_if["status"] in ("PENDING", "RUNNING") and time.monotonic() < give_up_at:
        meanwhile()
        time.sleep(0.25)
        what_if = large.call(client, "GET", f"/what-ifs/{what_if['id']}")
    if what_if["status"] != "DONE":
        raise WrongAnswer(f"The what-if was not answered: {what_if}")
    return what_if["result"]
