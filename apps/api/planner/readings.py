"""What a planner reads: the snapshot, its balances, and why an admission went as it did."""

from collections.abc import Callable
from datetime import datetime
from typing import Annotated, Literal, TypeVar
from urllib.parse import parse_qsl

import msgspec
from asgiref.sync import sync_to_async
from django.db import connections
from msgspec import UNSET, Meta, Struct, UnsetType

from apps.admission import models
from apps.admission.ledger import retention, sums
from apps.admission.queries import compacted, explanation
from apps.admission.storage.store import DATABASE_ERRORS
from apps.admission.turn.jobs import Job, look_job
from apps.admission.turn.replica import Replica
from apps.admission.turn.runner import unavailable
from apps.api.planner import bodies, commands
from apps.api.planner.http import Call
from apps.kernel.model.answers import Answer, Decision, PublicState, as_stored
from apps.kernel.model.bound_keys import chosen
from apps.kernel.model.catalog import Catalog
from apps.kernel.model.figures import Figures
from apps.kernel.model.limits import EACH, Limit, Selectors
from apps.kernel.model.money import to_decimal
from apps.kernel.model.periods import to_datetime, to_ms
from apps.kernel.model.problems import Problem, invalid, not_found
from apps.kernel.model.requests import Caller
from apps.kernel.model.schema import Shape
from apps.kernel.model.validation import explain
from apps.kernel.model.values import DAY_MS, Id, Labels, Text
from apps.kernel.queries import balances
from apps.kernel.queries import snapshot as snapshots
from apps.kernel.queries.snapshot import Snapshot

_Result = TypeVar("_Result")


class SnapshotQuery(Shape, frozen=True):
    view: Literal["full", "llm"] = "full"
    """With `llm`, only `available`, `estimatedLatencyMs` and `capacityClass`, to put in a prompt."""


class BalanceQuery(Shape, frozen=True):
    tenant: Id | None = None
    """This and the other selectors choose the counter, where the limit has `"*"`."""
    user: Text | None = None
    agent: Text | None = None
    capability: Id | None = None
    resource: Id | None = None
    workflow: Text | None = None
    execution: Text | None = None
    labels: Labels = {}
    at: Annotated[datetime, Meta(tz=True)] | None = None
    """A time in another period. By default, now."""


class Balance(Struct, rename="camel"):
    """Numbers for a quota; decimal strings for a budget."""

    limit: int | str
    consumed: int | str
    reserved: int | str
    available: int | str
    resets_at: datetime | None
    currency: str | None
    expiring: str | UnsetType = UNSET
    """Of a prepaid budget: what will lapse next, at `expiresAt`, unless it is spent."""
    expires_at: datetime | UnsetType = UNSET


class Explanation(explanation.Explanation, rename="camel"):
    decision: Decision
    state: PublicState
    reason: str | None


async def snapshot(call: Call) -> Snapshot:
    query, caller = query_of(call, SnapshotQuery), commands.narrowed(call)
    asked = snapshots.snapshot(caller, call.named_tenant(), is_outline=query.view == "llm")
    result: Snapshot = await call.runner.submit(look_job(asked, call.key))
    return result


async def quota_balance(call: Call) -> Balance:
    return await _balance(call, "quota")


async def budget_balance(call: Call) -> Balance:
    return await _balance(call, "budget")


async def read_admission(call: Call) -> tuple[Answer, models.Admission | None]:
    """One whose detail has gone is answered from its lines, and comes with the row that they make."""
    try:
        return await call.runner.submit(commands.read(call, call.id)), None
    except Problem as problem:
        row = await from_database(lambda: compacted.find(call.id)) if problem.status == 404 else None
        if row is None or not (admission := row.decoded()).is_within(commands.narrowed(call)):
            raise
        return as_stored(admission, admission.ended_at), row


async def explain_admission(call: Call) -> Explanation:
    answer, row = await read_admission(call)
    found = await from_database(
        lambda: explanation.explain(row or models.Admission.objects.get(id=answer.admission_id or ""))
    )
    return Explanation(
        **msgspec.structs.asdict(found), decision=answer.decision, state=answer.state, reason=answer.reason
    )


