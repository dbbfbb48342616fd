"""One caller on one connection, with nothing to share a commit with."""

from collections.abc import Iterator

from benchmarks.figures import Figure
from benchmarks.harness import Bench, over_http


def run(bench: Bench) -> Iterator[Figure]:
    [runs] = bench.alternate(over_http(bench.stack.target, connections=1), share=0.25)
    yield Figure("p50 of a call", [each.latency_ms(50) for each in runs], "ms", at_most=2.5)
    yield Figure("p99 of a call", [each.latency_ms(99) for each in runs], "ms")
