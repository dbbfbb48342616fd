"""A web process's HTTP connections: how many there may be, and how slow or long-winded a client may be."""

import asyncio
import socket
import struct
from collections.abc import Collection
from contextlib import suppress
from http import HTTPStatus
from time import monotonic
from typing import Any, cast

import httptools
import msgspec
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from apps.api.planner.http import ProblemBody, problem_headers
from apps.api.protection.open_calls import MOST_CONNECTIONS, overloaded
from apps.kernel.model.problems import Problem

MOST_HEAD_BYTES = 64 * 1024
PATIENCE_SECONDS = 30
"""For a whole request to arrive, and for a client to take some of its answer."""
CROWDED_PATIENCE_SECONDS = 1
IDLE_SECONDS = 75
"""Longer than clients and proxies keep an idle connection, so that they close first."""
_CROWDED = 0.9


class PairedWrites:
    """A transport that sends an answer's head with its body. Apart, they wake the caller twice."""

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport = transport
        self._call_soon = asyncio.get_running_loop().call_soon
        self._held = b""
        self.is_closing = transport.is_closing

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)

    def write(self, data: bytes) -> None:
        if self._held:
            self._held += data
            self._flush()
        else:
            self._held = data
            self._call_soon(self._flush)

    def write_now(self, data: bytes) -> None:
        self._held += data
        self._flush()

    def close(self) -> None:
        self._flush()
        self._transport.close()

    def _flush(self) -> None:
        if self._held:
            data, self._held = self._held, b""
            if not self.is_closing():
                self._transport.write(data)


class Connection(HttpToolsProtocol):
    idle_since: float | None = None
    """Between an answer and the first byte of the next request."""
    _unparsed_bytes = 0
    _awaited: tuple[object, int] | None = None
    _awaited_since = 0.0

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(cast(asyncio.Transport, PairedWrites(transport)))
        if len(self.connections) > MOST_CONNECTIONS:
            self._refuse(overloaded())

    def data_received(self, data: bytes) -> None:
        """The parser would keep a header of any length."""
        self.idle_since = None
        self._unparsed_bytes += len(data)
        self._parse(data)
        if self._unparsed_bytes > MOST_HEAD_BYTES:
            self._refuse(
                Problem(431, "HEADERS_TOO_LARGE", "The address and headers may take 64 KiB at most.")
            )

    def _parse(self, data: bytes) -> None:
        """Some clients, such as Java's, offer HTTP/2 with each request. The parser would then skip the body,
        so it is given the request again without that offer."""
        while data:
            try:
                self.parser.feed_data(data)
                return
            except httptools.HttpParserUpgrade as stop:
                data = self._head_without_upgrade() + data[stop.args[0] :] if self._should_upgrade() else b""
                self.parser = httptools.HttpRequestParser(self)
                self.parser.set_dangerous_leniencies(lenient_data_after_close=True)
            except httptools.HttpParserError:
                self.send_400_response("Invalid HTTP request received.")
                return

    def _should_upgrade(self) -> bool:
        """If so, and the parser stops there, uvicorn leaves the request alone."""
        return any(name == b"upgrade" for name, _ in self.headers)

    def _head_without_upgrade(self) -> bytes:
        parser, headers = self.parser, (b": ".join(each) for each in self.headers if each[0] != b"upgrade")
        first = b"%b %b HTTP/%b" % (parser.get_method(), self.url, parser.get_http_version().encode())
        return b"\r\n".join([first, *headers, b"", b""])

    def on_headers_complete(self) -> None:
        self._unparsed_bytes = 0
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._unparsed_bytes = 0
        super().on_body(body)

    def on_response_complete(self) -> None:
        """As uvicorn's, but with no timer for each answer: `drop_slow_clients` closes idle connections."""
        if self.pipeline:
            super().on_response_complete()
        elif not self.transport.is_closing():
            self.flow.resume_reading()
            self.idle_since = monotonic()

    def seconds_kept_waiting(self, now: float, *, counts_idle: bool) -> float:
        """By the client, over the same request or the same unsent bytes, as far as these looks can tell."""
        cycle, unsent = self.cycle, self.transport.get_write_buffer_size()
        is_working = cycle is not None and not cycle.more_body and not cycle.response_complete
        is_idle = self.idle_since is not None and not counts_idle
        if not unsent and (is_working or is_idle):
            self._awaited = None
            return 0
        if self._awaited is None or self._awaited[0] is not self.scope or self._awaited[1] != unsent:
            self._awaited, self._awaited_since = (self.scope, unsent), now
        return now - self._awaited_since

    def reset(self) -> None:
        """After an ordinary close the system would go on keeping what the client has not taken."""
        if raw := self.transport.get_extra_info("socket"):
            with suppress(OSError):
                raw.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.transport.abort()

    def _refuse(self, problem: Problem) -> None:
        body = msgspec.json.encode(ProblemBody.of(problem))
        lines = [
            f"HTTP/1.1 {problem.status} {HTTPStatus(problem.status).phrase}".encode(),
            *map(b": ".join, problem_headers(problem)),
            b"content-length: %d" % len(body),
            b"connection: close",
        ]
        if not self.transport.is_closing():
            self.transport.write(b"\r\n".join([*lines, b"", body]))
            self.transport.close()


def drop_slow_clients(connections: Collection[Connection]) -> None:
    """Call it every few seconds: a timer for each request would slow them all."""
    now, is_crowded = monotonic(), len(connections) > _CROWDED * MOST_CONNECTIONS
    patience = CROWDED_PATIENCE_SECONDS if is_crowded else PATIENCE_SECONDS
    for connection in list(connections):
        if connection.seconds_kept_waiting(now, counts_idle=is_crowded) > patience:
            connection.reset()
        elif connection.idle_since is not None and now - connection.idle_since > IDLE_SECONDS:
            connection.transport.close()
