"""What is booked for later: capacity reservations, and requests that wait for their time."""

from heapq import nsmallest

from msgspec import Struct

from apps.kernel.model.answers import Answer, as_stored
from apps.kernel.model.capacity_reservations import ReservationView
from apps.kernel.model.reserved_reach import parts_of
from apps.kernel.queries.query import query
from apps.kernel.state.state import State


class ScheduledWork(Struct):
    total: int
    first: list[Answer]


@query
def reservations(
    state: State, tenants: frozenset[str] | None, resource_id: str | None = None
) -> list[ReservationView]:
    """By their start, with those that ended or were cancelled within the week."""
    remembered = state.reservations.remembered(state.now, resource_id)
    seen = (each for each in remembered if tenants is None or each.tenant in tenants)
    in_order = sorted(seen, key=lambda each: (each.starts_at, each.id))
    return [ReservationView.of(each, state.now) for each in in_order]


@query
def reservations_reaching(
    state: State, tenants: frozenset[str] | None, resource_id: str
) -> list[ReservationView]:
    """The open ones that keep a part of the resource because their own depends on it."""
    catalog, now = state.catalog, state.now
    return [
        ReservationView.of(each, now)
        for dependant in catalog.dependants(resource_id)
        for each in state.reservations.remembered(now, dependant)
        if each.is_open(now)
        and (tenants is None or each.tenant in tenants)
        and any(part.resource_id == resource_id for part in parts_of(catalog, each))
    ]


@query
def scheduled_work(state: State, tenants: frozenset[str] | None, most: int) -> ScheduledWork:
    groups = [
        own for tenant, own in state.scheduled.by_tenant.items() if tenants is None or tenant in tenants
    ]
    every = (each for own in groups for each in own.values())
    first = nsmallest(most, every, key=lambda each: (each.scheduled_for, each.arrival))
    return ScheduledWork(sum(map(len, groups)), [as_stored(each, state.now) for each in first])
