"""Just enough of gRPC for small unary calls. A full client in Python costs more than etcd's answer does."""

import asyncio
import struct
from typing import cast

from benchmarks.load import WrongAnswer

_DATA, _HEADERS, _RESET, _SETTINGS, _PING, _GO_AWAY, _WINDOW_UPDATE = 0, 1, 3, 4, 6, 7, 8
_END_STREAM = _ACKNOWLEDGED = 1
_END_HEADERS = 4
_FRAME = struct.Struct(">IBI")  # the length and type in one word, the flags, the stream
_FIRST_WINDOW, _LARGEST_WINDOW = 65_535, 2**31 - 1


def number(field: int, value: int) -> bytes:
    """A protocol buffer's field."""
    return bytes([field << 3]) + _varint(value)


def nested(field: int, content: bytes) -> bytes:
    return bytes([field << 3 | 2]) + _varint(len(content)) + content


def _varint(value: int) -> bytes:
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + _varint(value >> 7)


def _frame(kind: int, flags: int, stream: int, payload: bytes = b"") -> bytes:
    return _FRAME.pack(len(payload) << 8 | kind, flags, stream) + payload


def _header(name: bytes, value: bytes) -> bytes:
    return bytes([0, len(name), *name, len(value), *value])


_POST_OVER_HTTP = b"\x83\x86"
_LAST_HEADERS = _header(b":authority", b"127.0.0.1") + _header(b"content-type", b"application/grpc")


class Channel(asyncio.Protocol):
    """One connection. The calls made in one pass of the loop leave in one write."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._replies: dict[int, asyncio.Future[bytes]] = {}
        self._stream = -1
        self._unread = b""
        self._unsent: list[bytes] = []

    def call(self, method: bytes, message: bytes) -> asyncio.Future[bytes]:
        self._stream += 2
        headers = _POST_OVER_HTTP + _header(b":path", method) + _LAST_HEADERS
        self._send(_frame(_HEADERS, _END_HEADERS, self._stream, headers))
        self._send(_frame(_DATA, _END_STREAM, self._stream, struct.pack(">BI", 0, len(message)) + message))
        reply = self._replies[self._stream] = self._loop.create_future()
        return reply

    def _send(self, frame: bytes) -> None:
        if not self._unsent:
            self._loop.call_soon(self._flush)
        self._unsent.append(frame)

    def _flush(self) -> None:
        frames, self._unsent = self._unsent, []
        self.transport.write(b"".join(frames))

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        self._send(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + _frame(_SETTINGS, 0, 0))
        self._send(_frame(_WINDOW_UPDATE, 0, 0, struct.pack(">I", _LARGEST_WINDOW - _FIRST_WINDOW)))

    def data_received(self, data: bytes) -> None:
        data, at = self._unread + data, 0
        while len(data) - at >= _FRAME.size:
            word, flags, stream = _FRAME.unpack_from(data, at)
            if (end := at + _FRAME.size + (word >> 8)) > len(data):
                break
            self._take(word & 255, flags, stream, data[at + _FRAME.size : end])
            at = end
        self._unread = data[at:]

    def _take(self, kind: int, flags: int, stream: int, payload: bytes) -> None:
        if kind == _DATA:
            self._replies.pop(stream).set_result(payload[5:])
        elif stream in self._replies and (kind == _RESET or (kind == _HEADERS and flags & _END_STREAM)):
            self._replies.pop(stream).set_exception(WrongAnswer("A gRPC call failed."))
        elif kind in (_SETTINGS, _PING) and not flags & _ACKNOWLEDGED:
            self._send(_frame(kind, _ACKNOWLEDGED, 0, payload if kind == _PING else b""))
        elif kind == _GO_AWAY:
            self.transport.close()

    def connection_lost(self, error: Exception | None) -> None:
        for reply in self._replies.values():
            if not reply.done():
                reply.set_exception(WrongAnswer(f"The server closed a connection: {error}"))
