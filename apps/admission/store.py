"""The runner's connection: a turn is two round trips, lock-and-read then write-and-commit."""

from collections.abc import Iterable
from time import monotonic
from typing import Any, NamedTuple, Self

import msgspec
import psycopg
from django.db import connections
from psycopg.pq import Escaping, TransactionStatus

from apps.admission import statements
from apps.kernel.admission import Admission
from apps.kernel.book import Book
from apps.kernel.journal import Journal
from apps.kernel.plans.state import Item, StoredPlan, result_of

_LONGEST_LOCK_WAIT_SECONDS = 4 * statements.FROZEN_AFTER_SECONDS

_encode = msgspec.json.Encoder().encode
_decode_admissions = msgspec.json.Decoder(list[Admission]).decode
_decode_plans = msgspec.json.Decoder(list[StoredPlan]).decode
_decode_cells = msgspec.json.Decoder(list[tuple[str, int, Any]]).decode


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
    cells: list[tuple[str, int, Any]]
    named: list[Admission]


class _AdmissionRow(msgspec.Struct, omit_defaults=True):
    id: str
    created_at: int
    tenant: str
    state: str
    body: Admission
    key: str | None = None
    execution: str | None = None
    claim: str | None = None


class _PlanRow(msgspec.Struct):
    id: str
    created_at: int
    ended_at: int
    tenant: str
    state: str
    is_at_risk: bool
    key: str | None
    item_ids: tuple[str, ...] | None
    body: StoredPlan


class _ItemRow(msgspec.Struct):
    plan_id: str
    number: int
    state: str
    body: Item


class _CellRow(msgspec.Struct):
    key: str
    expires_at: int
    value: Any


class Store:
    def __init__(self, connection: psycopg.AsyncConnection[Any]) -> None:
        self._connection = connection
        self._cursor = connection.cursor()
        self._quote = Escaping(connection.pgconn).escape_literal

    @classmethod
    async def connect(cls) -> Self:
        database = connections.settings["default"]
        options = {
            **{name: value for name, value in database["OPTIONS"].items() if name != "pool"},
            **{
                name.lower(): database[name]
                for name in ("USER", "PASSWORD", "HOST", "PORT")
                if database[name]
            },
            "dbname": database["NAME"],
            "application_name": statements.APPLICATION_NAME,
            "client_encoding": "UTF8",
        }
        # A server that vanishes without a word is noticed in seconds, not hours.
        liveness = {"keepalives_idle": 5, "keepalives_interval": 2, "tcp_user_timeout": 15_000}
        connection = await psycopg.AsyncConnection.connect(
            autocommit=True, prepare_threshold=None, **{**liveness, **options}
        )
        try:
            await connection.execute(statements.SET_UP)
        except BaseException:
            await connection.close()
            raise
        return cls(connection)

    async def close(self) -> None:
        await self._connection.close()

    async def read_all(self) -> Reading:
        """Every open admission and current cell, from one snapshot and without the lock."""
        await self._cursor.execute(b"EXECUTE read_all")
        return await self._reading()

    async def read(
        self,
        known: Head | None = None,
        most_turns: int = 0,
        keys: Iterable[tuple[str, str]] = (),
        ids: Iterable[str] = (),
        *,
        lock: bool = False,
    ) -> Reading:
        """What has changed since `known`, unless that is over `most_turns` ago, and what commands name."""
        query = b"EXECUTE read_turn(%d, %d, %d, %b, %b)" % (
            known.turn if known else 0,
            known.written_at if known else 0,
            most_turns,
            self._json(list(keys)),
            self._json(list(ids)),
        )
        # The read is a statement of its own: a statement's snapshot predates its own wait for a lock.
        await (self.lock(query) if lock and not self._is_locked else self._cursor.execute(query))
        return await self._reading()

    async def lock(self, then: bytes = b"") -> None:
        give_up_at = monotonic() + _LONGEST_LOCK_WAIT_SECONDS
        while True:
            try:
                await self._cursor.execute(statements.LOCK + then)
                return
            except psycopg.errors.LockNotAvailable:
                if monotonic() > give_up_at:
                    raise
                await self._cursor.execute(statements.END_FROZEN_HOLDER)

    async def read_plans(self, keys: list[tuple[str, str]], ids: list[str]) -> list[StoredPlan]:
        await self._cursor.execute(b"EXECUTE read_plans(%b, %b)" % (self._json(keys), self._json(ids)))
        row = await self._cursor.fetchone()
        return _decode_plans(f"[{row[0]}]") if row and row[0] else []

    async def commit(self, head: Head, book: Book) -> None:
        journal, now = book.journal, book.now
        admissions = [
            _AdmissionRow(
                each.id,
                each.created_at,
                each.tenant,
                each.state,
                each,
                each.request.idempotency_key,
                each.request.execution_id,
                each.claim_key,
            )
            for each in journal.admissions.values()
        ]
        cells = [_CellRow(key, cell.expires_at(now), cell.dump()) for key, cell in book.cells.changed.items()]
        await self._cursor.execute(
            b"%bEXECUTE write_turn('%b', %d, %d, %d, %d, %d, %b, %b, %b, %b, %b); COMMIT"
            % (
                self._plan_writes(journal) if journal.plans or journal.ended_items else b"",
                head.epoch.encode(),
                *head[1:],
                self._json(admissions),
                self._json(journal.records),
                self._json(cells),
                self._json(journal.events),
                self._json(journal.audits),
            )
        )

    async def unlock(self) -> None:
        if self._is_locked:
            await self._cursor.execute(b"ROLLBACK")

    @property
    def _is_locked(self) -> bool:
        return self._connection.pgconn.transaction_status != TransactionStatus.IDLE

    def _plan_writes(self, journal: Journal) -> bytes:
        plans = [
            _PlanRow(
                each.id,
                each.terms.created_at,
                each.progress.ended_at,
                each.tenant,
                each.progress.state,
                each.progress.is_at_risk,
                each.terms.request.idempotency_key,
                each.item_ids if each.id in journal.started_plans else None,
                StoredPlan(each.id, each.terms, each.progress),
            )
            for each in journal.plans.values()
        ]
        items = [
            _ItemRow(plan_id, item.number, result_of(item), item) for plan_id, item in journal.ended_items
        ]
        return b"EXECUTE write_plans(%b, %b);" % (self._json(plans), self._json(items))

    def _json(self, value: list[Any]) -> bytes:
        return self._quote(_encode(value)) if value else b"'[]'"

    async def _reading(self) -> Reading:
        await self._cursor.set_result(-1)
        row = await self._cursor.fetchone()
        if row is None:  # A snapshot from before a restore sees its new tables empty.
            raise psycopg.OperationalError("The database has been restored meanwhile.")
        changed, cells, named = row[9:]
        return Reading(
            Head(*row[:6]),
            row[6],
            row[7],
            row[8],
            _decode_admissions(f"[{changed}]") if changed else [],
            _decode_cells(f"[{cells}]") if cells else [],
            _decode_admissions(f"[{named}]") if named else [],
        )
