"""What a capacity reservation keeps: a part of its resource, and as much of what that depends on."""

from collections.abc import Iterator
from typing import NamedTuple

from apps.kernel.model.capacity_reservations import CapacityReservation, Room, room_of
from apps.kernel.model.catalog import Catalog
from apps.kernel.model.configured_limits import CapacityField, fields_set

_PASSED_ON = ("slots", "quantity", "amounts")


class Part(NamedTuple):
    """Of one limit."""

    resource_id: str
    room: Room
    amount: int
    source: CapacityField
    """The key of the reservation's `capacity` that it follows from."""
    asked: int


def parts_of(catalog: Catalog, reservation: CapacityReservation) -> Iterator[Part]:
    """Under the configuration as it stands. Nothing is kept for a tenant or a resource that is retired."""
    if reservation.resource_id not in catalog.resources or reservation.tenant not in catalog.weights:
        return
    asked = fields_set(reservation.request.capacity)
    for field, amount in asked:
        yield Part(reservation.resource_id, room_of(field), amount, field, amount)
    for dependency, paths in catalog.reach(reservation.resource_id).items():
        for limit, _ in fields_set(catalog.resources[dependency].spec.capacity):
            parts = [
                Part(dependency, room_of(limit), paths * _within(limit, field, amount), field, amount)
                for field, amount in asked
                if (field.measure, field.unit) == (limit.measure, limit.unit)
            ]
            if parts and limit.measure in _PASSED_ON and not limit.period:
                yield min(parts, key=lambda each: (each.source.window_ms != limit.window_ms, each.amount))


def _within(limit: CapacityField, field: CapacityField, amount: int) -> int:
    """A rate over another window is taken at an even pace: 2 a second is 120 a minute."""
    return -(-amount * limit.window_ms // field.window_ms) if field.window_ms else amount
