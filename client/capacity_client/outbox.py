"""Bookings that wait for the service to come back. Each is a file until it has been accepted.

Every client with the same address and key sends what it finds there, so they outlive their process. Each
has an idempotency key, so two clients that send one book it once.
"""

import asyncio
import hashlib
import logging
import os
import secrets
from collections import deque
from contextlib import suppress
from pathlib import Path

from platformdirs import user_state_path

from capacity_client.batcher import Spawn
from capacity_client.errors import ApiError, Unreachable
from capacity_client.link import Link, Settings
from capacity_client.wire import Json, encode

logger = logging.getLogger("capacity_client")

_NO_FOLDER = (OSError, RuntimeError)
"""The second is for an account with no home."""


class Outbox:
    def __init__(self, settings: Settings, link: Link, spawn: Spawn) -> None:
        self.sending: asyncio.Task[None] | None = None
        self._name = hashlib.sha256(repr((settings.url, settings.headers)).encode()).hexdigest()[:32]
        self._link = link
        self._spawn = spawn
        self._pending: deque[tuple[Path | None, bytes]] = deque()

    @property
    def is_busy(self) -> bool:
        return bool(self._pending)

    def take_up(self) -> None:
        """Sends what earlier processes left."""
        with suppress(*_NO_FOLDER):
            for path in self._folder().glob("*.json"):
                with suppress(FileNotFoundError):
                    self._enqueue(path, path.read_bytes())

    def add(self, booking: Json) -> None:
        path, body = None, encode(booking)
        try:
            path = self._store(body)
        except _NO_FOLDER as error:
            logger.error("Cannot store a booking (%s), so only this process has it: %s", error, body.decode())
        self._enqueue(path, body)

    def _folder(self) -> Path:
        return user_state_path("capacity-client") / self._name

    def _store(self, body: bytes) -> Path:
        draft = self._folder() / f"{secrets.token_hex(16)}.part"
        draft.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with draft.open("wb") as file:
            file.write(body)
            file.flush()
            os.fsync(file.fileno())
        return draft.rename(draft.with_suffix(".json"))

    def _enqueue(self, path: Path | None, body: bytes) -> None:
        self._pending.append((path, body))
        if len(self._pending) == 1:
            self.sending = self._spawn(self._send_all())

    async def _send_all(self) -> None:
        try:
            while self._pending:
                with suppress(Unreachable):
                    await self._send(*self._pending[0])
                    self._pending.popleft()
        finally:
            if stored := [path for path, _ in self._pending if path]:
                logger.warning("Bookings left in %s for the next client: %d.", stored[0].parent, len(stored))

    async def _send(self, path: Path | None, body: bytes) -> None:
        try:
            await self._link.call("usage", body)
        except ApiError as error:
            # Its file stays. A later client tries again, when the configuration may have been put right.
            self._link.note_answer()
            logger.error("The booking %s was refused: %s", path or body.decode(), error)
        else:
            if path:
                with suppress(OSError):
                    path.unlink()
