"""How `capacity up` and other commands share one data folder's servers.

While `up` runs, the servers are its children. Otherwise the first command starts them and the last one
stops them. Three locks keep this straight: `up` holds one for as long as it runs, commands share a second
for as long as they run, and whoever looks at those two, or starts or stops a server, holds the third.
"""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path

from capacity_platform.data_folder import DataFolder
from capacity_platform.embedded.postgresql import PostgreSQL
from capacity_platform.embedded.redis import Redis
from capacity_platform.embedded.server import Server
from capacity_platform.errors import SetupError
from capacity_platform.locks import is_held, locked
from capacity_platform.processes import wait_until

_WAIT_FOR_COMMANDS_SECONDS = 3


class EmbeddedServers:
    def __init__(self, folder: DataFolder) -> None:
        self._folder = folder
        self._servers: list[Server] = []
        if not os.environ.get("DATABASE_URL"):
            self._servers.append(PostgreSQL(folder))
        if not os.environ.get("REDIS_URL"):
            self._servers.append(Redis(folder))

    @contextmanager
    def borrowed(self) -> Iterator[None]:
        """For any command but `up`: the servers answer until the block ends."""
        if not self._servers:
            yield
            return
        try:
            with ExitStack() as held:
                while not self._join(held):
                    time.sleep(0.1)
                yield
        finally:
            with self._deciding():
                if not is_held(self._up_lock) and not is_held(self._commands_lock):
                    self._stop()

    def _join(self, held: ExitStack) -> bool:
        with self._deciding():
            silent = [server for server in self._servers if not server.answers()]
            if silent and is_held(self._up_lock):
                return False  # `up` is about to start them
            for server in silent:
                server.start(tied=False)
            held.enter_context(locked(self._commands_lock, fcntl.LOCK_SH))
            return True

    @contextmanager
    def sole_up(self) -> Iterator[None]:
        with ExitStack() as held:
            try:
                with self._deciding():
                    lock = held.enter_context(locked(self._up_lock, fcntl.LOCK_EX | fcntl.LOCK_NB))
                    os.ftruncate(lock, 0)
                    os.write(lock, str(os.getpid()).encode())
            except BlockingIOError:
                raise SetupError(
                    f"`capacity up` is already running on {self._folder.path} (process "
                    f"{self._up_lock.read_text()}). Stop it, or set CAPACITY_DATA_DIR to another folder."
                ) from None
            yield

    @contextmanager
    def owned(self) -> Iterator[list[Server]]:
        """For `up`. Servers that a long command is still using are kept rather than restarted under it."""
        try:
            self._await_commands()
            with self._deciding():
                in_use = is_held(self._commands_lock)
                for server in self._servers:
                    if not (in_use and server.answers()):
                        server.start()
            yield self._servers
        finally:
            self._await_commands()
            with self._deciding():
                self._stop()

    def _await_commands(self) -> None:
        wait_until(lambda: not is_held(self._commands_lock), _WAIT_FOR_COMMANDS_SECONDS)

    def _stop(self) -> None:
        for server in self._servers:
            server.ask_to_stop()
        for server in self._servers:
            server.await_stop(server.stop_seconds)

    def _deciding(self) -> AbstractContextManager[int]:
        return locked(self._folder.file("run/deciding.lock"))

    @property
    def _up_lock(self) -> Path:
        return self._folder.file("run/up.lock")

    @property
    def _commands_lock(self) -> Path:
        return self._folder.file("run/commands.lock")
