"""A PostgreSQL connection on which statements are sent without waiting, and answered together.

It is libpq's pipeline mode. A cursor can only send from a coroutine, and costs more than a small turn does.
"""

import asyncio
import os
import select
import socket
from collections import deque
from typing import Any, Self, TypeAlias

import psycopg
from django.db import connections
from psycopg.pq import ConnStatus, DiagnosticField, ExecStatus
from psycopg.pq.abc import PGresult

# A server that vanishes without a word is noticed in seconds, not hours.
_LIVENESS = {"keepalives_idle": 5, "keepalives_interval": 2, "tcp_user_timeout": 15_000}
_LONGEST_HOLD_UP_MS = 4000

Row: TypeAlias = list[bytes | None]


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
        self._is_listening = self._is_blocked = False
        self._groups = deque[asyncio.Future[Row]]()
        """Those that have yet to be answered, in order."""
        self._results: list[PGresult] = []
        """Of the first of them."""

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
        self._fail(psycopg.OperationalError("The connection was closed."))
        self._watched.close()
        await self._connection.close()

    def send(self, *commands: bytes) -> None:
        for command in commands:
            self._wire.send_query_params(command, None)

    def call(self, prepared: bytes, *arguments: bytes) -> None:
        self._wire.send_query_prepared(prepared, list(arguments))  # psycopg 3.2 takes no tuple

    def push(self) -> None:
        """Let the server start on what has been sent. What the socket does not take at once goes later."""
        try:
            if (is_blocked := bool(self._wire.flush())) != self._is_blocked:
                self._is_blocked = is_blocked
                if is_blocked:
                    self._loop.add_writer(self._watched, self.push)
                else:
                    self._loop.remove_writer(self._watched)
            self._collect()  # libpq reads while it cannot write.
        except psycopg.Error as error:
            self._fail(error)

    def finish(self) -> "asyncio.Future[Row]":
        """Ends a group of statements. Gives the last one's row, or the first error, which skips the rest."""
        self._wire.pipeline_sync()
        self._groups.append(group := self._loop.create_future())
        if not self._is_listening:
            self._loop.add_reader(self._watched, self._hear)
            self._is_listening = True
        self.push()
        return group

    def finish_now(self) -> Row:
        """The same in the middle of a decision, which cannot wait on the loop and so holds it up."""
        group, poll = self.finish(), select.poll()
        while not group.done():
            poll.register(self._watched, select.POLLIN | select.POLLOUT * self._is_blocked)
            if not poll.poll(_LONGEST_HOLD_UP_MS):
                self._fail(psycopg.OperationalError("The database did not answer in time."))
            else:
                self.push()
                self._hear()
        return group.result()

    def _hear(self) -> None:
        """The loop goes on listening between round trips, unless the server speaks unasked."""
        if not self._groups:
            self._stop_listening()
            return
        try:
            self._wire.consume_input()
            self._collect()
        except psycopg.Error as error:
            self._fail(error)

    def _collect(self) -> None:
        wire = self._wire
        while self._groups and not wire.is_busy():
            if (result := wire.get_result()) is None:
                if wire.status == ConnStatus.BAD:
                    raise psycopg.OperationalError(wire.get_error_message())
            elif result.status == ExecStatus.PIPELINE_SYNC:
                results, self._results = self._results, []
                _answer(self._groups.popleft(), results)
            else:
                self._results.append(result)

    def _fail(self, error: psycopg.Error) -> None:
        """The connection is of no more use."""
        self._stop_listening()
        if self._is_blocked:
            self._is_blocked = False
            self._loop.remove_writer(self._watched)
        while self._groups:
            if not (group := self._groups.popleft()).done():
                group.set_exception(error)

    def _stop_listening(self) -> None:
        if self._is_listening:
            self._is_listening = False
            self._loop.remove_reader(self._watched)


def _answer(group: "asyncio.Future[Row]", results: list[PGresult]) -> None:
    if group.done():
        return
    for result in results:
        if result.status == ExecStatus.FATAL_ERROR:
            group.set_exception(_error_in(result))
            return
    last = results[-1]
    group.set_result([last.get_value(0, column) for column in range(last.nfields)] if last.ntuples else [])


def _error_in(result: PGresult) -> psycopg.Error:
    state = result.error_field(DiagnosticField.SQLSTATE)
    try:
        kind = psycopg.errors.lookup((state or b"").decode())
    except KeyError:
        kind = psycopg.OperationalError
    return kind(result.get_error_message())
