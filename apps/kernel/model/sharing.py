"""How a resource's limits are shared out: their bursts, the reserve for CRITICAL, and tenants' floors."""

from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import asdict

from apps.kernel.model.limits import GENERAL_SLOTS, Limit
from apps.kernel.model.schema import Resource
from apps.kernel.model.values import MINUTE_MS, SECOND_MS

_BURST_PERCENT = 60
_SMALLEST_BURST = 10
_PACED_TRANSIT_MS = 750
"""Half of the usual allowance, as only a second's worth of calls sets out together."""


def shared_out(resource: Resource, limits: Sequence[Limit]) -> Iterator[Limit]:
    """Completes and gives its limits, and for each rate the one that keeps other work out of a reserve."""
    base = reserve_base(limits) if resource.reserved_for_critical else None
    for limit in limits:
        if not limit.period:
            limit.floors = {tenant: percent / 100 for tenant, percent in resource.floor_percent.items()}
        yield limit
        if not limit.window_ms:
            continue
        _set_burst(resource, limit)
        reserved = limit.amount * resource.reserved_for_critical // base.amount if base and base.amount else 0
        if reserved:
            fields = asdict(limit)
            fields.update(field=GENERAL_SLOTS, amount=max(0, limit.amount - reserved))
            general = Limit(**fields)
            limit.reserved = reserved
            _set_burst(resource, general)
            yield general


def reserve_base(limits: Iterable[Limit]) -> Limit | None:
    """What `reservedForCritical` is a count of: the slots, else the shortest rate, requests first."""
    return min(
        (each for each in limits if each.field == "maxConcurrency" or each.window_ms),
        key=lambda each: (each.measure != "slots", each.measure != "quantity", each.window_ms),
        default=None,
    )


def _set_burst(resource: Resource, limit: Limit) -> None:
    percent = resource.burst_percent
    if percent is None and limit.window_ms <= SECOND_MS:
        limit.burst = limit.amount or None
        return
    if percent is None:
        burst = max(_SMALLEST_BURST, limit.amount * _BURST_PERCENT // 100)
    else:
        burst = limit.amount * percent // 100
    limit.burst = burst if burst < limit.amount else None
    limit.is_by_the_second = percent is None and resource.type == "LLM" and limit.window_ms == MINUTE_MS
    if limit.is_by_the_second and limit.burst:
        limit.transit_ms = _PACED_TRANSIT_MS
