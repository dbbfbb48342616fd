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
    """What one item takes, as in a request."""
    capability: Id | None = None
    """A capability, in place of requirements."""


Alternatives = Annotated[tuple[Route, ...], Meta(max_length=MOST_ALTERNATIVES)]
StepIds = Annotated[tuple[Id, ...], Meta(max_length=MOST_STEPS)]


class ApprovalTerms(Shape, frozen=True, kw_only=True):
    """A review is asked for again if a step that waits for it would start on another route than it saw."""

    valid_for_ms: Annotated[
        PositiveMs | None, Meta(description="Also if that step has not started this long after the approval.")
    ] = None


class Step(Route, frozen=True, kw_only=True):
    id: Id
    """What workers claim it by."""
    after: StepIds = ()
    """The steps that an item must complete first."""
    alternatives: Alternatives = ()
    """Other routes, for when its own cannot be served. They are tried in order, except that one which needs
    neither a model nor a person comes before any that needs an `LLM`."""
    concurrency: PositiveCount | None = None
    """The most slots that it may hold, if that is fewer than its resources allow."""
    batch_size: BatchSize = 1
    """The most items in one admission. Its worker then gets `itemIds`."""
    idempotent: bool = False
    """It is safe to run again after an unknown outcome."""
    retry_budget: RetryBudget | None = None
    """What each item's attempts may use. By default, 3 attempts."""
    references: dict[str, Any] | None = None
    """Merged over the plan's, and given to the worker."""
    approval: ApprovalTerms | None = None
    """Only for a review."""

    @property
    def routes(self) -> tuple[Route, ...]:
        return (Route(requirements=self.requirements, capability=self.capability), *self.alternatives)


class Reserve(Shape, frozen=True):
    for_ms: Annotated[int, Meta(ge=100, le=HOUR_MS)]
    """How long to keep them."""


class PlanRequest(Shape, frozen=True, kw_only=True):
    steps: Annotated[tuple[Step, ...], Meta(min_length=1, max_length=MOST_STEPS)]
    """The steps that each item goes through."""
    items: (
        Annotated[int, Meta(ge=1, le=MOST_ITEMS)]
        | Annotated[tuple[Text, ...], Meta(min_length=1, max_length=MOST_ITEMS)]
    ) = 1
    """A count, which gives the ids "1", "2" and so on, or a list of ids."""
    id: Id | None = None
    """Its name, and its id among candidates."""
    idempotency_key: Text | None = None
    """Makes the call safe to repeat."""
    priority: Priority | None = None
    """The priority of its steps."""
    deadline: Annotated[datetime, Meta(tz=True)] | None = None
    """It is refused if it would end later, and fails when this passes."""
    max_cost: Money | None = None
    """The most that the whole plan may spend. All its routes must then be priced in one currency."""
    reserve: Reserve | None = None
    """Keeps its slots, quota and money for a while, all or nothing. Rates are not kept. Only for
    `CRITICAL`."""
    execution_id: Text | None = None
    """As in a request. By default, the plan's id."""
    user_id: Text | None = None
    """As in a request."""
    agent_id: Text | None = None
    """As in a request."""
    workflow_id: Text | None = None
    """As in a request."""
    labels: Labels | None = None
    """As in a request."""
    references: dict[str, Any] | None = None
    """Your own JSON object, which workers and reviewers see."""
    min_trust: LeastTrust = None
    min_reliability_percent: LeastReliability = None
    not_before: NotBefore = None

    @property
    def size(self) -> int:
        return self.items if isinstance(self.items, int) else len(self.items)


Weight = Annotated[float, Meta(ge=0, le=1_000_000)]


class Weights(Shape, frozen=True, kw_only=True):
    """A candidate's score is the mean of four parts, each from 0 to 1, under these weights. The lowest
    wins."""

    cost: Weight = 1
    """Weighs its cost, as a share of the dearest feasible candidate's."""
    latency: Weight = 1
    """Weighs its time, as a share of the slowest feasible candidate's."""
    risk: Weight = 1
    """Weighs the chance that a step of an item fails, or how near the deadline it ends."""
    pressure: Weight = 1
    """Weighs the pressure of its fullest resource."""


class Candidates(Shape, frozen=True, kw_only=True):
    candidates: Annotated[tuple[PlanRequest, ...], Meta(min_length=1, max_length=MOST_CANDIDATES)]
    """The plans to compare."""
    weights: Weights = Weights()
    """What matters most."""


class Replan(Shape, frozen=True, kw_only=True):
    failed_step: Id
    """The step to route another way."""
    alternatives: Annotated[tuple[Route, ...], Meta(min_length=1, max_length=MOST_ALTERNATIVES)]
    """Routes that come before its earlier ones. Finished work is kept."""
    reason: Text | None = None
    """Why, for the audit trail."""


class Claim(Shape, frozen=True, kw_only=True):
    """The most urgent steps come first, and of those the oldest."""

    plan_id: Text | None = None
    """Only this plan's steps."""
    step_ids: StepIds | None = None
    """Only these steps. A review goes only to a claim that names it."""
    max: Annotated[int, Meta(ge=1, le=MOST_CLAIMED)] = 1
    """The most steps to take."""
    wait_ms: WaitMs = 0
    """How long to wait for one, before the list is empty. It is empty at once if the plan named has ended."""
    lease_ms: LeaseMs | None = None
    """The length of each lease, as in a request."""
    idempotency_key: Text | None = None
    """A repeat gives what is still running of what the first took. Use a new one for each claim."""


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
