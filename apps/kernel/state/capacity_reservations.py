"""The capacity reservations, each in a cell of its own, and keeping the meters in step with them."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import msgspec
from msgspec.structs import replace

from apps.kernel.limits.meter import Meter
from apps.kernel.limits.meters import Meters
from apps.kernel.model.capacity_reservations import Booked, CapacityReservation, kept_at
from apps.kernel.model.counters import RESERVATION_PREFIX
from apps.kernel.model.limits import Limit
from apps.kernel.model.reserved_reach import parts_of
from apps.kernel.model.values import NEVER
from apps.kernel.scheduler.reserved_room import ReservedRoom
from apps.kernel.structures.cells import Cells
from apps.kernel.structures.timers import Timers


class _Cell:
    def __init__(self, reservation: CapacityReservation) -> None:
        self.key = RESERVATION_PREFIX + reservation.id
        self.reservation = reservation

    def dump(self) -> CapacityReservation:
        return self.reservation

    def load(self, value: Any) -> None:
        self.reservation = msgspec.convert(value, CapacityReservation)

    def expires_at(self, now: int) -> int:
        return self.reservation.forgotten_at


class CapacityReservations:
    def __init__(self, meters: Meters, cells: Cells, room: ReservedRoom) -> None:
        self.room = room
        self.timers: Timers[str] = Timers()
        """For each resource that has any: when one of them next begins, is lent or ends."""
        self._by_resource: dict[str, dict[str, CapacityReservation]] = {}
        self._meters = meters
        self._cells = cells

    def remembered(self, now: int, resource_id: str | None = None) -> Iterator[CapacityReservation]:
        groups = [self._by_resource.get(resource_id, {})] if resource_id else self._by_resource.values()
        return (each for group in groups for each in group.values() if now < each.forgotten_at)

    def save(self, reservation: CapacityReservation, now: int) -> None:
        cell = _Cell(reservation)
        self._cells.changed[cell.key] = cell
        self._take(reservation, now)

    def load(self, value: Any, now: int) -> None:
        with suppress(msgspec.ValidationError):  # One that makes no sense keeps nothing, and stops nothing.
            self._take(msgspec.convert(value, CapacityReservation), now)

    def look_again(self, now: int) -> None:
        """After an edit, or when meters have been dropped."""
        for resource_id in self._by_resource:
            self.timers.set(resource_id, now)

    def follow(self, now: int) -> Iterator[Meter]:
        """Bring up to date the resources that are due, and what they depend on. Gives their meters."""
        catalog, due = self._meters.catalog, list(self.timers.due(now))
        reached = [each for id_ in due if id_ in catalog.resources for each in catalog.reach(id_)]
        for resource_id in dict.fromkeys([*due, *reached]):
            self._index(resource_id, now)
            rules = catalog.resources.get(resource_id)
            for limit in [each for each in rules.metered if not each.period] if rules else ():
                meter = self._meters.meter(limit)
                meter.obey(_with_floors(limit, self.room.on(meter), now))
                yield meter

    def _take(self, reservation: CapacityReservation, now: int) -> None:
        self._by_resource.setdefault(reservation.resource_id, {})[reservation.id] = reservation
        self.timers.set(reservation.resource_id, now)

    def _index(self, resource_id: str, now: int) -> None:
        self.room.pop(resource_id, None)
        self._by_resource[resource_id] = {each.id: each for each in self.remembered(now, resource_id)}
        catalog, next_at = self._meters.catalog, NEVER
        sources = (resource_id, *catalog.dependants(resource_id))
        for each in (each for id_ in sources for each in self.remembered(now, id_) if each.is_open(now)):
            times = (each.starts_at, each.ends_at, each.lent_from)
            next_at = min(next_at, *(at for at in times if at > now))
            for part in (part for part in parts_of(catalog, each) if part.resource_id == resource_id):
                booked = Booked(each.tenant, part.amount, *times, each.longest_loan_ms)
                self.room.setdefault(resource_id, {}).setdefault(part.room, []).append(booked)
        self.timers.set_earlier(resource_id, next_at)


def _with_floors(limit: Limit, bookings: list[Booked], now: int) -> Limit:
    """A reservation that is under way is a floor."""
    floors = {
        tenant: max(min(1, amount / max(limit.amount, 1)), limit.floors.get(tenant, 0))
        for tenant, amount in kept_at(bookings, now).items()
    }
    return replace(limit, floors=limit.floors | floors) if floors else limit
