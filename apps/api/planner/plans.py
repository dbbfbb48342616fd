"""Evaluating, running and claiming plans."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated, Any, TypeVar

from msgspec import Meta, Struct
from starlette.datastructures import URL

from apps.admission.plans import items, jobs
from apps.admission.turn.jobs import Job, look_job
from apps.admission.turn.watches import Watch
from apps.api.planner import bodies, commands, readings
from apps.api.planner.admissions import Admissions
from apps.api.planner.http import Call
from apps.api.planner.waiting import long_poll
from apps.insights.forecasts import expected
from apps.kernel.model import plan_requests
from apps.kernel.model.schema import Shape
from apps.kernel.plans.commands import PlanCommands
from apps.kernel.plans.views import ItemState, ItemView, PlanView
from apps.kernel.queries import evaluation
from apps.kernel.queries.evaluation import Evaluation
from apps.kernel.simulation import rehearsal

_MOST_REHEARSALS_WAITING = 4
"""Past that, plans are answered from the forecast alone."""
_LONG_BODY_BYTES = 64 * 1024
_Result = TypeVar("_Result")
_stage = ThreadPoolExecutor(1, "capacity-rehearsal")
_rehearsing: set["asyncio.Future[Any]"] = set()


class ItemsQuery(Shape, frozen=True):
    state: ItemState | None = None
    limit: Annotated[int, Meta(ge=1, le=items.MOST_A_PAGE)] = items.MOST_A_PAGE
    cursor: Annotated[int, Meta(ge=0, le=plan_requests.MOST_ITEMS)] = 0


class Items(Struct):
    results: list[ItemView]
    next: str | None


async def evaluate(call: Call) -> Evaluation:
    call.require_role(*commands.PLANNING)
    caller, tenant = call.key.caller, call.tenant()
    asked = await _aside(call, lambda: bodies.read(call.body, plan_requests.Candidates))
    requests = await _aside(call, lambda: evaluation.checked(asked))
    took_ms = await _rehearse(call, tenant, requests)
    used, now = await call.runner.submit(look_job(evaluation.resources_used(caller, tenant, asked), call.key))
    demand = await readings.from_database(lambda: expected.demand_on(used, now)) if used else {}
    job = look_job(evaluation.evaluate(caller, tenant, asked, took_ms, demand), call.key)
    found: Evaluation = await call.runner.submit(job)
    return found


async def submit(call: Call) -> PlanView:
    call.require_role(*commands.PLANNING)
    tenant, header_key = call.tenant(), call.header(b"Idempotency-Key")
    request = commands.with_header_key(
        await _aside(call, lambda: bodies.read(call.body, plan_requests.PlanRequest)), header_key
    )
    await _aside(call, lambda: plan_requests.check(request))
    (took_ms,) = await _rehearse(call, tenant, {"": request})
    job = await _aside(call, lambda: jobs.submit(call.key.caller, tenant, request, took_ms, call.key))
    return await _view(call, job)


async def read(call: Call) -> PlanView:
    return await _view(call, jobs.on_plan(PlanCommands.read, commands.narrowed(call), call.id, key=call.key))


async def list_items(call: Call) -> Items:
    query = readings.query_of(call, ItemsQuery)
    plan = await call.runner.submit(items.at_hand(commands.narrowed(call), call.id, call.key))
    found, following = await readings.from_database(
        lambda: items.page(plan, query.cursor, query.limit, query.state)
    )
    return Items(
        found,
        None if following is None else str(URL(scope=call.scope).include_query_params(cursor=following)),
    )


async def replan(call: Call) -> PlanView:
    call.require_role(*commands.PLANNING)
    body = bodies.read(call.body, plan_requests.Replan)
    return await _view(
        call, jobs.on_plan(PlanCommands.replan, commands.narrowed(call), call.id, body, key=call.key)
    )


async def pause(call: Call) -> PlanView:
    return await _steer(call, PlanCommands.pause)


async def resume(call: Call) -> PlanView:
    return await _steer(call, PlanCommands.resume)


async def cancel(call: Call) -> PlanView:
    return await _steer(call, PlanCommands.cancel)


async def claim(call: Call) -> Admissions:
    call.require_role(*commands.WORKING)
    asked = commands.with_header_key(
        bodies.read(call.body, plan_requests.Claim), call.header(b"Idempotency-Key")
    )
    caller = commands.narrowed(call)

    def attempt(watch: Watch | None) -> Job:
        return jobs.claim(caller, asked, call.key, (call.runner.watches, watch) if watch else None)

    return Admissions(await long_poll(call, asked.wait_ms, attempt))


async def _steer(call: Call, command: Callable[..., PlanView]) -> PlanView:
    call.require_role(*commands.PLANNING, "owner")
    reason = bodies.read(call.body, bodies.Cancel).reason
    return await _view(call, jobs.on_plan(command, commands.narrowed(call), call.id, reason, key=call.key))


async def _view(call: Call, job: Job) -> PlanView:
    view: PlanView = await call.runner.submit(job)
    return view


async def _aside(call: Call, work: Callable[[], _Result]) -> _Result:
    """A long list of items is read on a thread, so that turns go on meanwhile."""
    return await asyncio.to_thread(work) if len(call.body) > _LONG_BODY_BYTES else work()


async def _rehearse(
    call: Call, tenant: str, requests: dict[str, plan_requests.PlanRequest]
) -> list[int | None]:
    """On a thread, so that turns go on meanwhile."""
    caller, most_steps = call.key.caller, rehearsal.STEPS_PLAYED // len(requests)
    job = look_job(rehearsal.scenes(caller, tenant, requests), call.key)
    scenes = await call.runner.submit(job)
    if len(_rehearsing) >= _MOST_REHEARSALS_WAITING:
        return [None] * len(scenes)
    played = call.runner.loop.run_in_executor(
        _stage, lambda: [rehearsal.rehearse(scene, most_steps) if scene else None for scene in scenes]
    )
    _rehearsing.add(played)
    played.add_done_callback(_rehearsing.discard)
    return await played
