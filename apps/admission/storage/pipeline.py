"""A PostgreSQL connection on which statements are sent without waiting, and answered together.

It is libpq's pipeline mode. A cursor can only send from a coroutine, and costs more than a small turn does.
"""

import asyncio
import os
import select
import socket
from collections.abc import Iterator
from typing import Any, Self

import psycopg
from django.db import connections
from psycopg.pq import ConnStatus, DiagnosticField, ExecStatus, TransactionStatus
from psycopg.pq.abc import PGresult

# A server that vanishes without a word is noticed in seconds, not hours.
_LIVENESS = {"keepalives_idle": 5, "keepalives_interval": 2, "tcp_user_timeout": 15_000}
_LONGEST_HOLD_UP_MS = 4000


def connection_options(application_name: str) -> dict[str, Any]:
    database = connections.settings["default"]
    return {
        **_LIVENESS,
        **{name: value for name, value in database["OPTIONS"].items() if name != "pool"},
        **{name.lower(): database[name] for name in ("USER", "PASSWORD", "HOST", "PORT") if database[name]},
        "dbname": database["NAME"],
        "application_name": application_name,
        "client_encoding": "UTF8",
    }


class Pipeline:
    def __init__(self, connection: psycopg.AsyncConnection[Any], backend_pid: int) -> None:
        self.backend_pid = backend_pid
        self._connection = connection
        self._wire = connection.pgconn
        self._wire.enter_pipeline_mode()
        self._loop = asyncio.get_running_loop()
        self._watched = socket.socket(fileno=os.dup(self._wire.socket))
        """libpq closes its own when the connection breaks, and the loop must not be left watching that."""
        self._ready: asyncio.Future[None] = self._loop.create_future()
        self._is_listening = False

    @classmethod
    async def connect(cls, application_name: str, set_up: bytes) -> Self:
        options = connection_options(application_name)
        connection = await psycopg.AsyncConnection.connect(autocommit=True, prepare_threshold=None, **options)
        try:
            await connection.execute(set_up)
            # The number that libpq has is made up by a pooler, if there is one.
            [(backend_pid,)] = await (await connection.execute("SELECT pg_backend_pid()")).fetchall()
        except BaseException:
            await connection.close()
            raise
        return cls(connection, backend_pid)

    async def close(self) -> None:
        if self._is_listening:
            self._is_listening = False
            self._loop.remove_reader(self._watched)
        self._watched.close()
        await self._connection.close()

    @property
    def is_in_transaction(self) -> bool:
        return self._wire.transaction_status != TransactionStatus.IDLE

    def send(self, *commands: bytes) -> None:
        for command in commands:
            self._wire.send_query_params(command, None)

    def call(self, prepared: bytes, *arguments: bytes) -> None:
        self._wire.send_query_prepared(prepared, list(arguments))  # psycopg 3.2 takes no tuple

    def push(self) -> None:
        """Let the server start on what has been sent, as far as the socket takes it at once."""
        self._wire.flush()

    async def finish(self) -> list[bytes | None]:
        """Waits for all that was sent. Gives the last statement's row, or raises the first error."""
        loop, results = self._loop, list[PGresult]()
        for is_writing in self._exchange(results):
            ready = self._ready = loop.create_future()
            if is_writing:
                loop.add_writer(self._watched, _wake, ready)
            elif not self._is_listening:
                loop.add_reader(self._watched, self._hear)
                self._is_listening = True
            try:
                await ready
            finally:
                if is_writing:
                    loop.remove_writer(self._watched)
        return _last_row(results)

    def finish_now(self) -> list[bytes | None]:
        """The same in the middle of a decision, which cannot wait on the loop and so holds it up."""
        results, poll = list[PGresult](), select.poll()
        for is_writing in self._exchange(results):
            poll.register(self._wire.socket, select.POLLOUT if is_writing else select.POLLIN)
            if not poll.poll(_LONGEST_HOLD_UP_MS):
                raise psycopg.OperationalError("The database did not answer in time.")
        return _last_row(results)

    def _exchange(self, results: list[PGresult]) -> Iterator[bool]:
        """Yields whenever the socket must be waited for: whether that is to write to it."""
        wire = self._wire
        wire.pipeline_sync()
        while wire.flush():
            yield True
            wire.consume_input()
        while not results or results[-1].status != ExecStatus.PIPELINE_SYNC:
            if wire.is_busy():
                yield False
                wire.consume_input()
            elif result := wire.get_result():
                results.append(result)
            elif wire.status == ConnStatus.BAD:
                raise psycopg.OperationalError(wire.get_error_message())

    def _hear(self) -> None:
        """The loop goes on listening between round trips, unless the server speaks unasked."""
        if self._ready.done():
            self._is_listening = False
            self._loop.remove_reader(self._watched)
        else:
            self._ready.set_result(None)


def _last_row(results: list[PGresult]) -> list[bytes | None]:
    for result in results:
        if result.status == ExecStatus.FATAL_ERROR:
            raise _error_in(result)
    last = results[-2]
    return [last.get_value(0, column) for column in range(last.nfields)] if last.ntuples else []


def _wake(ready: "asyncio.Future[None]") -> None:
    if not ready.done():
        ready.set_result(None)


def _error_in(result: PGresult) -> psycopg.Error:
    state = result.error_field(DiagnosticField.SQLSTATE)
    try:
        kind = psycopg.errors.lookup((state or b"").decode())
    except KeyError:
        kind = psycopg.OperationalError
    return kind(result.get_error_message())
