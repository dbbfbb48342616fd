"""Watches any number of queued admissions through a few `/waits` calls.

A long poll cannot take on more ids, and dropping it would drop its connection. So when every long
poll is out, one short poll goes round the newcomers until a long one returns and takes them over.
"""

import asyncio
from itertools import islice

from capacity_client.answers import Admission
from capacity_client.batcher import Spawn
from capacity_client.errors import ApiError
from capacity_client.link import Link, NoAnswer
from capacity_client.wire import encode

_LONG_POLLS = 5
_LONG_MS, _SHORT_MS = 5000, 20
_MAX_IDS = 1000


class Waits:
    def __init__(self, link: Link, spawn: Spawn) -> None:
        self._link = link
        self._spawn = spawn
        self._waiters: dict[str, list[asyncio.Future[Admission]]] = {}
        self._uncovered: dict[str, None] = {}
        """The ids in no long poll, in the order in which they get their turn."""
        self._long_polls = 0
        self._short_poll = False
        self._dispatch_due = False

    async def until_decided(self, admission_id: str) -> Admission:
        """Returns once the admission has left the queue; a grant is collected by then."""
        waiter: asyncio.Future[Admission] = asyncio.get_running_loop().create_future()
        waiters = self._waiters.setdefault(admission_id, [])
        waiters.append(waiter)
        self._uncovered[admission_id] = None
        self._dispatch_soon()
        try:
            return await waiter
        finally:
            waiters.remove(waiter)
            if not waiters:
                del self._waiters[admission_id]
                self._uncovered.pop(admission_id, None)

    def _dispatch_soon(self) -> None:
        if not self._dispatch_due:
            self._dispatch_due = True
            asyncio.get_running_loop().call_soon(self._dispatch)

    def _dispatch(self) -> None:
        self._dispatch_due = False
        while self._uncovered and self._long_polls < _LONG_POLLS:
            self._long_polls += 1
            self._spawn(self._poll_long(self._take()))
        if self._uncovered and not self._short_poll:
            self._short_poll = True
            ids = self._take()
            self._put_back(ids)
            self._spawn(self._poll_short(ids))

    def _take(self) -> list[str]:
        ids = list(islice(self._uncovered, _MAX_IDS))
        for admission_id in ids:
            del self._uncovered[admission_id]
        return ids

    def _put_back(self, ids: list[str]) -> None:
        self._uncovered.update(dict.fromkeys(each for each in ids if each in self._waiters))

    async def _poll_long(self, ids: list[str]) -> None:
        await self._poll(ids, _LONG_MS)
        self._long_polls -= 1
        self._put_back(ids)
        self._dispatch_soon()

    async def _poll_short(self, ids: list[str]) -> None:
        await self._poll(ids, _SHORT_MS)
        self._short_poll = False
        self._dispatch_soon()

    async def _poll(self, ids: list[str], wait_ms: int) -> None:
        body = encode({"admissionIds": ids, "waitMs": wait_ms})
        try:
            answer = await self._link.attempt("waits", body, wait_ms / 1000)
        except NoAnswer as failure:
            await self._link.back_off(failure)
        except ApiError as error:
            for admission_id in ids:
                for waiter in self._still_waiting(admission_id):
                    waiter.set_exception(ApiError(error.args[0]))
        else:
            self._link.note_answer()
            for raw in answer["admissions"]:
                if raw["decision"] != "QUEUE":
                    for waiter in self._still_waiting(raw["admissionId"]):
                        waiter.set_result(Admission(raw))

    def _still_waiting(self, admission_id: str) -> list[asyncio.Future[Admission]]:
        return [waiter for waiter in self._waiters.get(admission_id, ()) if not waiter.done()]
