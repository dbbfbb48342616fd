"""From the command until it is ready, and until it has stopped."""

from collections.abc import Iterator
from functools import partial

from benchmarks.figures import Figure
from benchmarks.harness import Bench, Stack, seconds_of
from capacity_platform.demo.scratch import scratch_folder
from capacity_platform.installation import Installation


def run(bench: Bench) -> Iterator[Figure]:
    with scratch_folder() as folder:
        site = Installation(folder.path)
        start = Stack(site, key="").start_until_ready
        try:
            yield Figure("The first `up`, in an empty folder; one run", [seconds_of(start)], "s")
            stops_s, starts_s = zip(
                *bench.repeat(lambda: (seconds_of(site.stop), seconds_of(start))), strict=True
            )
        finally:
            site.stop()
    yield Figure("A later `up`", starts_s, "s", at_most=5)
    yield Figure("SIGTERM, just after that", stops_s, "s")
    export = partial(bench.stack.installation.run, "export")
    yield Figure("`capacity export`, while `up` runs", bench.repeat(lambda: seconds_of(export)), "s")
