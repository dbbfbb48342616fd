"""Keeping the cycle collector's pauses short in a process that holds much state for long.

A full collection walks every object, and stops the turns meanwhile: for over a second, with 100,000 waiters.
So what survives a slow one is set aside. It is looked at again only once the heap has grown by a third,
and by enough to be worth the pause.
"""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from time import perf_counter

_YOUNG_OBJECTS = 40_000
"""Above what the calls of one turn allocate, so that they are gone before a collection can age them."""
_MANY_OBJECTS = 50_000
_SLOW_SECONDS = 0.008
_LEAST_GROWTH_BLOCKS = 1_000_000
"""About 80 MB."""
_FULL = 2


class _Collections:
    def __init__(self) -> None:
        self.has_grown = False
        self._started = 0.0
        self._live_blocks = 0
        self._sees_all = False

    def __call__(self, phase: str, info: dict[str, int]) -> None:
        if info["generation"] != _FULL:
            return
        if phase == "start":
            self._started = perf_counter()
        elif self._sees_all:
            self.set_all_aside()
        elif sys.getallocatedblocks() - self._live_blocks > max(_LEAST_GROWTH_BLOCKS, self._live_blocks // 3):
            self._sees_all = True
            gc.unfreeze()
        elif perf_counter() - self._started > _SLOW_SECONDS:
            gc.freeze()

    def set_all_aside(self) -> None:
        gc.freeze()
        self._live_blocks, self._sees_all = sys.getallocatedblocks(), False


_collections = _Collections()


def keep_pauses_short() -> None:
    """Call it once the program is imported."""
    if _collections not in gc.callbacks:
        _collections.set_all_aside()
        gc.set_threshold(_YOUNG_OBJECTS, 0, 0)  # Older ones too are walked before they are many.
        gc.callbacks.append(_collections)


@contextmanager
def growing() -> Iterator[None]:
    """While much may be made that will last: the collector would walk it again and again, for nothing."""
    gc.disable()
    try:
        yield
    finally:
        if gc.get_count()[0] > _MANY_OBJECTS:
            _collections.set_all_aside()
            _collections.has_grown = True
        gc.enable()


def collect_what_grew() -> None:
    """Once it has been dropped, and before as much is made again."""
    if _collections.has_grown:
        _collections.has_grown = False
        gc.unfreeze()
        gc.collect()
        _collections.set_all_aside()
