"""A worker's claims, on the client's thread: as many steps as it has room for, until it is to stop.

A claim is never abandoned, since the service may be answering it at that moment, and nobody would then
hold what it took. So its wait is short, and one with no reply is repeated with the same key.
"""

import asyncio
import secrets
from collections.abc import Callable
from contextlib import suppress

from capacity_client import plan_calls
from capacity_client.answers import Admission
from capacity_client.engine import Engine
from capacity_client.errors import ClientClosed, Unreachable
from capacity_client.hold import logger
from capacity_client.link import Link, NoAnswer, Settings
from capacity_client.request import Options, Request
from capacity_client.step import Claimed
from capacity_client.wire import Json, encode

_WAIT_S = 1
_HAND_BACK_S = 2
_MOST_AT_ONCE = 1000
_ENDED = ("COMPLETED", "FAILED", "CANCELLED", "DEFERRED", "REJECTED")


class Claiming:
    def __init__(self, settings: Settings, fields: Json, concurrency: int) -> None:
        self.is_stopping = False
        """Set from any thread, or from a signal handler."""
        self._settings = settings
        self._request = Request({"lease_ms": fields.get("leaseMs")}, Options(None, None, None))
        self._fields: Json = fields | {"leaseMs": self._request.lease_ms}
        self._concurrency = concurrency
        self._held: set[Claimed] = set()
        self._room_made = asyncio.Event()
        self._was_answered = False

    async def run(self, deliver: Callable[[Claimed], object], engine: Engine) -> None:
        # A connection of its own: the waits of many workers must not hold up renewals.
        link = Link(self._settings, lambda: None)
        try:
            while self._goes_on(engine):
                if len(self._held) >= self._concurrency:
                    await self._wait_for_room()
                elif taken := [self._hold(engine, each) for each in await self._claim(engine, link)]:
                    if self._goes_on(engine):
                        for claimed in taken:
                            deliver(claimed)
                elif self._goes_on(engine) and await self._has_plan_ended(engine):
                    break
        finally:
            await self._hand_back()
            await link.close()

    def _goes_on(self, engine: Engine) -> bool:
        try:
            engine.accept(lambda: None)
        except ClientClosed:
            self.is_stopping = True
        return not self.is_stopping

    async def _wait_for_room(self) -> None:
        self._room_made.clear()
        with suppress(TimeoutError):
            await asyncio.wait_for(self._room_made.wait(), _WAIT_S)

    async def _claim(self, engine: Engine, link: Link) -> list[Admission]:
        """Once the service has answered, an outage of any length is borne."""
        room = min(self._concurrency - len(self._held), _MOST_AT_ONCE)
        claim = self._fields | {"max": room, "idempotencyKey": secrets.token_urlsafe(16)}
        may_have_taken = False
        while self._goes_on(engine) or (may_have_taken and link.down_for_s() < link.retry_for_s):
            wait_s = 0 if self.is_stopping else _WAIT_S
            try:
                answer = await link.attempt("claims", encode(claim | {"waitMs": wait_s * 1000}), wait_s)
            except NoAnswer as failure:
                may_have_taken |= failure.delivered
                if not link.down_for_s():
                    logger.warning("A claim got no answer (%s), and will be repeated.", failure)
                await link.back_off(failure)
                if not self._was_answered and link.down_for_s() >= link.retry_for_s:
                    raise link.unreachable() from failure
            else:
                link.note_answer()
                self._was_answered = True
                return [Admission(each) for each in answer["admissions"]]
        return []

    def _hold(self, engine: Engine, admission: Admission) -> Claimed:
        def make_room(_: object) -> None:
            self._held.discard(claimed)
            self._room_made.set()

        claimed = Claimed(engine, self._request, admission)
        self._held.add(claimed)
        claimed.settled.add_done_callback(make_room)
        return claimed

    async def _has_plan_ended(self, engine: Engine) -> bool:
        if "planId" in self._fields:
            with suppress(Unreachable):
                return (await plan_calls.plan(self._fields["planId"])(engine)).state in _ENDED
        return False

    async def _hand_back(self) -> None:
        for claimed in self._held:
            claimed.hand_back()
        if reports := [claimed.settling for claimed in self._held if claimed.settling]:
            await asyncio.wait(reports, timeout=_HAND_BACK_S)
