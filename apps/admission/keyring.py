"""The API keys that this process has seen. They are read again whenever the revision moves."""

from time import monotonic

from apps.admission.orm_thread import OrmThread
from apps.kernel.problems import unauthenticated
from apps.kernel.requests import Caller
from apps.tenancy import keys

_NOTE_USE_EVERY_SECONDS = 60


class Key:
    __slots__ = ("caller", "expires_at", "is_revoked", "noted_at", "open_calls", "role")

    def __init__(self, access: keys.KeyAccess) -> None:
        self.open_calls = 0
        self.noted_at = -float(_NOTE_USE_EVERY_SECONDS)
        self.follow(access)

    def follow(self, access: keys.KeyAccess) -> None:
        self.role = access.role
        self.caller = Caller(
            access.actor_id, access.tenants, access.max_priority, access.resources, access.capabilities
        )
        self.expires_at = access.expires_at_ms
        self.is_revoked = False

    def is_valid(self, now: int) -> bool:
        return not self.is_revoked and (self.expires_at is None or now < self.expires_at)


class Keyring:
    def __init__(self, orm: OrmThread) -> None:
        self._orm = orm
        self._keys: dict[str, Key] = {}
        self._refreshes = 0

    async def key_for(self, token: str) -> Key:
        """A turn checks the key again, so one revoked a moment ago is still refused."""
        digest = keys.digest(token)
        while digest not in self._keys:
            refreshes = self._refreshes
            found = await self._orm.run(lambda: keys.find([digest]))
            if not found:
                raise unauthenticated()
            if refreshes == self._refreshes:  # Otherwise it may have been revoked behind the refresh's back.
                self._keys.setdefault(digest, Key(found[digest]))
        key = self._keys[digest]
        if monotonic() > key.noted_at + _NOTE_USE_EVERY_SECONDS:
            key.noted_at = monotonic()
            self._orm.run_unwatched(lambda: keys.note_use([key.caller.actor]))
        return key

    async def refresh(self) -> None:
        self._refreshes += 1
        digests = list(self._keys)
        found = await self._orm.run(lambda: keys.find(digests)) if digests else {}
        for digest in digests:
            if digest in found:
                self._keys[digest].follow(found[digest])
            else:
                self._keys.pop(digest).is_revoked = True
