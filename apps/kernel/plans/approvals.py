"""What a review's approval covers: the steps that wait for it, on the routes that it saw, for a time.

A review with `approval` notes those routes when a reviewer takes it. For any other, all of the plan's own
alternatives count as approved, so nothing is noted until a replan brings new ones.

An approval that no longer covers a step is asked for again just before that step would be.
"""

from apps.kernel.model.admission import Admission
from apps.kernel.model.plan_requests import Route
from apps.kernel.model.plans import ENDED, Approval, Item
from apps.kernel.model.records import Event
from apps.kernel.model.values import NEVER
from apps.kernel.plans.routes import choose
from apps.kernel.state.outlook import Way
from apps.kernel.state.plan import Plan
from apps.kernel.state.state import State

LAPSED = "APPROVAL_EXPIRED"
REROUTED = "ROUTE_CHANGED"


def note_taken(state: State, plan: Plan, item: Item, index: int, review: Admission) -> None:
    """Call for each record of a review that is running."""
    step, noted = plan.steps[index], _noted(plan, item, index)
    if (step.approval or noted) and not (noted and noted.admission_id == review.id):
        covered = (
            plan.after[index] if step.approval or not noted else map(plan.index.__getitem__, noted.routes)
        )
        routes = {plan.steps[each].id: _route_now(state, plan, item, each) for each in covered}
        _note(plan, item, index, Approval(review.id, routes))
        state.plans.save_item(plan, item)


def note_given(plan: Plan, item: Item, index: int, review: Admission) -> None:
    terms = plan.steps[index].approval
    if terms and terms.valid_for_ms and (noted := _noted(plan, item, index)):
        noted.until = review.ended_at + terms.valid_for_ms


def note_replan(state: State, plan: Plan, index: int) -> None:
    """Call before the step is given new routes."""
    step_id = plan.steps[index].id
    for review in (each for each in plan.before[index] if plan.progress.tallies[each].is_review):
        for item in plan.items.values():
            if item.steps[index].state in ENDED or not _has_been_seen(state, item, review):
                continue
            noted = _noted(plan, item, review) or Approval(item.steps[review].admission_id or "", {})
            if step_id not in noted.routes:
                noted.routes[step_id] = _route_now(state, plan, item, index)
                _note(plan, item, review, noted)
                state.plans.save_item(plan, item)


def wanting(state: State, plan: Plan, item: Item, index: int, way: Way) -> dict[int, str]:
    """The reviews whose approvals do not cover the step on this route, each with the reason."""
    found, route = {}, _route_of(way)
    for review in plan.before[index]:
        noted = _noted(plan, item, review)
        if item.steps[review].state != "COMPLETED":  # Another step has had it asked for again.
            found[review] = item.steps[review].reason or REROUTED
        elif noted and state.now >= (noted.until or NEVER):
            found[review] = LAPSED
        elif noted and noted.routes.get(plan.steps[index].id, route) != route:
            found[review] = REROUTED
    return found


def start_by(plan: Plan, item: Item, index: int) -> int:
    """When the first of its approvals lapses; 0 if none does."""
    noted = (_noted(plan, item, review) for review in plan.before[index])
    return min((each.until for each in noted if each and each.until), default=0)


def ask_again(state: State, plan: Plan, item: Item, index: int, reviews: dict[int, str]) -> None:
    """Puts the step back behind these reviews."""
    plan.set_state(item, index, "PENDING")
    for review, reason in reviews.items():
        if item.steps[review].state == "COMPLETED":
            plan.set_state(item, review, "READY")
            item.steps[review].reason, item.steps[review].failed_id = reason, None
            plan.progress.tallies[review].ended_at = 0
            data = {"planId": plan.id, "state": plan.progress.state, "itemId": item.id, "reason": reason}
            data["stepId"] = plan.steps[review].id
            state.journal.events.append(Event(state.now, "PLAN_REVIEW_REOPENED", plan.tenant, plan.id, data))
    state.plans.save_item(plan, item)
    state.plans.save(plan)
    state.plans.to_feed[plan] = None


def _noted(plan: Plan, item: Item, review: int) -> Approval | None:
    return plan.approvals.get(item.number, {}).get(plan.steps[review].id)


def _note(plan: Plan, item: Item, review: int, approval: Approval) -> None:
    plan.approvals.setdefault(item.number, {})[plan.steps[review].id] = approval


def _has_been_seen(state: State, item: Item, review: int) -> bool:
    """Whether a reviewer has approved it, or may yet on what they have already read."""
    item_step = item.steps[review]
    latest = state.open.get(item_step.admission_id or "")
    return item_step.state in ("COMPLETED", "UNKNOWN") or bool(latest and latest.admission.started_at)


def _route_now(state: State, plan: Plan, item: Item, index: int) -> Route | None:
    way = choose(state, plan, index, item.steps[index])
    return _route_of(way) if way else None


def _route_of(way: Way) -> Route:
    """With a capability's requirements as they stand, so that an edit of those is a change of route."""
    return Route(requirements=way.work.demand.stated, capability=way.work.admission.request.capability)
