"""Choosing between candidate plans.

    score = weighted mean of cost, latency, risk and pressure, each from 0 to 1; the lowest is selected

Cost and latency are shares of the dearest and the slowest candidate. Risk is the chance that a step of an
item fails, or how near the deadline it ends. Pressure is that of its fullest resource.
"""

from datetime import datetime
from math import prod
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import astuple

from apps.kernel.model.answers import LimitRef
from apps.kernel.model.catalog import ResourceRules
from apps.kernel.model.periods import to_datetime
from apps.kernel.model.plan_requests import (
    Candidates,
    PlanRequest,
    Weights,
    check,
    check_size,
    refuse_repeated,
)
from apps.kernel.model.problems import invalid
from apps.kernel.model.requests import Caller
from apps.kernel.plans.feasibility import assess, draft
from apps.kernel.plans.leeway import ExpectedDemand, Others
from apps.kernel.plans.outlook import outlook_of
from apps.kernel.plans.placing import others_expected, placement
from apps.kernel.plans.views import Bottleneck, total_of
from apps.kernel.queries.query import query
from apps.kernel.queries.resources import state_of
from apps.kernel.state.plan import Plan
from apps.kernel.state.state import State

_SAFE_SHARE_OF_DEADLINE = 0.8


class ScoreParts(Struct):
    cost: float
    latency: float
    risk: float
    pressure: float


class Candidate(Struct, rename="camel", kw_only=True):
    id: str
    feasible: bool
    reason: str | None
    limited_by: LimitRef | None
    retry_after_ms: int | None
    concurrency: dict[str, int]
    bottleneck: Bottleneck | None
    estimated_completion_at: datetime | None
    estimated_duration_ms: int | None
    unknown_durations: list[str]
    """Steps whose length nobody has stated or seen. They count as taking no time."""
    estimated_cost: str | None
    """Null if its steps' currencies differ."""
    currency: str | None
    proposed_start_at: datetime | None
    """If its deadline is distant: the `notBefore` with which it disturbs others least, and ends in time."""
    proposed_completion_at: datetime | None
    score: float = 0
    score_parts: ScoreParts


class Evaluation(Struct, rename="camel"):
    selected: str | None
    """The feasible candidate with the lowest score."""
    snapshot_version: str
    candidates: list[Candidate]


class _Judged(NamedTuple):
    candidate: Candidate
    costs: dict[str, int]
    uses_a_model: bool


def checked(asked: Candidates) -> dict[str, PlanRequest]:
    """Each by where it stands in the body."""
    if not sum(astuple(asked.weights)):
        raise invalid("weights", "At least one weight must be above 0.")
    check_size(asked.candidates, "candidates")
    refuse_repeated(_names(asked), "candidates", "candidate")
    for path, request in _by_path(asked).items():
        check(request, path)
    return _by_path(asked)


def _names(asked: Candidates) -> list[str]:
    return [each.id or str(number) for number, each in enumerate(asked.candidates, 1)]


def _by_path(asked: Candidates) -> dict[str, PlanRequest]:
    return {f"candidates[{index}].": each for index, each in enumerate(asked.candidates)}


@query
def resources_used(
    state: State, caller: Caller, tenant: str, asked: Candidates
) -> tuple[list[ResourceRules], int]:
    """Those whose expected demand `evaluate` can count, and the time."""
    plans = (draft(state, caller, tenant, each, "", path) for path, each in _by_path(asked).items())
    draws = (draw for plan in plans for step in outlook_of(state, plan).steps for draw in step.draws)
    limited = {draw.meter.limit.id for draw in draws if draw.meter.can_be_fenced}
    return [state.catalog.resources[each] for each in sorted(limited)], state.now


@query
def evaluate(
    state: State,
    caller: Caller,
    tenant: str,
    asked: Candidates,
    rehearsed_ms: list[int | None],
    demand: ExpectedDemand | None = None,
) -> Evaluation:
    others = others_expected(state, demand or {})
    judged = [
        _judge(state, draft(state, caller, tenant, request, "", path), name, took_ms, others)
        for (path, request), name, took_ms in zip(
            _by_path(asked).items(), _names(asked), rehearsed_ms, strict=True
        )
    ]
    _score(judged, asked.weights)
    feasible = [each for each in judged if each.candidate.feasible]
    best = min(feasible, key=lambda each: (each.candidate.score, each.uses_a_model), default=None)
    return Evaluation(best.candidate.id if best else None, state.version, [each.candidate for each in judged])


def _judge(state: State, plan: Plan, name: str, rehearsed_ms: int | None, others: Others) -> _Judged:
    now, steps = state.now, outlook_of(state, plan).steps
    (ends_at, bottleneck, costs), verdict = assess(state, plan, rehearsed_ms, others)
    placed = None if verdict and verdict.state == "REJECTED" else placement(state, plan, others)
    used = {line.resource for step in steps if step.way for line in step.way.work.hold.lines}
    states = [state_of(state, each, plan.tenant) for each in used]
    risk = 1 - prod(each.health.error_score for each in states)
    if plan.deadline and ends_at:
        spent = (ends_at - now) / max(1, plan.deadline - now)
        risk = max(risk, min(1, (spent - _SAFE_SHARE_OF_DEADLINE) / (1 - _SAFE_SHARE_OF_DEADLINE)))
    candidate = Candidate(
        id=name,
        feasible=verdict is None,
        reason=verdict.reason if verdict else None,
        limited_by=LimitRef.named(verdict.limit) if verdict else None,
        retry_after_ms=verdict.retry_at - now if verdict and verdict.retry_at else None,
        concurrency={step.id: each.slots for step, each in zip(plan.steps, steps, strict=True)},
        bottleneck=Bottleneck.of(bottleneck),
        estimated_completion_at=to_datetime(ends_at) if ends_at else None,
        estimated_duration_ms=ends_at - now if ends_at else None,
        unknown_durations=[
            step.id for step, each in zip(plan.steps, steps, strict=True) if each.duration_ms is None
        ],
        estimated_cost=total_of(costs),
        currency=next(iter(costs)) if len(costs) == 1 else None,
        proposed_start_at=to_datetime(placed.starts_at) if placed else None,
        proposed_completion_at=to_datetime(placed.ends_at) if placed else None,
        score_parts=ScoreParts(0, 0, round(risk, 4), max((each.pressure for each in states), default=0)),
    )
    return _Judged(candidate, costs, any(state.catalog.resources[each].spec.type == "LLM" for each in used))


def _score(judged: list[_Judged], weights: Weights) -> None:
    """An infeasible candidate sets no scale for the others. Each currency has a scale of its own."""
    rivals = [each for each in judged if each.candidate.feasible] or judged
    slowest_ms = max(each.candidate.estimated_duration_ms or 0 for each in rivals)
    for candidate, costs, _ in judged:
        parts, duration_ms = candidate.score_parts, candidate.estimated_duration_ms
        shares = (
            nanos / max(nanos, *(each.costs.get(name, 0) for each in rivals)) for name, nanos in costs.items()
        )
        parts.cost = round(max(shares, default=0), 4)
        parts.latency = 1 if duration_ms is None else round(duration_ms / max(slowest_ms, duration_ms, 1), 4)
        weighted = sum(part * weight for part, weight in zip(astuple(parts), astuple(weights), strict=True))
        candidate.score = round(weighted / sum(astuple(weights)), 4)
