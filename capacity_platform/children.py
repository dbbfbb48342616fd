"""The Python processes of an installation, and how each is started."""

import os
import socket
import sys
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import IO

from capacity_platform import upstreams
from capacity_platform.data_folder import DataFolder
from capacity_platform.handoff import Descriptors
from capacity_platform.processes import Process
from capacity_platform.queues import QUEUES, Queue

# Python and Celery both import from the working folder first, so it must be the one with this code.
CODE_FOLDER = Path(__file__).resolve().parent.parent

_CELERY = ("celery", "--quiet", "--app", "capacity_platform.celery")
_CELERY_ENVIRONMENT = {
    "CELERY_SKIP_CHECKS": "1",
    "CELERY_BROKER_URL": "",  # another project's value would win over REDIS_URL
}


class Child(Process):
    def __init__(
        self,
        name: str,
        folder: DataFolder,
        arguments: Sequence[str],
        environment: Mapping[str, str],
        descriptors: Sequence[int] = (),
    ) -> None:
        super().__init__(name, folder)
        self.arguments = list(arguments)
        self.environment = dict(environment)
        self.output: IO[bytes] | None = None
        self.niceness = 0
        self._descriptors = descriptors

    def start(self) -> None:
        self.stop()
        self.spawn(
            [sys.executable, "-m", *self.arguments],
            tied=True,
            pass_fds=self._descriptors,
            env=os.environ | self.environment,
            cwd=CODE_FOLDER,
            stdout=self.output,
            stderr=self.output,
        )
        if self.niceness > os.getpriority(os.PRIO_PROCESS, 0):
            os.setpriority(os.PRIO_PROCESS, self.pid, self.niceness)


class Barrier(ExitStack):
    """A pipe at which children wait until it is opened. Those that come later pass at once."""

    def __init__(self) -> None:
        super().__init__()
        self.descriptor, write_end = os.pipe()
        self.callback(os.close, self.descriptor)
        self.open = self.enter_context(os.fdopen(write_end, "wb")).close


def web(
    folder: DataFolder,
    listener: socket.socket,
    number: int,
    barrier: Barrier | None = None,
    shared: Descriptors | None = None,
) -> Child:
    arguments: list[str | int] = ["capacity_platform.web", listener.fileno()]
    arguments += ["--barrier", barrier.descriptor] if barrier else []
    arguments += ["--handoff", *shared] if shared else []
    descriptors = [each for each in arguments if isinstance(each, int)]
    child = Child(f"web-{number}", folder, list(map(str, arguments)), {}, descriptors)
    if upstreams.is_named():
        child.stop_seconds += upstreams.FINISH_WITHIN_SECONDS
    return child


def workers(folder: DataFolder) -> list[Child]:
    return [_worker(folder, queue) for queue in QUEUES]


def _worker(folder: DataFolder, queue: Queue) -> Child:
    arguments = [*_CELERY, "worker", f"--queues={queue.name}", f"--hostname={queue.name}@%h"]
    arguments += [f"--pool={queue.pool}", f"--concurrency={queue.concurrency}"]
    arguments += ["--without-gossip", "--without-mingle", "--without-heartbeat"]
    environment = _CELERY_ENVIRONMENT | {"CAPACITY_DATABASE_POOL_SIZE": str(queue.kept_connections)}
    child = Child(f"worker-{queue.name}", folder, arguments, environment)
    child.niceness = queue.niceness
    return child


def beat(folder: DataFolder) -> Child:
    return Child("beat", folder, [*_CELERY, "beat"], _CELERY_ENVIRONMENT)


def end_leftovers(folder: DataFolder) -> None:
    """Ends the children of an `up` that was killed. Only Linux has done so already."""
    for pattern in ("web-*", "worker-*", "beat"):
        for pid_file in folder.path.glob(f"run/{pattern}.pid"):
            Child(pid_file.stem, folder, [], {}).await_stop(0)
