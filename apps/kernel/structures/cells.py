"""Small pieces of state that outlive a process: counters, rate windows, fair shares, learned durations.

Whatever can be worked out from the open admissions, such as slots in use, is not a cell. Most cells are
read when the process starts. One that is `ON_DEMAND` is read when it is first needed, and forgotten after.
"""

from collections.abc import Callable, Iterable
from typing import Any, Protocol, TypeAlias

import msgspec

from apps.kernel.model.counters import ON_DEMAND, StoredCell

Fetch: TypeAlias = Callable[[list[str]], Iterable[StoredCell]]


class Cell(Protocol):
    key: str

    def dump(self) -> Any: ...

    def load(self, value: Any) -> None: ...

    def expires_at(self, now: int) -> int:
        """When the value as it stands stops mattering."""


class Cells:
    def __init__(self, fetch: Fetch | None = None) -> None:
        """With nowhere to `fetch` from, as in a simulation, every cell is kept."""
        self.changed: dict[str, Cell] = {}
        self.unread: dict[str, Cell] = {}
        """Those on demand that have yet to get their stored value. Call `read` before using one."""
        self.unreadable: list[Cell] = []
        """Those whose stored value made no sense. They start empty."""
        self.made = 0
        """How many meters have been made since those out of use were last dropped."""
        self._fetch = fetch
        self._live: dict[str, Cell] = {}
        self._dormant: dict[str, tuple[Any, int]] = {}

    def in_use(self, key: str) -> Cell | None:
        return self._live.get(key)

    def attach(self, cell: Cell) -> None:
        self._live[cell.key] = cell
        self.peek(cell)
        self._dormant.pop(cell.key, None)

    def peek(self, cell: Cell) -> None:
        """Load a cell that is only to be read."""
        if self._is_on_demand(cell.key):
            self.unread[cell.key] = cell
        elif dormant := self._dormant.get(cell.key):
            self._load(cell, dormant[0])

    def detach(self, cell: Cell, now: int) -> None:
        del self._live[cell.key]
        if self._is_on_demand(cell.key):
            self.unread.pop(cell.key, None)
        else:
            self._dormant[cell.key] = (cell.dump(), cell.expires_at(now))

    def read(self) -> None:
        """All that are unread, in one round trip."""
        assert self._fetch
        unread, stored = self.unread, list(self._fetch(list(self.unread)))
        cells = [(unread[key], value) for key, _, value in stored]
        unread.clear()
        for cell, value in cells:
            self._load(cell, value)

    def note_read(self, keys: Iterable[str]) -> None:
        """They were asked for, so one that has not been restored is not stored."""
        for key in keys:
            self.unread.pop(key, None)

    def restore(self, key: str, value: Any, expires_at: int) -> Cell | None:
        """Take the stored value. Gives the cell if it is in use."""
        cell = self._live.get(key)
        if cell is not None:
            self.unread.pop(key, None)
            self._load(cell, value)
        elif not self._is_on_demand(key):
            self._dormant[key] = (value, expires_at)
        return cell

    def forget_expired(self, now: int) -> None:
        self._dormant = {key: kept for key, kept in self._dormant.items() if kept[1] > now}

    def _load(self, cell: Cell, value: Any) -> None:
        try:
            cell.load(value)
        except (TypeError, ValueError, LookupError, AttributeError, msgspec.ValidationError):
            self.unreadable.append(cell)

    def _is_on_demand(self, key: str) -> bool:
        return self._fetch is not None and key.startswith(ON_DEMAND)
