"""What a turn reads and writes on the runner's connection, in a round trip each."""

from collections.abc import Iterable, Sequence
from functools import partial
from operator import itemgetter
from typing import Any, NamedTuple, Self

import django.db
import msgspec
import psycopg
from msgspec.structs import astuple

from apps.admission.ledger import opening
from apps.admission.storage import bodies, checks, columns, decoding, garbage_collection, statements
from apps.admission.storage.ids import is_id
from apps.admission.storage.orm_thread import OrmThread
from apps.admission.storage.pipeline import Pipeline
from apps.admission.storage.statements import UNSETTLED
from apps.admission.storage.transaction import Transaction
from apps.configuration import published
from apps.kernel.journal import Cell, Journal, listing_of
from apps.kernel.model.admission import Admission
from apps.kernel.model.counters import StoredCell
from apps.kernel.model.ledger import Totals
from apps.kernel.model.limits import Limit
from apps.kernel.model.plans import Item, StoredPlan, result_of
from apps.kernel.model.records import Record
from apps.kernel.model.schema import Published

DATABASE_ERRORS = (psycopg.Error, django.db.Error, OSError)

_UNLISTED = (None, None, None)
_NO_ID = "0" * 32
_PLAIN_IN, _DOCUMENTS_IN = (
    itemgetter(*map(Record.__struct_fields__.index, names))
    for names in (statements.PLAIN_OF_A_RECORD, statements.DOCUMENTS_OF_A_RECORD)
)

_encode = msgspec.json.Encoder().encode


class Head(NamedTuple):
    epoch: str
    turn: int
    number: int
    revision: int
    """The revision that the last turn used."""
    written_at: int
    due_at: int


class Reading(NamedTuple):
    head: Head
    revision: int
    clock: int
    server_started_at: int
    changed: list[Admission]
    cells: list[StoredCell]
    named: list[Admission]
    unreadable: Sequence[decoding.UnreadableAdmission] = ()


class _PlanRow(msgspec.Struct):
    id: str
    created_at: int
    ended_at: int
    tenant: str
    state: str
    is_at_risk: bool
    key: str | None
    body: StoredPlan


class _ItemRow(msgspec.Struct):
    plan_id: str
    number: int
    state: str
    body: Item


