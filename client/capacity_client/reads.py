"""The calls that hold nothing, each as work for the client's thread."""

import asyncio
import secrets
from collections.abc import Callable, Coroutine, Mapping
from decimal import Decimal
from typing import Any, TypeVar
from urllib.parse import parse_qs, quote, urlencode, urlsplit

from capacity_client.ambient import with_ambient
from capacity_client.answers import Admission, Answer, Balance, Snapshot, TopUp
from capacity_client.engine import Engine
from capacity_client.request import Options, admit_operation
from capacity_client.wire import Json, encode, to_money, to_wire

A = TypeVar("A", bound=Answer)
Call = Callable[[Engine], Coroutine[Any, Any, A]]


def snapshot(query: Json) -> Call[Snapshot]:
    return _get(Snapshot, ["snapshot"], query)


def balance(kind: str, limit_id: str, selectors: Json) -> Call[Balance]:
    return _get(Balance, [kind, limit_id, "balance"], selectors)


def admission(admission_id: str) -> Call[Admission]:
    return _get(Admission, ["admissions", admission_id], {})


def admissions(query: Json, after: Answer | None) -> Call[Answer]:
    return _page(["admissions"], query, after)


def top_ups(budget_id: str, query: Json, after: Answer | None) -> Call[Answer]:
    return _page(["budgets", budget_id, "top-ups"], query, after)


def explanation(admission_id: str) -> Call[Answer]:
    return _get(Answer, ["admissions", admission_id, "explanation"], {})


def usage(query: Json) -> Call[Answer]:
    return _get(Answer, ["usage"], query)


def forecast(resource: str | None, quota: str | None, budget: str | None, query: Json) -> Call[Answer]:
    kinds = {"resources": resource, "quotas": quota, "budgets": budget}
    named = [[kind, name, "forecast"] for kind, name in kinds.items() if name is not None]
    if len(named) != 1:
        raise TypeError("Give one of resource, quota and budget.")
    return _get(Answer, named[0], query)


def book_usage(resource: str | None, fields: Json) -> Call[Answer]:
    return _post_once(Answer, "usage", {"resource_id": resource, **fields})


def top_up(budget_id: str, amount: Decimal | str | float, reason: str, fields: Json) -> Call[TopUp]:
    funds = {"amount": f"{to_money(amount):f}", "reason": reason}
    return _post_once(TopUp, f"budgets/{quote(budget_id, safe='')}/top-ups", funds | fields)


def erase_user(user: str, tenant: str, reason: str) -> Call[Answer]:
    return _post(Answer, "erasures", {"tenant": tenant, "user": user, "reason": reason})


def discover(fields: Json) -> Call[Answer]:
    """A document's own keys are not renamed."""
    if isinstance(document := fields.get("openapi"), Mapping):
        fields = fields | {"openapi": encode(dict(document)).decode()}
    return _post(Answer, "discoveries", to_wire(fields))


def dry_run(fields: Json) -> Call[Admission]:
    _, fields = Options.taken_from(with_ambient(fields))
    return _operate(admit_operation(fields) | {"dryRun": True})


def reconcile(admission_id: str, outcome: str, fields: Json) -> Call[Admission]:
    return _operate(to_wire(fields) | {"op": "reconcile", "admissionId": admission_id, "outcome": outcome})


def _post_once(kind: type[A], path: str, fields: Json) -> Call[A]:
    """It is repeated under one idempotency key."""
    return _post(kind, path, {"idempotencyKey": secrets.token_urlsafe(16)} | to_wire(fields))


def _post(kind: type[A], path: str, fields: Json) -> Call[A]:
    body = encode(fields)

    async def post(engine: Engine) -> A:
        return kind(await engine.link.call(path, body))

    return post


def _page(segments: list[str], query: Json, after: Answer | None) -> Call[Answer]:
    """The page that follows `after`. Only its cursor is taken: behind a proxy its address may be another."""
    cursor = parse_qs(urlsplit(after.next).query)["cursor"][0] if after else None
    return _get(Answer, segments, query | {"cursor": cursor})


def _get(kind: type[A], segments: list[str], query: Json) -> Call[A]:
    path = "/".join(quote(segment, safe="") for segment in segments)
    fields = to_wire(query)
    fields |= {f"label.{name}": value for name, value in fields.pop("labels", {}).items()}
    values = {key: ",".join(each) if isinstance(each, list) else each for key, each in fields.items()}
    if parameters := urlencode(values):
        path += f"?{parameters}"

    async def get(engine: Engine) -> A:
        return kind(await engine.link.call(path))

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
