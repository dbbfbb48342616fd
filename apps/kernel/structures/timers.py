"""A heap of due times in which each key has at most one that counts."""

from collections.abc import Hashable, Iterator
from heapq import heapify, heappop, heappush
from itertools import count
from typing import Generic, TypeVar

from apps.kernel.model.values import NEVER

_Key = TypeVar("_Key", bound=Hashable)
_ORDER_BITS = 48


class Timers(Generic[_Key]):
    """A stamp is a time and a serial number in one integer: a large heap of tuples is slower."""

    def __init__(self) -> None:
        self._stamps: dict[_Key, int] = {}
        self._keys: dict[int, _Key] = {}
        self._heap: list[int] = []
        self._order = count()

    def set(self, key: _Key, at: int) -> None:
        if (earlier := self._stamps.get(key)) is not None:
            if earlier >> _ORDER_BITS == at:
                return
            del self._keys[earlier]
        stamp = self._stamps[key] = at << _ORDER_BITS | next(self._order)
        self._keys[stamp] = key
        heappush(self._heap, stamp)
        if len(self._heap) > 2 * len(self._keys) + 256:
            self._heap = list(self._keys)
            heapify(self._heap)

    def set_earlier(self, key: _Key, at: int) -> None:
        earlier = self._stamps.get(key)
        if at < (NEVER if earlier is None else earlier >> _ORDER_BITS):
            self.set(key, at)

    def clear(self, key: _Key) -> None:
        if (stamp := self._stamps.pop(key, None)) is not None:
            del self._keys[stamp]

    def next_at(self) -> int:
        heap = self._heap
        while heap and heap[0] not in self._keys:
            heappop(heap)
        return heap[0] >> _ORDER_BITS if heap else NEVER

    def is_due(self, now: int) -> bool:
        return bool(self._keys) and self.next_at() <= now

    def due(self, now: int) -> Iterator[_Key]:
        while self.next_at() <= now:
            key = self._keys.pop(heappop(self._heap))
            del self._stamps[key]
            yield key
