"""Keeping a part of a resource for a tenant's later work."""

from collections.abc import Callable
from typing import Annotated, Any

from msgspec import Meta, Struct
from starlette.datastructures import URL

from apps.admission.turn.jobs import Job, look_job
from apps.api.planner import bodies, commands, readings
from apps.api.planner.http import Call
from apps.kernel.kernel import Kernel
from apps.kernel.model.capacity_reservations import ReservationRequest, ReservationState, ReservationView
from apps.kernel.model.schema import Shape
from apps.kernel.model.values import Count, Id
from apps.kernel.queries import later

_RESERVING = (*commands.PLANNING, "owner")


class ReservationsQuery(Shape, frozen=True):
    resource_id: Id | None = None
    state: ReservationState | None = None
    limit: Annotated[int, Meta(ge=1, le=1000)] = 100
    cursor: Count = 0


class Reservations(Struct):
    results: list[ReservationView]
    next: str | None


async def make(call: Call) -> ReservationView:
    call.require_role(*_RESERVING)
    caller, tenant = call.key.caller, call.tenant()
    request = commands.with_header_key(
        bodies.read(call.body, ReservationRequest), call.header(b"Idempotency-Key")
    )
    return await _run(call, lambda kernel: kernel.reservations.make(caller, tenant, request))


async def read(call: Call) -> ReservationView:
    caller = commands.narrowed(call)
    return await _run(call, lambda kernel: kernel.reservations.read(caller, call.id), only_reads=True)


async def cancel(call: Call) -> ReservationView:
    call.require_role(*_RESERVING)
    caller, reason = commands.narrowed(call), bodies.read(call.body, bodies.Cancel).reason
    return await _run(call, lambda kernel: kernel.reservations.cancel(caller, call.id, reason))


async def list_all(call: Call) -> Reservations:
    query, caller = readings.query_of(call, ReservationsQuery), commands.narrowed(call)
    job = look_job(later.reservations(caller.tenants, query.resource_id), call.key)
    found = [each for each in await call.runner.submit(job) if query.state in (None, each.state)]
    end = query.cursor + query.limit
    following = str(URL(scope=call.scope).include_query_params(cursor=end)) if end < len(found) else None
    return Reservations(found[query.cursor : end], following)


async def _run(call: Call, command: Callable[[Kernel], ReservationView], **how: Any) -> ReservationView:
    view: ReservationView = await call.runner.submit(
        Job(lambda replica: command(replica.kernel), call.key, **how)
    )
    return view
