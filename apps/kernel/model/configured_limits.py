"""The limits that a resource, a quota or a budget comes to, with its raises."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from apps.kernel.model.limits import GENERAL_SLOTS, RETRIES, Limit, Measure
from apps.kernel.model.money import to_nanos
from apps.kernel.model.problems import invalid
from apps.kernel.model.schema import (
    Budget,
    Capacity,
    Period,
    Quota,
    Resource,
    TemporaryRaise,
)
from apps.kernel.model.selectors import EACH as EACH
from apps.kernel.model.selectors import Selectors as Selectors
from apps.kernel.model.units import (
    INPUT,
    OUTPUT,
)
from apps.kernel.model.values import DAY_MS, HOUR_MS, MINUTE_MS, SECOND_MS


class CapacityField(NamedTuple):
    """`name` is its key in a `capacity`. An entry of `rates` is named likewise: `pagesPerMinute`."""

    name: str
    measure: Measure
    window_ms: int = 0
    period: Period | None = None
    unit: str = ""


_MEASURES: dict[str, Measure] = {"REQUESTS": "quantity", "CONCURRENCY": "slots"}
_WINDOWS_MS = {"SECOND": SECOND_MS, "MINUTE": MINUTE_MS, "HOUR": HOUR_MS, "DAY": DAY_MS}
RATE_NAME = re.compile("(.+)Per(Second|Minute|Hour|Day)")


def rate_named(name: str) -> tuple[str, str]:
    """Its unit and its window, as the name spells them."""
    if not (named := RATE_NAME.fullmatch(name)):
        raise invalid(None, "Expected rates such as `pagesPerMinute=600; imagesPerDay=1000`.")
    return named[1], named[2]


def rate_field(unit: str, per: str) -> CapacityField:
    name = f"{unit.lower() if unit in ('REQUESTS', 'TOKENS') else unit}Per{per.title()}"
    if unit == "REQUESTS":
        return CapacityField(name, "quantity", _WINDOWS_MS[per])
    return CapacityField(name, "amounts", _WINDOWS_MS[per], unit=unit)


_CAPACITY = {
    "daily_limit": CapacityField("dailyLimit", "quantity", period="DAY"),
    "monthly_limit": CapacityField("monthlyLimit", "quantity", period="MONTH"),
    "max_concurrency": CapacityField("maxConcurrency", "slots"),
    "compute_units": CapacityField("computeUnits", "compute_units"),
    "memory_mb": CapacityField("memoryMb", "memory_mb"),
    "requests_per_hour": rate_field("REQUESTS", "HOUR"),
    "requests_per_minute": rate_field("REQUESTS", "MINUTE"),
    "requests_per_second": rate_field("REQUESTS", "SECOND"),
    "tokens_per_minute": rate_field("TOKENS", "MINUTE"),
    "input_tokens_per_minute": rate_field(INPUT, "MINUTE"),
    "output_tokens_per_minute": rate_field(OUTPUT, "MINUTE"),
}


def fields_set(capacity: Capacity) -> list[tuple[CapacityField, int]]:
    """Each limit that it has, and the amount."""
    named = ((field, getattr(capacity, attribute)) for attribute, field in _CAPACITY.items())
    return [
        *(each for each in named if each[1] is not None),
        *((rate_field(rate.unit, rate.per), rate.limit) for rate in capacity.rates or ()),
    ]


def resource_limits(resource: Resource, zone: str, raises: Iterable[TemporaryRaise]) -> Iterator[Limit]:
    raised = {each.field: _count(each.limit) for each in _highest_last(raises)}

    def limit(field: CapacityField, name: str, amount: int) -> Limit:
        return Limit(
            kind="RESOURCE",
            id=resource.id,
            field=name,
            measure=field.measure,
            unit=field.unit,
            counting=resource.counting,
            is_private=resource.tenant is not None,
            amount=amount,
            selectors=Selectors(resource=resource.id),
            enforced=resource.enforcement == "ENFORCE",
            period=field.period,
            zone=(resource.time_zone or zone) if field.period else "",
            window_ms=field.window_ms,
            transit_ms=min(field.window_ms, MINUTE_MS) // 40,
            adaptive=resource.adaptive and name == "maxConcurrency",
        )

    for field, amount in fields_set(resource.capacity):
        amount = max(amount, raised.get(field.name, 0))
        yield limit(field, field.name, amount)
        if field.measure == "slots" and resource.reserved_for_critical:
            yield limit(field, GENERAL_SLOTS, max(0, amount - resource.reserved_for_critical))


def retry_limit(resource: Resource, slots: int | None) -> Limit:
    """Concurrent retries stay within max(3, 20% of the slots), so that failures cannot become a storm."""
    return Limit(
        kind="RESOURCE",
        id=resource.id,
        field=RETRIES,
        measure="entry",
        amount=max(3, (slots or 0) // 5),
        selectors=Selectors(resource=resource.id),
        enforced=resource.enforcement == "ENFORCE",
    )


def allowance_limit(allowance: Quota | Budget, zone: str, raises: Iterable[TemporaryRaise]) -> Limit:
    is_budget = isinstance(allowance, Budget)
    read = to_nanos if is_budget else _count
    amount = read(str(allowance.limit or 0))
    overrides = {value: read(str(limit)) for value, limit in allowance.overrides.items()}
    raised = {each.value: read(each.limit) for each in _highest_last(raises)}
    if for_all := raised.get(None):
        amount = max(amount, for_all)
        overrides = {value: max(limit, for_all) for value, limit in overrides.items()}
    return Limit(
        kind="BUDGET" if is_budget else "QUOTA",
        id=allowance.id,
        measure=_MEASURES.get(allowance.unit, "amounts") if isinstance(allowance, Quota) else "money",
        unit=allowance.unit if isinstance(allowance, Quota) and allowance.unit not in _MEASURES else "",
        amount=amount,
        selectors=Selectors.of(allowance),
        enforced=allowance.enforcement == "ENFORCE",
        period=allowance.period,
        zone=(allowance.time_zone or zone) if allowance.period not in (None, "TOTAL", "PREPAID") else "",
        starts_on_day=allowance.starts_on_day or 1,
        currency=allowance.currency if isinstance(allowance, Budget) else "",
        overrides=overrides,
        raised={name: limit for name, limit in raised.items() if name is not None},
        warn_at_percent=allowance.warn_at_percent,
    )


def _highest_last(raises: Iterable[TemporaryRaise]) -> list[TemporaryRaise]:
    return sorted(raises, key=lambda each: to_nanos(each.limit))


def _count(number: str) -> int:
    return int(number.partition(".")[0])
