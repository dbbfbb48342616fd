"""What is left of quotas and budgets."""

from heapq import nlargest
from itertools import islice

from apps.kernel.charging.bookings import worked_out
from apps.kernel.charging.corrections import hold_of
from apps.kernel.limits.meter import Meter
from apps.kernel.limits.prepaid import Prepaid
from apps.kernel.limits.quotas_and_budgets import Counter
from apps.kernel.model.admission import Admission
from apps.kernel.model.bookings import Booking, Entry
from apps.kernel.model.figures import Figures
from apps.kernel.model.limits import Limit, Scope, Selectors
from apps.kernel.model.requests import Caller
from apps.kernel.queries.query import query
from apps.kernel.state.figures import figures_of
from apps.kernel.state.state import State

_MOST_COMPARED = 5000


@query
def balance(state: State, limit: Limit, whose: Selectors) -> Figures:
    """Of the counter that `whose` falls in. Only the selectors for which the limit has "*" are read."""
    return figures_of(state, state.meters.peek(limit, limit.scope_named_by(whose)))


@query
def booking_entries(
    state: State, caller: Caller, tenant: str, booking: Booking
) -> tuple[Admission, list[Entry]]:
    """The booking as it would be stored, and what it would add to each counter. Nothing is booked."""
    booking = caller.binding.applied(booking) if caller.binding else booking
    admission, hold = worked_out(state, caller, tenant, booking, "")
    return admission, [
        Entry(
            counter.limit,
            counter.scope,
            span,
            amount,
            _consumed_at(counter, admission.granted_at, state.now),
        )
        for counter, amount in hold.counters
        if amount and (span := _span_of(counter, admission.granted_at, state.now))
    ]


def _consumed_at(counter: Counter, at: int, now: int) -> int | None:
    counter.room(now)
    return counter.consumed if at >= counter.starts_at else None


def _span_of(counter: Counter, at: int, now: int) -> tuple[int, int] | None:
    if not isinstance(counter, Prepaid):
        return counter.limit.period_at(at)
    counter.room(now)
    return counter.wallet.span_of(at, now)


@query
def figures_at(state: State, counters: list[tuple[Limit, Scope]]) -> list[Figures]:
    meters = [state.meters.peek(limit, scope) for limit, scope in counters]
    return [figures_of(state, meter) for meter in meters]


@query
def held_scopes(
    state: State, limits: list[Limit], tenants: frozenset[str] | None, most: int, containing: str
) -> list[tuple[Limit, Scope]]:
    """Of each limit, the counters of which open work holds most. They may not be stored yet."""

    def is_wanted(meter: Meter) -> bool:
        if containing and containing not in " ".join(meter.scope).lower():
            return False
        return (
            tenants is None
            or (tenant := meter.limit.owner_of(meter.scope).tenant) is None
            or tenant in tenants
        )

    def held(limit: Limit) -> list[Meter]:
        meters = [each for each in state.meters.in_use(limit.identity) if each.held or each in state.queues]
        wanted = islice(filter(is_wanted, meters), _MOST_COMPARED)
        return nlargest(most, wanted, key=lambda each: each.held) if limit.is_by_caller else list(wanted)

    return [(limit, meter.scope) for limit in limits for meter in held(limit)]


@query
def limits_charged(state: State, admission: Admission) -> list[Limit]:
    """The configured quotas and budgets that go on counting it once it has ended."""
    limits = (meter.limit for meter in hold_of(state, admission).meters)
    return [each for each in limits if each.period and each.name in state.catalog.allowances]
