"""Web processes that share a port hand their busy planners' connections to one of them, the receiver.

Decisions are made one turn at a time, so two processes that both decide only wait for each other and read
each other's turns. The caller notices nothing: its socket moves between one answer and the next call.

The receiver is whichever process last signed a shared file. When it stops signing, because it has ended or is
frozen, another takes its place, and with it any connection that was on its way.
"""

import asyncio
import os
import socket
import struct
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from time import monotonic
from typing import NamedTuple

_BUSY_BYTES_A_TICK = 8000
"""Of answers: about twenty single ones, or a small batch's."""
_SILENT_SECONDS = 0.35
_SIGNATURE = struct.Struct("qd?")
"""The receiver's process id, when it signed, and whether it had room."""


class Descriptors(NamedTuple):
    sending: int
    receiving: int
    signature: int


@contextmanager
def among(processes: int) -> Iterator[Descriptors | None]:
    """Whoever starts the processes holds these open, so that a connection on its way outlives them."""
    sending, receiving = socket.socketpair(type=socket.SOCK_DGRAM)
    with sending, receiving, tempfile.TemporaryFile() as file:
        file.truncate(_SIGNATURE.size)
        yield Descriptors(sending.fileno(), receiving.fileno(), file.fileno()) if processes > 1 else None


class Handoff:
    def __init__(self, descriptors: Descriptors, serve: Callable[[socket.socket], None]) -> None:
        self._sending = socket.socket(fileno=descriptors.sending)
        self._receiving = socket.socket(fileno=descriptors.receiving)
        self._sending.setblocking(False)
        self._receiving.setblocking(False)
        self._signature = descriptors.signature
        self._serve = serve
        self._is_receiver = False
        self._answered_bytes = 0

    def tick(self, *, has_room: bool) -> None:
        """Call it ten times a second."""
        self._answered_bytes = 0
        process, signed_at, _ = self._read()
        self._receive(process == os.getpid() or monotonic() > signed_at + _SILENT_SECONDS)
        if self._is_receiver:
            self._sign(os.getpid(), monotonic(), has_room)

    def resign(self) -> None:
        if self._read()[0] == os.getpid():
            self._sign(0, 0, False)
        self._receive(False)

    def is_due_after(self, answered_bytes: int) -> bool:
        """Whether the connection that has just been given so long an answer should move."""
        self._answered_bytes += answered_bytes
        if self._is_receiver or self._answered_bytes < _BUSY_BYTES_A_TICK:
            return False
        _, signed_at, has_room = self._read()
        return has_room and monotonic() < signed_at + _SILENT_SECONDS

    def send(self, transport: asyncio.Transport) -> None:
        with suppress(OSError):  # Too many are on their way, so this one stays.
            socket.send_fds(self._sending, [b"."], [transport.get_extra_info("socket").fileno()])
            transport.close()

    def _receive(self, is_receiver: bool) -> None:
        if is_receiver != self._is_receiver:
            self._is_receiver, loop = is_receiver, asyncio.get_running_loop()
            if is_receiver:
                loop.add_reader(self._receiving, self._take_waiting)
            else:
                loop.remove_reader(self._receiving)

    def _take_waiting(self) -> None:
        with suppress(BlockingIOError):
            while True:
                for descriptor in socket.recv_fds(self._receiving, 1, 1)[1]:
                    self._serve(socket.socket(fileno=descriptor))

    def _read(self) -> tuple[int, float, bool]:
        return _SIGNATURE.unpack(os.pread(self._signature, _SIGNATURE.size, 0))

    def _sign(self, process: int, at: float, has_room: bool) -> None:
        os.pwrite(self._signature, _SIGNATURE.pack(process, at, has_room), 0)
