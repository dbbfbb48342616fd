"""Asking for a plan's next steps. Each becomes an ordinary admission, offered for a worker to claim."""

from itertools import islice

from msgspec.structs import replace

from apps.kernel.admitting.decision import Wait, decide
from apps.kernel.admitting.lifecycle import Lifecycle
from apps.kernel.admitting.reduced_modes import in_its_mode
from apps.kernel.limits.slots import Gauge
from apps.kernel.model.admission import StepRef, Verdict
from apps.kernel.model.money import to_decimal, to_nanos
from apps.kernel.model.plans import Item
from apps.kernel.model.values import NEVER, SECOND_MS
from apps.kernel.plans import approvals, items, reviews
from apps.kernel.plans.batches import next_batch
from apps.kernel.plans.outlook import outlook_of
from apps.kernel.plans.routes import can_be_served, choose
from apps.kernel.state.outlook import StepOutlook, Way
from apps.kernel.state.plan import Plan
from apps.kernel.state.plans import is_review
from apps.kernel.state.state import State

_MOST_AT_ONCE = 200
"""So that a turn stays short. The rest is asked for a moment later."""
_ITEMS_TO_AN_ADMISSION = 10
"""Opening this many items takes about as long as deciding one admission."""
_LOOK_AGAIN_MS = 30 * SECOND_MS


