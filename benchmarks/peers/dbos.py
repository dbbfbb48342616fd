"""A DBOS queue, on PostgreSQL tuned as ours is. It is a library, so the jobs run in its own process."""

import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from benchmarks import workload
from benchmarks.jobs import Jobs
from benchmarks.load import WrongAnswer
from benchmarks.peers import installing
from capacity_platform.demo.scratch import scratch_folder
from capacity_platform.embedded.postgresql import PostgreSQL

PAUSES_S = (0.002, 0.005, 0.02)
"""Between its polls of the queue. Its default is 1 s."""


@contextmanager
def running() -> Iterator[tuple[str, Callable[[float], float]]]:
    """Gives its name, and a function that times one handover with a given pause."""
    python, version = installing.from_pypi("dbos")
    with scratch_folder() as folder:
        postgresql = PostgreSQL(folder)
        url = f"postgresql://capacity@/capacity?host={folder.sockets}"
        command = [str(python), "-P", str(Path(__file__).with_name("dbos_worker.py")), url]
        command += map(str, (workload.NARROW_SLOTS, Jobs.count, Jobs.seconds))
        try:
            postgresql.start()
            with subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
            ) as worker:
                yield f"DBOS {version}", partial(_ask, worker)
        finally:
            postgresql.stop()


def _ask(worker: subprocess.Popen[str], pause_s: float) -> float:
    assert worker.stdin
    assert worker.stdout
    print(pause_s, file=worker.stdin, flush=True)
    if not (answer := worker.stdout.readline()):
        raise WrongAnswer("DBOS failed. Its own message is above.")
    return float(answer)
