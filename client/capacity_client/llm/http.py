"""The HTTP clients that an SDK is given. They differ only in how they wait."""

import weakref
from collections.abc import AsyncIterator, Iterator
from concurrent.futures import wait
from contextlib import aclosing, suppress
from typing import Any

import httpx2

from capacity_client.errors import CapacityError
from capacity_client.gate import AsyncGate, Gate
from capacity_client.llm.endpoints import endpoint_of
from capacity_client.llm.exchange import Exchange
from capacity_client.llm.governor import Call, Governor
from capacity_client.llm.sdk_errors import passing_through_sdks
from capacity_client.mailbox import awaitable

_AS_THE_SDKS: dict[str, Any] = {
    "follow_redirects": True,
    "limits": httpx2.Limits(max_connections=1000, max_keepalive_connections=100),
}
_LONGEST_SETTLING_S = 3
"""The garbage collector can close a stream on any thread, even the one that would send the report."""


class GovernedClient(httpx2.Client):
    def __init__(self, governor: Governor[Gate], through: httpx2.Client | None) -> None:
        self._governor = governor
        self._through = through or httpx2.Client(**_AS_THE_SDKS)
        super().__init__(transport=httpx2.BaseTransport(), **_settings_of(self._through, httpx2.Client))

    def send(self, request: httpx2.Request, *, stream: bool = False, **options: Any) -> httpx2.Response:
        with passing_through_sdks():
            endpoint = endpoint_of(request.method, request.url.path)
            if endpoint is None:
                return self._through.send(request, stream=stream, **options)
            call = self._governor.call_for(Exchange(endpoint, request))
            with call.asking():
                lease = call.gate.__enter__()
            response = None
            try:
                response = self._through.send(call.begin(lease), stream=True, **options)
                if call.exchange.begins_stream(response):
                    response = _tapped(response, _Tap(call, response))
                    if not stream:
                        response.read()
                    return response
                call.exchange.read_reply(response.read())
            except BaseException as error:
                _end(call, error)
                if response:
                    response.close()
                raise
        _end(call)
        return response

    def close(self) -> None:
        self._through.close()
        super().close()

    def __exit__(self, *exception: Any) -> None:
        self.close()


class AsyncGovernedClient(httpx2.AsyncClient):
    def __init__(self, governor: Governor[AsyncGate], through: httpx2.AsyncClient | None) -> None:
        self._governor = governor
        self._through = through or httpx2.AsyncClient(**_AS_THE_SDKS)
        settings = _settings_of(self._through, httpx2.AsyncClient)
        super().__init__(transport=httpx2.AsyncBaseTransport(), **settings)

    async def send(self, request: httpx2.Request, *, stream: bool = False, **options: Any) -> httpx2.Response:
        with passing_through_sdks():
            endpoint = endpoint_of(request.method, request.url.path)
            if endpoint is None:
                return await self._through.send(request, stream=stream, **options)
            call = self._governor.call_for(Exchange(endpoint, request))
            with call.asking():
                lease = await call.gate.__aenter__()
            response = None
            try:
                response = await self._through.send(call.begin(lease), stream=True, **options)
                if call.exchange.begins_stream(response):
                    response = _tapped(response, _AsyncTap(call, response))
                    if not stream:
                        await response.aread()
                    return response
                call.exchange.read_reply(await response.aread())
            except BaseException as error:
                await _end_async(call, error)
                if response:
                    await response.aclose()
                raise
        await _end_async(call)
        return response

    async def aclose(self) -> None:
        await self._through.aclose()
        await super().aclose()

    async def __aexit__(self, *exception: Any) -> None:
        await self.aclose()


class _Tap(httpx2.SyncByteStream):
    """Settles before it passes on the last event, since a caller need not read any further."""

    def __init__(self, call: Call[Gate], response: httpx2.Response) -> None:
        self._call = call
        self._response = response

    def __iter__(self) -> Iterator[bytes]:
        exchange = self._call.exchange
        try:
            for chunk in self._response.iter_bytes():
                events = exchange.pass_on(chunk)
                if exchange.reading.is_whole:
                    _end(self._call)
                yield events
            yield exchange.pass_on_rest()
        except Exception as error:
            _end(self._call, error)
            raise

    def close(self) -> None:
        try:
            self._response.close()
        finally:
            _end(self._call)


class _AsyncTap(httpx2.AsyncByteStream):
    def __init__(self, call: Call[AsyncGate], response: httpx2.Response) -> None:
        self._call = call
        self._response = response

    async def __aiter__(self) -> AsyncIterator[bytes]:
        exchange = self._call.exchange
        try:
            async with aclosing(self._response.aiter_bytes()) as chunks:
                async for chunk in chunks:
                    events = exchange.pass_on(chunk)
                    if exchange.reading.is_whole:
                        await _end_async(self._call)
                    yield events
            yield exchange.pass_on_rest()
        except Exception as error:
            await _end_async(self._call, error)
            raise

    async def aclose(self) -> None:
        try:
            await self._response.aclose()
        finally:
            await _end_async(self._call)


def _tapped(response: httpx2.Response, tap: _Tap | _AsyncTap) -> httpx2.Response:
    """The same response, already decompressed. If it is dropped unread, its lease ends all the same."""
    weakref.finalize(tap, tap._call.end)
    headers = response.headers.copy()
    for name in ("Content-Encoding", "Content-Length"):
        headers.pop(name, None)
    return httpx2.Response(
        response.status_code,
        headers=headers,
        stream=tap,
        request=response.request,
        extensions=response.extensions,
        history=response.history,
    )


def _settings_of(through: httpx2.Client | httpx2.AsyncClient, kind: type) -> dict[str, Any]:
    """Those that an SDK reads, or that go into the requests which it has us build."""
    if not isinstance(through, kind):
        raise TypeError(f"through must be an httpx2.{kind.__name__}.")
    return {name: getattr(through, name) for name in ("timeout", "headers", "params", "base_url")}


def _end(call: Call[Gate], error: BaseException | None = None) -> None:
    if settled := call.end(error):
        wait([settled], _LONGEST_SETTLING_S)


async def _end_async(call: Call[AsyncGate], error: BaseException | None = None) -> None:
    if settled := call.end(error):
        with suppress(CapacityError):
            await awaitable(settled)
