"""Sends operations through `/batch`. Those that arrive while it is busy share the next request.

An operation is repeated, byte for byte, until it is answered or withdrawn. Giving up is its owner's choice.
"""

import asyncio
from collections import deque
from collections.abc import Callable, Coroutine
from typing import Any

from capacity_client.answers import Admission
from capacity_client.errors import ApiError
from capacity_client.link import RETRIED_STATUSES, Link, NoAnswer, unexpected_reply
from capacity_client.wire import Json

Spawn = Callable[[Coroutine[Any, Any, None]], asyncio.Task[None]]

_LANES = 2
_MAX_OPERATIONS = 250
"""A quarter of what the service takes, so that a renewal never waits long behind a flood."""
_MAX_BYTES = 900_000
_WORTH_A_REQUEST = 16


class Operation:
    """`delivered` says whether the service may have seen it. A withdrawn one is not sent again."""

    def __init__(self, body: bytes, line: "deque[Operation]") -> None:
        self.body = body
        self.line = line
        self.delivered = False
        self.withdrawn = False
        self._result: Json | ApiError | None = None
        self._arrival: asyncio.Future[None] | None = None

    async def answer(self) -> Admission:
        """Cancelling this leaves the operation under way, and it can be awaited again."""
        while self._result is None:
            self._arrival = asyncio.get_running_loop().create_future()
            await self._arrival
        if isinstance(self._result, ApiError):
            raise self._result
        return Admission(self._result)

    async def answer_or_withdraw(self) -> Admission:
        try:
            return await self.answer()
        finally:
            self.withdrawn = True

    def resolve(self, result: Json | ApiError) -> None:
        self._result = result
        if self._arrival and not self._arrival.done():
            self._arrival.set_result(None)


class Batcher:
    def __init__(self, link: Link, spawn: Spawn) -> None:
        self._link = link
        self._spawn = spawn
        self._follow_ups: deque[Operation] = deque()
        self._requests: deque[Operation] = deque()
        self._lanes = 0
        self._lane_starting = False

    def ask(self, body: bytes) -> Operation:
        return self._add(body, self._requests)

    async def follow_up(self, body: bytes) -> Admission:
        """Goes ahead of new requests: it keeps a lease alive or frees capacity."""
        return await self._add(body, self._follow_ups).answer_or_withdraw()

    def _add(self, body: bytes, line: deque[Operation]) -> Operation:
        operation = Operation(body, line)
        line.append(operation)
        self._start_lane()
        return operation

    def _start_lane(self) -> None:
        if self._lanes < _LANES and not self._lane_starting:
            self._lanes += 1
            self._lane_starting = True
            self._spawn(self._run_lane())

    async def _run_lane(self) -> None:
        self._lane_starting = False
        try:
            while batch := self._take():
                if self._follow_ups or self._requests:
                    self._start_lane()
                await self._send(batch)
        finally:
            self._lanes -= 1

    def _take(self) -> list[Operation]:
        batch: list[Operation] = []
        size, most = 0, _MAX_OPERATIONS
        if self._lanes < _LANES:
            # Half is left for the other lane: the service then works on one while we prepare the other.
            most = min(most, max(_WORTH_A_REQUEST, (len(self._follow_ups) + len(self._requests) + 1) // 2))
        for line in (self._follow_ups, self._requests):
            while line and len(batch) < most:
                if batch and size + len(line[0].body) > _MAX_BYTES:
                    return batch
                operation = line.popleft()
                if not operation.withdrawn:
                    batch.append(operation)
                    size += len(operation.body)
        return batch

    async def _send(self, batch: list[Operation]) -> None:
        unseen = [operation for operation in batch if not operation.delivered]
        for operation in unseen:
            operation.delivered = True
        try:
            results = await self._post(batch)
        except NoAnswer as failure:
            for operation in unseen:
                operation.delivered = failure.delivered
            await self._retry(batch, failure)
        except ApiError as error:
            await self._refused(batch, error)
        else:
            await self._hand_out(batch, results)

    async def _post(self, batch: list[Operation]) -> list[Json]:
        body = b'{"operations":[%b]}' % b",".join(operation.body for operation in batch)
        results: list[Json] = (await self._link.attempt("batch", body)).get("results", [])
        if len(results) != len(batch):
            raise unexpected_reply()
        return results

    async def _hand_out(self, batch: list[Operation], results: list[Json]) -> None:
        unanswered = []
        for operation, result in zip(batch, results, strict=True):
            if "decision" in result:
                operation.resolve(result)
            elif result["status"] in RETRIED_STATUSES:
                unanswered.append(operation)
            else:
                operation.resolve(ApiError(result))
        if len(unanswered) < len(batch):
            self._link.note_answer()
        if unanswered:
            await self._retry(unanswered, NoAnswer("the service could not decide"))

    async def _retry(self, batch: list[Operation], failure: NoAnswer) -> None:
        await self._link.back_off(failure)
        for operation in reversed(batch):
            operation.line.appendleft(operation)

    async def _refused(self, batch: list[Operation], error: ApiError) -> None:
        """One operation can spoil a whole body; halving finds it, so that it fails alone."""
        if len(batch) > 1 and error.status in (400, 413, 500):
            middle = len(batch) // 2
            await self._send(batch[:middle])
            await self._send(batch[middle:])
        else:
            for operation in batch:
                operation.resolve(ApiError(error.args[0]))
