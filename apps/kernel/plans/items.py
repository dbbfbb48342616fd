"""Moving an item through its steps, as their admissions end."""

from collections.abc import Iterable

from msgspec.structs import replace

from apps.kernel.charging.retries import is_beyond, is_idempotent
from apps.kernel.model.admission import OPEN, Admission
from apps.kernel.model.plans import ENDED, Item, ItemStep, StepState, result_of
from apps.kernel.model.records import Record
from apps.kernel.model.requests import ItemReport
from apps.kernel.model.schema import RetryBudget
from apps.kernel.model.settlement import STATE_AFTER
from apps.kernel.plans import approvals
from apps.kernel.routing.binding import is_out_of_reach
from apps.kernel.state.plan import Plan
from apps.kernel.state.state import State

DEFAULT_ATTEMPTS = 3
_MOST_EXCUSED = 7
WITHDRAWN = "WITHDRAWN"
"""The reason on a step's admission that the plan itself took back."""


def open_next(state: State, plan: Plan) -> None:
    number, slots = plan.progress.opened, plan.slots
    slot = plan.free_slots.pop() if plan.free_slots else len(slots)
    while slot in slots:  # Another process may have filled it.
        slot = (slot + 1) % (len(slots) + 1)
    item = Item(number, plan.item_id(number), slot, [ItemStep() for _ in plan.steps])
    plan.progress.opened += 1
    plan.add(item)
    for index, before in enumerate(plan.before):
        if not before:
            plan.set_state(item, index, "READY")
    state.plans.save_item(plan, item)


def absorb(state: State, plan: Plan, admission: Admission, record: Record) -> None:
    """Take in one record of one of the plan's admissions."""
    step, progress = admission.step, plan.progress
    assert step
    index = plan.index[step.step_id]
    tally = progress.tallies[index]
    if record.state in OPEN:
        if admission.started_at and not tally.started_at:
            tally.started_at = admission.started_at
            state.plans.save(plan)
        if admission.started_at and tally.is_review and (item := plan.items.get(step.item)):
            approvals.note_taken(state, plan, item, index, admission)
        return
    money = add_costs(plan, record)
    state.plans.save(plan)
    state.plans.to_feed[plan] = None
    if admission.started_at and tally.held_by:  # What it has just freed may be what the next one lacked.
        tally.held_by = replace(tally.held_by, retry_at=None)
    report = admission.reconciliation or admission.report
    apart = {each.item_id: each for each in report.items} if report else {}
    for number, item_id in step.items:
        if item := plan.items.get(number):
            item.steps[index].money += money // (1 + len(step.others))
            if record.action not in ("correct", "confirm"):
                _note_ending(state, plan, item, index, admission, record, apart.get(item_id))
            store(state, plan, item)


def add_costs(plan: Plan, record: Record) -> int:
    costs, charges = plan.progress.costs, [each for each in record.charges or () if each.money]
    for charge in charges:
        costs[charge.currency] = costs.get(charge.currency, 0) + charge.money
    return sum([charge.money for charge in charges])


def end_step(
    state: State, plan: Plan, item: Item, index: int, ending: StepState, reason: str | None = None
) -> None:
    plan.set_state(item, index, ending)
    steps = item.steps
    steps[index].reason = reason
    if not plan.count(index, "PENDING", "READY", "OPEN", "UNKNOWN"):
        plan.progress.tallies[index].ended_at = state.now
    for later in plan.after[index]:
        if ending != "COMPLETED":
            if steps[later].state not in ENDED:
                end_step(state, plan, item, later, "CANCELLED" if ending == "CANCELLED" else "SKIPPED")
        elif steps[later].state == "PENDING" and all(
            steps[each].state == "COMPLETED" for each in plan.before[later]
        ):
            plan.set_state(item, later, "READY")


def store(state: State, plan: Plan, item: Item) -> None:
    """Call after changing an item. One whose steps have all ended leaves the window."""
    if not plan.is_under_way:
        for index, item_step in enumerate(item.steps):
            if item_step.state in ("PENDING", "READY", "UNKNOWN"):
                reason = "OUTCOME_UNKNOWN" if item_step.state == "UNKNOWN" else None
                end_step(state, plan, item, index, "CANCELLED", reason)
    if all(item_step.state in ENDED for item_step in item.steps):
        results, result = plan.progress.results, result_of(item)
        results[result] = results.get(result, 0) + 1
        item.ended_at = state.now
        plan.remove(item)
        state.journal.ended_items.append((plan.id, item))
    state.plans.save_item(plan, item)


