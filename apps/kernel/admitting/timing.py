"""Work whose time has not come: it gave a `notBefore`, or the window of its class is closed.

It is kept for that time if it gave a `notBefore`, or if the window opens within its `maxWaitMs`. Otherwise it
is deferred until then. When its time comes it is decided as if it had just been asked for.
"""

from datetime import datetime

from apps.kernel.charging.max_cost import cost_refusal
from apps.kernel.model.admission import OUTSIDE_WINDOW, SCHEDULED, Admission, Verdict
from apps.kernel.model.capacity_reservations import FURTHEST_DAYS
from apps.kernel.model.class_windows import Opening, OpeningHours
from apps.kernel.model.periods import to_ms
from apps.kernel.model.problems import invalid
from apps.kernel.model.values import DAY_MS, NEVER
from apps.kernel.routing.fitness import unfit_refusal
from apps.kernel.scheduler import deadlines
from apps.kernel.scheduler.fit import refusal_of
from apps.kernel.scheduler.open_work import OpenWork
from apps.kernel.state.state import State

MOST_SCHEDULED_A_TENANT = 10_000


def check_not_too_far(not_before: datetime, now: int, field: str = "notBefore") -> None:
    if to_ms(not_before) - now > FURTHEST_DAYS * DAY_MS:
        raise invalid(field, f"It must be within {FURTHEST_DAYS} days.")


def hours_of(state: State, work: OpenWork) -> OpeningHours | None:
    windows = state.catalog.windows
    return windows.hours_of(work.admission, (line.resource for line in work.hold.lines)) if windows else None


def opening_for(state: State, work: OpenWork, at: int) -> Opening:
    hours = hours_of(state, work)
    return hours.opening(at) if hours else Opening(at, NEVER)


def put_off(state: State, work: OpenWork) -> Verdict | None:
    """None if its time has come. QUEUED if it is to be kept, with that time as `retry_at`."""
    admission, now = work.admission, state.now
    earliest = deadlines.counted_from(admission.request, now)
    at, _, limit = opening_for(state, work, earliest)
    if at == now:
        return None
    if at == NEVER:
        return Verdict("REJECTED", OUTSIDE_WINDOW, limit)
    if deadlines.is_late_from(work, at):
        return deadlines.missed(limit, is_new=admission.decided_at == now)
    if refusal := refusal_at(state, work, at):
        return refusal
    reason = SCHEDULED if at == earliest else OUTSIDE_WINDOW
    if admission.step or not (admission.request.not_before or at < _waits_until(admission)):
        return Verdict("DEFERRED", reason, limit, at)
    if len(state.scheduled.by_tenant.get(admission.tenant, ())) >= MOST_SCHEDULED_A_TENANT:
        return Verdict("DEFERRED", "TOO_MANY_SCHEDULED", f"TENANT/{admission.tenant}", at)
    return Verdict("QUEUED", reason, limit, at)


def keep_until(work: OpenWork, verdict: Verdict) -> None:
    """With a `notBefore`, its wait in the queue begins only then."""
    admission, most_ms = work.admission, work.demand.terms.max_wait_ms
    admission.verdict, admission.absent_since = verdict, 0
    if admission.request.not_before:
        asked_ms = admission.request.max_wait_ms
        admission.expires_at = admission.scheduled_for + min(most_ms, NEVER if asked_ms is None else asked_ms)
    else:
        admission.expires_at = min(_waits_until(admission), admission.scheduled_for + most_ms)


def _waits_until(admission: Admission) -> int:
    """A resource bounds the wait in its queue. The wait for a window is outside that."""
    return max(admission.expires_at, admission.created_at + (admission.request.max_wait_ms or 0))


def refusal_at(state: State, work: OpenWork, at: int) -> Verdict | None:
    """What would refuse it now, and will not have passed by then."""
    hold = work.hold
    verdict = (
        unfit_refusal(state, work, hold)
        or cost_refusal(state, work, hold)
        or refusal_of(hold.binding, state.now)
    )
    return verdict if verdict and (verdict.retry_at or NEVER) > at else None
