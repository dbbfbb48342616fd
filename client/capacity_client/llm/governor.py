"""Between a provider's calls and our admissions: which resource a model is, and when its lease ends."""

import logging
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Any, Generic, TypeVar

import httpx2

from capacity_client.errors import ApiError, CapacityError, LeaseLost, UnmappedModel
from capacity_client.gate import AsyncGate, Gate
from capacity_client.lease import Lease
from capacity_client.llm.estimates import Estimates
from capacity_client.llm.exchange import Exchange
from capacity_client.mailbox import awaitable
from capacity_client.wire import Json

G = TypeVar("G", Gate, AsyncGate)

logger = logging.getLogger("capacity_client")

_fields: ContextVar[Mapping[str, Any]] = ContextVar("capacity_client.call_fields")
_LONGEST_SETTLING_S = 3
"""The garbage collector can close a stream on any thread, even the one that would send the report."""
_DECIDED_HERE = ("resource", "requirements", "capability", "idempotency_key", "input_tokens", "output_tokens")


@contextmanager
def call_fields(**fields: Any) -> Iterator[None]:
    """Adds arguments of `admit`, such as `user_id`, to the SDK calls made in the block and in its tasks."""
    token = _fields.set({**_fields.get({}), **_checked(fields)})
    try:
        yield
    finally:
        _fields.reset(token)


class Governor(Generic[G]):
    def __init__(self, admit: Callable[..., G], models: Mapping[str, str] | None, fields: Json) -> None:
        self._admit: Callable[..., G] = admit
        self._models = dict(models or {})
        self._fields = {"on_lost": _log_loss, **_checked(fields)}
        self._estimates: defaultdict[str, Estimates] = defaultdict(Estimates)

    def call_for(self, exchange: Exchange) -> "Call[G]":
        resource = self._models.get(exchange.model) or exchange.model.replace("/", ":")
        estimates = self._estimates[resource]
        fields = {**self._fields, **_fields.get({}), **estimates.requirement(exchange.size)}
        return Call(exchange, resource, self._admit(resource=resource, **fields), estimates, self._models)


class Call(Generic[G]):
    """The caller enters `gate` inside `asking`, then calls `begin`, and in the end `settle`."""

    def __init__(
        self, exchange: Exchange, resource: str, gate: G, estimates: Estimates, models: Mapping[str, str]
    ) -> None:
        self.exchange = exchange
        self.gate: G = gate
        self._resource = resource
        self._estimates = estimates
        self._models = models
        self._unended = threading.Lock()
        self._settled: Future[None] | None = None

    @contextmanager
    def asking(self) -> Iterator[None]:
        try:
            yield
        except ApiError as error:
            if error.field == "requirements[0].resourceId":
                advice = f"There is no resource {self._resource!r}. Draft it with `capacity draft`"
                raise UnmappedModel(self.exchange.model, f"{advice}, or name another in `models`.") from None
            raise

    def begin(self, lease: Lease) -> httpx2.Request:
        """A fallback can grant another resource, and the request must then go to that one's model."""
        self._lease, granted = lease, lease.grants[0].resource_id
        if granted == self._resource:
            return self.exchange.outgoing(None)
        asked, self._resource = self._resource, granted
        stand_in = next((model for model, resource in self._models.items() if resource == granted), None)
        if stand_in is None:
            lease.cancel()
            advice = f"{granted!r} stands in for {asked!r}. If this provider serves it, name it in `models`."
            raise UnmappedModel(self.exchange.model, advice)
        return self.exchange.outgoing(stand_in)

    def end(self, error: BaseException | None = None) -> Future[None] | None:
        """Safe to repeat, and from any thread. The first time, gives the report's progress."""
        if not self._unended.acquire(blocking=False):
            return None
        try:
            # The process's exit may have ended the lease already.
            if not isinstance(error, UnmappedModel) and not self._lease._ended:
                self.exchange.report(self._lease, self._resource, self._estimates, error)
        finally:
            settled = self._settled = self.gate._finish(error)
        settled.add_done_callback(_log_refusal)
        return settled

    def settle(self, error: BaseException | None = None) -> None:
        """Ends it, and waits for the report."""
        if settled := self.end(error):
            wait([settled], _LONGEST_SETTLING_S)

    async def settle_async(self, error: BaseException | None = None) -> None:
        self.end(error)
        if (settled := self._settled) and not settled.done():  # Another task may have ended it.
            with suppress(CapacityError):
                await awaitable(settled)


def _checked(fields: Json) -> Json:
    if taken := [name for name in _DECIDED_HERE if name in fields]:
        raise TypeError(f"{taken[0]} is worked out for each call to a model, so it cannot be given.")
    return fields


# A reply has been paid for. Trouble with our own books is no reason to keep it from the caller.


def _log_loss(loss: LeaseLost) -> None:
    logger.warning("%s", loss)


def _log_refusal(settled: Future[None]) -> None:
    if refusal := settled.exception():
        logger.error("The report on a call to a model was refused: %s", refusal)
