"""One web process: `python -m capacity_platform.web SOCKET [BARRIER]`, with descriptors that it inherits."""

import asyncio
import os
import resource
import socket
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from time import monotonic
from typing import cast

import uvicorn
from django.conf import settings

from capacity_platform import asgi

# isort: split
from apps.admission.storage import garbage_collection
from apps.admission.turn import process
from apps.api.protection.open_calls import MOST_DESCRIPTORS
from capacity_platform import upstreams
from capacity_platform.connections import Connection, drop_slow_clients
from capacity_platform.shortcut import PlannerConnection

TICKS_A_SWEEP = 20
"""A tick is a tenth of a second."""
_MOST_ACCEPTED_A_TICK = 500
_LAST_CALLS_SECONDS = 1


class Server(uvicorn.Server):
    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        garbage_collection.keep_pauses_short()
        await super().startup(sockets)
        self._listeners = sockets or []

    async def on_tick(self, counter: int) -> bool:
        if counter % TICKS_A_SWEEP == 0:
            drop_slow_clients(cast(set[Connection], self.server_state.connections))
        for listener in self._listeners:
            self._accept_waiting(listener)
        return await super().on_tick(counter)

    def _accept_waiting(self, listener: socket.socket) -> None:
        """The loop accepts one connection a pass, so when it is busy a newcomer would wait for seconds."""
        loop = asyncio.get_running_loop()
        new_protocol = partial(
            cast(type[Connection], self.config.http), self.config, self.server_state, self.lifespan.state
        )
        with suppress(OSError):  # Nobody is waiting any more, or there is no descriptor left.
            for _ in range(_MOST_ACCEPTED_A_TICK):
                task = loop.create_task(loop.connect_accepted_socket(new_protocol, listener.accept()[0]))
                self.server_state.tasks.add(task)  # type: ignore[arg-type]
                task.add_done_callback(self.server_state.tasks.discard)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """Closing a connection loses any call that is just being sent on it. So each is first told, with its
        next answer, that it will be closed."""
        state = self.server_state
        connections = cast(set[Connection], state.connections)
        state.lame_duck = True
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


def serve(descriptor: int, application: str = "application") -> None:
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
    Server(config).run([listener])


if __name__ == "__main__":
    for barrier in sys.argv[2:]:
        os.read(int(barrier), 1)
    serve(int(sys.argv[1]))
