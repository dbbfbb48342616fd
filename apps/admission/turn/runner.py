"""One runner a process. Jobs that arrive during a turn share the next one, so one commit serves many."""

import asyncio
import logging
from functools import partial
from time import monotonic
from typing import Any

from apps.admission.storage.orm_thread import OrmThread
from apps.admission.storage.store import DATABASE_ERRORS, Store
from apps.admission.turn.backlog import Backlog
from apps.admission.turn.hints import Hints
from apps.admission.turn.jobs import Job
from apps.admission.turn.keyring import Key, Keyring
from apps.admission.turn.turns import BrokenJobError, Turns
from apps.admission.turn.watches import Watches
from apps.kernel.model.problems import Problem

logger = logging.getLogger(__name__)

LONGEST_TURN_SECONDS = 15
"""Then its callers get a 503, though it goes on: nothing else would end a wait for a frozen database."""
_LAST_TURNS_SECONDS = 2
_POLL_SECONDS = 0.1
"""How often a process with waiters looks for other processes' turns and edits, in case no hint comes."""
_WATCH_SECONDS = 0.25
_HEAD_START_SECONDS = 0.02
"""The process that holds a waiter should take a due turn first: it hands over a lease, not an offer."""
_RECONNECT_SECONDS = 0.5


def unavailable() -> Problem:
    return Problem(
        503,
        "OUTCOME_UNKNOWN",
        "The database did not answer, so the outcome is unknown. Repeat it with the same idempotency key.",
    )


class Runner:
    """Create it, and use it, on one running event loop."""

    def __init__(self) -> None:
        self.loop = asyncio.get_running_loop()
        self.watches = Watches()
        self.is_stopping = False
        orm = self._orm = OrmThread()
        self._keyring = Keyring(orm)
        self._turns = Turns(partial(Store.connect, orm), self._keyring, self.watches)
        self._hints = Hints(self._look_if_waiting)
        self._jobs = Backlog()
        self._in_turn: list[Job] = []
        self._in_next_turn: list[Job] = []
        """Taken while the last turn commits, so that what they need is read ahead."""
        self._wake = asyncio.Event()
        self._timer: asyncio.TimerHandle | None = None
        self._keeps_time_until = 0.0
        self._task = asyncio.create_task(self._serve())

    def submit(self, job: Job) -> "asyncio.Future[Any]":
        future = job.future = self.loop.create_future()
        self._jobs.add(job)
        self._wake.set()
        self._read_ahead_soon()
        return future

    async def key_for(self, token: str) -> Key:
        try:
            return await self._keyring.key_for(token, LONGEST_TURN_SECONDS)
        except DATABASE_ERRORS as error:
            raise unavailable() from error

    def start_serving(self) -> None:
        """In a web process: build the replica now. Until it started, callers may have had nobody to call."""
        self._turns.away_since = monotonic() - 400 * 24 * 3600
        self._wake.set()

    def keep_time(self, seconds: float) -> None:
        """For that long, take every turn that falls due."""
        self._keeps_time_until = monotonic() + seconds
        self._wake.set()

    def release_waiters(self) -> None:
        """Have every long-poll answer now, and no other begin."""
        self.is_stopping = True
        self.watches.end(self.watches.all())

    def give_up_soon(self) -> None:
        """The process is about to end, so a call that its turn keeps long gets a 503."""
        self.loop.call_later(_LAST_TURNS_SECONDS, self._give_up)

    async def stop(self) -> None:
        self._task.cancel()
        await self._hints.close()
        await asyncio.wait([self._task])
        await self._turns.reset()
        await self._orm.disconnect()

    def _look_if_waiting(self) -> None:
        if self.watches:
            self._wake.set()

    def _read_ahead_soon(self) -> None:
        """Once the calls that came together have all been read."""
        if self._turns.can_read_ahead and self._jobs.is_worth_taking_early:
            self.loop.call_soon(self._read_ahead)

    def _read_ahead(self) -> None:
        if self._turns.can_read_ahead:
            self._in_next_turn = self._jobs.take_half()
            self._turns.read_ahead(self._in_next_turn)

    def _give_up(self) -> None:
        jobs = [*self._in_turn, *self._in_next_turn]
        while jobs or self._jobs:
            for job in jobs:
                job.answer(unavailable())
            jobs = self._jobs.take()

    def _keep_giving_up(self) -> None:
        self._give_up()
        self._overdue = self.loop.call_later(_RECONNECT_SECONDS, self._keep_giving_up)

    async def _serve(self) -> None:
        while True:
            await self._wake.wait()
            self._wake.clear()
            take = self._jobs.take if self._turns.is_contested else self._jobs.take_half
            self._in_turn, self._in_next_turn = self._in_next_turn or take(), []
            self._overdue = self.loop.call_later(LONGEST_TURN_SECONDS, self._keep_giving_up)
            try:
                pause = await self._attempt(self._in_turn)
            finally:
                self._overdue.cancel()
                self._in_turn = []
            if self._timer:
                self._timer.cancel()
            if self._jobs or self._in_next_turn:
                self._wake.set()
            elif pause is not None:
                self._timer = self.loop.call_later(pause, self._wake.set)

    async def _attempt(self, jobs: list[Job]) -> float | None:
        """Gives the seconds until the runner should look again by itself."""
        turns = self._turns
        for is_last_try in (False, True):
            started = monotonic()
            try:
                return await self._step(jobs)
            except BrokenJobError as error:
                logger.exception(
                    "A command failed; the others of its turn go on without it.",
                    extra={"admissionIds": list(error.args[0].ids)},
                )
                error.args[0].answer(Problem(500, "INTERNAL_ERROR", "This call failed, and changed nothing."))
                self._jobs.put_back(jobs)
                await turns.reset()
                return 0
            except Exception as error:
                is_expected = isinstance(error, DATABASE_ERRORS)
                await turns.reset()
                if not (is_expected or turns.is_writing) and turns.faults.blame(error):
                    self._jobs.put_back(jobs)
                    return 0
                # A connection cut while idle is no outage; but after a write was sent, its fate is unknown.
                if is_last_try or turns.is_writing or not is_expected:
                    if turns.away_since is None or not is_expected:
                        logger.warning("A turn failed: %s", error, exc_info=not is_expected)
                    if turns.away_since is None:
                        turns.away_since = started
                    break
        for job in jobs:
            job.answer(unavailable())
        return _RECONNECT_SECONDS

    async def _step(self, jobs: list[Job]) -> float | None:
        turns, watches = self._turns, self.watches
        turns.is_writing = False
        if not jobs and not watches:
            reading = await turns.peek()
            if not turns.is_due(reading):
                until_due = (reading.head.due_at - reading.clock) / 1000 + _HEAD_START_SECONDS
                return min(_WATCH_SECONDS, until_due) if monotonic() < self._keeps_time_until else None
        self._jobs.put_back(await turns.take(jobs, self._jobs.top_up, self._read_ahead_soon))
        if turns.moved_other_waiters:
            self._hints.send()
        replica = turns.replica
        assert replica
        until_due = max(0, replica.head.due_at - replica.kernel.now) / 1000
        if watches:
            self._hints.listen()
            return min(_POLL_SECONDS, until_due)
        if monotonic() < self._keeps_time_until:
            return min(_WATCH_SECONDS, until_due + _HEAD_START_SECONDS)
        return None if until_due else 0
