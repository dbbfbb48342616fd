"""A refusal, in the error shape of the API that the caller speaks."""

from http import HTTPStatus
from typing import Any

import msgspec

from apps.api.planner.http import ProblemBody
from apps.gateway.call import HEADER_OF_FIELD, JSON, Headers
from apps.gateway.upstreams.upstream import Dialect
from apps.kernel.model.answers import Answer
from apps.kernel.model.problems import Problem

_QUICK_MS = 60_000
"""The SDKs wait this long for a retry, when they are told to."""
_USED_UP = ("QUOTA_EXCEEDED", "BUDGET_EXCEEDED")
_FOR_LACK_OF_ROOM = (*_USED_UP, "QUEUE_FULL", "DEADLINE_EXCEEDED", "OFFER_EXPIRED", "CANCELLED")
_MAY_PASS = ("UPSTREAM_UNREACHABLE", "OVERLOADED", "TOO_MANY_CALLS", "CALL_RATE_EXCEEDED")
_FOR_THE_OPERATOR = ("UPSTREAM_REFUSED_SECRET", "UPSTREAM_REDIRECTED")
_SENTENCES = {
    "RESOURCE_SATURATED": "There is no room for this call now",
    "RESOURCE_UNAVAILABLE": "The service is unavailable",
    "QUOTA_HELD": "Running calls hold the rest of the quota",
    "BUDGET_HELD": "Running calls hold the rest of the budget",
    "QUOTA_EXCEEDED": "The quota does not cover this call",
    "BUDGET_EXCEEDED": "The budget does not cover this call",
    "PAUSED": "This tenant or agent is paused",
    "CAPACITY_RESERVED": "The room that is left is reserved",
    "OUTSIDE_WINDOW": "Work of this class runs only at other hours",
    "QUEUE_FULL": "The queue is full",
    "LOAD_SHED": "The service is overloaded, and work of this priority is being turned away",
    "DEADLINE_EXCEEDED": "This call could not finish by its deadline",
    "EXCEEDS_CAPACITY": "This call is larger than a whole limit",
    "MAX_COST_EXCEEDED": "This call could cost more than it may",
    "TRUST_TOO_LOW": "The resource is not trusted enough for this call",
    "RELIABILITY_TOO_LOW": "The resource has lately failed too often for this call",
    "CANCELLED": "This call was cancelled while it waited",
}
_ERROR_TYPES = {
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    504: "timeout_error",
}
_RPC_ERROR = -32000


class NotAdmitted(Problem):
    def __init__(self, answer: Answer) -> None:
        reason = answer.reason or answer.state
        detail = _SENTENCES.get(reason, f"This call was refused as {reason}")
        if answer.limited_by:
            detail += f" ({answer.limited_by.kind.lower()} {answer.limited_by.id})"
        wait_ms = answer.retry_after_ms
        detail += ". Nothing was sent. "
        detail += "Do not repeat it as it is." if wait_ms is None else f"Try again in {_in_words(wait_ms)}."
        has_no_room = answer.decision == "DEFER" or reason in _FOR_LACK_OF_ROOM
        super().__init__(429 if has_no_room else 400, reason, detail)
        self.answer = answer


class UpstreamFailed(Problem):
    """An admitted call that has no reply to pass on."""

    def __init__(self, problem: Problem, headers: Headers, *, may_pass: bool) -> None:
        super().__init__(problem.status, problem.code, problem.detail)
        self.headers = headers
        self.may_pass = may_pass and problem.code not in _FOR_THE_OPERATOR


def headers_of(problem: Problem) -> Headers:
    headers = [(b"capacity-reason", problem.code.encode()), (b"cache-control", b"no-store")]
    wait_ms = 1000 if problem.code in _MAY_PASS or problem.status == HTTPStatus.SERVICE_UNAVAILABLE else None
    if isinstance(problem, NotAdmitted):
        headers.append((b"capacity-admission", (problem.answer.admission_id or "").encode()))
        wait_ms = problem.answer.retry_after_ms
    elif isinstance(problem, UpstreamFailed):
        headers += problem.headers
        wait_ms = 1000 if problem.may_pass else None
    if wait_ms is not None:
        headers += [
            (b"retry-after", b"%d" % max(1, -(-wait_ms // 1000))),
            (b"retry-after-ms", b"%d" % wait_ms),
        ]
    if wait_ms is None or wait_ms > _QUICK_MS:
        headers.append((b"x-should-retry", b"false"))
    return headers


def shaped(problem: Problem, dialect: Dialect) -> tuple[Headers, bytes]:
    if problem.field and (header := HEADER_OF_FIELD.get(problem.field.partition("[")[0].partition(".")[0])):
        problem = Problem(problem.status, problem.code, problem.detail, header)
    content_type, body = JSON, body_of(problem, dialect)
    if dialect == "HTTP":
        content_type = (b"content-type", b"application/problem+json")
    return [content_type, *headers_of(problem)], msgspec.json.encode(body)


def body_of(problem: Problem, dialect: Dialect) -> dict[str, Any]:
    kind = _ERROR_TYPES.get(problem.status, "api_error" if problem.status >= 500 else "invalid_request_error")
    message, more = str(problem), particulars(problem)
    if dialect == "OpenAI":
        kind = "insufficient_quota" if problem.code in _USED_UP else kind
        error = {"message": message, "type": kind, "param": problem.field, "code": problem.code.lower()}
        return {"error": error | {"capacity": more}}
    if dialect == "Anthropic":
        return {"type": "error", "error": {"type": kind, "message": message, "capacity": more}}
    if dialect == "MCP":
        return {"jsonrpc": "2.0", "id": None, "error": {"code": _RPC_ERROR, "message": message, "data": more}}
    return {**msgspec.to_builtins(ProblemBody.of(problem)), "capacity": more}


def particulars(problem: Problem) -> dict[str, Any]:
    """What a program needs to act on it, in the words of the planner API."""
    if not isinstance(problem, NotAdmitted):
        return {"reason": problem.code}
    answer = problem.answer
    return {
        "reason": problem.code,
        "admissionId": answer.admission_id,
        "limitedBy": answer.limited_by,
        "retryable": answer.retryable,
        "retryAfterMs": answer.retry_after_ms,
        "validForMs": answer.valid_for_ms,
        "preserved": False,
        "alternatives": answer.alternatives or [],
    }


def _in_words(ms: int) -> str:
    for unit, unit_ms in (("days", 86_400_000), ("hours", 3_600_000), ("minutes", 60_000)):
        if ms > 2 * unit_ms:
            return f"{-(-ms // unit_ms)} {unit}"
    return f"{max(1, -(-ms // 1000))} s"
