"""The API keys that this process has seen. They are read again whenever the revision moves."""

import asyncio
from time import monotonic

from apps.admission.storage.orm_thread import OrmThread
from apps.kernel.model.problems import unauthenticated
from apps.kernel.model.requests import Caller
from apps.tenancy import keys

_NOTE_USE_EVERY_SECONDS = 60


class Key:
    __slots__ = ("caller", "calls_per_second", "expires_at", "is_revoked", "noted_at", "only_tenant", "role")

    def __init__(self, access: keys.KeyAccess) -> None:
        self.noted_at = -float(_NOTE_USE_EVERY_SECONDS)
        self.follow(access)

    def follow(self, access: keys.KeyAccess) -> None:
        self.role = access.role
        self.caller = Caller(
            access.actor_id,
            access.tenants,
            access.max_priority,
            access.resources,
            access.capabilities,
            access.name,
            only_reviews=access.role in ("reviewer", "owner"),
            people=access.holders,
            binding=access.binding,
        )
        self.only_tenant = min(access.tenants) if access.tenants and len(access.tenants) == 1 else None
        self.expires_at = access.expires_at_ms
        self.calls_per_second = access.calls_per_second
        self.is_revoked = False

    def is_valid(self, now: int) -> bool:
        return not self.is_revoked and (self.expires_at is None or now < self.expires_at)


class Keyring:
    def __init__(self, orm: OrmThread) -> None:
        self._orm = orm
        self._keys: dict[str, Key] = {}
        self._refreshes = 0
        self._wanted: set[str] = set()
        self._next_look_up: asyncio.Task[None] | None = None
        self._looking_up = asyncio.Lock()

    async def key_for(self, token: str, patience_seconds: float) -> Key:
        """A turn checks the key again, so one revoked a moment ago is still refused."""
        digest = keys.digest(token)
        if digest not in self._keys:
            self._wanted.add(digest)
            self._next_look_up = self._next_look_up or asyncio.create_task(self._look_up())
            await asyncio.wait_for(asyncio.shield(self._next_look_up), patience_seconds)
        if (key := self._keys.get(digest)) is None:
            raise unauthenticated()
        if monotonic() > key.noted_at + _NOTE_USE_EVERY_SECONDS:
            key.noted_at = monotonic()
            self._orm.run_unwatched(lambda: keys.note_use([key.caller.actor]))
        return key

    async def _look_up(self) -> None:
        """One query for all who wait, so that a flood of wrong keys does not keep the thread from turns."""
        async with self._looking_up:
            wanted, self._wanted, self._next_look_up = self._wanted, set(), None
            refreshes = None
            while refreshes != self._refreshes:  # One may have been revoked behind a refresh's back.
                refreshes = self._refreshes
                found = await self._orm.run(lambda: keys.find(wanted))
            for digest, access in found.items():
                self._keys.setdefault(digest, Key(access))

    async def refresh(self) -> None:
        self._refreshes += 1
        digests = list(self._keys)
        found = await self._orm.run(lambda: keys.find(digests)) if digests else {}
        for digest in digests:
            if digest in found:
                self._keys[digest].follow(found[digest])
            else:
                self._keys.pop(digest).is_revoked = True
