"""A critical plan's reservation: the slots that it will use, and all the quota and money that it has yet to.

It is held on the meters like running work, but follows from the plan's state and so is never stored. It is
lifted while the plan's own steps are decided, and placed again, less what they took. Rates cannot be kept
for later, so they are not reserved.
"""

from collections import Counter
from functools import partial

from apps.kernel.limits.holds import Need, hold_of
from apps.kernel.limits.meter import Meter
from apps.kernel.limits.meterings import Meterings
from apps.kernel.model.admission import Admission, Lines, Verdict
from apps.kernel.model.values import SECOND_MS
from apps.kernel.plans.forecast import SPANNED_PERIODS
from apps.kernel.plans.outlook import outlook_of
from apps.kernel.scheduler.draining import room_at
from apps.kernel.scheduler.open_work import OpenWork
from apps.kernel.state.plan import Plan
from apps.kernel.state.state import State


def refusal(state: State, plan: Plan) -> Verdict | None:
    """All or nothing. Slots that others are waiting for are never free, so they are not taken either."""
    for meter, amount in _wanted(state, plan):
        if meter.room(state.now) < amount or meter in state.fences.at:
            retry_at = max(room_at(meter, amount, state.now), state.now + SECOND_MS)
            return Verdict("DEFERRED", "RESERVATION_FAILED", meter.limit.name, retry_at)
    return None


def place(state: State, plan: Plan) -> None:
    """Bring it up to date with the plan, or end it."""
    lift(state, plan)
    progress, now = plan.progress, state.now
    ways = [step.way for step in outlook_of(state, plan).steps if step.way]
    if not (now < progress.reserved_until and plan.is_under_way and plan.id in state.plans.running and ways):
        state.plans.reserving.pop(plan, None)
        return
    wanted = _wanted(state, plan)
    meterings = Meterings([(meter, partial(_fixed, amount), False) for meter, amount in wanted])
    hold = hold_of((), meterings, tuple(meter for meter, _ in wanted))
    first = ways[0].work
    holder = Admission(plan.id, plan.tenant, first.admission.request, "CRITICAL", now, now, now, 0, 0)
    holder.state, holder.granted_at = "OFFERED", now
    plan.reservation = OpenWork(holder, hold, first.duration)
    for meter, amount in hold.needs:
        meter.hold(plan.reservation, amount)


def lift(state: State, plan: Plan) -> None:
    work, plan.reservation = plan.reservation, None
    if work:
        for meter, amount in work.hold.needs:
            meter.release(work, amount)
            state.lanes.wake(meter)


def _wanted(state: State, plan: Plan) -> list[Need]:
    wanted: Counter[Meter] = Counter()
    held: Counter[Meter] = Counter()
    for index, step in enumerate(outlook_of(state, plan).steps):
        running, unasked = len(state.plans.open_of(plan, index)), plan.unasked(index)
        for meter, amount, _ in step.draws:
            if meter.is_timed:
                wanted[meter] += amount * min(step.concurrency, running + step.runs(unasked))
                held[meter] += amount * running
            elif meter.limit.period and meter.limit.period not in SPANNED_PERIODS:
                wanted[meter] += step.taken_by(unasked, amount)
    amounts = ((meter, min(amount, meter.ceiling) - held[meter]) for meter, amount in wanted.items())
    return [need for need in amounts if need[1] > 0]


def _fixed(amount: int, lines: Lines) -> int:
    return amount
