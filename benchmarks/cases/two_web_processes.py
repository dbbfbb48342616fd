"""The cycle on two web processes against one. They take turns on the same database."""

from collections.abc import Iterator

from benchmarks.figures import Figure
from benchmarks.harness import Bench, over_http, rates, ratios


def run(bench: Bench) -> Iterator[Figure]:
    with bench.start() as single, bench.start(web_workers=2) as double:
        one, two = bench.alternate(over_http(single.target), over_http(double.target), slices=4)
    yield Figure("One web process", rates(one), "cycles/s")
    yield Figure("Two web processes", rates(two), "cycles/s")
    yield Figure("Two against one", ratios(two, one), "x", at_least=0.8)
    yield Figure("p99 of a call, on two", [each.latency_ms(99) for each in two], "ms")
