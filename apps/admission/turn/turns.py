"""One turn: lock the head, catch up, let time pass, run the jobs, write, commit, and only then answer."""

import asyncio
import logging
import uuid
from collections.abc import Awaitable, Callable, Sequence
from time import monotonic
from typing import TypeAlias

from apps.admission.storage.store import DATABASE_ERRORS, Head, Reading, Store
from apps.admission.turn.faults import Faults
from apps.admission.turn.jobs import Job
from apps.admission.turn.keyring import Keyring
from apps.admission.turn.replica import Replica
from apps.admission.turn.watches import Watches
from apps.kernel.model.problems import Problem, unauthenticated
from apps.kernel.turn import CLOCK_STEP_MS

logger = logging.getLogger(__name__)

_MOST_TURNS_BEHIND = 200
"""A process further behind than this catches up before it takes the lock."""
_REBUILD_WHEN_BEHIND = 100_000
_MOST_RETRIES_OUTSIDE_THE_LOCK = 3
_STALL_SECONDS = 2
_Asked: TypeAlias = tuple[Reading, list[str]]
"""With the keys of the counters that were asked for."""


class BrokenJobError(Exception):
    """A job failed in a way that may have left the kernel's state half changed."""


class Turns:
    """Takes this process's turns, one at a time. Its connection and its replica live and die together."""

    def __init__(self, connect: Callable[[], Awaitable[Store]], keyring: Keyring, watches: Watches) -> None:
        self.replica: Replica | None = None
        self.faults = Faults()
        self.is_writing = False
        self.away_since: float | None = None
        """When the database last stopped answering, until a turn has made up for it."""
        self.moved_other_waiters = False
        self.is_contested = False
        """Whether another process took a turn between our last two readings."""
        self.can_read_ahead = False
        """While a turn commits that had room for all its jobs."""
        self._ahead: asyncio.Task[_Asked] | None = None
        self._store: Store | None = None
        self._connect = connect
        self._keyring = keyring
        self._watches = watches

    async def reset(self) -> None:
        store, self._store, self.replica = self._store, None, None
        ahead, self._ahead = self._ahead, None
        if ahead and not (ahead.cancel() or ahead.cancelled()):
            ahead.exception()
        if store:
            await store.close()

    async def peek(self) -> Reading:
        started = monotonic()
        reading = await (await self._connected()).read()
        self._note_stall(started)
        return reading

    def read_ahead(self, jobs: list[Job]) -> None:
        """For the next turn, which must have these jobs. The server reads straight after the commit."""
        assert self.replica
        self.can_read_ahead = False
        if not all(job.only_reads for job in jobs):
            asking = self._ask(self.replica, jobs, self._ids_in(jobs), _MOST_TURNS_BEHIND, lock=True)
            self._ahead = asyncio.create_task(asking)

    async def take(
        self, jobs: list[Job], top_up: Callable[[list[Job]], None], while_committing: Callable[[], object]
    ) -> list[Job]:
        """Gives the jobs that there was no room for. Jobs that only read take no lock, if nothing is due."""
        self.is_writing = self.moved_other_waiters = False
        only_reads = all(job.only_reads for job in jobs)
        if self.is_contested and self._store and self.replica and not only_reads:
            # The wait is as long as another's whole turn. A round trip more lets in all who come meanwhile.
            started = monotonic()
            await self._store.transaction.begin()
            self._note_stall(started)
            top_up(jobs)
        ids = self._ids_in(jobs)
        if only_reads:
            replica, reading = await self._read(jobs, ids, lock=False)
            if not self._is_turn_due(replica, reading):
                await self._recall(replica, jobs, ids)
                self._run(replica, jobs)
                replica.end_turn()
                self._answer(jobs)
                return []
            ids |= self._watches.to_check
        replica, reading = await self._read(jobs, ids, lock=True)
        store, kernel = await self._connected(), replica.kernel
        await self._recall(replica, jobs, ids)
        head = await self._pass_time(replica, reading)
        done = self._run(replica, jobs)
        fired = self._watches.fire(kernel) if self._watches else {}
        try:
            if self._write(store, replica, head, reading):
                self.can_read_ahead = done == len(jobs) and not self.is_contested
                while_committing()
                await store.transaction.committed()
            else:
                await store.transaction.roll_back()
        except BaseException:
            self._watches.end(fired)
            raise
        finally:
            self.can_read_ahead = False
        self.away_since = None
        self.faults.unannounced.clear()
        self._answer(jobs[:done])
        for watch, answers in fired.items():
            watch.end(answers)
        return jobs[done:]

    async def _connected(self) -> Store:
        if self._store is None:
            self._store = await self._connect()
        return self._store

    async def _read(self, jobs: list[Job], ids: set[str], *, lock: bool) -> tuple[Replica, Reading]:
        """Whatever would hold the lock for long is done without it, and then the lock is taken again."""
        store = await self._connected()
        retries = 0
        while True:
            replica = self.replica or await self._rebuild(store)
            most_turns = _MOST_TURNS_BEHIND if lock and not retries else _REBUILD_WHEN_BEHIND
            ahead, self._ahead = self._ahead, None
            reading, expected = await (ahead or self._ask(replica, jobs, ids, most_turns, lock=lock))
            behind = reading.head.turn - replica.head.turn
            retries += 1
            if reading.head.epoch != replica.head.epoch or not 0 <= behind <= _REBUILD_WHEN_BEHIND:
                await store.transaction.roll_back()
                self.replica = None
            elif behind > most_turns:
                await store.transaction.roll_back()
                await self._read([], set(), lock=False)
            elif reading.revision <= replica.kernel.catalog.revision:
                self._catch_up(replica, reading, expected)
                return replica, reading
            elif lock and retries > _MOST_RETRIES_OUTSIDE_THE_LOCK:
                await replica.reload()
                self._catch_up(replica, reading)
                return replica, reading
            else:
                await store.transaction.roll_back()
                await replica.reload()
                await replica.count_ahead()

    async def _ask(
        self, replica: Replica, jobs: list[Job], ids: set[str], most_turns: int, *, lock: bool
    ) -> _Asked:
        store, turn = await self._connected(), replica.kernel.turn
        keys = [each for job in jobs for each in job.keys]
        unknown = turn.not_open(ids | self._watches.to_check)
        expected = turn.expect(each for job in jobs for each in job.requests)
        started = monotonic()
        reading = await store.read(replica.head, most_turns, keys, unknown, expected, lock=lock)
        self._note_stall(started)
        return reading, expected

    def _ids_in(self, jobs: list[Job]) -> set[str]:
        return {each for job in jobs for each in job.ids} | self._watches.to_check

    async def _recall(self, replica: Replica, jobs: list[Job], ids: set[str]) -> None:
        """What the first read could not know to bring, and few commands need."""
        store, turn = await self._connected(), replica.kernel.turn
        if relatives := turn.relatives_to_recall(ids):
            replica.recall((await store.read(ids=relatives)).named)
        named = {each for job in jobs for each in job.plans}
        keys = [each for each in named if isinstance(each, tuple)]
        plan_ids = turn.plans_to_recall({each for each in named if isinstance(each, str)}, ids)
        if keys or plan_ids:
            replica.recall_plans(await store.read_plans(keys, list(plan_ids)))

    async def _rebuild(self, store: Store) -> Replica:
        replica = self.replica = await Replica.build(
            store, self._keyring, self.faults, self._watches.by_admission
        )
        replica.end_turn()
        self._watches.to_check.update(self._watches.by_admission)
        return replica

    def _catch_up(self, replica: Replica, reading: Reading, expected: Sequence[str] = ()) -> None:
        self.is_contested = reading.head.turn != replica.head.turn
        replica.end_turn()
        replica.catch_up(reading, expected)
        watched = self._watches.by_admission
        if watched:
            self._watches.to_check.update(
                each.id for each in reading.changed if each.id in watched and each.state != "QUEUED"
            )

    def _note_stall(self, started: float) -> None:
        if monotonic() - started > _STALL_SECONDS and self.away_since is None:
            self.away_since = started

    def _is_turn_due(self, replica: Replica, reading: Reading) -> bool:
        kernel = replica.kernel
        return not kernel.turn.can_only_read() or self.is_due(reading) or self._watches.may_fire(kernel)

    def is_due(self, reading: Reading) -> bool:
        """Whether the head alone shows that something calls for a turn."""
        head = reading.head
        return (
            head.due_at <= reading.clock
            or head.revision != reading.revision
            or not reading.server_started_at <= head.written_at <= reading.clock + CLOCK_STEP_MS
            or self.away_since is not None
            or bool(self.faults.unannounced)
        )

    async def _pass_time(self, replica: Replica, reading: Reading) -> Head:
        kernel, turn, head = replica.kernel, replica.kernel.turn, reading.head
        if moved_ms := turn.follow_clock(reading.clock):
            logger.error("The database's clock went back by %d ms; moving the open timers.", moved_ms)
            head = head._replace(epoch=str(uuid.uuid4()))
        if reading.server_started_at > head.written_at:
            turn.forgive_outage(head.written_at)
        elif self.away_since is not None:
            away_ms = int((monotonic() - self.away_since) * 1000)
            turn.forgive_outage(max(head.written_at, kernel.now - away_ms))
        for culprit in self.faults.unannounced:
            turn.announce(culprit)
        await replica.count_new_limits()
        turn.pass_time(kernel.now)
        return head

    def _run(self, replica: Replica, jobs: list[Job]) -> int:
        journal, now = replica.kernel.turn.journal, replica.kernel.now
        replica.expect_operations(sum([job.size for job in jobs]))
        for index, job in enumerate(jobs):
            if journal.is_full:
                return index
            if job.future.done():  # Its caller has gone, or has been told to ask again.
                continue
            replica.write_ahead()
            try:
                if job.key and not job.key.is_valid(now):
                    raise unauthenticated()
                job.result = job.run(replica)
            except Problem as problem:
                job.result = problem
            except DATABASE_ERRORS:
                raise
            except Exception as error:
                raise BrokenJobError(job) from error
        return len(jobs)

    def _write(self, store: Store, replica: Replica, head: Head, reading: Reading) -> bool:
        """Gives whether there was anything to write."""
        kernel = replica.kernel
        journal, due_at = kernel.turn.journal, kernel.turn.next_due_at()
        if not (journal.has_changes or journal.cells or due_at < head.due_at or self.is_due(reading)):
            replica.end_turn()
            return False
        head = Head(head.epoch, head.turn + 1, journal.number, kernel.catalog.revision, kernel.now, due_at)
        self.is_writing, self.moved_other_waiters = True, journal.has_moved_waiters
        store.write(head, journal, kernel.now)
        replica.head = head
        replica.end_turn(is_stored=True)
        return True

    def _answer(self, jobs: list[Job]) -> None:
        for job in jobs:
            job.answer(job.result)
