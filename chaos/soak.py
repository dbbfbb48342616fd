"""Whether memory stays flat under a steady load."""

from collections.abc import Iterator
from statistics import median
from time import monotonic, sleep
from typing import NamedTuple

import psutil

from chaos.cluster import Cluster
from chaos.load import Load

OPERATIONS_A_SECOND = 200
_MOST_GROWTH = 0.05


class Memory(NamedTuple):
    """Resident megabytes: medians of the second sixth of the run, when caches are warm, and of the last."""

    process: str
    early: float
    late: float

    @classmethod
    def of(cls, process: str, samples: list[float]) -> "Memory":
        sixth = len(samples) // 6
        return cls(process, median(samples[sixth : 2 * sixth]), median(samples[-sixth:]))

    @property
    def is_flat(self) -> bool:
        return self.late <= self.early * (1 + _MOST_GROWTH)


def soak(cluster: Cluster, load: Load, minutes: int) -> Iterator[Memory]:
    watched = {each.name: psutil.Process(each.pid) for each in (*cluster.web, *cluster.celery, cluster.redis)}
    samples: dict[str, list[float]] = {name: [] for name in watched}
    started = monotonic()
    while (seconds := monotonic() - started) < 60 * minutes:
        load.answered()
        load.bulk_until = round(OPERATIONS_A_SECOND * seconds)
        for name, process in watched.items():
            family = [process, *process.children()]
            samples[name].append(sum(each.memory_info().rss for each in family) / 2**20)
        sleep(1)
    return (Memory.of(name, each) for name, each in samples.items())
