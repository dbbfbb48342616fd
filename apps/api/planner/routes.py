"""The planner's routes, with what the OpenAPI document says of each."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple

from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.routing import Route

from apps.admission.turn import process
from apps.admission.turn.jobs import Job
from apps.api.planner import admissions, bodies, plans, readings, reservations
from apps.api.planner.http import Call, Endpoint
from apps.kernel.model import plan_requests
from apps.kernel.model.capacity_reservations import ReservationRequest
from apps.kernel.model.problems import Problem
from apps.kernel.model.requests import Report

_READY_WITHIN_SECONDS = 5


class PlannerRoute(NamedTuple):
    """The answer's type is the handler's return annotation."""

    method: str
    path: str
    handle: Callable[[Call], Awaitable[Any]]
    summary: str
    body: type | None = None
    query: type | None = None


_ONE = "/api/v1/admissions/{id}"
_PLAN = "/api/v1/plans/{id}"
_RESERVATIONS = "/api/v1/capacity-reservations"
PLANNER_ROUTES = [
    PlannerRoute("POST", "/api/v1/admissions", admissions.admit, "Ask whether work can run now", bodies.Ask),
    PlannerRoute("POST", f"{_ONE}/complete", admissions.complete, "Free the slots and settle", Report),
    PlannerRoute("POST", "/api/v1/batch", admissions.batch, "Up to 1,000 operations, in order", bodies.Batch),
    PlannerRoute(
        "POST", "/api/v1/claims", plans.claim, "Take steps that have been granted", plan_requests.Claim
    ),
    PlannerRoute("POST", "/api/v1/waits", admissions.waits, "Wait until any leaves the queue", bodies.Waits),
    PlannerRoute("POST", f"{_ONE}/wait", admissions.wait, "Wait until it leaves the queue", bodies.Wait),
    PlannerRoute("POST", f"{_ONE}/renew", admissions.renew, "Extend a live lease", bodies.Renew),
    PlannerRoute("POST", f"{_ONE}/cancel", admissions.cancel, "Say that the work never began", bodies.Cancel),
    PlannerRoute("POST", f"{_ONE}/reconcile", admissions.reconcile, "Say how an unknown one ended", Report),
    PlannerRoute("GET", _ONE, admissions.read, "Read an admission, collecting nothing"),
    PlannerRoute("GET", f"{_ONE}/explanation", readings.explain_admission, "Why it went as it did"),
    PlannerRoute("GET", "/api/v1/snapshot", readings.snapshot, "Resources now", query=readings.SnapshotQuery),
    PlannerRoute(
        "GET", "/api/v1/quotas/{id}/balance", readings.quota_balance, "A quota", query=readings.BalanceQuery
    ),
    PlannerRoute(
        "GET",
        "/api/v1/budgets/{id}/balance",
        readings.budget_balance,
        "A budget",
        query=readings.BalanceQuery,
    ),
    PlannerRoute(
        "POST",
        "/api/v1/plans/evaluate",
        plans.evaluate,
        "Ask which plan can run now",
        plan_requests.Candidates,
    ),
    PlannerRoute("POST", "/api/v1/plans", plans.submit, "Run a plan", plan_requests.PlanRequest),
    PlannerRoute("GET", _PLAN, plans.read, "A plan's progress, with a fresh estimate"),
    PlannerRoute("GET", f"{_PLAN}/items", plans.list_items, "Each item's result", query=plans.ItemsQuery),
    PlannerRoute(
        "POST", f"{_PLAN}/replan", plans.replan, "Give a step new alternatives", plan_requests.Replan
    ),
    PlannerRoute("POST", f"{_PLAN}/pause", plans.pause, "Start no more of its steps for now", bodies.Cancel),
    PlannerRoute("POST", f"{_PLAN}/resume", plans.resume, "Go on with a paused plan", bodies.Cancel),
    PlannerRoute("POST", f"{_PLAN}/cancel", plans.cancel, "Stop it for good", bodies.Cancel),
    PlannerRoute(
        "POST", _RESERVATIONS, reservations.make, "Keep a part of a resource for later", ReservationRequest
    ),
    PlannerRoute(
        "GET",
        _RESERVATIONS,
        reservations.list_all,
        "Those to come, and those of the last week",
        query=reservations.ReservationsQuery,
    ),
    PlannerRoute("GET", f"{_RESERVATIONS}/{{id}}", reservations.read, "Read a capacity reservation"),
    PlannerRoute(
        "POST", f"{_RESERVATIONS}/{{id}}/cancel", reservations.cancel, "Give its room back", bodies.Cancel
    ),
]


async def alive(request: Request) -> JSONResponse:
    return JSONResponse({"status": "ok"})


async def ready(request: Request) -> JSONResponse:
    """Ready means that a decision could be made, which needs only PostgreSQL."""
    try:
        await asyncio.wait_for(
            process.runner().submit(Job(lambda _: None, only_reads=True)), _READY_WITHIN_SECONDS
        )
    except (Problem, TimeoutError):
        return JSONResponse({"status": "unavailable"}, 503)
    return JSONResponse({"status": "ready"})


routes = [
    Route(each.path, Endpoint(each.handle, takes_query=each.query is not None), methods=[each.method])
    for each in PLANNER_ROUTES
]
probes = [Route("/healthz", alive), Route("/readyz", ready)]
