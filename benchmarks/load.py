"""The load generator: closed loops on kept-alive connections, as cheap as Python allows.

It shares the machine with the server, so each microsecond that it spends is taken from what it measures.
"""

import asyncio
import gc
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, fields
from functools import partial
from typing import Any, cast
from urllib.parse import urlsplit

import httptools
import msgspec
import uvloop

from benchmarks.figures import percentile

_STALL_S = 90


class WrongAnswer(Exception):
    """The server did not do the work that is being counted, so there is no figure."""


class Refused(WrongAnswer):
    def __init__(self, path: str, status: int, body: bytes) -> None:
        super().__init__(f"{path} answered {status}: {body[:500]!r}")
        self.status = status


@dataclass(frozen=True)
class Target:
    url: str
    key: str | None = None
    headers: str = ""
    """More lines, each with its line break."""


class Connection(asyncio.Protocol):
    def __init__(self, target: Target, latencies_s: list[float]) -> None:
        self._latencies_s = latencies_s
        self._parser = httptools.HttpResponseParser(self)
        self._loop = asyncio.get_running_loop()
        self._reply: asyncio.Future[tuple[int, bytes]] | None = None
        self._body = b""
        authorization = f"Authorization: Bearer {target.key}\r\n" if target.key else ""
        self._headers = (
            f"Host: 127.0.0.1\r\n{authorization}{target.headers}Content-Type: application/json\r\n".encode()
        )

    async def post(self, path: str, content: object) -> Any:
        return await self.call(b"POST", path, msgspec.json.encode(content))

    async def call(self, method: bytes, path: str, body: bytes = b"") -> Any:
        self._reply = self._loop.create_future()
        started = time.perf_counter()
        self.transport.write(
            b"%b %b HTTP/1.1\r\n%bContent-Length: %d\r\n\r\n%b"
            % (method, path.encode(), self._headers, len(body), body)
        )
        status, answer = await self._reply
        self._latencies_s.append(time.perf_counter() - started)
        if status >= 300:
            raise Refused(path, status, answer)
        return msgspec.json.decode(answer) if answer else None

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        self._parser.feed_data(data)

    def on_body(self, body: bytes) -> None:
        self._body += body

    def on_message_complete(self) -> None:
        body, self._body = self._body, b""
        if self._reply and not self._reply.done():
            self._reply.set_result((self._parser.get_status_code(), body))

    def connection_lost(self, error: Exception | None) -> None:
        if self._reply and not self._reply.done():
            self._reply.set_exception(WrongAnswer(f"The server closed a connection: {error}"))


async def connect(target: Target, latencies_s: list[float]) -> Connection:
    connection = Connection(target, latencies_s)
    port = urlsplit(target.url).port or 80
    await asyncio.get_running_loop().create_connection(lambda: connection, "127.0.0.1", port)
    return connection


@asynccontextmanager
async def connections_to(
    target: Target, count: int, latencies_s: list[float] | None = None
) -> AsyncIterator[list[Connection]]:
    opened = [await connect(target, [] if latencies_s is None else latencies_s) for _ in range(count)]
    try:
        yield opened
    finally:
        for connection in opened:
            connection.transport.close()


Step = Callable[[Connection], Awaitable[int]]
"""One pass of a connection's loop. Returns how many cycles it completed."""


@dataclass
class Load:
    cycles: int = 0
    seconds: float = 0
    cpu_seconds: float = 0
    latencies_s: list[float] = field(default_factory=list)

    def __add__(self, other: "Load") -> "Load":
        return Load(*(getattr(self, each.name) + getattr(other, each.name) for each in fields(self)))

    @property
    def rate(self) -> float:
        return self.cycles / self.seconds

    @property
    def cpu_percent(self) -> float:
        """The generator's own use of one core."""
        return 100 * self.cpu_seconds / self.seconds

    def latency_ms(self, percent: float) -> float:
        return 1000 * percentile(self.latencies_s, percent)

    async def repeat(self, steps: list[Callable[[], Awaitable[int]]], seconds: float) -> None:
        """Runs every step in a loop of its own. The clock stops when the last pass has ended."""
        started, cpu_started = time.perf_counter(), time.process_time()

        async def loop(step: Callable[[], Awaitable[int]]) -> None:
            while time.perf_counter() - started < seconds:
                done = await step()
                self.cycles += done

        async with asyncio.timeout(seconds + _STALL_S):
            await asyncio.gather(*map(loop, steps))
        self.seconds, self.cpu_seconds = time.perf_counter() - started, time.process_time() - cpu_started


def generate(target: Target, step: Step, *, connections: int, seconds: float) -> Load:
    load = Load()

    async def run() -> None:
        async with connections_to(target, connections, load.latencies_s) as opened:
            await load.repeat([partial(step, connection) for connection in opened], seconds)

    gc.freeze()  # A walk of this process's whole heap would stop the load for 60 ms.
    uvloop.run(run())
    return load
