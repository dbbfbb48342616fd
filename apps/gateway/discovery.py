"""Asking an upstream what it offers: its models, its tools, or an OpenAPI document under its address.

Nothing is asked until a platform owner says so. No redirect is followed, so only the operator's addresses
are ever called.
"""

import asyncio
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any
from urllib.parse import parse_qs, quote, unquote, urlencode

import aiohttp
import msgspec
from yarl import URL

from apps.configuration import documents
from apps.configuration.discovery import openapi
from apps.configuration.discovery.found import Found, id_for, one_line
from apps.configuration.edits import MAX_BULK
from apps.gateway.call import Call
from apps.gateway.http_api import check_stays_within
from apps.gateway.masking import Mask
from apps.gateway.upstreams.upstream import Outgoing, Upstream
from apps.kernel.model.problems import Problem, forbidden, invalid, not_found
from apps.kernel.model.schema import Resource, UpstreamRef
from capacity_client.metering.events import Events, data_of
from capacity_client.metering.loose_json import object_in, parse, text_in

_WITHIN_SECONDS = 30
_MOST_PAGES = 50
_MCP_VERSION = "2025-06-18"


async def serve(call: Call, path: str) -> None:
    """`path` follows `/gateway/discoveries/`. The answer is a body for `POST /api/v1/discoveries`."""
    if call.key.role not in ("owner", "admin") or call.key.caller.tenants is not None:
        raise forbidden("Only an owner of the whole platform may ask an upstream what it offers.")
    if call.method != "GET":
        raise Problem(405, "METHOD_NOT_ALLOWED", "Use GET.")
    if (upstream := call.upstreams.get(unquote(path))) is None:
        raise not_found("upstream", unquote(path)[:100])
    await call.reply_json(
        await offered_by(upstream, parse_qs(call.query).get("openapiPath", [""])[0] or None)
    )


def askers(upstreams: Mapping[str, Upstream]) -> dict[str, Callable[[str | None], Found]]:
    """For the threads that serve the API and the admin."""

    def ask(upstream: Upstream, openapi_path: str | None) -> Found:
        return asyncio.run(offered_by(upstream, openapi_path))

    return {id_: partial(ask, each) for id_, each in upstreams.items()}


async def offered_by(upstream: Upstream, openapi_path: str | None) -> Found:
    api = upstream.spec.api
    if bool(openapi_path) != (api == "HTTP"):
        raise invalid(
            "openapiPath", "An HTTP upstream needs the path of its document, and no other takes one."
        )
    if api not in ("HTTP", "MCP", "OPENAI", "ANTHROPIC"):
        raise invalid("upstream", f"{api} lists what it has deployed only in its management API.")
    try:
        async with asyncio.timeout(_WITHIN_SECONDS), aiohttp.ClientSession() as session:
            asking = _Asking(session, upstream)
            if openapi_path is None:
                return await (asking.tools() if api == "MCP" else asking.models())
            path = quote(f"/{openapi_path.lstrip('/')}")
            check_stays_within(path)
            content = await asking.fetch("GET", path)
    except (aiohttp.ClientError, TimeoutError):
        raise _failed(upstream, "could not be reached, or did not answer in time") from None
    return await asyncio.to_thread(openapi.found_in, content, upstream.id, upstream.id)


