"""Stands between a web process and PostgreSQL, to lose the reply to a commit that has taken effect."""

import select
import socket
import threading
from contextlib import suppress
from pathlib import Path
from socketserver import ThreadingUnixStreamServer
from typing import Any

_SOCKET = ".s.PGSQL.5432"


class Relay(ThreadingUnixStreamServer):
    daemon_threads = True

    def __init__(self, own_folder: Path, servers_folder: Path) -> None:
        super().__init__(str(own_folder / _SOCKET), None)  # type: ignore[arg-type]
        self.is_losing_commits = False
        self.lost_commits = 0
        self._server = str(servers_folder / _SOCKET)
        threading.Thread(target=self.serve_forever, args=(0.1,), daemon=True).start()

    def finish_request(self, request: Any, client_address: Any) -> None:
        with suppress(OSError), socket.socket(socket.AF_UNIX) as server:
            server.connect(self._server)
            while True:
                source = select.select([request, server], [], [])[0][0]
                if not (data := source.recv(1 << 18)):
                    return
                (server if source is request else request).sendall(data)
                if self.is_losing_commits and b"\0COMMIT\0" in data:
                    server.recv(1 << 18)
                    self.lost_commits += 1
                    return