def _note_ending(
    state: State,
    plan: Plan,
    item: Item,
    index: int,
    admission: Admission,
    record: Record,
    own: ItemReport | None,
) -> None:
    """`own` is what was reported of this item apart from its batch."""
    if own:
        record = replace(record, state=STATE_AFTER[own.outcome], reason=own.outcome)
    item_step, ending = item.steps[index], record.state
    report = admission.reconciliation or admission.report
    reason = own.reason if own else report.reason if report else None
    if ending == "COMPLETED" and record.reason == "DECLINED":
        # A no stands even if it comes late, from an attempt that was given up.
        if item_step.state != "DECLINED":
            item_step.admission_id = admission.id
            end_step(state, plan, item, index, "DECLINED", reason)
            plan.has_stale_admissions = True
    elif item_step.state in ENDED:
        pass
    elif ending == "COMPLETED" and not _is_being_retried(state, item_step):
        # A late success spares a retry that has yet to start.
        plan.has_stale_admissions |= item_step.admission_id != admission.id
        plan.progress.tallies[index].run_ms += admission.ended_at - admission.started_at
        item_step.admission_id = admission.id
        approvals.note_given(plan, item, index, admission)
        end_step(state, plan, item, index, "COMPLETED", reason)
    elif item_step.admission_id != admission.id or item_step.state == "READY":
        pass  # A late word on an attempt that is, or is to be, made again anyway.
    elif ending == "CANCELLED" and not admission.started_at and record.reason != WITHDRAWN:
        end_step(state, plan, item, index, "CANCELLED", record.detail.note if record.detail else None)
    elif ending == "CANCELLED" or not admission.started_at:
        _return_to_its_place(state, plan, item, index, admission)
    elif ending != "FAILED" and not is_idempotent(state, admission):
        plan.set_state(item, index, "UNKNOWN")
    else:
        item_step.attempts += 1
        item_step.first_at, item_step.failed_id = item_step.first_at or admission.started_at, admission.id
        gates = (state.meters.gates.get(line.resource) for line in admission.lines)
        item_step.excused += any(gate and is_out_of_reach(state, gate, admission.who) for gate in gates)
        is_hopeless = record.reason == "CALLER_ERROR" and not (admission.report and admission.report.is_crash)
        is_hopeless = is_hopeless and not (
            admission.step and admission.step.others
        )  # Whose fault is unknown.
        if not is_hopeless and _may_retry(state, plan, index, item_step, admission):
            plan.set_state(item, index, "READY")
        else:
            end_step(state, plan, item, index, "FAILED", reason or record.reason or ending)


def _is_being_retried(state: State, item_step: ItemStep) -> bool:
    latest = state.open.get(item_step.admission_id or "")
    return bool(latest and latest.admission.started_at)


def _return_to_its_place(state: State, plan: Plan, item: Item, index: int, admission: Admission) -> None:
    tally, verdict = plan.progress.tallies[index], admission.verdict
    plan.set_state(item, index, "READY")
    if verdict and verdict.reason == "OFFER_EXPIRED":
        tally.is_unattended = True
        state.plans.unattended[plan] = None
    elif verdict and verdict.state in ("SHED", "DEFERRED"):
        tally.held_by = verdict
        state.plans.review_at(plan, verdict.retry_at or state.now)


def _may_retry(state: State, plan: Plan, index: int, item_step: ItemStep, failed: Admission) -> bool:
    """Every budget that is set must hold. With no number of attempts set, an outage does not use them up."""
    capability = state.catalog.capabilities.get(failed.request.capability or "")
    budgets = [
        each for each in (plan.steps[index].retry_budget, capability and capability.retry_budget) if each
    ]
    if not any(budget.max_attempts for budget in budgets):
        budgets.append(RetryBudget(max_attempts=DEFAULT_ATTEMPTS + min(item_step.excused, _MOST_EXCUSED)))
    assert failed.step
    money = item_step.money + sum(line.money for line in failed.lines) // len(failed.step.items)
    return not is_beyond(budgets, item_step.attempts + 1, state.now - item_step.first_at, money)


def items_in(admissions: Iterable[Admission]) -> int:
    return sum([1 + len(each.step.others) for each in admissions if each.step])
