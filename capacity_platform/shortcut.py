"""The calls of every cycle skip the router and ASGI's messages, which would be a tenth of their cost."""

from functools import lru_cache, partial
from typing import Any, ClassVar, cast

from starlette.types import Receive, Scope, Send
from uvicorn.protocols.http.httptools_impl import STATUS_LINE, RequestResponseCycle

from apps.api.planner.http import Endpoint, Headers, send_reply
from apps.api.planner.routes import routes
from capacity_platform.connections import Connection, PairedWrites
from capacity_platform.handoff import Handoff

_ONE = "/api/v1/admissions/"
_ENDPOINTS = {
    route.path: route.app
    for route in routes
    if route.methods == {"POST"} and route.path.startswith(("/api/v1/admissions", "/api/v1/batch"))
}


class PlannerConnection(Connection):
    handoff: ClassVar[Handoff | None] = None
    """This process's, if it shares its port."""

    def _start_asgi_task(self, cycle: RequestResponseCycle, app: Any) -> None:
        scope = cast(Scope, cycle.scope)
        if scope["method"] == "POST" and (endpoint := _endpoint_for(scope)):
            app = partial(self._answer, endpoint, cycle)
        super()._start_asgi_task(cycle, app)

    async def _answer(
        self, endpoint: Endpoint, cycle: RequestResponseCycle, scope: Scope, receive: Receive, send: Send
    ) -> None:
        reply = status, headers, body = await endpoint.reply(scope, receive)
        if cycle.flow.write_paused or cycle.disconnected or not cycle.keep_alive:
            await send_reply(send, reply)
            return
        head = _head(status, tuple(cycle.default_headers), headers)
        cast(PairedWrites, cycle.transport).write_now(
            b"%bcontent-length: %d\r\n\r\n%b" % (head, len(body), body)
        )
        cycle.response_started = cycle.response_complete = True
        cycle.message_event.set()
        cycle.on_response()
        if self.handoff and self.handoff.is_due_after(len(body)) and self._is_at_rest(cycle):
            self.handoff.send(self.transport)

    def _is_at_rest(self, cycle: RequestResponseCycle) -> bool:
        """With all of this call read and answered, and nothing of the next."""
        transport = self.transport
        is_done = not (cycle.more_body or transport.is_closing() or transport.get_write_buffer_size())
        return is_done and self.scope is cycle.scope


def _endpoint_for(scope: Scope) -> Any:
    path = scope["path"]
    if path.startswith(_ONE):
        admission_id, _, verb = path.removeprefix(_ONE).partition("/")
        scope["path_params"] = {"id": admission_id}
        return _ENDPOINTS.get(f"{_ONE}{{id}}/{verb}") if admission_id else None
    return _ENDPOINTS.get(path)


@lru_cache(maxsize=16)
def _head(status: int, *headers: Headers) -> bytes:
    return b"".join([STATUS_LINE[status], *(b"%b: %b\r\n" % each for group in headers for each in group)])
