"""The gateway as a caller of the kernel: it asks, waits, renews and reports, in this process's turns."""

import asyncio
import logging
from collections.abc import Callable, Sequence
from functools import partial
from http import HTTPStatus
from typing import Any, TypeVar

from msgspec.structs import replace

from apps.admission.storage.ids import new_id
from apps.admission.turn.jobs import Job
from apps.admission.turn.keyring import Key
from apps.admission.turn.replica import Replica
from apps.admission.turn.watches import Watch
from apps.gateway.call import Call
from apps.kernel.kernel import Kernel
from apps.kernel.model.answers import Answer
from apps.kernel.model.catalog import Catalog
from apps.kernel.model.problems import Problem
from apps.kernel.model.requests import AdmissionRequest, Report

logger = logging.getLogger(__name__)

_Result = TypeVar("_Result")

LEASE_MS = 30_000
"""How long the slots of a gateway that has died stay taken. It renews when a third has passed."""
_AGAIN_AFTER_SECONDS = 0.5
_MOST_TRIES = 7200

unsettled: set["asyncio.Future[None]"] = set()
"""Reports that are not yet on disk."""


async def look(call: Call, view: Callable[[Catalog], _Result]) -> _Result:
    """At the configuration as it stands, and only if the key is still good."""
    job = Job(lambda replica: view(replica.kernel.catalog), call.key, only_reads=True)
    result: _Result = await call.runner.submit(job)
    return result


class _Begun(Key):
    """A key that outlives its revocation, so that what it began is charged. Its jobs keep their place in
    the tenant's line, so a caller's next call finds the last one settled."""

    __slots__ = ()

    def __init__(self, key: Key) -> None:
        self.caller = replace(key.caller, is_gateway=True)

    def is_valid(self, now: int) -> bool:
        return True


class Lease:
    """One admission. Whatever becomes of `take`, call `end` or `withdraw`. Only the first counts."""

    def __init__(self, call: Call) -> None:
        self.id = ""
        self.settled: asyncio.Future[None] | None = None
        self._call = call
        self._runner = call.runner
        self._key = _Begun(call.key)
        self._watch: Watch | None = None
        self._renewal: asyncio.TimerHandle | None = None
        self._is_ended = False

    async def take(
        self,
        tenant: str,
        ask: Callable[[Catalog], AdmissionRequest],
        named_ids: Sequence[str],
        also: set[str],
    ) -> Answer:
        """Gives the last answer, once it is on disk. A limited key reaches the resources in `also` too."""

        def admit(replica: Replica) -> Answer:
            self._stop_watching()
            request, caller = ask(replica.kernel.catalog), replace(self._call.key.caller, is_gateway=True)
            if also and caller.resources is not None:
                caller = replace(caller, resources=caller.resources | also)
            answer = replica.kernel.admit(caller, tenant, request, new_id(replica.kernel.now))
            self.id = answer.admission_id or ""
            return self._watched(answer)

        def collect(replica: Replica) -> Answer:
            self._stop_watching()
            return self._watched(replica.kernel.collect(self._key.caller, self.id))

        answer: Answer = await self._runner.submit(Job(admit, self._call.key, named_ids))
        while answer.decision == "QUEUE":
            assert self._watch
            left = await self._watch.future
            answer = left[0] if left else await self._runner.submit(Job(collect, self._call.key, [self.id]))
        if answer.decision == "ADMIT":
            self._renewal = self._runner.loop.call_later(LEASE_MS / 3000, self._renew)
        else:
            self._is_ended = True
        return answer

    def end(self, report: Report) -> None:
        self._end(lambda kernel: kernel.complete(self._key.caller, self.id, report))

    def leave_running(self, job_id: str) -> None:
        """The provider goes on with it: its slots are freed, and its money held until `finish_job`."""
        self._end(lambda kernel: kernel.renew(self._key.caller, self.id, None, job_id))

    def finish_job(self, admission_id: str, report: Report) -> None:
        """In place of `take`. Reading a result again changes nothing."""
        self.id = admission_id
        self.end(report)

    def withdraw(self) -> None:
        """Nothing was sent: it leaves the queue, or is refunded."""
        self._end(lambda kernel: kernel.cancel(self._key.caller, self.id, "The gateway sent nothing."))

    def _watched(self, answer: Answer) -> Answer:
        if answer.decision == "QUEUE" and not self._is_ended:
            self._watch = Watch(self._call.key)
            self._runner.watches.add(self._watch, [self.id])
        return answer

    def _stop_watching(self) -> None:
        if self._watch:
            self._runner.watches.end([self._watch])
            self._watch = None

    def _renew(self) -> None:
        job = Job(lambda replica: replica.kernel.renew(self._key.caller, self.id, None), self._key, [self.id])
        self._runner.submit(job).add_done_callback(self._renewed)
        self._renewal = self._runner.loop.call_later(LEASE_MS / 3000, self._renew)

    def _renewed(self, done: "asyncio.Future[Any]") -> None:
        """The slots of a lease that has ended are someone else's, so its call must stop."""
        problem = done.exception()
        if isinstance(problem, Problem) and problem.status == HTTPStatus.CONFLICT and not self._is_ended:
            self._call.cut(Problem(504, "LEASE_EXPIRED", "The call's lease was ended, so it was stopped."))

    def _end(self, command: Callable[[Kernel], Answer]) -> None:
        """Waits for nothing, so it works in a task that is being cancelled."""
        if self._is_ended:
            return
        self._is_ended = True
        self._stop_watching()
        if self._renewal:
            self._renewal.cancel()
        self.settled = self._runner.loop.create_future()
        unsettled.add(self.settled)
        self._submit(command, _MOST_TRIES)

    def _submit(self, command: Callable[[Kernel], Answer], tries: int) -> None:
        # The turn that asks may be under way, and have yet to make the id.
        job = Job(
            lambda replica: self.id and command(replica.kernel), self._key, [self.id] if self.id else ()
        )
        self._runner.submit(job).add_done_callback(partial(self._answered, command, tries))

    def _answered(self, command: Callable[[Kernel], Answer], tries: int, done: "asyncio.Future[Any]") -> None:
        problem = done.exception()
        if isinstance(problem, Problem) and problem.status == HTTPStatus.SERVICE_UNAVAILABLE and tries:
            self._runner.loop.call_later(_AGAIN_AFTER_SECONDS, self._submit, command, tries - 1)
            return
        if problem and self._renewal:
            logger.error("A call's report was refused: %s", problem, extra={"admissionIds": [self.id]})
        assert self.settled
        unsettled.discard(self.settled)
        self.settled.set_result(None)
