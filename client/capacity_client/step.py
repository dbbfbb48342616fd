"""One claimed step: what its handler is given, and the hold that keeps its lease and reports it."""

import threading
from concurrent.futures import Future
from contextlib import AbstractContextManager, nullcontext, suppress

from capacity_client import tracing
from capacity_client.answers import Admission
from capacity_client.blame import one_line
from capacity_client.engine import Engine
from capacity_client.errors import ApiError, LeaseLost
from capacity_client.hold import Hold, logger
from capacity_client.lease import Lease
from capacity_client.renewal import Renewal
from capacity_client.request import Request
from capacity_client.wire import Json


class Step(Lease):
    """One step of one item, or of a batch of them, and its lease."""

    def __init__(self, keeper: Renewal) -> None:
        super().__init__(keeper)
        claimed = keeper.admission
        self.plan_id: str = claimed.plan_id
        self.item_id: str = claimed.item_id
        self.item_ids: list[str] = claimed.item_ids
        self.step_id: str = claimed.step_id
        self.attempt: int = claimed.attempt
        self.references: Json = claimed.references or {}
        self._reason = ""
        self._apart: dict[str, Json] = {}
        self._has_begun = False

    def decline(self, reason: str, *, item_id: str | None = None) -> None:
        """Says no to its items, or to one: their later steps are skipped. The reason is kept as one line."""
        if item_id is not None:
            self._set_apart(item_id, "DECLINED", reason)
            return
        self.set_outcome("DECLINED")
        self._reason = one_line(str(reason))

    def fail(self, reason: str, *, item_id: str) -> None:
        """One item of a batch has failed, and is to be retried alone."""
        self._set_apart(item_id, "FAILURE", reason)

    def _set_apart(self, item_id: str, outcome: str, reason: str) -> None:
        self._require_open()
        if item_id not in self.item_ids:
            raise ValueError(f"{item_id!r} is not an item of this step.")
        self._apart[item_id] = {
            "itemId": item_id,
            "outcome": outcome,
            "reason": one_line(str(reason)) or None,
        }

    def __str__(self) -> str:
        return f"step {self.step_id!r} of item {self.item_id!r} in plan {self.plan_id}"

    def _end(self, error: BaseException | None) -> tuple[str, Json]:
        self._cancelled |= not self._has_begun
        op, fields = super()._end(error)
        if self._apart and op == "complete":
            fields = fields | {"items": list(self._apart.values())}
        return op, (fields | {"reason": self._reason} if self._reason and op == "complete" else fields)

    def _has_measured_everything(self) -> bool:
        """A plan tries a step again after a crash, which it knows by the mark of an estimate."""
        return False

    def _may_quote(self) -> bool:
        """A worker is not told whether its step is for a model, and it logs the whole error itself."""
        return False


class Claimed(Hold):
    """Made on the client's thread as the claim is answered, so its lease is kept from then on."""

    def __init__(self, engine: Engine, request: Request, admission: Admission) -> None:
        super().__init__(engine, request, lambda callback, news: None)
        self.asking.latest = admission
        self._renewal = Renewal(request, admission, engine.batcher, engine.spawn, self._note_loss)
        if admission.replayed:
            self._renewal.renew_now()  # The lease may have begun long before this reply.
        self.step = Step(self._renewal)
        self._untaken = threading.Lock()
        self._trace: tracing.Trace | None = None
        self.granted.set_result(self.step)
        self.settled.add_done_callback(self._note_refusal)
        engine.holds.add(self)

    def begin(self) -> bool:
        """From any thread. False if the step has been handed back."""
        self.step._has_begun = self._untaken.acquire(blocking=False)
        return self.step._has_begun

    def traced(self) -> AbstractContextManager[object]:
        """Around its handler."""
        self._trace = tracing.begin(f"capacity.step {self.step.step_id}")
        if self._trace is None:
            return nullcontext()
        self._trace.decided(self.step.admission.raw)
        self._trace.work()
        return self._trace.as_current()

    def finish(self, error: BaseException | None) -> None:
        """From any thread, once the handler has ended."""
        if isinstance(error, Exception):
            logger.error("The handler of %s failed.", self.step, exc_info=error)
        report = self.step._end(error)
        if self._trace:
            self._trace.reported(report[1])
            self._trace.end(None if error is None else type(error).__name__)
        self.engine.tell(lambda: self.end(report))

    def hand_back(self) -> None:
        """Returns the step to its place, unless a handler has begun it."""
        if self._untaken.acquire(blocking=False):
            self.end(self.step._end(None))

    async def _report(self, renewal: Renewal, op: str, fields: Json) -> None:
        if fields.get("outcome") == "DECLINED" and "usage" in fields:
            # Bad usage would end it as UNKNOWN, and a retry might then say yes.
            with suppress(ApiError, TypeError, ValueError):
                body = self.request.follow_up(op, renewal.admission, fields)
                renewal.admission = await self.engine.batcher.follow_up(body)
                return
            logger.error("The usage of %s was refused, so it is charged its estimate.", self.step)
            fields = {key: value for key, value in fields.items() if key != "usage"}
        await super()._report(renewal, op, fields)

    def _note_loss(self, loss: LeaseLost) -> None:
        logger.warning("The lease of %s was lost: %s", self.step, loss.reason)

    def _note_refusal(self, settled: Future[None]) -> None:
        if error := settled.exception():
            logger.error("The report on %s was refused: %s", self.step, error)