class Store:
    def __init__(self, pipeline: Pipeline, orm: OrmThread) -> None:
        self._pipeline = pipeline
        self._orm = orm
        self.transaction = Transaction(pipeline)
        self._is_contested = False
        """Whether another process took a turn between the last two readings."""
        self._greatest_id = _NO_ID
        """Of the admissions that have been read or written. So one with a greater id is new."""
        self._settled: set[str] = set()
        """Those met since the last catching up. A turn can change no other that is settled."""

    @classmethod
    async def connect(cls, orm: OrmThread) -> Self:
        return cls(await Pipeline.connect(statements.APPLICATION_NAME, statements.SET_UP), orm)

    async def close(self) -> None:
        self.transaction.abandon()
        await self._pipeline.close()
        await self._orm.disconnect()

    async def configuration(self, previous: Published | None) -> Published:
        return await self._orm.run(partial(published.load, previous))

    async def count(self, limits: list[Limit], now: int) -> Totals:
        return await self._orm.run(partial(opening.count, limits, now))

    async def count_ahead(self, limits: list[Limit], now: int) -> None:
        """Without the lock, read whatever history the write path has not already counted for new limits."""
        await self._orm.run(partial(opening.count_ahead, limits, now))

    async def read_all(self) -> Reading:
        """Every open admission and current cell, from one snapshot and without the lock."""
        self._pipeline.call(b"read_all")
        row = await self._pipeline.finish()
        with garbage_collection.growing():
            return self._noted(_reading(row))

    async def read(
        self,
        known: Head | None = None,
        most_turns: int = 0,
        keys: Iterable[tuple[str, str]] = (),
        ids: Iterable[str] = (),
        counters: Sequence[str] = (),
        *,
        lock: bool = False,
    ) -> Reading:
        """What has changed since `known`, unless that is over `most_turns` ago, and what commands name."""
        named = list(keys)
        claims = [key for tenant, key in named if tenant == statements.CLAIMS]
        if claims:
            named = [each for each in named if each[0] != statements.CLAIMS]
        ids = list(filter(is_id, ids))
        arguments = (
            *_numbers(known.turn if known else 0, most_turns),
            self._greatest_id.encode(),
            *columns.arrays(counters, *(zip(*named, strict=True) if named else ((), ())), ids, claims),
        )
        with_missed = bool(known) and (self._is_contested or not lock)
        while True:
            statement = statements.READ_TURN[with_missed, bool(named), bool(ids or claims)]
            if lock and not self.transaction.is_open:
                # The read is a statement of its own: a statement's snapshot predates its own wait for a lock.
                reading = _reading(await self.transaction.begin(statement, *arguments))
            else:
                self._pipeline.call(statement, *arguments)
                reading = _reading(await self._pipeline.finish())
            if known:
                self._settled.clear()
                self._is_contested = reading.head.turn != known.turn
            if with_missed or not (known and self._is_contested):
                return self._noted(reading)
            with_missed = True

    def fetch(self, keys: list[str]) -> list[StoredCell]:
        """Counters that no reading has brought. The loop stands still for the round trip."""
        self._pipeline.call(b"read_cells", *columns.arrays(keys))
        [found] = self._pipeline.finish_now()
        return decoding.cells_in(found)

    async def read_plans(self, keys: list[tuple[str, str]], ids: list[str]) -> list[StoredPlan]:
        self._pipeline.call(b"read_plans", _encode(keys), _encode(list(filter(is_id, ids))))
        [found] = await self._pipeline.finish()
        return decoding.plans_in(found)

    def write_ahead(self, turn: int, journal: Journal, now: int) -> None:
        """Have the server store what the turn has decided so far, while it decides the rest."""
        self._send_admissions(turn, journal, now)
        self._send_cells(turn, journal.take_counters(), now)
        self._pipeline.push()

    def write(self, head: Head, journal: Journal, now: int) -> None:
        """Sends the rest of the turn, and its commit. Await `transaction.committed`."""
        pipeline = self._pipeline
        self._send_admissions(head.turn, journal, now)
        if journal.plans or journal.ended_items:
            self._send_plans(journal)
        self._send_cells(head.turn, journal.cells, now)
        if journal.counted:
            pipeline.call(b"write_counted", _encode(journal.counted))
        if journal.events:
            pipeline.call(b"write_events", _encode(journal.events))
        if journal.audits:
            pipeline.call(b"write_audits", _encode(journal.audits))
        if journal.top_ups:
            pipeline.call(b"write_top_ups", _encode(journal.top_ups))
        pipeline.call(b"write_head", head.epoch.encode(), *_numbers(*head[1:]))
        self.transaction.send_commit()

    def _noted(self, reading: Reading) -> Reading:
        if admissions := reading.changed + reading.named:
            self._note(admissions)
        return reading

    def _note(self, admissions: list[Admission]) -> None:
        self._greatest_id = max(self._greatest_id, *[each.id for each in admissions])
        self._settled.update([each.id for each in admissions if each.state not in UNSETTLED])

    def _send_admissions(self, turn: int, journal: Journal, now: int) -> None:
        admissions, records = journal.take_unstored()
        if not admissions:
            return
        rows = [
            (
                each.id,
                each.created_at,
                each.tenant,
                each.state,
                each.request.idempotency_key,
                each.request.execution_id,
                each.user,
                each.claim_key,
            )
            for each in admissions
        ]
        ids, *others = zip(*rows, strict=True)
        pipeline = self._pipeline
        if older := [each for each in ids if each <= self._greatest_id]:
            pipeline.call(b"remove_unsettled", *columns.arrays(older))
        if moved := self._settled.intersection(ids):
            pipeline.call(b"remove_settled", *columns.arrays(list(moved)))
        pipeline.call(b"add_admissions", b"%d" % turn, *columns.arrays(ids, *others), bodies.of(admissions))
        self._note(admissions)
        if records:
            self._send_records(turn, records, now)

    def _send_records(self, turn: int, records: list[Record], now: int) -> None:
        if taken := checks.taken_from(records):
            self._pipeline.call(b"write_checks", *_numbers(records[0].number, now), _encode(taken)[1:-1])
        fields = list(zip(*map(astuple, records), strict=True))
        documents = map(columns.documents, _DOCUMENTS_IN(fields))
        self._pipeline.call(b"add_records", b"%d" % turn, *columns.arrays(*_PLAIN_IN(fields)), *documents)

    def _send_cells(self, turn: int, cells: dict[str, Cell], now: int) -> None:
        if cells:
            rows = [(cell.expires_at(now), *(listing_of(cell) or _UNLISTED)) for cell in cells.values()]
            values = columns.documents([cell.dump() for cell in cells.values()])
            found_by = columns.arrays(list(cells), *zip(*rows, strict=True))
            self._pipeline.call(b"write_cells", b"%d" % turn, *found_by, values)

    def _send_plans(self, journal: Journal) -> None:
        plans = journal.plans.values()
        rows = [
            _PlanRow(
                each.id,
                each.terms.created_at,
                each.progress.ended_at,
                each.terms.tenant,
                each.progress.state,
                each.progress.is_at_risk,
                each.terms.request.idempotency_key,
                StoredPlan(each.id, each.terms, each.progress),
            )
            for each in plans
        ]
        item_ids = columns.documents(
            [each.item_ids if each.id in journal.started_plans else None for each in plans]
        )
        items = [
            _ItemRow(plan_id, item.number, result_of(item), item) for plan_id, item in journal.ended_items
        ]
        self._pipeline.call(b"write_plans", _encode(rows), item_ids, _encode(items))


def _numbers(*values: int) -> list[bytes]:
    return [b"%d" % each for each in values]


def _reading(row: list[Any]) -> Reading:
    if not row:  # A snapshot from before a restore sees its new tables empty.
        raise psycopg.OperationalError("The database has been restored meanwhile.")
    epoch, *numbers, changed, changed_cells, named_cells, by_key, by_id = row
    turn, number, used_revision, written_at, due_at, revision, clock, server_started_at = map(int, numbers)
    unreadable: list[decoding.UnreadableAdmission] = []
    return Reading(
        Head(epoch.decode(), turn, number, used_revision, written_at, due_at),
        revision,
        clock,
        server_started_at,
        decoding.admissions_in(changed, unreadable),
        decoding.cells_in(changed_cells) + decoding.cells_in(named_cells),
        decoding.admissions_in(by_key, unreadable) + decoding.admissions_in(by_id, unreadable),
        unreadable,
    )
