"""What every call to the gateway goes through: the key, the bounds, the caller's hanging up, and refusals."""

import asyncio
import logging
import traceback
from collections.abc import Awaitable, Callable, Mapping

from starlette.types import Receive, Scope, Send

from apps.admission.turn import process
from apps.api.gate import failure
from apps.api.planner.commands import PLANNING
from apps.api.protection.call_rate import count_call
from apps.api.protection.open_calls import MIB, MOST_DESCRIPTORS, OpenCall, OpenCalls, overloaded
from apps.api.protection.refusals import Refusals
from apps.configuration.discovery.upstreams import offer
from apps.gateway import discovery, http_api, leases, mcp, refusals, relay
from apps.gateway.call import COUNTED_FOR, Call, send_whole
from apps.gateway.llm import routes as llm
from apps.gateway.upstreams.upstream import Dialect, Upstream
from apps.insights.metrics import gateway_counts
from apps.kernel.model.problems import Problem, unauthenticated

logger = logging.getLogger(__name__)

MOST_BODY_BYTES = 64 * MIB
MOST_BYTES_A_TENANT = 256 * MIB
MOST_BYTES = 1024 * MIB
MOST_CALLS = MOST_DESCRIPTORS // 4
"""Each takes two descriptors, and half of them are left for the process's other work."""
MOST_CALLS_A_TENANT = min(5000, MOST_CALLS // 2)

_Serve = Callable[[Call, str], Awaitable[None]]
_HUNG_UP = 499
"""The status that proxies log for a caller that left before any answer."""
_KEY_HEADERS = (b"authorization", b"x-api-key", b"api-key")


class Gateway:
    """An ASGI application for the paths under `/gateway/`."""

    def __init__(self, upstreams: Mapping[str, Upstream]) -> None:
        self._upstreams = upstreams
        offer(discovery.askers(upstreams))
        # A caller that used to hold a service's secret can send its key in the same place.
        own_headers = (each.secret_header.encode() for each in upstreams.values())
        self._key_headers = tuple(dict.fromkeys((*_KEY_HEADERS, *own_headers)))
        self._open_calls = OpenCalls(MOST_CALLS_A_TENANT, MOST_BYTES_A_TENANT, MOST_BYTES)
        self._refusals = Refusals()
        self._under_way: set[Call] = set()

    @property
    def is_busy(self) -> bool:
        """Whether stopping now would cut a call short, or lose its report."""
        return bool(self._under_way or leases.unsettled)

    def end_endless_calls(self) -> None:
        for call in self._under_way:
            if call.is_endless:
                call.cut(overloaded())

    async def close(self) -> None:
        await relay.session().close()
        await asyncio.to_thread(gateway_counts.save)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = dict(scope["headers"])
        dialect, serve, path = _api_of(scope["raw_path"].decode("latin-1"), headers)
        try:
            call = await self._admit(scope, receive, send, headers, serve, path)
            gateway_counts.answered(scope[COUNTED_FOR], dialect, call.status or _HUNG_UP, "")
        except Problem as problem:
            gateway_counts.answered(scope.get(COUNTED_FOR, ""), dialect, problem.status, problem.code)
            if delay_seconds := self._refusals.delay_seconds():
                await asyncio.sleep(delay_seconds)
            await send_whole(send, problem.status, *refusals.shaped(problem, dialect))

    async def _admit(
        self,
        scope: Scope,
        receive: Receive,
        send: Send,
        headers: dict[bytes, bytes],
        serve: _Serve,
        path: str,
    ) -> Call:
        runner, token = process.runner(), self._token(headers)
        key = await runner.key_for(token)
        tenants = key.caller.tenants or ()
        scope[COUNTED_FOR] = next(iter(tenants)) if len(tenants) == 1 else ""
        if key.calls_per_second:
            count_call(key.caller.actor, key.calls_per_second)
        if len(self._under_way) >= MOST_CALLS:
            raise overloaded()
        with OpenCall(self._open_calls, key.caller.tenants) as open_call:
            call = Call(scope, receive, send, headers, runner, key, token, self._upstreams)
            if serve is not discovery.serve:
                call.require_role(*PLANNING)
            call.body = await open_call.read_body(headers, receive, MOST_BODY_BYTES)
            await self._serve(call, serve, path)
        return call

    async def _serve(self, call: Call, serve: _Serve, path: str) -> None:
        self._under_way.add(call)
        hang_up = asyncio.ensure_future(call.receive())
        hang_up.add_done_callback(lambda _: call.cut())
        try:
            await serve(call, path)
        except asyncio.CancelledError:
            if not (call.task and call.is_cut):
                raise
            call.task.uncancel()
            if call.cut_by and not call.is_answered:
                raise call.cut_by from None
            if call.is_endless and call.is_answered:
                await call.send({"type": "http.response.body"})
        except Exception as error:
            if not isinstance(error, Problem):
                # Without its message, which may quote a prompt.
                where = "".join(traceback.format_tb(error.__traceback__))
                logger.error("A call to the gateway failed with %s:\n%s", type(error).__name__, where)
            if not call.is_answered:
                raise (error if isinstance(error, Problem) else failure()) from None
        finally:
            self._under_way.remove(call)
            call.task = None
            hang_up.cancel()

    def _token(self, headers: dict[bytes, bytes]) -> str:
        """Some tools fill one header with a placeholder, and put the key in another."""
        for name in self._key_headers:
            token = headers.get(name, b"").strip().rpartition(b" ")[2].decode("latin-1")
            if token.startswith("cap_"):
                return token
        raise unauthenticated()


def _api_of(path: str, headers: dict[bytes, bytes]) -> tuple[Dialect, _Serve, str]:
    part, _, rest = path.removeprefix("/gateway/").partition("/")
    if part == "resources":
        return "HTTP", http_api.serve, rest
    if part == "discoveries":
        return "HTTP", discovery.serve, rest
    if part == "mcp":
        return "MCP", mcp.serve, rest
    return llm.dialect_of(path, headers), llm.serve, path.removeprefix("/gateway")
