"""This process's copy of the kernel, and how it keeps up with the turns that others take."""

from collections.abc import Collection, Iterable
from operator import attrgetter
from typing import Self

from apps.admission.storage import garbage_collection
from apps.admission.storage.ids import new_id
from apps.admission.storage.statements import CLAIMS
from apps.admission.storage.store import Head, Reading, Store
from apps.admission.turn.faults import Faults
from apps.admission.turn.keyring import Keyring
from apps.kernel.kernel import Kernel, Setting
from apps.kernel.model.admission import Admission
from apps.kernel.model.faults import Culprit
from apps.kernel.model.plans import StoredPlan

FEWEST_WRITTEN_AHEAD, MOST_WRITTEN_AHEAD = 8, 40
"""Admissions. For fewer, more statements cost the server more than its head start saves."""


class Replica:
    def __init__(self, kernel: Kernel, head: Head, store: Store, keyring: Keyring, faults: Faults) -> None:
        self.kernel = kernel
        self.head = head
        self.by_key: dict[tuple[str, str], str] = {}
        """The admission that has each idempotency key named in this turn."""
        self.plans_by_key: dict[tuple[str, str], str] = {}
        self._is_counted = False
        """Whether a turn has checked, since the configuration was loaded, that no limit is new."""
        self._operations_left = self._writes_ahead_at = 0
        self._turn = kernel.turn
        self._store = store
        self._keyring = keyring
        self._faults = faults
        self._note_unreadable(Culprit("configuration", each) for each in kernel.catalog.published.unreadable)
        if head.revision != kernel.catalog.revision:
            kernel.turn.review_every_resource()

    @classmethod
    async def build(cls, store: Store, keyring: Keyring, faults: Faults, attended: Collection[str]) -> Self:
        """From open rows and current cells, never from history."""
        garbage_collection.collect_what_grew()
        reading = await store.read_all()
        configuration = await store.configuration(None)
        await keyring.refresh()
        head = reading.head
        with garbage_collection.growing():
            kernel = Kernel(
                configuration,
                max(reading.clock, head.written_at),
                Setting(head.turn, attended, new_id, store.fetch),
            )
            replica = cls(kernel, head, store, keyring, faults)
            # A tenant's waiters touch the same meters, and taken together keep those in the CPU's cache.
            reading.changed.sort(key=attrgetter("tenant", "arrival"))
            replica.catch_up(reading)
        await replica.count_ahead()
        return replica

    async def reload(self) -> None:
        configuration = await self._store.configuration(self.kernel.catalog.published)
        await self._keyring.refresh()
        self._turn.follow(configuration)
        self._note_unreadable(Culprit("configuration", each) for each in configuration.unreadable)
        self._is_counted = False

    async def count_ahead(self) -> None:
        if missing := self._turn.uncounted():
            await self._store.count_ahead(missing, self.kernel.now)

    async def count_new_limits(self) -> None:
        if self._is_counted and not self._turn.is_recount_due:
            return
        missing = self._turn.uncounted()
        self._turn.count(await self._store.count(missing, self.kernel.now) if missing else [])
        self._is_counted = True

    def catch_up(self, reading: Reading, expected: Iterable[str] = ()) -> None:
        head = reading.head
        self._turn.catch_up(
            reading.changed,
            reading.cells,
            clock=reading.clock,
            number=head.number,
            written_at=head.written_at,
            revision=head.revision,
            expected=expected,
        )
        if head.revision != self.head.revision:
            self._is_counted = False
        self.head = head
        self.recall(reading.changed)
        self.recall(reading.named)
        if unreadable := reading.unreadable:
            self._note_unreadable(Culprit("admission", each.id) for each in unreadable)
            self.by_key |= {(each.tenant, each.idempotency_key or ""): each.id for each in unreadable}

    def recall(self, admissions: Iterable[Admission]) -> None:
        for admission in admissions:
            self._turn.recall(admission)
            if admission.request.idempotency_key:
                self.by_key[admission.tenant, admission.request.idempotency_key] = admission.id
            if admission.claim_key:
                self.by_key[CLAIMS, admission.claim_key] = admission.id

    def recall_plans(self, stored: Iterable[StoredPlan]) -> None:
        for each in stored:
            self._turn.recall_plan(each)
            if key := each.terms.request.idempotency_key:
                self.plans_by_key[each.terms.tenant, key] = each.id

    def expect_operations(self, count: int) -> None:
        """Those left in the turn. Half are written ahead, then half of the rest, so its end is short."""
        self._operations_left = count
        half = min(MOST_WRITTEN_AHEAD, count // 2 + 1)
        self._writes_ahead_at = half if half >= FEWEST_WRITTEN_AHEAD else MOST_WRITTEN_AHEAD

    def write_ahead(self) -> None:
        """Call between commands, so that the server stores those decided while the rest are."""
        journal = self._turn.journal
        if len(journal.unstored) >= self._writes_ahead_at:
            self.expect_operations(self._operations_left - len(journal.unstored))
            self._store.write_ahead(self.head.turn + 1, journal, self.kernel.now)

    def end_turn(self, *, is_stored: bool = False) -> None:
        self._turn.end(is_stored=is_stored)
        self.by_key.clear()
        self.plans_by_key.clear()

    def _note_unreadable(self, culprits: Iterable[Culprit]) -> None:
        for culprit in culprits:
            self._faults.add(culprit)
        self._turn.set_aside(self._faults.set_aside)
