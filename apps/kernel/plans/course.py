"""A plan's course: its changes of state, each announced once, and taking its admissions back."""

from collections.abc import Callable
from typing import Any

from apps.kernel.admitting.lifecycle import Lifecycle
from apps.kernel.admitting.timing import opening_for
from apps.kernel.limits.holds import Asker
from apps.kernel.model.admission import OUTSIDE_WINDOW, SCHEDULED, Verdict
from apps.kernel.model.periods import to_datetime
from apps.kernel.model.plans import PlanState
from apps.kernel.model.records import SYSTEM, Event
from apps.kernel.model.standards import SHORTFALLS
from apps.kernel.model.values import HOUR_MS, NEVER, SECOND_MS
from apps.kernel.monitoring.status import own_status
from apps.kernel.plans import items
from apps.kernel.plans.forecast import forecast
from apps.kernel.plans.outlook import outlook_of
from apps.kernel.plans.routes import can_be_served, choose, down_at
from apps.kernel.scheduler.open_work import OpenWork
from apps.kernel.state.plan import Plan
from apps.kernel.state.state import State

_BACK_ON_TRACK_BY = 0.05
"""Of the time left: a plan that hovers at its deadline does not flap."""


class Course:
    def __init__(self, state: State, lifecycle: Lifecycle, routine_ms: int) -> None:
        self._routine_ms = routine_ms
        """The longest that a plan goes without a look."""
        self._state = state
        self._lifecycle = lifecycle

    def review(self, plan: Plan) -> None:
        state, progress = self._state, plan.progress
        plan.outlook = None
        if plan.is_under_way and plan.deadline and state.now >= plan.deadline:
            self.stop(plan, "FAILED", "DEADLINE_EXCEEDED")
        if plan.is_under_way:
            for index, step in enumerate(outlook_of(state, plan).steps):
                progress.tallies[index].concurrency = step.slots
                self._move_step(plan, index)
            if progress.state != "PAUSED":
                self.enter(plan, *condition_of(state, plan))
            self._judge_deadline(plan)
        progress.review_at = self._next_review_at(plan)
        state.plans.reviews.set(plan, progress.review_at)
        state.plans.save(plan)
        state.plans.to_feed[plan] = None

    def enter(
        self, plan: Plan, state: PlanState, verdict: Verdict | None = None, step_id: str | None = None
    ) -> None:
        progress = plan.progress
        previous, progress.state, progress.verdict = progress.state, state, verdict
        if state != previous:
            self._state.journal.plans[plan.id] = plan
            self._state.plans.save(plan)
            limit = verdict.limit.split("/") if verdict and verdict.limit else [""]
            self.announce(
                plan,
                f"PLAN_{state}",
                previous=previous,
                reason=verdict.reason if verdict else None,
                stepId=step_id,
                resourceId=limit[1] if limit[0] == "RESOURCE" else None,
            )

    def stop(self, plan: Plan, ending: PlanState, reason: str | None, actor: str = SYSTEM) -> None:
        """Steps that are running go on to their end, and are charged."""
        state, progress = self._state, plan.progress
        progress.ended_at, progress.is_at_risk, state.plans.has_ended = state.now, False, True
        state.plans.commitments = None
        self.enter(plan, ending, Verdict("REJECTED", reason) if reason else None)
        if unopened := plan.size - progress.opened:
            for tally in progress.tallies:
                tally.counts["PENDING"] -= unopened
                tally.counts["CANCELLED"] = tally.counts.get("CANCELLED", 0) + unopened
            progress.results["CANCELLED"] = progress.results.get("CANCELLED", 0) + unopened
        self.withdraw(plan, lambda work: True, actor)
        for item in list(plan.items.values()):
            items.store(state, plan, item)
        state.plans.to_feed[plan] = None

    def end_if_done(self, plan: Plan) -> None:
        state, progress = self._state, plan.progress
        if any(state.plans.open_of(plan, index) for index in plan.order):
            return
        if plan.is_under_way and not plan.items and progress.opened == plan.size:
            has_failed = progress.results.get("FAILED")
            self.stop(plan, "FAILED" if has_failed else "COMPLETED", "STEP_FAILED" if has_failed else None)
        elif plan.is_under_way and _has_run_out_of_money(plan):
            self.stop(plan, "FAILED", "MAX_COST_EXCEEDED")
        if not plan.is_under_way and not plan.items:
            state.journal.plans[plan.id] = plan
            state.plans.remove(plan)

    def withdraw(self, plan: Plan, is_wanted: Callable[[OpenWork], bool], actor: str = SYSTEM) -> int:
        """Take back those of its waiting and offered admissions. Their work returns to its place."""
        state, lifecycle = self._state, self._lifecycle
        open_work = [
            work
            for index in plan.order
            for work in state.plans.open_of(plan, index)
            if not work.admission.started_at and is_wanted(work)
        ]
        for work in open_work:
            end = lifecycle.end_waiter if work.admission.state == "QUEUED" else lifecycle.end_offer
            end(work, Verdict("CANCELLED", items.WITHDRAWN), "cancel", actor)
        return len(open_work)

    def withdraw_stale(self, plan: Plan) -> None:
        def is_stale(work: OpenWork) -> bool:
            step = work.admission.step
            assert step
            batch = (plan.items.get(number) for number, _ in step.items)
            return not all(item and item.steps[plan.index[step.step_id]].state == "OPEN" for item in batch)

        plan.has_stale_admissions = False
        self.withdraw(plan, is_stale)

    def announce(self, plan: Plan, event: str, **data: Any) -> None:
        state = self._state
        data = {"planId": plan.id, "state": plan.progress.state, **data}
        state.journal.events.append(Event(state.now, event, plan.tenant, plan.id, data))

    def _move_step(self, plan: Plan, index: int) -> None:
        """Off a resource that has failed: to a route that can be served, or else back to wait."""
        state, tally, step_id = self._state, plan.progress.tallies[index], plan.steps[index].id
        way = choose(state, plan, index)
        has_a_way = way is not None and can_be_served(state, way.work)

        def is_misplaced(work: OpenWork) -> bool:
            step = work.admission.step
            if step is None or step.step_id != step_id:
                return False
            if work.admission.state == "QUEUED":
                return has_a_way and not can_be_served(state, work)
            # An offer made as a probe is what brings its resource back.
            return _has_lost_a_resource(state, work) or any(
                gate.limit.enforced
                and own_status(gate, plan.tenant, state.now, work.admission.user) == "UNAVAILABLE"
                for gate in work.hold.gates
            )

        self.withdraw(plan, is_misplaced)
        if has_a_way and way and way.route != tally.route and plan.count(index, "PENDING", "READY", "OPEN"):
            tally.route, tally.held_by = way.route, None
            resources = [line.resource for line in way.work.hold.lines if line.asked]
            self.announce(plan, "PLAN_REPLANNED", stepId=step_id, cause="RESOURCE", resourceIds=resources)

    def _judge_deadline(self, plan: Plan) -> None:
        if not plan.deadline:
            return
        state, progress = self._state, plan.progress
        expected = forecast(state, plan)
        margin_ms = (plan.deadline - state.now) * _BACK_ON_TRACK_BY * progress.is_at_risk
        is_at_risk = (expected.ends_at or NEVER) + margin_ms >= plan.deadline
        if is_at_risk != progress.is_at_risk:
            progress.is_at_risk = is_at_risk
            state.journal.plans[plan.id] = plan
            self.announce(
                plan,
                "PLAN_DEADLINE_AT_RISK" if is_at_risk else "PLAN_ON_TRACK",
                deadline=to_datetime(plan.deadline),
                estimatedCompletionAt=to_datetime(expected.ends_at) if expected.ends_at else None,
                resourceId=expected.bottleneck[0] if expected.bottleneck else None,
            )

    def _next_review_at(self, plan: Plan) -> int:
        """Events and edits call for a look at once. Besides those, the nearer its deadline, the oftener."""
        now, progress = self._state.now, plan.progress
        if not plan.is_under_way:
            return NEVER
        retries = (tally.held_by.retry_at or 0 for tally in progress.tallies if tally.held_by)
        held = plan.reservation.hold.needs if plan.reservation else []
        periods = (meter.reopens_at(1, now) or 0 for meter, _ in held)
        routine = now + min(max(SECOND_MS, ((plan.deadline or NEVER) - now) // 30), self._routine_ms)
        if plan.is_scheduled(now):
            routine = max(routine, now + HOUR_MS)
        times = (routine, plan.deadline or 0, plan.not_before, progress.reserved_until, *retries, *periods)
        return min(at for at in times if at > now)


def condition_of(state: State, plan: Plan) -> tuple[PlanState, Verdict | None, str | None]:
    """The state of a plan that is under way, with the cause and the step that it affects."""
    if plan.is_scheduled(state.now):
        return "SCHEDULED", Verdict("QUEUED", SCHEDULED), None
    found: tuple[PlanState, Verdict | None, str | None] = ("RUNNING", None, None)
    for index in plan.order:
        started = items.items_in(
            each.admission for each in state.plans.open_of(plan, index) if each.admission.started_at
        )
        if plan.count(index, "PENDING", "READY", "OPEN") <= started:
            continue
        step_id, held_by, way = (
            plan.steps[index].id,
            plan.progress.tallies[index].held_by,
            choose(state, plan, index),
        )
        if way is None:
            return "WAITING_RESOURCE", Verdict("QUEUED", "RESOURCE_RETIRED"), step_id
        if (opening := opening_for(state, way.work, state.now)).starts_at > state.now:
            return "WAITING_RESOURCE", Verdict("QUEUED", OUTSIDE_WINDOW, opening.limit), step_id
        if down := down_at(state, way.work):
            return "WAITING_RESOURCE", Verdict("QUEUED", "RESOURCE_UNAVAILABLE", f"RESOURCE/{down}"), step_id
        if held_by and held_by.reason in (
            "BUDGET_EXCEEDED",
            "QUOTA_EXCEEDED",
            "EXCEEDS_CAPACITY",
            *SHORTFALLS,
        ):
            return "WAITING_RESOURCE", held_by, step_id
        demand = way.work.demand
        replaced = (
            each.primary
            for each, pick in zip(demand.choices, demand.picks, strict=True)
            if each.primary not in (None, pick) and not each.spills
        )
        primary = next(replaced, None)
        if way.route or primary:
            found = (
                "DEGRADED",
                Verdict("QUEUED", "ON_ALTERNATIVE", primary and f"RESOURCE/{primary}"),
                step_id,
            )
    return found


def _has_lost_a_resource(state: State, offer: OpenWork) -> bool:
    """One that it was granted has been retired since, or is now somebody else's."""
    whose = Asker.of(offer.admission, state.catalog).whose
    granted = (state.catalog.resources.get(line.resource) for line in offer.admission.lines if line.asked)
    return not all(rules and rules.serves(whose) for rules in granted)


def _has_run_out_of_money(plan: Plan) -> bool:
    """Reconciling an unknown outcome may yet give some back."""
    reasons = (tally.held_by.reason for tally in plan.progress.tallies if tally.held_by)
    return "MAX_COST_EXCEEDED" in reasons and not plan.unknown_steps
