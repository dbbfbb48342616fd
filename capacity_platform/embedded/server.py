"""What the two embedded servers share: a private socket folder, a log, and waiting until they answer."""

from abc import abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from capacity_platform.embedded.account import as_account
from capacity_platform.errors import SetupError
from capacity_platform.processes import Process, wait_until

_START_SECONDS = 600  # recovery after a crash replays the write-ahead log first


class Server(Process):
    @abstractmethod
    def answers(self) -> bool: ...

    @abstractmethod
    def _launch(self, *, tied: bool) -> None: ...

    @property
    def log(self) -> Path:
        return self.folder.file(f"logs/{self.name}.log")

    @property
    def account(self) -> dict[str, Any]:
        return as_account(owner_of=self.folder.path / "postgresql")

    def start(self, *, tied: bool = True) -> None:
        """Returns when it answers."""
        self.stop()
        self._launch(tied=tied)
        wait_until(lambda: not self.is_running() or self.answers(), _START_SECONDS)
        if not self.answers():
            self.stop()
            last_words = "\n".join(self.log.read_text(errors="replace").splitlines()[-10:])
            raise SetupError(f"{self.name} did not start. The end of {self.log}:\n{last_words}")

    def _spawn_logged(self, command: Sequence[str], *, tied: bool, pass_fds: Sequence[int]) -> None:
        if self.log.exists():
            self.log.replace(self.log.with_suffix(".previous.log"))
        with self.log.open("ab") as log:
            self.spawn(command, tied=tied, pass_fds=pass_fds, stdout=log, stderr=log, **self.account)
