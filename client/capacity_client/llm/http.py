"""The HTTP clients that an SDK is given. They differ only in how they wait."""

from typing import Any

import httpx2

from capacity_client.gate import AsyncGate, Gate
from capacity_client.llm.endpoints import endpoint_of
from capacity_client.llm.exchange import Exchange
from capacity_client.llm.governor import Governor
from capacity_client.llm.sdk_errors import passing_through_sdks
from capacity_client.llm.streams import tapped

_AS_THE_SDKS: dict[str, Any] = {
    "follow_redirects": True,
    "limits": httpx2.Limits(max_connections=1000, max_keepalive_connections=100),
}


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
                    response = tapped(call, response)
                    if not stream:
                        response.read()
                    return response
                call.exchange.read_reply(response.read())
            except BaseException as error:
                call.settle(error)
                if response:
                    response.close()
                raise
        call.settle()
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
                    response = tapped(call, response)
                    if not stream:
                        await response.aread()
                    return response
                call.exchange.read_reply(await response.aread())
            except BaseException as error:
                await call.settle_async(error)
                if response:
                    await response.aclose()
                raise
        await call.settle_async()
        return response

    async def aclose(self) -> None:
        await self._through.aclose()
        await super().aclose()

    async def __aexit__(self, *exception: Any) -> None:
        await self.aclose()


def _settings_of(through: httpx2.Client | httpx2.AsyncClient, kind: type) -> dict[str, Any]:
    """Those that an SDK reads, or that go into the requests which it has us build."""
    if not isinstance(through, kind):
        raise TypeError(f"through must be an httpx2.{kind.__name__}.")
    return {name: getattr(through, name) for name in ("timeout", "headers", "params", "base_url")}