async def _balance(call: Call, kind: str) -> Balance:
    query = query_of(call, BalanceQuery)
    caller = commands.narrowed(call, query.tenant)
    if bound := caller.binding:
        user, agent = chosen(bound.user, query.user, "user"), chosen(bound.agent, query.agent, "agent")
        query = msgspec.structs.replace(
            query, user=user, agent=agent, labels=bound.labels_with(query.labels) or {}
        )

    def run(replica: Replica) -> tuple[Limit, Figures, int]:
        kernel = replica.kernel
        limit = kernel.catalog.allowances.get(f"{kind.upper()}/{call.id}")
        if limit is None or not _concerns(kernel.catalog, limit, caller):
            raise not_found(kind, call.id[:100])
        tenant = call.tenant(query.tenant) if "tenant" in limit.scope_names else None
        if tenant is not None and tenant not in kernel.catalog.weights:
            raise not_found("tenant", tenant[:100])
        if limit.selectors.resource == EACH and not snapshots.may_see(kernel.catalog, caller, query.resource):
            raise not_found("resource", str(query.resource))
        whose = Selectors.of(query)._replace(tenant=tenant)
        return limit, kernel.look(balances.balance(limit, whose)), kernel.now

    limit, found, now = await call.runner.submit(Job(run, call.key, only_reads=True))
    if query.at and limit.period:
        found = await from_database(
            lambda: _in_period_of(limit, found, to_ms(query.at or to_datetime(now)), now)
        )
    return Balance(
        found.shown(found.limit),
        found.shown(found.consumed),
        found.shown(found.reserved),
        found.shown(found.available),
        to_datetime(found.resets_at) if found.resets_at else None,
        found.currency or None,
        to_decimal(found.expiring) if found.expires_at else UNSET,
        to_datetime(found.expires_at) if found.expires_at else UNSET,
    )


def _in_period_of(limit: Limit, current: Figures, at: int, now: int) -> Figures:
    """Another period's balance is a sum over the ledger."""
    assert limit.period
    if limit.period in ("TOTAL", "PREPAID"):
        return current
    if at in range(*limit.period_at(now)):
        return current
    oldest = to_ms(retention.cutoff())
    if not oldest <= at <= now + 3660 * DAY_MS or (span := limit.period_at(at))[0] < oldest:
        raise invalid("at", "A period's balance is kept as long as all its records, and ten years ahead.")
    usage = sums.used(span, tenant=current.whose.tenant, marks=list(limit.marks))
    consumed = usage.totals(limit)[limit.scope_named_by(current.whose)]
    return msgspec.structs.replace(current, consumed=consumed, reserved=0, resets_at=span[1])


def _concerns(catalog: Catalog, limit: Limit, caller: Caller) -> bool:
    tenant, resource = limit.selectors.tenant, limit.selectors.resource
    if bound := caller.binding:
        values = Selectors(user=bound.user, agent=bound.agent, labels=bound.labels).named()
        if any(limit.selectors.value_of(name) not in (None, EACH, value) for name, value in values.items()):
            return False
    return (tenant is None or tenant == EACH or caller.spans(tenant)) and (
        resource == EACH or snapshots.may_see(catalog, caller, resource)
    )


def query_of(call: Call, shape: type[_Result]) -> _Result:
    pairs = parse_qsl(call.scope["query_string"].decode("latin-1"), keep_blank_values=True)
    bodies.refuse_repeats(pairs)
    try:
        return msgspec.convert(bodies.with_labels(dict(pairs), shape), shape, strict=False)
    except msgspec.ValidationError as error:
        raise explain(error, shape) from None


@sync_to_async(thread_sensitive=False)
def from_database(read: Callable[[], _Result]) -> _Result:
    try:
        return read()
    except DATABASE_ERRORS as error:
        raise unavailable() from error
    finally:
        connections.close_all()
