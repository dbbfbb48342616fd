"""Capacity reservations, as both clients offer them."""

from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Iterator, Mapping
from datetime import UTC, datetime, timedelta
from typing import Any, Literal
from urllib.parse import quote

from capacity_client import plan_calls, reads
from capacity_client.answers import Admission, Answer
from capacity_client.engine import Engine
from capacity_client.errors import Rejected
from capacity_client.wire import Json, to_wire

_PATH = "capacity-reservations"

Moment = datetime | timedelta
"""A `timedelta` counts from the call."""


class CapacityReservation(Answer):
    capacity_reservation_id: str
    state: Literal["SCHEDULED", "ACTIVE", "ENDED", "CANCELLED"]
    resource_id: str
    starts_at: datetime
    ends_at: datetime
    capacity: Answer
    replayed: bool


class Reserving(ABC):
    def reserve_capacity(
        self,
        resource: str,
        capacity: Mapping[str, Any],
        *,
        starts_at: Moment,
        ends_at: Moment,
        **fields: Any,
    ) -> CapacityReservation:
        """Keeps a part of a resource, such as `{"max_concurrency": 4}`, for the tenant, or raises `Rejected`.

        `fields` are `reason` and `idempotency_key`.
        """
        return self._call(_reserve(resource, capacity, starts_at, ends_at, fields))

    def capacity_reservation(self, reservation_id: str) -> CapacityReservation:
        return self._call(_read(reservation_id))

    def capacity_reservations(self, **filters: Any) -> Iterator[CapacityReservation]:
        """By their start, a page at a time. `filters` are `resource_id` and `state`."""
        page = None
        while page is None or page.next:
            page = self._call(reads._page([_PATH], filters, page))
            yield from map(CapacityReservation, page.raw["results"])

    def cancel_capacity_reservation(
        self, reservation_id: str, *, reason: str | None = None
    ) -> CapacityReservation:
        return self._call(_cancel(reservation_id, reason))

    @abstractmethod
    def _call(self, call: reads.Call[reads.A]) -> reads.A: ...


class AsyncReserving(ABC):
    async def reserve_capacity(
        self,
        resource: str,
        capacity: Mapping[str, Any],
        *,
        starts_at: Moment,
        ends_at: Moment,
        **fields: Any,
    ) -> CapacityReservation:
        return await self._call(_reserve(resource, capacity, starts_at, ends_at, fields))

    async def capacity_reservation(self, reservation_id: str) -> CapacityReservation:
        return await self._call(_read(reservation_id))

    async def capacity_reservations(self, **filters: Any) -> AsyncIterator[CapacityReservation]:
        page = None
        while page is None or page.next:
            page = await self._call(reads._page([_PATH], filters, page))
            for raw in page.raw["results"]:
                yield CapacityReservation(raw)

    async def cancel_capacity_reservation(
        self, reservation_id: str, *, reason: str | None = None
    ) -> CapacityReservation:
        return await self._call(_cancel(reservation_id, reason))

    @abstractmethod
    async def _call(self, call: reads.Call[reads.A]) -> reads.A: ...


def _reserve(
    resource: str, capacity: Mapping[str, Any], starts_at: Moment, ends_at: Moment, fields: Json
) -> reads.Call[CapacityReservation]:
    now = datetime.now(UTC)
    starts_at, ends_at = (now + at if isinstance(at, timedelta) else at for at in (starts_at, ends_at))
    terms = {"resource_id": resource, "capacity": capacity, "starts_at": starts_at, "ends_at": ends_at}
    send = reads._post_once(CapacityReservation, _PATH, terms | fields)

    async def reserve(engine: Engine) -> CapacityReservation:
        answer = await send(engine)
        if answer.decision == "REJECT":
            raise Rejected(Admission(answer.raw))
        return answer

    return reserve


def _read(reservation_id: str) -> reads.Call[CapacityReservation]:
    return reads._get(CapacityReservation, [_PATH, reservation_id], {})


def _cancel(reservation_id: str, reason: str | None) -> reads.Call[CapacityReservation]:
    path = f"{_PATH}/{quote(reservation_id, safe='')}/cancel"
    return plan_calls._post(CapacityReservation, path, to_wire({"reason": reason}))
