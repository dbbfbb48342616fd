"""The cycle with alerts and one webhook on, against neither; and how soon a person is told.

Alerts have no switch. The installation without them has lost the table that a sweep reads first.
"""

import json
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count

from benchmarks import large, workload
from benchmarks.figures import Figure
from benchmarks.harness import Bench, over_http, rates, ratios
from benchmarks.load import Load, WrongAnswer
from capacity_platform.processes import wait_until

_LONGEST_WAIT_SECONDS = 60
_SLICES = 8


def run(bench: Bench) -> Iterator[Figure]:
    with bench.start() as quiet, bench.start() as watched, _receiver() as (address, received):
        with quiet.connect() as connection:
            connection.execute("ALTER TABLE attention_item RENAME TO no_alerts")
        site = large.connect(watched)
        large.call(site.admin, "POST", "/webhooks", {"name": "bench", "url": address})
        numbers, slices = count(), count()

        def book(cost: str, **whose: str) -> None:
            spent = {"cost": cost, "currency": "USD", "reason": "Spent elsewhere", **whose}
            large.call(site.owner, "POST", "/usage", spent)

        def pass_a_threshold() -> str:
            """Gives the new budget's id, once 85% of it is spent."""
            name = f"nearly-{next(numbers)}"
            terms = {"id": name, "tenant": workload.TENANT, "limit": "1000", "enforcement": "OBSERVE"}
            large.call(site.admin, "POST", "/budgets", terms | {"user": name})
            book("850", userId=name)
            return name

        def notice() -> tuple[float, float]:
            name, started = pass_a_threshold(), time.perf_counter()
            _await(lambda: large.call(site.owner, "GET", f"/attention-items?objectId={name}")["results"])
            listed = time.perf_counter()
            _await(lambda: ("capacity.BUDGET_WARNING", name) in received)
            return listed - started, time.perf_counter() - started

        def with_alerts(seconds: float) -> Load:
            """Each run has an item to open, and its events to deliver."""
            if next(slices) % _SLICES == 0:
                pass_a_threshold()
            return over_http(watched.target)(seconds)

        notice()  # The first waits for the workers to start.
        listed, delivered = zip(*bench.repeat(notice), strict=True)
        # Every cycle moves this one, so each sweep rewrites its item.
        large.call(site.admin, "PATCH", "/budgets/spend", {"warnAtPercent": [1]})
        book("2000000")
        _await(lambda: large.call(site.owner, "GET", "/attention-items?objectId=spend")["results"])
        off, on = bench.alternate(over_http(quiet.target), with_alerts, slices=_SLICES)
    yield Figure("From passing 80% to its item", listed, "s", at_most=5)
    yield Figure("From passing 80% to the webhook", delivered, "s")
    yield Figure("With no alerts", rates(off), "cycles/s")
    yield Figure("With alerts and a webhook", rates(on), "cycles/s")
    yield Figure("With against without", ratios(on, off), "x", at_least=0.9)


@contextmanager
def _receiver() -> Iterator[tuple[str, set[tuple[str, str]]]]:
    """Its address on loopback, and the type and subject of each event that it has got."""
    received: set[tuple[str, str]] = set()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            event = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            received.add((event["type"], event["subject"]))
            self.send_response_only(204)
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/", received
        finally:
            server.shutdown()


def _await(condition: Callable[[], object]) -> None:
    if not wait_until(condition, _LONGEST_WAIT_SECONDS, every=0.05):
        raise WrongAnswer(f"No alert came within {_LONGEST_WAIT_SECONDS} s.")
