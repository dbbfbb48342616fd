"""What planners and workers send about plans."""

from collections import Counter
from collections.abc import Collection, Iterable
from datetime import datetime
from graphlib import CycleError, TopologicalSorter
from typing import Annotated, Any

from msgspec import Meta

from apps.kernel.model.problems import invalid
from apps.kernel.model.references import check_references
from apps.kernel.model.schema import BatchSize, Requirements, RetryBudget, Shape
from apps.kernel.model.values import (
    HOUR_MS,
    Id,
    Labels,
    LeaseMs,
    LeastReliability,
    LeastTrust,
    Money,
    NotBefore,
    PositiveCount,
    PositiveMs,
    Priority,
    Text,
    WaitMs,
)

MOST_ITEMS = 1_000_000
MOST_STEPS = 50
MOST_ALTERNATIVES = 5
MOST_CANDIDATES = 10
MOST_CLAIMED = 1000
MOST_REQUIREMENTS = 200
"""In all the routes of one call together. A capability counts as one."""


class Route(Shape, frozen=True, kw_only=True):
    """One way to serve a step: `requirements` or a `capability`."""

    requirements: Requirements | None = None
    capability: Id | None = None


Alternatives = Annotated[tuple[Route, ...], Meta(max_length=MOST_ALTERNATIVES)]
StepIds = Annotated[tuple[Id, ...], Meta(max_length=MOST_STEPS)]


class ApprovalTerms(Shape, frozen=True, kw_only=True):
    """A review is asked for again if a step that waits for it would start on another route than it saw."""

    valid_for_ms: Annotated[
        PositiveMs | None, Meta(description="Also if that step has not started this long after the approval.")
    ] = None


class Step(Route, frozen=True, kw_only=True):
    id: Id
    after: StepIds = ()
    alternatives: Alternatives = ()
    concurrency: PositiveCount | None = None
    """The most slots that it may hold, if that is fewer than its resources allow."""
    batch_size: BatchSize = 1
    """The most items in one admission. Its worker then gets `itemIds`."""
    idempotent: bool = False
    retry_budget: RetryBudget | None = None
    references: dict[str, Any] | None = None
    approval: ApprovalTerms | None = None
    """Only for a review."""

    @property
    def routes(self) -> tuple[Route, ...]:
        return (Route(requirements=self.requirements, capability=self.capability), *self.alternatives)


class Reserve(Shape, frozen=True):
    for_ms: Annotated[int, Meta(ge=100, le=HOUR_MS)]


class PlanRequest(Shape, frozen=True, kw_only=True):
    steps: Annotated[tuple[Step, ...], Meta(min_length=1, max_length=MOST_STEPS)]
    items: (
        Annotated[int, Meta(ge=1, le=MOST_ITEMS)]
        | Annotated[tuple[Text, ...], Meta(min_length=1, max_length=MOST_ITEMS)]
    ) = 1
    """A count, which gives the ids "1", "2" and so on, or a list of ids."""
    id: Id | None = None
    """Its name as a candidate."""
    idempotency_key: Text | None = None
    priority: Priority | None = None
    deadline: Annotated[datetime, Meta(tz=True)] | None = None
    max_cost: Money | None = None
    reserve: Reserve | None = None
    execution_id: Text | None = None
    user_id: Text | None = None
    agent_id: Text | None = None
    workflow_id: Text | None = None
    labels: Labels | None = None
    references: dict[str, Any] | None = None
    min_trust: LeastTrust = None
    min_reliability_percent: LeastReliability = None
    not_before: NotBefore = None

    @property
    def size(self) -> int:
        return self.items if isinstance(self.items, int) else len(self.items)


Weight = Annotated[float, Meta(ge=0, le=1_000_000)]


class Weights(Shape, frozen=True, kw_only=True):
    cost: Weight = 1
    latency: Weight = 1
    risk: Weight = 1
    pressure: Weight = 1


class Candidates(Shape, frozen=True, kw_only=True):
    candidates: Annotated[tuple[PlanRequest, ...], Meta(min_length=1, max_length=MOST_CANDIDATES)]
    weights: Weights = Weights()


class Replan(Shape, frozen=True, kw_only=True):
    failed_step: Id
    alternatives: Annotated[tuple[Route, ...], Meta(min_length=1, max_length=MOST_ALTERNATIVES)]
    reason: Text | None = None


class Claim(Shape, frozen=True, kw_only=True):
    plan_id: Text | None = None
    step_ids: StepIds | None = None
    max: Annotated[int, Meta(ge=1, le=MOST_CLAIMED)] = 1
    wait_ms: WaitMs = 0
    lease_ms: LeaseMs | None = None
    idempotency_key: Text | None = None


def check(request: PlanRequest, path: str = "") -> None:
    """The rules that need no configuration. `path` is where the plan stands in the body."""
    check_size([request], f"{path}steps")
    ids = [step.id for step in request.steps]
    refuse_repeated(ids, f"{path}steps", "step")
    if not isinstance(request.items, int):
        refuse_repeated(request.items, f"{path}items", "item")
    check_references(request.references or {}, f"{path}references")
    for index, step in enumerate(request.steps):
        check_references(
            {**(request.references or {}), **(step.references or {})}, f"{path}steps[{index}].references"
        )
        for name in step.after:
            if name not in ids:
                raise invalid(f"{path}steps[{index}].after", f"There is no step {name!r} in this plan.")
    try:
        in_order(request.steps)
    except CycleError as error:
        cycle = " → ".join(ids[index] for index in error.args[1])
        raise invalid(f"{path}steps", f"These steps wait for one another in a cycle: {cycle}.") from None
    if request.reserve and request.priority != "CRITICAL":
        raise invalid(f"{path}reserve", "Only a plan of priority CRITICAL can reserve.")
    if request.reserve and request.not_before:
        raise invalid(f"{path}reserve", "It holds from now. With `notBefore`, make a capacity reservation.")


def check_size(requests: Iterable[PlanRequest], field: str) -> None:
    routes = (route for request in requests for step in request.steps for route in step.routes)
    if sum(len(route.requirements or ()) or 1 for route in routes) > MOST_REQUIREMENTS:
        raise invalid(
            field, f"Steps and alternatives may have at most {MOST_REQUIREMENTS} requirements in all."
        )


def refuse_repeated(ids: Collection[str], field: str, kind: str) -> None:
    if len(set(ids)) < len(ids):
        name, times = Counter(ids).most_common(1)[0]
        raise invalid(field, f"Duplicate {kind} id: {name!r} is given {times} times.")


def predecessors(steps: tuple[Step, ...]) -> list[list[int]]:
    numbers = {step.id: index for index, step in enumerate(steps)}
    return [sorted({numbers[name] for name in step.after}) for step in steps]


def in_order(steps: tuple[Step, ...]) -> list[int]:
    """Each step after all that it waits for."""
    return list(TopologicalSorter(dict(enumerate(predecessors(steps)))).static_order())
