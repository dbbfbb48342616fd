"""The limits of an object that can be raised, and what they are configured as."""

from collections.abc import Iterable, Mapping
from decimal import Decimal

import msgspec

from apps.kernel.model.configured_limits import allowance_limit, fields_set, rate_field
from apps.kernel.model.limits import Limit
from apps.kernel.model.schema import Allowance, Budget, Capacity, Entity, Quota, Resource, TemporaryRaise
from apps.kernel.model.selectors import Selectors

EACH = "*"

CAPACITY_LIMITS = [
    each.encode_name
    for each in msgspec.structs.fields(Capacity)
    if each.name not in ("estimated_latency_ms", "rates")
]
"""The keys of a `capacity` that each hold one limit."""


def of_resource(entity: Entity) -> dict[str, int]:
    """By the name of each of its limits, in the order of the schema. Empty for another kind of object."""
    found = (
        {field.name: limit for field, limit in fields_set(entity.capacity)}
        if isinstance(entity, Resource)
        else {}
    )
    return {name: found[name] for name in CAPACITY_LIMITS if name in found} | found


def with_limits(resource: Resource, limits: Mapping[str, object]) -> dict[str, object]:
    """The patch that sets these of its limits."""
    others, rates = dict(limits), msgspec.to_builtins(list(resource.capacity.rates or ()))
    for rate in rates:
        rate["limit"] = others.pop(rate_field(rate["unit"], rate["per"]).name, rate["limit"])
    return {"capacity": others if others == limits else {**others, "rates": rates}}


def selected(entity: Entity) -> dict[str, str]:
    """A quota's or budget's selectors, by name."""
    return Selectors.of(entity).named() if isinstance(entity, Allowance) else {}


def starred(entity: Entity) -> list[str]:
    """The selectors that count each value apart."""
    return [name for name, value in selected(entity).items() if value == EACH]


def is_by_tenant(entity: Entity) -> bool:
    """Whether each tenant has counters of its own, whose names then begin with it."""
    return (
        isinstance(entity, Quota | Budget) and entity.tenant in (None, EACH) and not _bare(entity).is_shared
    )


def parts_of_a_name(entity: Entity) -> list[str]:
    return list(dict.fromkeys(["tenant"] * is_by_tenant(entity) + starred(entity)))


def counter_of(entity: Entity, whose: Selectors) -> str | None:
    """The name of that one counter, or None if the object has no other."""
    if not isinstance(entity, Quota | Budget):
        return None
    limit = _bare(entity)
    return limit.counter_name(limit.scope_of(whose) or ()) or None


def counters_of(entity: Entity, tenant: str) -> str | None:
    """The name of all that tenant's counters, or None if it has none apart from other tenants'."""
    return "/".join([tenant, *[EACH] * (len(parts_of_a_name(entity)) - 1)]) if is_by_tenant(entity) else None


def tenant_in(entity: Entity, name: str) -> str | None:
    """The one tenant whose counters that name covers, if it says."""
    parts = name.split("/")
    return parts[0] if is_by_tenant(entity) and len(parts) == len(parts_of_a_name(entity)) else None


def is_name_in(entity: Entity, name: str) -> bool:
    """Whether it has the form of a name of this object's counters."""
    if (stars := len(starred(entity))) < 2:
        return bool(stars)
    parts = name.split("/")
    named = parts[: parts.index(EACH)] if EACH in parts else parts
    is_whole = len(parts) == len(parts_of_a_name(entity)) and "" not in parts
    return is_whole and bool(named) and set(parts[len(named) :]) <= {EACH}


def configured(entity: Entity, field: str, value: str | None = None) -> Decimal | None:
    """None if the object has no such limit."""
    limit: int | str | None = None
    if isinstance(entity, Resource) and value is None:
        limit = of_resource(entity).get(field)
    elif isinstance(entity, Quota | Budget) and field == "limit" and (not value or is_name_in(entity, value)):
        names = _bare(entity).names_covering(value) if value else []
        limit = next((entity.overrides[each] for each in names if each in entity.overrides), entity.limit)
    return None if limit is None else Decimal(limit)


def raise_in_force(
    entity: Entity, raises: Iterable[TemporaryRaise], field: str, value: str | None = None
) -> TemporaryRaise | None:
    """Of those that are running, the highest that lifts this limit."""
    if (limit := configured(entity, field, value)) is None:
        return None
    names = _bare(entity).names_covering(value) if value and isinstance(entity, Quota | Budget) else []
    lifting = (
        each
        for each in raises
        if each.field == field and each.value in (None, *names) and Decimal(each.limit) > limit
    )
    return max(lifting, key=lambda each: Decimal(each.limit), default=None)


def is_above_configured(raised: TemporaryRaise, entity: Entity) -> bool:
    """A raise that a later edit has overtaken must not hold the limit down."""
    limit = configured(entity, raised.field, raised.value)
    return limit is not None and Decimal(raised.limit) > limit


def is_undercut(raised: TemporaryRaise, old: Entity, new: Entity) -> bool:
    """Whether an edit lowers a limit that the raise lifts, or makes it count something else."""
    counted = ("unit", "currency", "period", "starts_on_day")
    if any(getattr(old, each, None) != getattr(new, each, None) for each in counted):
        return True
    values = {raised.value}
    if isinstance(old, Quota | Budget) and isinstance(new, Quota | Budget):
        edited = (name for name, _limit in old.overrides.items() ^ new.overrides.items())
        values.update(name for name in edited if _overlap(old, raised.value, name))
    sides = ((configured(old, raised.field, each), configured(new, raised.field, each)) for each in values)
    return any(was is None or now is None or now < was for was, now in sides)


def _overlap(entity: Quota | Budget, wide: str | None, narrow: str) -> bool:
    """A value alone, such as a user, is in every tenant, so it meets all of one tenant's counters too."""
    limit = _bare(entity)
    is_alone = limit.width > 1 and len(narrow.split("/")) != limit.width
    return wide is None or wide in limit.names_covering(narrow) or (is_alone and wide.endswith(f"/{EACH}"))


def _bare(entity: Quota | Budget) -> Limit:
    """As the kernel sees its selectors."""
    return allowance_limit(msgspec.structs.replace(entity, overrides={}), "", ())
