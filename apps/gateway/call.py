"""A call to the gateway: who makes it, on what terms, and the way back to its caller."""

import asyncio
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import msgspec
from starlette.types import Receive, Scope, Send

from apps.admission.turn.keyring import Key
from apps.admission.turn.runner import Runner
from apps.api.planner import http
from apps.gateway.upstreams.upstream import Upstream
from apps.kernel.model.problems import Problem, invalid
from apps.kernel.model.requests import AdmissionRequest
from apps.kernel.model.validation import explain

Headers: TypeAlias = list[tuple[bytes, bytes]]

COUNTED_FOR = "capacity.tenant"
"""In a call's scope: its tenant, once that is known to be more than the caller's word."""


def _labels(text: str) -> dict[str, str]:
    pairs = [each.partition("=") for each in text.split(",") if each.strip()]
    labels = {name.strip(): value.strip() for name, _, value in pairs}
    if len(labels) < len(pairs) or not all(sign for _, sign, _ in pairs):
        raise ValueError("Expected pairs such as project=apollo,team=search, with each name once.")
    return labels


def _whole_number(text: str) -> int:
    if not (text.isdecimal() and len(text) < 20):
        raise ValueError("Expected a whole number.")
    return int(text)


def _percentage(text: str) -> float:
    if not (text.isascii() and text.replace(".", "", 1).isdecimal()):
        raise ValueError("Expected a number such as 99.5.")
    return float(text)


def _truth(text: str) -> bool:
    if text.lower() not in ("true", "false"):
        raise ValueError("Expected true or false.")
    return text.lower() == "true"


_FIELDS: dict[bytes, tuple[str, Callable[[str], Any]]] = {
    b"capacity-user": ("userId", str),
    b"capacity-agent": ("agentId", str),
    b"capacity-workflow": ("workflowId", str),
    b"capacity-execution": ("executionId", str),
    b"capacity-parent": ("parentId", str),
    b"capacity-labels": ("labels", _labels),
    b"capacity-priority": ("priority", str.upper),
    b"capacity-max-wait-ms": ("maxWaitMs", _whole_number),
    b"capacity-max-cost": ("maxCost", str),
    b"capacity-min-trust": ("minTrust", str.upper),
    b"capacity-min-reliability-percent": ("minReliabilityPercent", _percentage),
    b"capacity-idempotent": ("idempotent", _truth),
}
_KNOWN = {*_FIELDS, b"capacity-tenant", b"capacity-resource"}
HEADER_OF_FIELD = {field: name.decode().title() for name, (field, _) in _FIELDS.items()}


class Call(http.Call):
    __slots__ = (
        "cut_by",
        "is_cut",
        "is_endless",
        "method",
        "query",
        "send",
        "status",
        "task",
        "token",
        "upstreams",
    )

    def __init__(
        self,
        scope: Scope,
        receive: Receive,
        send: Send,
        headers: dict[bytes, bytes],
        runner: Runner,
        key: Key,
        token: str,
        upstreams: Mapping[str, Upstream],
    ) -> None:
        super().__init__(scope, receive, headers, runner, key, b"")
        self.send = send
        self.token = token
        self.upstreams = upstreams
        self.method: str = scope["method"]
        self.query: str = scope["query_string"].decode("latin-1")
        self.status = 0
        """Of its reply, once any of that has been sent."""
        self.is_endless = False
        """Whether it only listens, so that a gateway that is stopping need not wait for it."""
        self.task = asyncio.current_task()
        """None once the call has been served."""
        self.is_cut = False
        self.cut_by: Problem | None = None

    def cut(self, problem: Problem | None = None) -> None:
        """Cancels it, wherever it has got to. A caller that has had no answer yet is given `problem`."""
        if self.task and not self.is_cut:
            self.is_cut, self.cut_by = True, problem
            self.task.cancel()

    @property
    def is_answered(self) -> bool:
        return bool(self.status)

    def request(self, **defaults: Any) -> AdmissionRequest:
        """The `Capacity-` headers, over those fields of a request."""
        fields = defaults
        for name in self.headers:
            if not name.startswith(b"capacity-"):
                continue
            if name not in _KNOWN:
                raise invalid(name[:100].decode("latin-1").title(), "There is no such header.")
            if name in _FIELDS and (text := self.header(name)):
                field, read = _FIELDS[name]
                try:
                    fields[field] = read(text.strip())
                except ValueError as error:
                    raise invalid(HEADER_OF_FIELD[field], str(error)) from None
        try:
            return msgspec.convert(fields, AdmissionRequest)
        except msgspec.ValidationError as error:
            problem = explain(error, AdmissionRequest)
        if (problem.field or "").startswith("requirements"):
            raise invalid(None, "A figure in the body is too large.")
        raise problem

    async def reply(self, status: int, headers: Headers, body: bytes) -> None:
        self.status = status
        await send_whole(self.send, status, headers, body)

    async def reply_json(self, content: object, headers: Headers | None = None) -> None:
        await self.reply(200, [JSON, *(headers or ())], msgspec.json.encode(content))


JSON = (b"content-type", b"application/json")


async def send_whole(send: Send, status: int, headers: Headers, body: bytes) -> None:
    headers = [*headers, (b"content-length", b"%d" % len(body))]
    await send({"type": "http.response.start", "status": status, "headers": headers})
    await send({"type": "http.response.body", "body": body})
