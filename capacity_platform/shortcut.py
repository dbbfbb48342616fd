"""The calls of every cycle skip the router and ASGI's messages, which would be a tenth of their cost."""

from functools import lru_cache, partial
from typing import Any, cast

from starlette.types import Receive, Scope, Send
from uvicorn.protocols.http.httptools_impl import STATUS_LINE, RequestResponseCycle

from apps.api.planner.http import Endpoint, Headers, send_reply
from apps.api.planner.routes import routes
from capacity_platform.connections import Connection, PairedWrites

_ONE = "/api/v1/admissions/"
_ENDPOINTS = {
    route.path: route.app
    for route in routes
    if route.methods == {"POST"} and route.path.startswith(("/api/v1/admissions", "/api/v1/batch"))
}


class PlannerConnection(Connection):
    def _start_asgi_task(self, cycle: RequestResponseCycle, app: Any) -> None:
        scope = cast(Scope, cycle.scope)
        if scope["method"] == "POST" and (endpoint := _endpoint_for(scope)):
            app = partial(_answer, endpoint, cycle)
        super()._start_asgi_task(cycle, app)


def _endpoint_for(scope: Scope) -> Any:
    path = scope["path"]
    if path.startswith(_ONE):
        admission_id, _, verb = path.removeprefix(_ONE).partition("/")
        scope["path_params"] = {"id": admission_id}
        return _ENDPOINTS.get(f"{_ONE}{{id}}/{verb}") if admission_id else None
    return _ENDPOINTS.get(path)


async def _answer(
    endpoint: Endpoint, cycle: RequestResponseCycle, scope: Scope, receive: Receive, send: Send
) -> None:
    reply = status, headers, body = await endpoint.reply(scope, receive)
    if cycle.flow.write_paused or cycle.disconnected or not cycle.keep_alive:
        await send_reply(send, reply)
        return
    head = _head(status, tuple(cycle.default_headers), headers)
    cast(PairedWrites, cycle.transport).write_now(b"%bcontent-length: %d\r\n\r\n%b" % (head, len(body), body))
    cycle.response_started = cycle.response_complete = True
    cycle.message_event.set()
    cycle.on_response()


@lru_cache(maxsize=16)
def _head(status: int, *headers: Headers) -> bytes:
    return b"".join([STATUS_LINE[status], *(b"%b: %b\r\n" % each for group in headers for each in group)])
