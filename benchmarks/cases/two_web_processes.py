"""The cycle on two web processes that share a port, against one."""

from collections.abc import Iterator

from benchmarks import model_calls, workload
from benchmarks.figures import Figure
from benchmarks.harness import Bench, over_http, rates, ratios


def run(bench: Bench) -> Iterator[Figure]:
    for name, calls in (("Model calls", model_calls), ("The plain cycle", workload)):
        configuration = calls.CONFIGURATION
        with bench.start(configuration) as single, bench.start(configuration, web_workers=2) as double:
            one, two = bench.alternate(
                *(over_http(each.target, calls.cycle) for each in (single, double)), slices=4
            )
        yield Figure(f"{name}, on one web process", rates(one), "cycles/s")
        yield Figure("  on two", rates(two), "cycles/s")
        yield Figure("  two against one", ratios(two, one), "x", at_least=0.9)
        yield Figure("  p99 of a call, on two", [each.latency_ms(99) for each in two], "ms")
