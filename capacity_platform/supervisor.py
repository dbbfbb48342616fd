"""Keeps processes running until a signal says to stop."""

import logging
import signal
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from queue import Empty, SimpleQueue
from types import FrameType
from typing import NoReturn

import psycopg

from capacity_platform.errors import SetupError
from capacity_platform.processes import Process

logger = logging.getLogger(__name__)

_STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)
_HEALTHY_AFTER_SECONDS = 10
_LONGEST_PAUSE_SECONDS = 10
_MOST_RESTARTS_BEFORE_READY = 3


class Stopped(SystemExit):
    """A signal asked this process to stop."""


def exit_on_signals() -> None:
    """Turns the first stop signal into an exception, so that `finally` blocks run. Later ones wait."""

    def stop(signum: int, _frame: FrameType | None) -> None:
        for each in _STOP_SIGNALS:
            signal.signal(each, lambda *_: None)
        raise Stopped(128 + signum)

    for signum in _STOP_SIGNALS:
        if signal.getsignal(signum) != signal.SIG_IGN:  # as under nohup
            signal.signal(signum, stop)


@contextmanager
def started(processes: Sequence[Process]) -> Iterator[None]:
    with stopped_together(processes):
        for process in processes:
            process.start()
        yield


@contextmanager
def stopped_together(processes: Sequence[Process]) -> Iterator[None]:
    try:
        yield
    finally:
        for process in processes:
            process.ask_to_stop()
        asked_at = time.monotonic()
        for process in processes:
            process.await_stop(asked_at + process.stop_seconds - time.monotonic())


@dataclass
class _Watched:
    process: Process
    started_at: float
    pause_seconds: float = 0
    restarts: int = 0

    def restart_if_ended(self) -> None:
        """At once; but one that keeps ending waits longer each time."""
        age = time.monotonic() - self.started_at
        if age < self.pause_seconds or self.process.is_running():
            return
        logger.warning("%s ended; starting it again", self.process.name)
        self.restarts += 1
        healthy = age > self.pause_seconds + _HEALTHY_AFTER_SECONDS
        self.pause_seconds = 1 if healthy else min(2 * self.pause_seconds or 1, _LONGEST_PAUSE_SECONDS)
        try:
            self.process.start()
        except (SetupError, OSError, psycopg.Error) as error:
            logger.error("%s", error)
        self.started_at = time.monotonic()


def keep_running(processes: Sequence[Process], announce: Callable[[], bool] = lambda: True) -> NoReturn:
    """Also calls `announce` until it says that it has done so. Until then, repeated failure is final."""
    watched = [_Watched(process, time.monotonic()) for process in processes]
    announced = False
    endings = SimpleQueue[int]()
    signal.signal(signal.SIGCHLD, lambda signum, _frame: endings.put(signum))
    while True:
        for each in watched:
            each.restart_if_ended()
            if not announced and each.restarts >= _MOST_RESTARTS_BEFORE_READY:
                raise SetupError(f"{each.process.name} cannot start. Its own message is above.")
        announced = announced or announce()
        with suppress(Empty):
            endings.get(timeout=0.5 if announced else 0.05)