class _Asking:
    def __init__(self, session: aiohttp.ClientSession, upstream: Upstream) -> None:
        self._session = session
        self._upstream = upstream
        self._headers = {"anthropic-version": "2023-06-01"} if upstream.dialect == "Anthropic" else {}

    async def models(self) -> Found:
        names: list[str] = []
        query = "limit=1000" if self._upstream.dialect == "Anthropic" else ""
        for _ in range(_MOST_PAGES):
            page = parse(await self.fetch("GET", "/models", query))
            names += self._names_in(page.get("data"), "id")
            if not (page.get("has_more") and names):
                own = self._upstream.id
                refs = {id_for(f"{own}:{each}"): UpstreamRef(id=own, model=each) for each in names}
                return Found(tuple(Resource(id=id_, type="LLM", upstream=ref) for id_, ref in refs.items()))
            query = urlencode({"limit": 1000, "after_id": names[-1]})
        raise _failed(self._upstream, "has too long a list")

    async def tools(self) -> Found:
        """The server is a resource, and so is each tool, in case it needs a limit or a price."""
        own = self._upstream.id
        self._headers = {"content-type": "application/json", "accept": "application/json, text/event-stream"}
        client = {"name": "capacity-platform", "version": "1"}
        greeting = await self._rpc(
            "initialize", protocolVersion=_MCP_VERSION, capabilities={}, clientInfo=client
        )
        self._headers["mcp-protocol-version"] = one_line(greeting.get("protocolVersion")) or _MCP_VERSION
        await self.fetch("POST", body={"jsonrpc": "2.0", "method": "notifications/initialized"})
        refs, cursor = {own: UpstreamRef(id=own)}, dict[str, str]()
        for _ in range(_MOST_PAGES):
            page = await self._rpc("tools/list", **cursor)
            for name in self._names_in(page.get("tools"), "name"):
                refs[id_for(f"{own}:{name}")] = UpstreamRef(id=own, tool=name)
            if not (following := text_in(page, "nextCursor")):
                if "mcp-session-id" in self._headers:
                    await self.fetch("DELETE", may_fail=True)
                return Found(tuple(Resource(id=id_, type="API", upstream=ref) for id_, ref in refs.items()))
            cursor = {"cursor": following}
        raise _failed(self._upstream, "has too long a list")

    async def fetch(
        self, method: str, path: str = "", query: str = "", body: object = None, *, may_fail: bool = False
    ) -> bytes:
        """Of a stream of events, the first answer in it."""
        upstream, headers = self._upstream, self._headers | self._upstream.headers
        outgoing = Outgoing(
            method, path, query, list(headers.items()), msgspec.json.encode(body) if body else b""
        )
        await upstream.prepare(outgoing)
        async with self._session.request(
            method,
            URL(upstream.url_of(outgoing), encoded=True),
            headers=outgoing.headers,
            data=outgoing.body or None,
            proxy=upstream.proxy,
            allow_redirects=False,
        ) as reply:
            if reply.status >= 300 and not may_fail:
                raise _failed(upstream, f"answered {reply.status}")
            if session := reply.headers.get("mcp-session-id"):
                self._headers["mcp-session-id"] = session
            return Mask(upstream.secrets).whole(await self._content_of(reply))

    async def _content_of(self, reply: aiohttp.ClientResponse) -> bytes:
        content, events = bytearray(), Events()
        async for piece in reply.content.iter_any():
            content += piece
            if len(content) > documents.MAX_BYTES:
                raise _failed(self._upstream, "gave too large an answer")
            for event in events.feed(piece) if reply.content_type == "text/event-stream" else ():
                if parse(data := data_of(event)).keys() & {"result", "error"}:
                    return data
        return bytes(content)

    async def _rpc(self, method: str, **params: Any) -> dict[str, Any]:
        call = {"jsonrpc": "2.0", "id": id_for(f"{method}{params}"), "method": method, "params": params}
        message = parse(await self.fetch("POST", body=call))
        if "result" not in message:
            raise _failed(self._upstream, f"refused {method}")
        return object_in(message, "result")

    def _names_in(self, entries: object, key: str) -> list[str]:
        """A name that no configuration could hold is left out."""
        if not isinstance(entries, list) or len(entries) > MAX_BULK:
            raise _failed(self._upstream, "gave no list, or too long a one")
        names = (each.get(key) for each in entries if isinstance(each, dict))
        return [each for each in names if each and each == one_line(each)]


def _failed(upstream: Upstream, what: str) -> Problem:
    return Problem(502, "UPSTREAM_FAILED", f"The upstream {upstream.id} {what}.")
