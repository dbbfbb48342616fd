"""The forecast against "same as last week", on held-out weeks of made-up workloads.

A run is twelve weeks from another seed. Weeks 4 to 12 are each forecast from the weeks before them.
"""

from collections.abc import Iterator
from random import Random

from benchmarks import demand
from benchmarks.figures import Figure
from benchmarks.harness import Bench

ON_REQUEST = True
WEEKS, FIRST_HELD_OUT, FIRST_SEED = 12, 3, 1000


def run(bench: Bench) -> Iterator[Figure]:
    for name, shape in demand.SHAPES.items():
        seeds = range(FIRST_SEED, FIRST_SEED + bench.runs)
        scores = [demand.score(demand.hours_of(shape, WEEKS, Random(each)), FIRST_HELD_OUT) for each in seeds]
        errors, covered = [100 * each.error_ratio for each in scores], [100 * each.covered for each in scores]
        yield Figure(f"{name}: error, of last week's", errors, "%", at_most=100)
        yield Figure(f"{name}: within the 80% interval", covered, "%", at_least=70, at_most=90)
