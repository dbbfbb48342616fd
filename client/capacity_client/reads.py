"""The calls that hold nothing, each as work for the client's thread."""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar
from urllib.parse import quote, urlencode

from capacity_client.answers import Admission, Answer, Balance, Snapshot
from capacity_client.engine import Engine
from capacity_client.request import admit_operation
from capacity_client.wire import Json, encode, to_wire

A = TypeVar("A", bound=Answer)
Call = Callable[[Engine], Coroutine[Any, Any, A]]


def snapshot(query: Json) -> Call[Snapshot]:
    return _get(Snapshot, ["snapshot"], query)


def balance(kind: str, limit_id: str, selectors: Json) -> Call[Balance]:
    return _get(Balance, [kind, limit_id, "balance"], selectors)


def admission(admission_id: str) -> Call[Admission]:
    return _get(Admission, ["admissions", admission_id], {})


def explanation(admission_id: str) -> Call[Answer]:
    return _get(Answer, ["admissions", admission_id, "explanation"], {})


def dry_run(fields: Json) -> Call[Admission]:
    return _operate(admit_operation(fields) | {"dryRun": True})


def reconcile(admission_id: str, outcome: str, fields: Json) -> Call[Admission]:
    return _operate(to_wire(fields) | {"op": "reconcile", "admissionId": admission_id, "outcome": outcome})


def _get(kind: type[A], segments: list[str], query: Json) -> Call[A]:
    path = "/".join(quote(segment, safe="") for segment in segments)
    if parameters := urlencode(to_wire(query)):
        path += f"?{parameters}"

    async def get(engine: Engine) -> A:
        return kind(await engine.link.get(path))

    return get


def _operate(operation: Json) -> Call[Admission]:
    body = encode(operation)

    async def operate(engine: Engine) -> Admission:
        try:
            async with asyncio.timeout(max(engine.link.retry_for_s, engine.link.attempt_s)):
                return await engine.batcher.ask(body).answer_or_withdraw()
        except TimeoutError:
            raise engine.link.unreachable() from None

    return operate
