"""A long-running program that any process using the same data folder can find and stop.

The program inherits a lock on the file that holds its process id. The lock therefore says whether it,
or anything that it forked, is alive, and a stale or reused id is never mistaken for it.
"""

import ctypes
import fcntl
import os
import signal
import subprocess
import sys
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from capacity_platform.data_folder import DataFolder
from capacity_platform.errors import SetupError
from capacity_platform.locks import locked

_PR_SET_PDEATHSIG = 1


def wait_until(condition: Callable[[], object], seconds: float, every: float = 0.02) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(every)
    return True


def on_parent_death(signum: int) -> Callable[[], object] | None:
    """A `preexec_fn` that has Linux signal the child when the thread that started it ends."""
    if sys.platform != "linux":
        return None
    prctl = ctypes.CDLL(None).prctl
    return lambda: prctl(_PR_SET_PDEATHSIG, int(signum))


class Process(ABC):
    stop_signal = signal.SIGTERM
    orphan_signal = signal.SIGKILL
    stop_seconds = 5.0

    def __init__(self, name: str, folder: DataFolder) -> None:
        self.name = name
        self.folder = folder
        self._pid_file = folder.file(f"run/{name}.pid")
        self._child: subprocess.Popen[bytes] | None = None

    @abstractmethod
    def start(self) -> None:
        """Ends what is left of an earlier run, and starts it."""

    def spawn(self, command: Sequence[str], *, tied: bool, pass_fds: Sequence[int] = (), **how: Any) -> None:
        """Starts it in a process group of its own. If `tied`, it does not outlive this process.

        Those stay in this session, because Linux may weigh niceness only within one.
        """
        with locked(self._pid_file) as lock:
            self._child = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                start_new_session=not tied,
                process_group=0 if tied else None,
                pass_fds=(lock, *pass_fds),
                preexec_fn=on_parent_death(self.orphan_signal) if tied else None,
                **how,
            )
            os.pwrite(lock, b"%10d\n" % self._child.pid, 0)  # in one write, so that no reader finds it empty

    @property
    def pid(self) -> int:
        return int(self._pid_file.read_text())

    def is_running(self) -> bool:
        if self._child and self._child.poll() is not None:
            return False
        return self._remains()

    def _remains(self) -> bool:
        try:
            with locked(self._pid_file, fcntl.LOCK_SH | fcntl.LOCK_NB):
                return False
        except BlockingIOError:
            return True

    def send(self, signum: int) -> None:
        """Signals its whole process group."""
        if self._remains():
            with suppress(ProcessLookupError, ValueError):
                os.killpg(self.pid, signum)

    def ask_to_stop(self) -> None:
        self.send(self.stop_signal)
        self.send(signal.SIGCONT)

    def stop(self) -> None:
        self.ask_to_stop()
        self.await_stop(self.stop_seconds)

    def await_stop(self, seconds: float) -> None:
        """Returns when nothing of it is left, killing what is still there after `seconds`."""
        if not wait_until(lambda: not self._remains(), seconds):
            self.send(signal.SIGKILL)
            if not wait_until(lambda: not self._remains(), 30):
                raise SetupError(f"A process started by {self.name} ({self.pid}) does not end.")
        if self._child:
            self._child.wait()
            self._child = None