class Feeder:
    def __init__(self, state: State, lifecycle: Lifecycle) -> None:
        self._state = state
        self._lifecycle = lifecycle

    def feed(self, plan: Plan) -> None:
        """Later steps go first, so that items are finished before others are begun."""
        state = self._state
        outlook, allowed = outlook_of(state, plan), _MOST_AT_ONCE
        for index in reversed(plan.order):
            tally, ready = plan.progress.tallies[index], plan.ready[index]
            if tally.is_unattended or (tally.held_by and state.now < (tally.held_by.retry_at or 0)):
                continue
            step = outlook.steps[index]
            for _ in range(
                step.concurrency + _is_in_demand(state, plan, step) - len(state.plans.open_of(plan, index))
            ):
                while len(ready) < step.batch and not plan.before[index] and _has_room(plan, outlook.window):
                    items.open_next(state, plan)
                    state.plans.save(plan)
                numbers = next_batch(state, plan, index, step.batch) if ready else None
                if not numbers:
                    break
                if allowed <= 0 or state.journal.is_full:
                    state.plans.review_at(plan, state.now + 1)
                    return
                allowed -= 1 + len(numbers) // _ITEMS_TO_AN_ADMISSION
                if not self._ask(plan, [plan.items[each] for each in numbers], index):
                    break

    def _ask(self, plan: Plan, batch: list[Item], index: int) -> bool:
        item = batch[0]
        state, item_step, tally = self._state, item.steps[index], plan.progress.tallies[index]
        way = choose(state, plan, index, item_step, len(batch))
        if way is None:
            self._hold(plan, index, Verdict("REJECTED", "RESOURCE_RETIRED"))
            return False
        batch = batch[: way.items]
        if item.number not in plan.approvals:
            way = way._replace(work=in_its_mode(state, way.work))
        work, admission = way.work, way.work.admission
        if item.number in plan.approvals:
            if wanting := approvals.wanting(state, plan, item, index, way):
                return self._ask_again(plan, item, index, way, wanting)
            admission.start_by = approvals.start_by(plan, item, index)
            admission.expires_at = min(admission.expires_at, admission.start_by or NEVER)
        if not self._is_affordable(plan, index, way):
            self._hold(plan, index, Verdict("REJECTED", "MAX_COST_EXCEEDED"))
            return False
        admission.id = state.new_id(state.now)
        admission.step = StepRef(
            plan.id,
            plan.steps[index].id,
            item.number,
            item.id,
            plan.terms.submitter,
            item_step.attempts + 1,
            tally.is_review,
            tuple([(each.number, each.id) for each in batch[1:]]),
        )
        admission.is_nearly_finished = 2 * sum(each.state == "COMPLETED" for each in item.steps) >= len(
            item.steps
        )
        decision = decide(state, work)
        if isinstance(decision, Wait) and plan in state.plans.reserving:
            # What a waiter is to take would no longer be reserved, so it waits outside the queue.
            expected = decision.estimate
            is_rate = expected.meter and not expected.meter.is_timed and expected.not_before > state.now
            state.plans.review_at(plan, expected.not_before if is_rate else state.now + SECOND_MS)
            return False
        if isinstance(decision, Verdict):
            if tally.held_by is None or tally.held_by.reason != decision.reason:
                self._lifecycle.carry_out(plan.terms.submitter, work, decision)
            self._hold(plan, index, decision)
            return False
        if is_review(work) and not (plan in state.plans.reserving or self._lifecycle.is_attended(admission)):
            work, decision = reviews.set_aside(state, work)
        for each in batch:
            plan.set_state(each, index, "OPEN")
            each.steps[index].admission_id, each.steps[index].route = admission.id, way.route
            state.plans.save_item(plan, each)
        tally.held_by = None
        state.plans.save(plan)
        self._lifecycle.carry_out(plan.terms.submitter, work, decision)
        return True

    def _ask_again(self, plan: Plan, item: Item, index: int, way: Way, wanting: dict[int, str]) -> bool:
        """Not while the step could not start anyway: the new approval might lapse in its turn."""
        state = self._state
        if not can_be_served(state, way.work):
            verdict = decide(state, way.work)
            if not isinstance(verdict, Verdict):
                verdict = Verdict("DEFERRED", "RESOURCE_UNAVAILABLE", None, state.now + _LOOK_AGAIN_MS)
            self._hold(plan, index, verdict)
            return False
        plan.progress.tallies[index].held_by = None
        approvals.ask_again(state, plan, item, index, wanting)
        return True

    def _hold(self, plan: Plan, index: int, verdict: Verdict) -> None:
        """No refusal fails a step: a limit may be raised or a resource return, until the plan's deadline."""
        tally = plan.progress.tallies[index]
        if verdict.retry_at:
            verdict = replace(verdict, retry_at=max(verdict.retry_at, self._state.now + SECOND_MS))
        if tally.held_by != verdict:
            tally.held_by = verdict
            self._state.plans.save(plan)
            self._state.plans.review_at(plan, verdict.retry_at or self._state.now + 1)

    def _is_affordable(self, plan: Plan, index: int, way: Way) -> bool:
        """Under the plan's `maxCost`. The admission is then kept from moving to anything dearer."""
        state, most, work = self._state, plan.terms.request.max_cost, way.work
        if most is None:
            return True
        pledged = sum(
            to_nanos(each.admission.request.max_cost or "0")
            for step in plan.order
            for each in state.plans.open_of(plan, step)
        )
        left = to_nanos(most) - sum(plan.progress.costs.values()) - pledged
        needed = sum(line.money for line in work.hold.lines)
        step = outlook_of(state, plan).steps[index]
        with_optional = step.taken_by(way.items, sum(step.costs.values()))
        work.admission.request = replace(
            work.admission.request, max_cost=to_decimal(max(needed, min(left, with_optional)))
        )
        return needed <= max(left, 0)


def _has_room(plan: Plan, window: int) -> bool:
    """Items that wait to be reconciled stand aside, up to as many again as the window."""
    return plan.progress.opened < plan.size and len(plan.items) < window + min(plan.unknown_steps, window)


def _is_in_demand(state: State, plan: Plan, step: StepOutlook) -> bool:
    """A step that may fill its resource then keeps one more in line, or would lose its turn at each end."""
    for meter, amount, _ in step.draws:
        if isinstance(meter, Gauge) and meter.ceiling // amount == step.concurrency:
            waiting = (
                [flow.tenant for flow in state.queues[meter].waiting[:2]] if meter in state.queues else []
            )
            holding = [each.admission.tenant for each in islice(meter.holders, 2)]
            return any(tenant != plan.tenant for tenant in (*waiting, *holding))
    return False
