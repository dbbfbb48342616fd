"""A heap of due times in which each key has at most one that counts."""

from collections.abc import Hashable, Iterator
from heapq import heapify, heappop, heappush
from itertools import count
from typing import Generic, TypeVar

from apps.kernel.values import NEVER

_Key = TypeVar("_Key", bound=Hashable)


class Timers(Generic[_Key]):
    def __init__(self) -> None:
        self._due: dict[_Key, int] = {}
        self._heap: list[tuple[int, int, _Key]] = []
        self._order = count()

    def set(self, key: _Key, at: int) -> None:
        if self._due.get(key) != at:
            self._due[key] = at
            heappush(self._heap, (at, next(self._order), key))
            if len(self._heap) > 2 * len(self._due) + 256:
                self._heap = [each for each in self._heap if self._due.get(each[2]) == each[0]]
                heapify(self._heap)

    def set_earlier(self, key: _Key, at: int) -> None:
        if at < self._due.get(key, NEVER):
            self.set(key, at)

    def clear(self, key: _Key) -> None:
        self._due.pop(key, None)

    def next_at(self) -> int:
        heap = self._heap
        while heap and self._due.get(heap[0][2]) != heap[0][0]:
            heappop(heap)
        return heap[0][0] if heap else NEVER

    def due(self, now: int) -> Iterator[_Key]:
        while self.next_at() <= now:
            key = heappop(self._heap)[2]
            del self._due[key]
            yield key
