"""The commands on plans. One that raises a `Problem` has changed nothing."""

from collections.abc import Callable

from apps.kernel.admitting.answering import answer_for
from apps.kernel.admitting.lifecycle import Lifecycle
from apps.kernel.model.admission import Verdict
from apps.kernel.model.answers import Answer
from apps.kernel.model.plan_requests import MOST_ALTERNATIVES, Claim, PlanRequest, Replan
from apps.kernel.model.problems import OwnReview, conflict, invalid, key_reused
from apps.kernel.model.records import Audit
from apps.kernel.model.requests import Caller
from apps.kernel.plans import approvals, claims
from apps.kernel.plans.engine import Engine
from apps.kernel.plans.feasibility import assess, check_one_currency, draft
from apps.kernel.plans.outlook import outlook_of
from apps.kernel.plans.routes import ranked
from apps.kernel.plans.views import PlanView, view_of
from apps.kernel.state.plan import Plan
from apps.kernel.state.state import State

_MOST_ROUTES = 2 * MOST_ALTERNATIVES


class PlanCommands:
    def __init__(
        self, state: State, lifecycle: Lifecycle, engine: Engine, dispatch: Callable[[], None]
    ) -> None:
        self._state = state
        self._lifecycle = lifecycle
        self._engine = engine
        self._course = engine.course
        self._dispatch = dispatch

    def submit(
        self,
        caller: Caller,
        tenant: str,
        request: PlanRequest,
        digest: str,
        earlier_id: str | None = None,
        rehearsed_ms: int | None = None,
    ) -> PlanView:
        """`earlier_id` is the plan that already has the idempotency key. A deferred one is decided afresh."""
        state = self._state
        earlier = state.plans.find(earlier_id or "")
        if earlier and (earlier.terms.digest != digest or not earlier.terms.is_within(caller)):
            raise key_reused()
        if earlier and earlier.progress.state != "DEFERRED":
            view = view_of(state, earlier)
        else:
            plan = draft(state, caller, tenant, request, earlier.id if earlier else state.new_id(state.now))
            plan.terms.digest = digest
            self._decide(plan, rehearsed_ms)
            view = view_of(state, plan, plan.terms.estimated_at)
        view.replayed = earlier is not None
        return view

    def read(self, caller: Caller, plan_id: str) -> PlanView:
        return view_of(self._state, self._state.plans.visible(caller, plan_id))

    def pause(self, caller: Caller, plan_id: str, reason: str | None) -> PlanView:
        """Running steps go on; no other starts, and none holds capacity."""
        plan = self._under_way(caller, plan_id)
        if plan.progress.state != "PAUSED":
            self._audit(caller, plan, "pause", reason, "PAUSED")
            plan.progress.reserved_until = 0
            self._course.enter(plan, "PAUSED")
            self._course.withdraw(plan, lambda work: True, caller.actor)
        return self._reviewed(plan)

    def resume(self, caller: Caller, plan_id: str, reason: str | None) -> PlanView:
        plan = self._under_way(caller, plan_id)
        if plan.progress.state == "PAUSED":
            self._audit(caller, plan, "resume", reason, "RUNNING")
            self._course.enter(plan, "RUNNING")
        return self._reviewed(plan)

    def cancel(self, caller: Caller, plan_id: str, reason: str | None) -> PlanView:
        plan = self._state.plans.visible(caller, plan_id)
        if plan.progress.state != "CANCELLED":
            self._audit(caller, self._under_way(caller, plan_id), "cancel", reason, "CANCELLED")
            self._course.stop(plan, "CANCELLED", None, caller.actor)
        return self._reviewed(plan)

    def replan(self, caller: Caller, plan_id: str, replan: Replan) -> PlanView:
        """The new alternatives come before the step's earlier routes. What has ended stays as it is."""
        state, plan = self._state, self._under_way(caller, plan_id)
        index = plan.index.get(replan.failed_step)
        if index is None:
            raise invalid("failedStep", f"There is no step {replan.failed_step!r} in this plan.")
        terms, step, tally = plan.terms, plan.steps[index], plan.progress.tallies[index]
        fields = [(f"alternatives[{number}]", each) for number, each in enumerate(replan.alternatives)]
        new, _ = ranked(state, caller, plan.tenant, terms.request, step, fields, tally.is_review)
        check_one_currency(state, plan, "alternatives", [(step, each) for each in new])
        routes = list(dict.fromkeys([*new, *terms.routes[index]]))[:_MOST_ROUTES]
        if routes != terms.routes[index]:
            self._audit(caller, plan, "replan", replan.reason, terms.version + 1)
            approvals.note_replan(state, plan, index)
            terms.routes[index], terms.version = routes, terms.version + 1
            tally.route, tally.held_by = 0, None
            plan.follow(terms)
            state.plans.save_terms(plan)
            state.journal.plans[plan.id] = plan
            self._course.announce(
                plan, "PLAN_REPLANNED", stepId=step.id, cause="PLANNER", version=terms.version
            )
            of_step = state.plans.open_of(plan, index)
            self._course.withdraw(plan, lambda work: work in of_step, caller.actor)
        return self._reviewed(plan)

    def claim(self, caller: Caller, claim: Claim, earlier_id: str | None = None) -> list[Answer] | None:
        """None if there is nothing to take. A repeat gives what is still running of what the first took."""
        state = self._state
        if claim.plan_id:
            self._check_claim(caller, self._state.plans.visible(caller, claim.plan_id), claim)
        if state.plans.unattended:
            claims.attend(state, caller, claim)
            self._dispatch()
        return self.take(caller, claim, earlier_id)

    def take(self, caller: Caller, claim: Claim, earlier_id: str | None = None) -> list[Answer] | None:
        """The rest of `claim`, for a worker that has been waiting."""
        state = self._state
        first = state.find(earlier_id or state.plans.claims.get(claims.key_of(caller, claim) or "", ""))
        if first:
            open_work = filter(None, map(state.open.get, (first.id, *first.claimed_with)))
            answers = [answer_for(state, each.admission) for each in open_work]
            for answer in answers:
                answer.replayed = True
            return answers
        taken = claims.take(state, self._lifecycle, caller, claim)
        if taken or state.lanes.unparked or state.journal.steps:
            self._dispatch()
        return [answer_for(state, each) for each in taken] or None

    @property
    def has_offers(self) -> bool:
        return bool(self._state.plans.shelves or self._state.plans.untaken)

    @property
    def has_news(self) -> bool:
        """For waiting claims: `take_new_offers` or `take_endings` has something to tell."""
        plans = self._state.plans
        return plans.has_ended or (plans.has_new_offers and self.has_offers)

    def take_new_offers(self) -> bool:
        """Whether a step has been offered since the last call."""
        plans = self._state.plans
        has_any, plans.has_new_offers = plans.has_new_offers, False
        return has_any

    def take_endings(self) -> bool:
        """Whether a plan has ended since the last call."""
        plans = self._state.plans
        has_any, plans.has_ended = plans.has_ended, False
        return has_any

    def is_under_way(self, plan_id: str) -> bool:
        plan = self._state.plans.find(plan_id)
        return plan is not None and plan.is_under_way

    def _decide(self, plan: Plan, rehearsed_ms: int | None) -> None:
        state, terms, progress = self._state, plan.terms, plan.progress
        expected, verdict = assess(state, plan, rehearsed_ms)
        terms.estimated_at, terms.bottleneck, terms.estimated_costs = expected
        for tally, step in zip(progress.tallies, outlook_of(state, plan).steps, strict=True):
            assert step.way
            tally.concurrency, tally.route = step.slots, step.way.route
            terms.estimated_step_ms.append(None if step.duration_ms is None else round(step.duration_ms))
        state.journal.plans[plan.id] = plan
        if verdict and verdict.state != "QUEUED":
            self._refuse(plan, self._lifecycle.spread(verdict, plan.deadline, is_new=True))
            return
        state.journal.started_plans.add(plan.id)
        self._engine.start(plan)
        self._course.announce(plan, "PLAN_STARTED", items=plan.size, candidate=terms.request.id)
        self._dispatch()

    def _refuse(self, plan: Plan, verdict: Verdict) -> None:
        progress = plan.progress
        progress.state = "DEFERRED" if verdict.state == "DEFERRED" else "REJECTED"
        progress.verdict, progress.ended_at = verdict, self._state.now
        self._state.plans.recalled[plan.id] = plan
        self._course.announce(plan, "PLAN_REFUSED", reason=verdict.reason)

    def _check_claim(self, caller: Caller, plan: Plan, claim: Claim) -> None:
        for step_id in claim.step_ids or ():
            if step_id not in plan.index:
                raise invalid("stepIds", f"There is no step {step_id!r} in this plan.")
        named = [plan.progress.tallies[plan.index[each]] for each in claim.step_ids or ()]
        if named and plan.terms.is_own(caller) and all(each.is_review for each in named):
            raise OwnReview

    def _under_way(self, caller: Caller, plan_id: str) -> Plan:
        plan = self._state.plans.visible(caller, plan_id)
        if not plan.is_under_way:
            raise conflict("ALREADY_FINISHED", f"The plan has already ended as {plan.progress.state}.")
        return plan

    def _reviewed(self, plan: Plan) -> PlanView:
        self._engine.review_now(plan)
        self._dispatch()
        return view_of(self._state, plan)

    def _audit(self, caller: Caller, plan: Plan, action: str, reason: str | None, new: str | int) -> None:
        """`new` is its state, or its version."""
        field, old = (
            ("state", plan.progress.state) if isinstance(new, str) else ("version", plan.terms.version)
        )
        self._state.journal.audits.append(
            Audit.by(
                caller,
                self._state.now,
                action=action,
                kind="plan",
                object_id=plan.id,
                tenant=plan.tenant,
                reason=reason,
                before={field: old},
                after={field: new},
            )
        )
