"""The capacity reservations that bore on a period, from the audit trail, which outlasts them."""

import msgspec
from django.db.models import DateTimeField
from django.db.models.fields.json import KT
from django.db.models.functions import Cast

from apps.audit.models import AuditRecord
from apps.kernel.model.capacity_reservations import CapacityReservation, ReservationRequest
from apps.kernel.model.periods import to_datetime, to_ms

_ID = "capacityReservationId"


def made_before(begins_at: int, end: int) -> list[CapacityReservation]:
    """Those made before `end` that had not ended when the replay begins, as they stood at `end`."""
    trail = AuditRecord.objects.filter(kind="resource", at__lt=to_datetime(end)).order_by("id")
    made = trail.filter(action="reserve").alias(ends_at=Cast(KT("after__endsAt"), DateTimeField()))
    found = {each.id: each for each in map(_reservation, made.filter(ends_at__gt=to_datetime(begins_at)))}
    cancels = trail.filter(action="cancelReservation", **{f"before__{_ID}__in": list(found)})
    for id_, at in cancels.values_list(f"before__{_ID}", "at"):
        found[id_].cancelled_at = to_ms(at)
    return list(found.values())


def _reservation(record: AuditRecord) -> CapacityReservation:
    terms = {**(record.after or {}), "resourceId": record.object_id}
    id_, request = terms.pop(_ID), msgspec.convert(terms, ReservationRequest)
    times = (record.at, request.starts_at, request.ends_at)
    return CapacityReservation(id_, record.tenant, request, "", *map(to_ms, times))
