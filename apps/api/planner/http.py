"""What every planner route does around its own work: check the key, read the body, write the answer."""

import asyncio
import re
from collections.abc import Awaitable, Callable
from http import HTTPStatus
from typing import Any, TypeAlias

import msgspec
from starlette.types import Receive, Scope, Send

from apps.admission.turn import process
from apps.admission.turn.keyring import Key
from apps.admission.turn.runner import Runner
from apps.api.protection.call_rate import count_call
from apps.api.protection.open_calls import MOST_PLANNER_CALLS, OpenCall, OpenCalls
from apps.api.protection.refusals import Refusals
from apps.kernel.model.answers import Answer
from apps.kernel.model.problems import Problem, forbidden, invalid, not_found, unauthenticated

Headers: TypeAlias = tuple[tuple[bytes, bytes], ...]
Reply: TypeAlias = tuple[int, Headers, bytes]
"""A status, the headers but for the length, and a body."""

_NO_STORE = (b"cache-control", b"no-store")
_JSON = ((b"content-type", b"application/json"), _NO_STORE)
_encode = msgspec.json.Encoder().encode
_open_calls = OpenCalls(MOST_PLANNER_CALLS)
_refusals = Refusals()
_TRACEPARENT = re.compile(rb"(?!ff)[0-9a-f]{2}-(?!0{32})([0-9a-f]{32})-[0-9a-f]{16}-[0-9a-f]{2}")


class ProblemBody(msgspec.Struct, omit_defaults=True):
    """RFC 9457."""

    type: str
    title: str
    status: int
    code: str
    detail: str
    field: str | None = None

    @classmethod
    def of(cls, problem: Problem) -> "ProblemBody":
        title = HTTPStatus(problem.status).phrase
        return cls("about:blank", title, problem.status, problem.code, str(problem), problem.field)


class Call:
    __slots__ = ("body", "headers", "key", "receive", "runner", "scope")

    def __init__(
        self,
        scope: Scope,
        receive: Receive,
        headers: dict[bytes, bytes],
        runner: Runner,
        key: Key,
        body: bytes,
    ) -> None:
        self.scope = scope
        self.receive = receive
        self.headers = headers
        self.runner = runner
        self.key = key
        self.body = body

    @property
    def id(self) -> str:
        """The id in the path."""
        path_id: str = self.scope["path_params"]["id"]
        return path_id

    def header(self, name: bytes) -> str | None:
        value = self.headers.get(name.lower())
        try:
            return None if value is None else value.decode()
        except UnicodeDecodeError:
            raise invalid(name.decode(), "A header must be UTF-8 text.") from None

    def trace_id(self) -> str | None:
        """From W3C's header, which is to be ignored if it is malformed."""
        given = self.headers.get(b"traceparent")
        return found[1].decode() if given and (found := _TRACEPARENT.match(given)) else None

    def named_tenant(self, named: str | None = None) -> str | None:
        """The tenant that the call names, or that its key implies."""
        if not (named or b"capacity-tenant" in self.headers):
            return self.key.only_tenant
        named = named or self.header(b"Capacity-Tenant") or ""
        if not self.key.caller.spans(named):
            raise not_found("tenant", named[:100])
        return named

    def tenant(self, named: str | None = None) -> str:
        tenant = self.named_tenant(named)
        if tenant is None:
            raise invalid("Capacity-Tenant", "This key spans several tenants: name one in this header.")
        return tenant

    def require_role(self, *roles: str) -> None:
        if self.key.role not in roles:
            raise forbidden(f"This call needs a key with the role {' or '.join(roles)}.")


class Endpoint:
    """An ASGI application: Starlette's request and response objects would double the cost of a call."""

    def __init__(self, handle: Callable[[Call], Awaitable[Any]], *, takes_query: bool) -> None:
        self.handle = handle
        self._takes_query = takes_query

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await send_reply(send, await self.reply(scope, receive))

    async def reply(self, scope: Scope, receive: Receive) -> Reply:
        headers, runner = dict(scope["headers"]), process.runner()
        try:
            key = await runner.key_for(bearer_token(headers.get(b"authorization", b"")))
            if key.calls_per_second:
                count_call(key.caller.actor, key.calls_per_second)
            if scope["query_string"] and not self._takes_query:
                raise invalid(None, "This call takes no query parameters.")
            with OpenCall(_open_calls, key.caller.tenants) as call:  # More keys get a tenant no more room.
                body = await call.read_body(headers, receive)
                result = await self.handle(Call(scope, receive, headers, runner, key, body))
        except Problem as problem:
            return await _refusal(problem)
        if isinstance(result, Answer) and result.decision == "DEFER":
            retry_after = (b"retry-after", b"%d" % -(-(result.retry_after_ms or 0) // 1000))
            return 200, (*_JSON, retry_after), _encode(result)
        return 200, _JSON, _encode(result)


def bearer_token(authorization: bytes) -> str:
    scheme, _, token = authorization.partition(b" ")
    if scheme.lower() != b"bearer" or not token:
        raise unauthenticated()
    return token.strip().decode("latin-1")


def problem_headers(problem: Problem) -> list[tuple[bytes, bytes]]:
    headers = [(b"content-type", b"application/problem+json")]
    if problem.status == HTTPStatus.UNAUTHORIZED:
        headers.append((b"www-authenticate", b"Bearer"))
    elif problem.status in (HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.SERVICE_UNAVAILABLE):
        headers.append((b"retry-after", b"1"))
    return headers


async def send_problem(send: Send, problem: Problem) -> None:
    await send_reply(send, await _refusal(problem))


async def send_reply(send: Send, reply: Reply) -> None:
    status, headers, body = reply
    length = (b"content-length", b"%d" % len(body))
    await send({"type": "http.response.start", "status": status, "headers": [*headers, length]})
    await send({"type": "http.response.body", "body": body})


async def _refusal(problem: Problem) -> Reply:
    if delay_seconds := _refusals.delay_seconds():
        await asyncio.sleep(delay_seconds)
    return problem.status, (*problem_headers(problem), _NO_STORE), _encode(ProblemBody.of(problem))
