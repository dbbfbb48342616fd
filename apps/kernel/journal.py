"""The changes of one turn, for the store to write."""

from collections.abc import Callable
from typing import Protocol

from apps.kernel.model.admission import Admission
from apps.kernel.model.counters import ON_DEMAND, Listing
from apps.kernel.model.plans import Item, Progress, Terms
from apps.kernel.model.records import Audit, Detail, Event, Record
from apps.kernel.model.top_ups import TopUp
from apps.kernel.structures.cells import Cell as Cell

_MOST_RECORDS = 3000


class ChangedPlan(Protocol):
    id: str
    terms: Terms
    progress: Progress
    item_ids: tuple[str, ...] | None


class Journal:
    def __init__(self, cells: dict[str, Cell]) -> None:
        self.cells = cells
        """Those that have changed."""
        self.number = 0
        """Of the last record."""
        self.written_at = 0
        """The time of the last turn that was stored."""
        self.admissions: dict[str, Admission] = {}
        self.records: list[Record] = []
        self.unstored: dict[str, Admission] = {}
        self._stored_records = 0
        self.events: list[Event] = []
        self.audits: list[Audit] = []
        self.top_ups: list[TopUp] = []
        """New ones, and those that have just lapsed. Each comes with an audit entry."""
        self.counted: list[str] = []
        """The identities of the limits that have just been started from the ledger."""
        self.plans: dict[str, ChangedPlan] = {}
        self.started_plans: set[str] = set()
        self.ended_items: list[tuple[str, Item]] = []
        self.steps: list[tuple[Admission, Record]] = []
        """Records of plans' steps that their plans have yet to take in."""
        self.plans_reviewed = self._noticed = 0
        self.has_moved_waiters = False
        """Whether one has left the queue for which no caller here was waiting."""

    def change(self, admission: Admission) -> None:
        self.admissions[admission.id] = self.unstored[admission.id] = admission

    def record(
        self, admission: Admission, action: str, actor: str, now: int, detail: Detail | None = None
    ) -> Record:
        self.number += 1
        self.admissions[admission.id] = self.unstored[admission.id] = admission
        reason = admission.verdict.reason if admission.verdict else None
        record = Record(
            self.number, now, admission.id, admission.tenant, action, admission.state, actor, reason, detail
        )
        self.records.append(record)
        if admission.step:
            self.steps.append((admission, record))
        return record

    def take_unstored(self) -> tuple[list[Admission], list[Record]]:
        """Those since the last call."""
        admissions, self.unstored = list(self.unstored.values()), {}
        first, self._stored_records = self._stored_records, len(self.records)
        return admissions, self.records[first:]

    def take_counters(self) -> dict[str, Cell]:
        """Those that have changed. Most are one caller's, which the rest of the turn will leave alone."""
        keys = [key for key in self.cells if key >= ON_DEMAND]
        return {key: self.cells.pop(key) for key in keys}

    def unnoticed_events(self) -> list[Event]:
        """Those since the last call."""
        first, self._noticed = self._noticed, len(self.events)
        return self.events[first:]

    @property
    def has_changes(self) -> bool:
        return bool(self.admissions or self.events or self.audits or self.plans)

    @property
    def is_full(self) -> bool:
        """A turn stays short: whatever else has fallen due waits for the next."""
        return len(self.records) >= _MOST_RECORDS

    def clear(self) -> None:
        self.admissions, self.records, self.events, self.audits = {}, [], [], []
        self.unstored, self._stored_records = {}, 0
        self.cells.clear()
        self.counted.clear()
        self.top_ups.clear()
        if self.plans or self.ended_items:
            self.plans, self.started_plans, self.ended_items = {}, set(), []
        self.plans_reviewed = self._noticed = 0
        self.has_moved_waiters = False


def listing_of(cell: Cell) -> Listing | None:
    """Only a counter has one."""
    listing: Callable[[], Listing | None] | None = getattr(cell, "listing", None)
    return listing() if listing else None
