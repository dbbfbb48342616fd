"""A peer's process, on loopback."""

from collections.abc import Mapping, Sequence

import httpx2

from capacity_platform import listener
from capacity_platform.data_folder import DataFolder
from capacity_platform.errors import SetupError
from capacity_platform.processes import Process, wait_until


def free_url() -> str:
    with listener.bind("127.0.0.1", 0) as free:
        return listener.url(free)


class PeerServer(Process):
    def __init__(
        self, name: str, folder: DataFolder, command: Sequence[str], ready_url: str, env: Mapping[str, str]
    ) -> None:
        super().__init__(name, folder)
        self._command, self._ready_url, self._environment = command, ready_url, env

    def start(self) -> None:
        log = self.folder.file(f"{self.name}.log")
        with log.open("wb") as output:
            self.spawn(self._command, tied=True, env=self._environment, stdout=output, stderr=output)
        with httpx2.Client(trust_env=False) as http:
            wait_until(lambda: not self.is_running() or self._answers(http), 180, every=0.1)
            if not self._answers(http):
                raise SetupError(f"{self.name} did not start:\n{log.read_text()[-2000:]}")

    def _answers(self, http: httpx2.Client) -> bool:
        try:
            return http.get(self._ready_url).is_success
        except httpx2.TransportError:
            return False
