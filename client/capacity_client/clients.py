"""The two clients. They differ only in how the caller waits for the same thread."""

import asyncio
import os
import re
import ssl
import threading
import weakref
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from contextlib import AbstractContextManager, nullcontext, suppress
from datetime import timedelta
from decimal import Decimal
from typing import Any, Generic, Literal, Self, TypeVar
from urllib.parse import urlsplit

import httpx2

from capacity_client import reads
from capacity_client.answers import Admission
from capacity_client.block import AsyncBlock, Block
from capacity_client.engine import Engine
from capacity_client.errors import ClientClosed, LeaseLost, Unreachable
from capacity_client.link import Settings
from capacity_client.llm.governor import Governor
from capacity_client.llm.http import AsyncGovernedClient, GovernedClient
from capacity_client.llm.stand_ins import StandIn
from capacity_client.lookups import AsyncLookups, Lookups
from capacity_client.planning import AsyncPlanning, Planning
from capacity_client.request import to_seconds
from capacity_client.reserving import AsyncReserving, Reserving
from capacity_client.runs import Run

B = TypeVar("B", Block, AsyncBlock)

_starting = threading.Lock()


def _renew_lock() -> None:
    global _starting
    _starting = threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew_lock)


class _Client(Generic[B]):
    _block: type[B]

    def __init__(
        self,
        url: str,
        key: str,
        *,
        tenant: str | None = None,
        retry_for: float | timedelta = 30,
        verify: ssl.SSLContext | None = None,
    ) -> None:
        """`tenant` is for a key that spans several, and a call may pass it too.

        `retry_for` is the seconds to bear with an outage. `verify` is an `ssl.SSLContext`, for a private
        authority or a client certificate.
        """
        address = urlsplit(url.strip())
        if address.scheme not in ("http", "https") or not address.hostname or address.port == 0:
            raise ValueError("url must be the service's address, such as http://127.0.0.1:8000.")
        headers = {"Authorization": f"Bearer {_header('key', key)}", "Content-Type": "application/json"}
        if tenant is not None:
            headers["Capacity-Tenant"] = _header("tenant", tenant)
        self._settings = Settings(
            url.strip().rstrip("/"), headers, to_seconds("retry_for", retry_for), verify
        )
        self._started: Engine | None = None
        self._closed = False

    def admit(
        self,
        *,
        timeout: float | timedelta | None = None,
        on_queued: Callable[[Admission], object] | None = None,
        on_lost: Callable[[LeaseLost], object] | None = None,
        if_unreachable: Literal["raise", "run"] | None = None,
        **fields: Any,
    ) -> B:
        """Waits for ADMIT, keeps the lease while the block or decorated function runs, then reports.

        `fields` are the request's, in snake_case, or `resource="id"` for a single requirement.
        `timeout` bounds the wait, in seconds. `on_queued` gets the queued answer with its estimate.
        `on_lost` is called as soon as the lease is lost; without it, the block's end raises `LeaseLost`.
        With `if_unreachable="run"` the work runs ungoverned in an outage, and is booked afterwards.
        """
        own = {
            "timeout": timeout,
            "on_queued": on_queued,
            "on_lost": on_lost,
            "if_unreachable": if_unreachable,
        }
        return self._block(self._engine, fields | own)

    def try_admit(self, idempotency_key: str, **fields: Any) -> B:
        """As `admit`, for a caller that cannot block. If it is not yet its turn, it raises `NotYet`.

        The request keeps its place. Call again with the same key and fields after `retry_after_s`.
        """
        if any(isinstance(fields.get(each), timedelta) for each in ("deadline", "not_before")):
            raise TypeError("Every try must be the same request. Give a datetime, or max_latency_ms.")
        return self.admit(idempotency_key=idempotency_key, is_one_try=True, **fields)

    def run(self, *, max_cost: Decimal | str | float | None = None, **fields: Any) -> Run:
        """A block whose admissions and calls to models share `max_cost`, and one line in the reports.

        `fields` are arguments of `admit` for all of them, such as `labels` or `user_id`.
        """
        return Run(max_cost, fields)

    def http_clients(
        self,
        *,
        models: Mapping[str, str] | None = None,
        stand_ins: Mapping[str, StandIn] | None = None,
        **fields: Any,
    ) -> dict[str, Any]:
        """`http_client` and `http_async_client`, for a framework that calls both ways, as LangChain does."""
        governor = Governor(self._engine, models, stand_ins, fields)
        return {
            "http_client": GovernedClient(governor, None),
            "http_async_client": AsyncGovernedClient(governor, None),
        }

    def _engine(self) -> Engine:
        """Started on first use, and again in a forked child."""
        with _starting:
            if self._closed:
                raise ClientClosed("The client is closed.")
            if self._started is None or not self._started.is_ours():
                self._started = Engine(self._settings)
                weakref.finalize(self, self._started.close).atexit = False
            return self._started

    def _begin_closing(self) -> Future[None] | None:
        with _starting:
            self._closed = True
        return self._started.close() if self._started else None


class Client(_Client[Block], Planning, Reserving, Lookups):
    """For threads and plain code. Share one across the process."""

    _block = Block

    def http_client(
        self,
        *,
        models: Mapping[str, str] | None = None,
        stand_ins: Mapping[str, StandIn] | None = None,
        through: httpx2.Client | None = None,
        **fields: Any,
    ) -> httpx2.Client:
        """For `OpenAI(http_client=...)` and `Anthropic(http_client=...)`: governs each call to a model.

        A model is the resource of its name, unless `models` names another. `stand_ins` says how to reach
        the resources of its fallback. `through` makes the calls, for a proxy or TLS settings. `fields` are
        arguments of `admit`, for every call.
        """
        return GovernedClient(Governor(self._engine, models, stand_ins, fields), through)

    def close(self) -> None:
        """Turns waiters away and sends pending reports. Raises `Unreachable` if some could not be sent."""
        if closing := self._begin_closing():
            closing.result()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        with _not_masking(error):
            self.close()

    def _call(self, call: reads.Call[reads.A]) -> reads.A:
        return self._engine().call(call).result()


class AsyncClient(_Client[AsyncBlock], AsyncPlanning, AsyncReserving, AsyncLookups):
    """For asyncio, with the calls of `Client`. It is tied to no event loop."""

    _block = AsyncBlock

    def http_client(
        self,
        *,
        models: Mapping[str, str] | None = None,
        stand_ins: Mapping[str, StandIn] | None = None,
        through: httpx2.AsyncClient | None = None,
        **fields: Any,
    ) -> httpx2.AsyncClient:
        """For `AsyncOpenAI(http_client=...)` and `AsyncAnthropic(http_client=...)`."""
        return AsyncGovernedClient(Governor(self._engine, models, stand_ins, fields), through)

    async def aclose(self) -> None:
        if closing := self._begin_closing():
            await asyncio.wrap_future(closing)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        with _not_masking(error):
            await self.aclose()

    async def _call(self, call: reads.Call[reads.A]) -> reads.A:
        return await asyncio.wrap_future(self._engine().call(call))


def _header(name: str, value: str) -> str:
    """A key read from a file or a command ends in a newline. The value is never quoted back."""
    if not isinstance(value, str) or not re.fullmatch(r"[!-~]+", value.strip()):
        raise ValueError(f"{name} must be ASCII text with no spaces, and not empty.")
    return value.strip()


def _not_masking(error: BaseException | None) -> AbstractContextManager[None]:
    return suppress(Unreachable) if error else nullcontext()
