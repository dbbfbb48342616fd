"""The runner's connection: a turn is two round trips, lock-and-read then write-and-commit."""

from collections.abc import Iterable, Sequence
from functools import partial
from time import monotonic
from typing import Any, NamedTuple, Self

import django.db
import msgspec
import psycopg

from apps.admission.ledger import opening
from apps.admission.storage import bodies, checks, decoding, garbage_collection, statements
from apps.admission.storage.heartbeat import Heartbeat
from apps.admission.storage.ids import is_id
from apps.admission.storage.orm_thread import OrmThread
from apps.admission.storage.pipeline import Pipeline
from apps.configuration import published
from apps.kernel.journal import Journal, listing_of
from apps.kernel.model.admission import Admission
from apps.kernel.model.counters import StoredCell
from apps.kernel.model.ledger import Totals
from apps.kernel.model.limits import Limit
from apps.kernel.model.plans import Item, StoredPlan, result_of
from apps.kernel.model.schema import Published

DATABASE_ERRORS = (psycopg.Error, django.db.Error, OSError)

_LONGEST_LOCK_WAIT_SECONDS = 4 * statements.FROZEN_AFTER_SECONDS

_encoder = msgspec.json.Encoder()
_encode = _encoder.encode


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


class _AdmissionRow(msgspec.Struct, omit_defaults=True, gc=False):
    id: str
    created_at: int
    tenant: str
    state: str
    key: str | None = None
    execution: str | None = None
    user_id: str | None = None
    claim: str | None = None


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


class _CellRow(msgspec.Struct, omit_defaults=True, gc=False):
    key: str
    expires_at: int
    identity: str | None = None
    tenant: str | None = None
    rank: int | None = None


class Store:
    def __init__(self, pipeline: Pipeline, orm: OrmThread) -> None:
        self._pipeline = pipeline
        self._orm = orm
        self._heartbeat = Heartbeat(pipeline.backend_pid)

    @classmethod
    async def connect(cls, orm: OrmThread) -> Self:
        return cls(await Pipeline.connect(statements.APPLICATION_NAME, statements.SET_UP), orm)

    async def close(self) -> None:
        self._heartbeat.end()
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
            return _reading(row)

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
        since = _numbers(known.turn, known.written_at, most_turns) if known else _numbers(0, 0, 0)
        read = (
            b"read_turn",
            *since,
            _encode(list(keys)),
            _encode(list(filter(is_id, ids))),
            _encode(counters),
        )
        if lock and not self._pipeline.is_in_transaction:
            # The read is a statement of its own: a statement's snapshot predates its own wait for a lock.
            return _reading(await self.lock(*read))
        self._pipeline.call(*read)
        return _reading(await self._pipeline.finish())

    async def lock(self, *then: bytes) -> list[bytes | None]:
        """`then` is a statement and its arguments, for the same round trip."""
        pipeline, give_up_at = self._pipeline, monotonic() + _LONGEST_LOCK_WAIT_SECONDS
        while True:
            pipeline.send(*statements.LOCK)
            if then:
                pipeline.call(*then)
            try:
                row = await pipeline.finish()
                self._heartbeat.locked_at = monotonic()
                return row
            except psycopg.errors.LockNotAvailable:
                if monotonic() > give_up_at:
                    raise
                await self.unlock()
                pipeline.call(b"end_frozen_holder")
                await pipeline.finish()

    def fetch(self, keys: list[str]) -> list[StoredCell]:
        """Counters that no reading has brought. The loop stands still for the round trip."""
        self._pipeline.call(b"read_cells", _encode(keys))
        [found] = self._pipeline.finish_now()
        return decoding.cells_in(found)

    async def read_plans(self, keys: list[tuple[str, str]], ids: list[str]) -> list[StoredPlan]:
        self._pipeline.call(b"read_plans", _encode(keys), _encode(list(filter(is_id, ids))))
        [found] = await self._pipeline.finish()
        return decoding.plans_in(found)

    def write_ahead(self, turn: int, journal: Journal, now: int) -> None:
        """Have the server store what the turn has decided so far, while it decides the rest."""
        self._send_admissions(turn, journal, now)
        self._pipeline.push()

    async def commit(self, head: Head, journal: Journal, now: int) -> None:
        pipeline, cells = self._pipeline, journal.cells
        self._send_admissions(head.turn, journal, now)
        if journal.plans or journal.ended_items:
            self._send_plans(journal)
        if cells:
            rows = [
                _CellRow(key, cell.expires_at(now), *listing_of(cell) or ()) for key, cell in cells.items()
            ]
            values = _lines([cell.dump() for cell in cells.values()])
            pipeline.call(b"write_cells", *_numbers(head.turn), _encode(rows), values)
        if journal.counted:
            pipeline.call(b"write_counted", _encode(journal.counted))
        if journal.events:
            pipeline.call(b"write_events", _encode(journal.events))
        if journal.audits:
            pipeline.call(b"write_audits", _encode(journal.audits))
        if journal.top_ups:
            pipeline.call(b"write_top_ups", _encode(journal.top_ups))
        pipeline.call(b"write_head", head.epoch.encode(), *_numbers(*head[1:]))
        pipeline.send(b"COMMIT")
        await pipeline.finish()
        self._heartbeat.locked_at = None

    async def unlock(self) -> None:
        self._heartbeat.locked_at = None
        if self._pipeline.is_in_transaction:
            self._pipeline.send(b"ROLLBACK")
            await self._pipeline.finish()

    def _send_admissions(self, turn: int, journal: Journal, now: int) -> None:
        admissions, records = journal.take_unstored()
        if not admissions:
            return
        rows = [
            _AdmissionRow(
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
        if taken := checks.taken_from(records):
            self._pipeline.call(b"write_checks", *_numbers(records[0].number, now), _encode(taken)[1:-1])
        self._pipeline.call(
            b"write_admissions",
            *_numbers(turn, now),
            _encode(rows),
            _lines(bodies.of(admissions)),
            _encode(records),
        )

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
        item_ids = _lines([each.item_ids if each.id in journal.started_plans else None for each in plans])
        items = [
            _ItemRow(plan_id, item.number, result_of(item), item) for plan_id, item in journal.ended_items
        ]
        self._pipeline.call(b"write_plans", _encode(rows), item_ids, _encode(items))


def _numbers(*values: int) -> list[bytes]:
    return [b"%d" % each for each in values]


def _lines(values: list[Any]) -> bytes:
    """JSON that the server only stores goes a value a line: splitting that is far quicker than parsing."""
    return _encoder.encode_lines(values)[:-1]


def _reading(row: list[Any]) -> Reading:
    if not row:  # A snapshot from before a restore sees its new tables empty.
        raise psycopg.OperationalError("The database has been restored meanwhile.")
    epoch, *numbers, changed, cells, named = row
    turn, number, used_revision, written_at, due_at, revision, clock, server_started_at = map(int, numbers)
    unreadable: list[decoding.UnreadableAdmission] = []
    return Reading(
        Head(epoch.decode(), turn, number, used_revision, written_at, due_at),
        revision,
        clock,
        server_started_at,
        decoding.admissions_in(changed, unreadable),
        decoding.cells_in(cells),
        decoding.admissions_in(named, unreadable),
        unreadable,
    )
