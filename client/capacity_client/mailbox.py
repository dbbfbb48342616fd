"""Hands calls to an event loop on another thread, with one wake-up for many.

Each wake-up is a system call that also gives the other thread the interpreter. One for each call would
cost more than the calls do, and would break a crowd of them into many small batches.
"""

import asyncio
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import lru_cache, partial
from typing import TypeVar

T = TypeVar("T")


class Mailbox:
    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self._loop = loop
        self._letters: deque[Callable[[], object]] = deque()
        self._rung = False
        self._about_to_ring: asyncio.AbstractEventLoop | None = None

    def post(self, letter: Callable[[], object], sender: asyncio.AbstractEventLoop | None = None) -> None:
        """With `sender`, the running loop, the wake-up waits for the other tasks that are ready there."""
        self._letters.append(letter)
        if sender is None:
            self._ring()
        elif self._about_to_ring is not sender:
            sender.call_soon(self._ring_as_promised)
            self._about_to_ring = sender

    def _ring_as_promised(self) -> None:
        self._about_to_ring = None
        self._ring()

    def _ring(self) -> None:
        if self._letters and not self._rung:
            try:
                self._rung = True
                with suppress(RuntimeError):  # The loop has closed, so nobody is left to tell.
                    self._loop.call_soon_threadsafe(self._deliver)
            except BaseException:  # Ctrl-C in between must not silence the bell for good.
                self._rung = False
                raise

    def _deliver(self) -> None:
        self._rung = False
        try:
            while self._letters:
                self._letters.popleft()()
        finally:
            self._ring()


mailbox_of = lru_cache(maxsize=32)(Mailbox)


def awaitable(result: Future[T]) -> asyncio.Future[T]:
    """As `asyncio.wrap_future`, for a result that another event loop sets. Cancelling stays on this side."""
    loop = asyncio.get_running_loop()
    waiter: asyncio.Future[T] = loop.create_future()
    post = mailbox_of(loop).post
    result.add_done_callback(lambda done: post(partial(_copy, done, waiter), asyncio.get_running_loop()))
    return waiter


def _copy(result: Future[T], waiter: asyncio.Future[T]) -> None:
    if waiter.cancelled():
        return
    if error := result.exception():
        waiter.set_exception(error)
    else:
        waiter.set_result(result.result())
