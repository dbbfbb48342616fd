"""The calls on plans, each as work for the client's thread. Each is safe to repeat."""

import secrets
from collections.abc import Iterable, Mapping
from typing import Any
from urllib.parse import parse_qs, quote, urlsplit

from capacity_client.answers import Admission, Answer
from capacity_client.engine import Engine
from capacity_client.errors import Deferred, Rejected
from capacity_client.plan_answers import Evaluation, Plan
from capacity_client.reads import A, Call, _get
from capacity_client.request import admit_operation
from capacity_client.wire import Json, encode, to_wire

Fields = Mapping[str, Any]

_REFUSALS = {"REJECTED": Rejected, "DEFERRED": Deferred}


def evaluate(candidates: Iterable[Fields], weights: Fields | None) -> Call[Evaluation]:
    body = {"candidates": [_plan(each) for each in candidates], "weights": dict(weights or {})}
    return _post(Evaluation, "plans/evaluate", body)


def submit(fields: Fields) -> Call[Plan]:
    send = _post(Plan, "plans", {"idempotencyKey": secrets.token_urlsafe(16)} | _plan(fields))

    async def start(engine: Engine) -> Plan:
        answer = await send(engine)
        if refusal := _REFUSALS.get(answer.state):
            raise refusal(Admission(answer.raw))
        return answer

    return start


def plan(plan_id: str) -> Call[Plan]:
    return _get(Plan, ["plans", plan_id], {})


def items(plan_id: str, state: str | None, after: Answer | None) -> Call[Answer]:
    cursor = parse_qs(urlsplit(after.next).query)["cursor"][0] if after else None
    return _get(Answer, ["plans", plan_id, "items"], {"state": state, "cursor": cursor})


def replan(plan_id: str, step_id: str, alternatives: Iterable[Fields], reason: str | None) -> Call[Plan]:
    routes = [_request(each) for each in alternatives]
    return steer(plan_id, "replan", reason, failedStep=step_id, alternatives=routes)


def steer(plan_id: str, action: str, reason: str | None, **body: Any) -> Call[Plan]:
    return _post(Plan, f"plans/{quote(plan_id, safe='')}/{action}", body | to_wire({"reason": reason}))


def _plan(fields: Fields) -> Json:
    return _request({**fields, "steps": [_step(each) for each in fields.get("steps", ())]})


def _step(fields: Fields) -> Json:
    """`concurrency` is the step's own here, and never describes its `resource`."""
    alternatives = [_request(each) for each in fields.get("alternatives") or ()]
    step = _request({**fields, "concurrency": None, "alternatives": alternatives or None})
    return step | to_wire({"concurrency": fields.get("concurrency")})


def _request(fields: Fields) -> Json:
    """With the shorthands of `admit`: `resource`, and a `timedelta` as the deadline."""
    request = admit_operation(dict(fields))
    del request["op"]
    return request


def _post(kind: type[A], path: str, fields: Json) -> Call[A]:
    body = encode(fields)

    async def post(engine: Engine) -> A:
        return kind(await engine.link.call(path, body))

    return post
