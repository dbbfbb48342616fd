"""One web process: `python -m capacity_platform.web SOCKET`. Its arguments are inherited descriptors."""

import asyncio
import os
import resource
import socket
import sys
from argparse import ArgumentParser
from collections.abc import Callable
from contextlib import suppress
from time import monotonic
from typing import cast

import uvicorn
from django.conf import settings

from capacity_platform import asgi

# isort: split
from apps.admission.storage import garbage_collection
from apps.admission.turn import process
from apps.api.protection.open_calls import MOST_DESCRIPTORS, MOST_PLANNER_CALLS
from capacity_platform import upstreams
from capacity_platform.connections import Connection, drop_slow_clients
from capacity_platform.handoff import Descriptors, Handoff
from capacity_platform.shortcut import PlannerConnection

TICKS_A_SWEEP = 20
"""A tick is a tenth of a second."""
_MOST_ACCEPTED_A_TICK = 500
_MOST_GATHERED = MOST_PLANNER_CALLS // 2
"""With more connections than this, a process is handed none, so that they all keep their room for waiters."""
_LAST_CALLS_SECONDS = 1


class Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, shared: Descriptors | None) -> None:
        super().__init__(config)
        self._handoff = PlannerConnection.handoff = Handoff(shared, self._take_over) if shared else None

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        garbage_collection.keep_pauses_short()
        await super().startup(sockets)
        self._listeners = sockets or []

    async def on_tick(self, counter: int) -> bool:
        if counter % TICKS_A_SWEEP == 0:
            drop_slow_clients(cast(set[Connection], self.server_state.connections))
        for listener in self._listeners:
            self._accept_waiting(listener)
        if self._handoff:
            self._handoff.tick(has_room=len(self.server_state.connections) < _MOST_GATHERED)
        return await super().on_tick(counter)

    def _accept_waiting(self, listener: socket.socket) -> None:
        """The loop accepts one connection a pass, so when it is busy a newcomer would wait for seconds."""
        with suppress(OSError):  # Nobody is waiting any more, or there is no descriptor left.
            for _ in range(_MOST_ACCEPTED_A_TICK):
                self._take(listener.accept()[0])

    def _take_over(self, connection: socket.socket) -> None:
        """Another process has just answered on it."""
        self._take(connection).idle_since = monotonic()

    def _take(self, connection: socket.socket) -> Connection:
        loop, shape = asyncio.get_running_loop(), cast(type[Connection], self.config.http)
        protocol = shape(self.config, self.server_state, self.lifespan.state)
        task = loop.create_task(loop.connect_accepted_socket(lambda: protocol, connection))
        self.server_state.tasks.add(task)  # type: ignore[arg-type]
        task.add_done_callback(self.server_state.tasks.discard)
        return protocol

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """Closing a connection loses any call that is just being sent on it. So each is first told, with its
        next answer, that it will be closed."""
        state = self.server_state
        connections = cast(set[Connection], state.connections)
        state.lame_duck = True
        if self._handoff:
            self._handoff.resign()
        for listener in self._listeners:
            self._accept_waiting(listener)
        for server in self.servers:
            server.close()
        for connection in connections:
            connection.retire(_LAST_CALLS_SECONDS)
        process.runner().release_waiters()
        await self._linger(lambda: connections or state.tasks, _LAST_CALLS_SECONDS)
        if gateway := asgi.gateway:
            # A model's reply can take minutes, and is paid for whether or not it is cut short.
            for connection in list(connections):
                connection.shutdown()
            await self._linger(lambda: gateway.is_busy, upstreams.FINISH_WITHIN_SECONDS)
        process.runner().give_up_soon()
        await super().shutdown(sockets)

    async def _linger(self, is_needed: Callable[[], object], seconds: float) -> None:
        until = monotonic() + seconds
        while is_needed() and monotonic() < until and not self.force_exit:
            if asgi.gateway:
                asgi.gateway.end_endless_calls()
            await asyncio.sleep(0.1)
            drop_slow_clients(cast(set[Connection], self.server_state.connections))


def serve(descriptor: int, application: str = "application", shared: Descriptors | None = None) -> None:
    # Each waiting caller has a connection, and a login shell allows only 1,024 descriptors until asked.
    resource.setrlimit(resource.RLIMIT_NOFILE, (MOST_DESCRIPTORS, MOST_DESCRIPTORS))
    # A turn needs the interpreter many times, and by default waits 5 ms each time for a page to give it up.
    sys.setswitchinterval(0.001)
    config = uvicorn.Config(
        f"capacity_platform.asgi:{application}",
        loop="uvloop",
        http=PlannerConnection if application == "application" else Connection,
        ws="none",
        log_config=None,
        access_log=False,
        server_header=False,
        proxy_headers=bool(settings.TRUSTED_PROXIES),
        forwarded_allow_ips=settings.TRUSTED_PROXIES,
        timeout_graceful_shutdown=3,  # after the runner has answered its last calls, and before a SIGKILL
    )
    listener = socket.socket(fileno=descriptor)
    listener.setblocking(False)
    Server(config, shared).run([listener])


if __name__ == "__main__":
    parser = ArgumentParser()
    parser.add_argument("socket", type=int)
    parser.add_argument("--barrier", type=int)
    parser.add_argument("--handoff", type=int, nargs=3)
    given = parser.parse_args()
    if given.barrier:
        os.read(given.barrier, 1)
    serve(given.socket, shared=given.handoff and Descriptors(*given.handoff))
