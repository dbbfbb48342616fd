"""A private Redis. It carries only Celery's messages and wake-up hints, so it keeps nothing on disk."""

import socket

from capacity_platform.data_folder import DataFolder
from capacity_platform.embedded import programs
from capacity_platform.embedded.account import private_folder
from capacity_platform.embedded.server import Server


class Redis(Server):
    def __init__(self, folder: DataFolder) -> None:
        super().__init__("redis", folder)

    def answers(self) -> bool:
        with socket.socket(socket.AF_UNIX) as connection:
            return connection.connect_ex(str(self.folder.sockets / "redis.sock")) == 0

    def _launch(self, *, tied: bool) -> None:
        with private_folder(self.folder.sockets, self.account) as (sockets, descriptor):
            command = [str(programs.redis()), "--port", "0", "--unixsocket", f"{sockets}/redis.sock"]
            command += ["--unixsocketperm", "700", "--dir", sockets, "--save", "", "--appendonly", "no"]
            self._spawn_logged([*command, "--hz", "2"], tied=tied, pass_fds=(descriptor,))
