"""A plan as it is stored.

Structs that are stored as arrays take a new field at the end, with a default.
"""

from __future__ import annotations

from typing import Literal, TypeAlias

from msgspec import Struct

from apps.kernel.model.admission import Verdict
from apps.kernel.model.plan_requests import PlanRequest, Route
from apps.kernel.model.requests import Caller
from apps.kernel.model.values import Priority

PlanState: TypeAlias = Literal[
    "SCHEDULED",
    "RUNNING",
    "DEGRADED",
    "WAITING_RESOURCE",
    "PAUSED",
    "COMPLETED",
    "FAILED",
    "CANCELLED",
    "DEFERRED",
    "REJECTED",
]
UNDER_WAY: frozenset[PlanState] = frozenset(
    {"SCHEDULED", "RUNNING", "DEGRADED", "WAITING_RESOURCE", "PAUSED"}
)

StepState: TypeAlias = Literal[
    "PENDING", "READY", "OPEN", "UNKNOWN", "COMPLETED", "DECLINED", "FAILED", "SKIPPED", "CANCELLED"
]
"""READY: its predecessors have completed. OPEN: it has an admission that waits or runs."""
ENDED: frozenset[StepState] = frozenset({"COMPLETED", "DECLINED", "FAILED", "SKIPPED", "CANCELLED"})


class ItemStep(Struct, array_like=True, omit_defaults=True, gc=False):
    """One step of one item."""

    state: StepState = "PENDING"
    admission_id: str | None = None
    """Of its latest attempt."""
    route: int = 0
    attempts: int = 0
    excused: int = 0
    """Attempts that failed because their resource was down."""
    first_at: int = 0
    money: int = 0
    failed_id: str | None = None
    reason: str | None = None


class Item(Struct, array_like=True):
    number: int
    id: str
    slot: int
    """Which of the plan's cells holds it while it is open."""
    steps: list[ItemStep]
    ended_at: int = 0


class Approval(Struct, array_like=True):
    """What one review of one item covers: see `plans.approvals`."""

    admission_id: str
    routes: dict[str, Route | None]
    """By the id of a step that waits for it."""
    until: int = 0


class Tally(Struct, array_like=True, omit_defaults=True):
    """One step, over all items."""

    counts: dict[StepState, int]
    started_at: int = 0
    ended_at: int = 0
    run_ms: int = 0
    """The time that its completed attempts took together."""
    held_by: Verdict | None = None
    """Why it was last refused. It is not asked for again before `retry_at`."""
    is_unattended: bool = False
    """An offer went unclaimed, so it takes no more capacity until a worker asks."""
    route: int = 0
    concurrency: int = 0
    is_review: bool = False


class Terms(Struct, array_like=True):
    """What was asked for, and what was promised. Only a replan changes it."""

    tenant: str
    request: PlanRequest
    """With its items as a count."""
    digest: str
    submitter: str
    max_priority: Priority
    created_at: int
    routes: list[list[Route]]
    """For each step, in order of preference."""
    version: int = 1
    estimated_at: int | None = None
    estimated_costs: dict[str, int] = {}
    estimated_step_ms: list[int | None] = []
    bottleneck: tuple[str, str, str] | None = None
    """The resource, the step and the name of the limit."""
    people: frozenset[str] = frozenset()
    """Behind the submitter."""

    def is_within(self, caller: Caller) -> bool:
        """Whether it is in the caller's tenants, and within its binding."""
        binding, request = caller.binding, self.request
        return caller.spans(self.tenant) and (
            binding is None or binding.covers(request.user_id, request.agent_id, request.labels)
        )

    def is_own(self, caller: Caller) -> bool:
        return caller.actor == self.submitter or not self.people.isdisjoint(caller.people)


class Progress(Struct, array_like=True):
    tallies: list[Tally]
    state: PlanState = "RUNNING"
    verdict: Verdict | None = None
    opened: int = 0
    """Items are opened in order."""
    results: dict[StepState, int] = {}
    """Of the items that have ended."""
    costs: dict[str, int] = {}
    review_at: int = 0
    ended_at: int = 0
    reserved_until: int = 0
    is_at_risk: bool = False


class StoredPlan(Struct, array_like=True):
    id: str
    terms: Terms
    progress: Progress


def result_of(item: Item) -> StepState:
    """Of an item whose steps have all ended."""
    states = {item_step.state for item_step in item.steps}
    worst_first: tuple[StepState, ...] = ("DECLINED", "FAILED", "CANCELLED")
    return next((state for state in worst_first if state in states), "COMPLETED")
