import msgspec

from apps.kernel.model.capacity_reservations import ReservationRequest
from apps.kernel.model.periods import to_datetime
from tests.kernel.desk import ANYONE, HOUR, _camel


def reserve(desk, capacity, in_ms=HOUR, for_ms=HOUR, tenant="acme", on="api", caller=ANYONE, **fields):
    """A number is that many slots."""
    asked = {
        "resourceId": on,
        "startsAt": to_datetime(desk.now + in_ms),
        "endsAt": to_datetime(desk.now + in_ms + for_ms),
        "capacity": capacity if isinstance(capacity, dict) else {"maxConcurrency": capacity},
        **_camel(fields),
    }
    request = msgspec.convert(asked, ReservationRequest)
    return desk.command(lambda kernel: kernel.reservations.make(caller, tenant, request))


def cancel(desk, made, caller=ANYONE):
    return desk.command(lambda kernel: kernel.reservations.cancel(caller, made.capacity_reservation_id, None))
