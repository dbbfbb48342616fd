"""Plans: their items, their reviews, and what holds them up."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from apps.kernel.admitting.answering import answer_for
from apps.kernel.model.admission import Admission
from apps.kernel.model.answers import Answer
from apps.kernel.model.requests import Caller
from apps.kernel.model.values import NEVER, RANK
from apps.kernel.plans.reviews import resources_of
from apps.kernel.plans.views import ItemState, ItemView, PlanView, item_view, step_view, view_of
from apps.kernel.queries.query import query
from apps.kernel.state.plan import Plan
from apps.kernel.state.state import State


class ReviewLine(NamedTuple):
    """A HUMAN step with work waiting."""

    plan_id: str
    step_id: str
    waiting: int
    claimable: int
    is_own: bool
    """Whether the one who asks submitted the plan, and so cannot review it."""
    resources: list[str]


@query
def review_lines(state: State, reviewer: Caller) -> list[ReviewLine]:
    """In the reviewer's tenants, the most urgent first."""
    lines = []
    for plan in sorted(state.plans.running.values(), key=partial(_urgency, state)):
        if plan.terms.is_within(reviewer):
            is_own = plan.terms.is_own(reviewer)
            for index, tally in enumerate(plan.progress.tallies):
                if tally.is_review or any(
                    each and each.is_review for each in state.plans.open_of(plan, index).values()
                ):
                    step = step_view(state, plan, index)
                    # With no step before it, what is outside the window waits for a person too.
                    if waiting := step.queued + (0 if step.after else step.pending):
                        first = next(iter(state.plans.open_of(plan, index)), None)
                        needed = resources_of(state, first) if first else []
                        lines.append(ReviewLine(plan.id, step.id, waiting, step.claimable, is_own, needed))
    return lines


class ItemsAtHand(NamedTuple):
    plan_id: str
    step_ids: list[str]
    size: int
    opened: int
    unopened_state: ItemState
    open: dict[int, ItemView]


@query
def items_at_hand(state: State, caller: Caller, plan_id: str) -> ItemsAtHand:
    plan = state.plans.visible(caller, plan_id)
    step_ids = list(plan.index)
    running = frozenset(each.id for each in _open_steps(state, plan) if each.started_at)
    return ItemsAtHand(
        plan.id,
        step_ids,
        0 if plan.progress.state in ("DEFERRED", "REJECTED") else plan.size,
        plan.progress.opened,
        "PENDING" if plan.is_under_way else "CANCELLED",
        {
            number: item_view(step_ids, item, running, plan.approvals.get(number))
            for number, item in plan.items.items()
        },
    )


@query
def plan_views(state: State, plan_ids: list[str]) -> dict[str, PlanView]:
    return {plan.id: view_of(state, plan) for plan in filter(None, map(state.plans.find, plan_ids))}


@query
def waiting_for_reconciliation(state: State, tenant: str) -> list[str]:
    """The ids of the plans that a step with an unknown outcome holds up."""
    plans = state.plans.by_tenant.get(tenant, {}).values()
    return [plan.id for plan in plans if plan.is_under_way and plan.unknown_steps]


@query
def steps_held_by(state: State, caller: Caller) -> list[Answer]:
    """Those that the caller has claimed and not yet answered."""
    plans = (plan for plan in state.plans.running.values() if plan.terms.is_within(caller))
    held = (each for plan in plans for each in _open_steps(state, plan) if each.holder == caller.actor)
    return [answer_for(state, each) for each in held]


@query
def limit_holding_up(state: State, plan_id: str) -> str | None:
    """The name of the first limit that refuses or delays a running plan."""
    plan = state.plans.running[plan_id]
    verdicts = [plan.progress.verdict, *(each.held_by for each in plan.progress.tallies)]
    verdicts += (each.verdict for each in _open_steps(state, plan))
    return next((each.limit for each in verdicts if each and each.limit), None)


def _urgency(state: State, plan: Plan) -> tuple[int, int, str]:
    priority = next((each.priority for each in _open_steps(state, plan)), plan.terms.request.priority)
    return RANK[priority or "NORMAL"], plan.deadline or NEVER, plan.id


def _open_steps(state: State, plan: Plan) -> Iterator[Admission]:
    return (work.admission for index in plan.order for work in state.plans.open_of(plan, index))
