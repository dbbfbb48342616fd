"""Making and cancelling capacity reservations. A command that raises a `Problem` has changed nothing.

At no moment do a limit's reservations, its floors and its reserve for CRITICAL add up to more than it, nor
one tenant's reservations to more than its share.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from math import ceil
from typing import NamedTuple

from msgspec import to_builtins
from msgspec.structs import replace

from apps.kernel.admitting.timing import check_not_too_far
from apps.kernel.model.answers import LimitRef
from apps.kernel.model.capacity_reservations import (
    LONGEST_DAYS,
    CapacityReservation,
    ReservationRequest,
    ReservationView,
    kept_at,
    rises,
    room_of,
)
from apps.kernel.model.catalog import ResourceRules
from apps.kernel.model.configured_limits import fields_set
from apps.kernel.model.limits import Limit
from apps.kernel.model.periods import to_ms
from apps.kernel.model.problems import conflict, forbidden, invalid, key_reused, not_found
from apps.kernel.model.records import Audit
from apps.kernel.model.requests import Caller
from apps.kernel.model.reserved_reach import Part, parts_of
from apps.kernel.model.values import DAY_MS
from apps.kernel.state.state import State

MOST_OPEN_A_TENANT = 100
MOST_REMEMBERED_A_TENANT = 1000
_SHARE_PERCENT = 50


class _Shortfall(NamedTuple):
    reason: str
    limit: str
    field: str | None = None
    available: int | None = None


class Reserving:
    def __init__(self, state: State, dispatch: Callable[[], None]) -> None:
        self._state = state
        self._reservations = state.reservations
        self._dispatch = dispatch

    def make(self, caller: Caller, tenant: str, request: ReservationRequest) -> ReservationView:
        state, now = self._state, self._state.now
        _check_may_reserve(caller, request.resource_id)
        own = [each for each in self._reservations.remembered(now) if each.tenant == tenant]
        key = request.idempotency_key
        if earlier := next((each for each in own if key and each.request.idempotency_key == key), None):
            if earlier.request != request:
                raise key_reused()
            return replace(ReservationView.of(earlier, now), replayed=True)
        self._check(tenant, request)
        starts_at, ends_at = _span(request, now)
        made = CapacityReservation("", tenant, request, caller.name or caller.actor, now, starts_at, ends_at)
        if shortfall := next(self._shortfalls(made, own), None):
            return _refused(made, shortfall)
        made.id = state.new_id(now)
        return self._store(caller, made, "reserve", request.reason)

    def cancel(self, caller: Caller, reservation_id: str, reason: str | None) -> ReservationView:
        """Work that is running in its room goes on."""
        now, found = self._state.now, self._visible(caller, reservation_id)
        _check_may_reserve(caller, found.resource_id)
        if found.cancelled_at:
            return ReservationView.of(found, now)
        if not found.is_open(now):
            raise conflict("ALREADY_FINISHED", "The reservation has already ended.")
        return self._store(caller, replace(found, cancelled_at=now), "cancelReservation", reason)

    def repeat(self, reservation: CapacityReservation) -> None:
        """As it was recorded, for a replay. An edit takes back no reservation, so nothing refuses it."""
        self._reservations.save(reservation, self._state.now)
        self._state.follow_reservations()
        self._dispatch()

    def read(self, caller: Caller, reservation_id: str) -> ReservationView:
        return ReservationView.of(self._visible(caller, reservation_id), self._state.now)

    def _visible(self, caller: Caller, reservation_id: str) -> CapacityReservation:
        for each in self._reservations.remembered(self._state.now):
            if each.id == reservation_id and caller.spans(each.tenant):
                return each
        raise not_found("capacity reservation", reservation_id[:100])

    def _check(self, tenant: str, request: ReservationRequest) -> None:
        catalog = self._state.catalog
        if tenant not in catalog.weights:
            raise not_found("tenant", tenant)
        rules = catalog.resources.get(request.resource_id)
        if rules is None or rules.spec.tenant not in (None, tenant):
            raise not_found("resource", request.resource_id, "resourceId")
        _check_capacity(request, rules)

    def _shortfalls(self, asked: CapacityReservation, own: list[CapacityReservation]) -> Iterator[_Shortfall]:
        """The tightest first, so that what it says is `available` can be had."""
        still_open = sum(each.is_open(self._state.now) for each in own)
        if still_open >= MOST_OPEN_A_TENANT or len(own) >= MOST_REMEMBERED_A_TENANT:
            yield _Shortfall("TOO_MANY_RESERVATIONS", f"TENANT/{asked.tenant}")
        found = (self._shortfall(asked, part) for part in parts_of(self._state.catalog, asked))
        yield from sorted(filter(None, found), key=lambda each: each.available or 0)

    def _shortfall(self, asked: CapacityReservation, part: Part) -> _Shortfall | None:
        """Without temporary raises, which may be over by then."""
        raised = self._state.catalog.resources[part.resource_id]
        rules = ResourceRules(raised.spec, raised.source[1], ())
        whole, *general = (each for each in rules.metered if room_of(each) == part.room and not each.period)
        bookings = self._reservations.room.get(part.resource_id, {}).get(part.room, [])
        kept = [kept_at(bookings, at) for at in rises(bookings, asked.starts_at, asked.ends_at)]
        ceiling = min(each.amount for each in (whole, *general))
        free = ceiling - max(_promised(whole, each, asked.tenant) for each in kept)
        most = min(free, self._share(rules, whole) - max(each[asked.tenant] for each in kept))
        if part.amount <= most:
            return None
        reason = "OVERBOOKED" if part.amount > free else "RESERVATION_SHARE_EXCEEDED"
        return _Shortfall(reason, whole.name, part.source.name, max(0, most) * part.asked // part.amount)

    def _share(self, rules: ResourceRules, limit: Limit) -> int:
        """A tenant that has the resource to itself has nobody to leave room for."""
        percent = rules.spec.max_reserved_percent
        if percent is None:
            percent = 100 if rules.spec.tenant or len(self._state.catalog.weights) == 1 else _SHARE_PERCENT
        return -(-limit.amount * percent // 100)

    def _store(
        self, caller: Caller, reservation: CapacityReservation, action: str, reason: str | None
    ) -> ReservationView:
        state, view = self._state, ReservationView.of(reservation, self._state.now)
        self._reservations.save(reservation, state.now)
        rules = state.catalog.resources.get(reservation.resource_id)
        shown = to_builtins(view)
        terms = {each: shown[each] for each in ("capacityReservationId", "startsAt", "endsAt", "capacity")}
        state.journal.audits.append(
            Audit.by(
                caller,
                state.now,
                action=action,
                kind="resource",
                object_id=reservation.resource_id,
                tenant=reservation.tenant,
                owner=rules.spec.owner if rules else None,
                reason=reason,
                before=terms if reservation.cancelled_at else None,
                after=None if reservation.cancelled_at else terms,
            )
        )
        state.follow_reservations()
        self._dispatch()
        return view


def _check_may_reserve(caller: Caller, resource_id: str) -> None:
    if caller.binding:
        raise forbidden("A reservation is the whole tenant's, so a bound key cannot make or cancel one.")
    if caller.is_limited and not caller.reaches(None, {resource_id}):
        raise forbidden("This key is limited to other resources or capabilities.")


def _check_capacity(request: ReservationRequest, rules: ResourceRules) -> None:
    asked = fields_set(request.capacity)
    if request.capacity.estimated_latency_ms is not None:
        raise invalid("capacity.estimatedLatencyMs", "Only slots and rates can be reserved.")
    if not asked:
        raise invalid("capacity", "Say how much to reserve, such as `maxConcurrency: 4`.")
    times = Counter(room_of(field) for field, _ in asked)
    for field, amount in asked:
        where = f"capacity.{field.name}"
        if field.period:
            raise invalid(where, "Only slots and rates can be reserved.")
        if rules.limit(field.name) is None:
            raise invalid(where, f"{rules.spec.id} has no such limit, so there is nothing to reserve.")
        if not amount:
            raise invalid(where, "It must be above 0.")
        if times[room_of(field)] > 1:
            raise invalid(where, "It is given twice.")


def _span(request: ReservationRequest, now: int) -> tuple[int, int]:
    check_not_too_far(request.starts_at, now, "startsAt")
    starts_at, ends_at = max(now, to_ms(request.starts_at)), to_ms(request.ends_at)
    if ends_at <= starts_at:
        raise invalid("endsAt", "It must be in the future, and after `startsAt`.")
    if ends_at - starts_at > LONGEST_DAYS * DAY_MS:
        raise invalid("endsAt", f"A reservation lasts at most {LONGEST_DAYS} days.")
    return starts_at, ends_at


def _promised(limit: Limit, kept: Counter[str], asker: str) -> int:
    """A tenant's reservation lies within its own floor, as far as that goes."""
    floors = {each: ceil(part * limit.amount - 1e-9) for each, part in limit.floors.items() if each != asker}
    return (kept | Counter(floors)).total()


def _refused(asked: CapacityReservation, shortfall: _Shortfall) -> ReservationView:
    return replace(
        ReservationView.of(asked, asked.created_at),
        capacity_reservation_id=None,
        decision="REJECT",
        state="REJECTED",
        reason=shortfall.reason,
        limited_by=LimitRef.named(shortfall.limit),
        limit=shortfall.field,
        available=shortfall.available,
    )
