"""The transaction of a turn, and the lock that it holds."""

import asyncio
from time import monotonic

import psycopg

from apps.admission.storage import statements
from apps.admission.storage.heartbeat import Heartbeat
from apps.admission.storage.pipeline import Pipeline, Row

_LONGEST_LOCK_WAIT_SECONDS = 4 * statements.FROZEN_AFTER_SECONDS


class Transaction:
    def __init__(self, pipeline: Pipeline) -> None:
        self.is_open = False
        """Until its end has been sent. The next may then be sent behind it."""
        self._commit: asyncio.Future[Row]
        self._pipeline = pipeline
        self._heartbeat = Heartbeat(pipeline.backend_pid)

    async def begin(self, *then: bytes) -> Row:
        """`then` is a statement and its arguments, for the same round trip."""
        pipeline, give_up_at = self._pipeline, monotonic() + _LONGEST_LOCK_WAIT_SECONDS
        while True:
            self.is_open = True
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
                await self.roll_back()
                pipeline.call(b"end_frozen_holder")
                await pipeline.finish()

    def send_commit(self) -> None:
        self.is_open = False
        self._pipeline.send(b"COMMIT")
        self._commit = self._pipeline.finish()

    async def committed(self) -> None:
        await self._commit
        self._heartbeat.locked_at = None

    async def roll_back(self) -> None:
        self._heartbeat.locked_at = None
        if self.is_open:
            self.is_open = False
            self._pipeline.send(b"ROLLBACK")
            await self._pipeline.finish()

    def abandon(self) -> None:
        self._heartbeat.end()
