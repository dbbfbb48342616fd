"""What makes one object valid, beyond the types of its fields."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cache
from itertools import pairwise
from zoneinfo import available_timezones

from django.utils.translation import gettext as _
from msgspec.structs import replace

from apps.configuration import limits, references
from apps.configuration.index import Index, Key
from apps.configuration.kinds import KINDS, Kind
from apps.kernel.model.capabilities import every_need_of
from apps.kernel.model.configured_limits import fields_set, resource_limits
from apps.kernel.model.periods import MONTHS_IN
from apps.kernel.model.prices import stated_prices
from apps.kernel.model.problems import Problem
from apps.kernel.model.schema import (
    MEASURES,
    BatchPolicy,
    Budget,
    Capability,
    ClassWindow,
    Entity,
    Pool,
    Quota,
    Requirement,
    Resource,
    SheddingPolicy,
    Unit,
    WorkClass,
)
from apps.kernel.model.sharing import reserve_base
from apps.kernel.model.units import amounts_of, check_parts, check_units
from apps.kernel.model.values import RANK


@dataclass(frozen=True)
class Fault:
    """`others` are the further objects that `detail` gives away."""

    field: str | None
    detail: str
    others: tuple[Key, ...] = ()


def unknown(kind: Kind, id_: str) -> str:
    return _("There is no %(kind)s '%(id)s' in service.") % {"kind": kind.label, "id": id_}


def faults_alone(entity: Entity) -> Iterator[Fault]:
    """The rules that even a draft must keep."""
    zone = getattr(entity, "time_zone", None)
    if zone and zone not in _zones():
        nearest = get_close_matches(zone, _zones(), n=1, cutoff=0)[0]
        detail = _("Unknown time zone '%(zone)s'. The nearest known is '%(nearest)s'.")
        yield Fault("timeZone", detail % {"zone": zone, "nearest": nearest})
    yield from _unit_faults(entity)
    yield from _window_faults(getattr(entity, "windows", None) or ())
    if isinstance(entity, Resource):
        yield from _resource_faults(entity)
    if isinstance(entity, Pool):
        yield from _pool_faults(entity)
    if isinstance(entity, Capability):
        yield from _capability_faults(entity)
    if isinstance(entity, WorkClass) and entity.requires_deadline and entity.default_deadline_ms:
        yield Fault("defaultDeadlineMs", _("A deadline is either required or has a default. Choose one."))
    if isinstance(entity, SheddingPolicy):
        yield from _band_faults(entity)
    if isinstance(entity, Quota) and entity.unit == "CONCURRENCY" and entity.period:
        yield Fault("period", _("A CONCURRENCY quota counts what runs now, so it has no period."))
    if isinstance(entity, Quota) and entity.unit != "CONCURRENCY" and not entity.period:
        yield Fault("period", _("A %s quota needs a period.") % entity.unit)
    if isinstance(entity, Budget):
        yield from _budget_faults(entity)
    if isinstance(entity, Quota | Budget) and entity.starts_on_day and entity.period not in MONTHS_IN:
        yield Fault("startsOnDay", _("Only a month, a quarter or a year has a starting day."))
    if isinstance(entity, Quota | Budget) and not all(
        limits.is_name_in(entity, each) for each in entity.overrides
    ):
        yield Fault("overrides", misnamed(entity))


def misnamed(entity: Entity) -> str:
    if not (parts := limits.parts_of_a_name(entity)):
        return _('Only a quota or budget with a "*" selector has counters to name.')
    return _('Name a counter as %s. The last parts may be "*", for all.') % "/".join(parts)


def faults_among(entity: Entity, objects: Index) -> Iterator[Fault]:
    """The rules that depend on other objects."""
    tenant = objects.tenant_of(entity)
    for kind, id_, field in references.references(entity):
        target = objects.get(kind, id_)
        if target is None:
            yield Fault(field, unknown(kind, id_), ((kind, id_),))
        elif isinstance(entity, WorkClass):
            continue  # It is the platform's, and is there to name tenants and their work.
        elif (tenant or not field.startswith(("overrides.", "floorPercent."))) and objects.tenant_of(
            target
        ) not in ("", tenant):
            detail = _("'%s' belongs to one tenant, and this object is not that tenant's alone.")
            yield Fault(field, detail % id_, ((kind, id_),))
        elif isinstance(entity, Resource) and getattr(target, "user", None) not in (None, entity.user):
            yield Fault(field, _("'%s' belongs to another user.") % id_, ((kind, id_),))
    if isinstance(entity, Quota | Budget) and len(limits.starred(entity)) > 1:
        for name in entity.overrides:
            named = limits.tenant_in(entity, name)
            if named and not (tenant in ("", named) and objects.get(KINDS["tenant"], named)):
                yield Fault(f"overrides.{name}", unknown(KINDS["tenant"], named))
    if isinstance(entity, Capability):
        yield from _type_faults(entity, objects)
        yield from _mode_faults(entity, objects)
    if isinstance(entity, Resource) and entity.fallback:
        pool = objects.get(KINDS["pool"], entity.fallback.pool)
        if pool and pool.resources == (entity.id,):
            detail = _("'%s' has no other member to stand in.") % pool.id
            yield Fault("fallback.pool", detail, ((KINDS["pool"], pool.id),))
    if isinstance(entity, Resource) and entity.classification:
        classification = objects.get(KINDS["classification"], entity.classification)
        if classification and classification.critical:
            yield from _critical_faults(entity)


def _resource_faults(resource: Resource) -> Iterator[Fault]:
    scope = resource.tenant_scope
    for field, needed in (("tenant", scope != "GLOBAL"), ("user", scope == "USER")):
        if needed and not getattr(resource, field):
            yield Fault(field, _("It is required when tenantScope is %s.") % scope)
        if getattr(resource, field) and not needed:
            yield Fault(field, _("It has no effect when tenantScope is %s. Change one of the two.") % scope)
    slots = resource.capacity.max_concurrency
    # Closing a resource with 0 must not need a second edit.
    if resource.reserved_for_critical:
        base = reserve_base(resource_limits(resource, "", ()))
        if base is None or 0 < base.amount < resource.reserved_for_critical:
            detail = _("It needs a capacity.maxConcurrency at least as large, or with none, such a rate.")
            yield Fault("reservedForCritical", detail)
    if sum(resource.floor_percent.values()) > 100:
        yield Fault("floorPercent", _("The floors add up to more than the whole resource."))
    if resource.working_hours and resource.working_hours.start >= resource.working_hours.end:
        yield Fault("workingHours.to", _("Working hours must end after they begin, within one day."))
    if resource.adaptive and slots is None and resource.limits is None:
        yield Fault("adaptive", _("It needs a capacity.maxConcurrency or limits.maxBatchSize to adapt."))
    if resource.limits:
        yield from _batch_faults(resource.limits)
    yield from _repeats("dependsOn", resource.depends_on)


def _unit_faults(entity: Entity) -> Iterator[Fault]:
    if isinstance(entity, Unit) and entity.id.upper() in MEASURES:
        yield Fault("id", _("'%s' already has a meaning as what a limit counts.") % entity.id)
    for unit, field in references.units_named(entity):
        if unit in MEASURES and field != "unit" and (unit == "CONCURRENCY" or not field.endswith("].unit")):
            yield Fault(field, _("'%s' cannot stand here. Name one unit.") % unit)
    if isinstance(entity, Resource):
        names = [field.name for field, _limit in fields_set(entity.capacity)]
        for index, place in enumerate(range(len(names) - len(entity.capacity.rates or ()), len(names))):
            if names[place] in names[:place]:
                yield Fault(f"capacity.rates[{index}].unit", _("'%s' appears twice.") % names[place])
    if isinstance(entity, Resource) and (cost := entity.cost):
        priced = set(stated_prices(replace(cost, per_unit={}, per_million={})))
        for key, prices in (("perUnit", cost.per_unit), ("perMillion", cost.per_million)):
            for unit in sorted(priced.intersection(prices or ())):
                yield Fault(f"cost.{key}.{unit}", _("'%s' has two prices.") % unit)
            priced.update(prices or ())
    for field, asked in every_need_of(entity) if isinstance(entity, Capability) else ():
        try:
            check_units(f"{field}.", asked, asked.amounts or ())
            check_parts(f"{field}.", asked, amounts_of(asked))
        except Problem as problem:
            yield Fault(problem.field, problem.detail)


def _budget_faults(budget: Budget) -> Iterator[Fault]:
    if budget.period != "PREPAID" and budget.limit is None:
        yield Fault("limit", _("It is required, unless the period is PREPAID."))
    for field in ("limit", "overrides"):
        if budget.period == "PREPAID" and getattr(budget, field):
            yield Fault(field, _("A prepaid budget has only what it is topped up with. Leave this out."))


def _batch_faults(sizes: BatchPolicy) -> Iterator[Fault]:
    if sizes.min_batch_size > sizes.max_batch_size:
        yield Fault("limits.minBatchSize", _("It is above maxBatchSize."))
    if (
        sizes.initial_batch_size
        and not sizes.min_batch_size <= sizes.initial_batch_size <= sizes.max_batch_size
    ):
        yield Fault("limits.initialBatchSize", _("It must lie between minBatchSize and maxBatchSize."))


def _pool_faults(pool: Pool) -> Iterator[Fault]:
    yield from _repeats("resources", pool.resources)
    if pool.weights and pool.strategy != "WEIGHTED":
        yield Fault("weights", _("Only the WEIGHTED strategy uses weights."))
    for id_ in sorted(pool.weights.keys() - pool.resources):
        yield Fault(f"weights.{id_}", _("'%s' is not a member of this pool.") % id_)
    if not any(pool.weights.get(id_, 1) for id_ in pool.resources):
        yield Fault("weights", _("At least one member must weigh more than 0."))


def _capability_faults(capability: Capability) -> Iterator[Fault]:
    if RANK[capability.priority] < RANK[capability.max_priority]:
        yield Fault("priority", _("It is above maxPriority, which is %s.") % capability.max_priority)
    yield from _repeats("reducedModes", tuple(each.id for each in capability.reduced_modes))
    for field, requirement in every_need_of(capability):
        is_named = requirement.resource_id or requirement.pool_id or requirement.resource_type
        if not is_named or (requirement.resource_id and requirement.pool_id):
            detail = _("Name either a resourceId or a poolId, or only a resourceType.")
            yield Fault(f"{field}.resourceId", detail)
    yield from _repeats("approvedStandIns", capability.approved_stand_ins)


def _window_faults(windows: Sequence[ClassWindow]) -> Iterator[Fault]:
    for index, window in enumerate(windows):
        if (window.priority is None) == (window.work_class is None):
            yield Fault(f"windows[{index}].priority", _("A window names either a priority or a workClass."))
        if window.start == window.end or window.start == "24:00":
            yield Fault(
                f"windows[{index}].from", _("A window opens before 24:00, and closes at another time.")
            )


def _band_faults(policy: SheddingPolicy) -> Iterator[Fault]:
    rising = {
        "hysteresisPercent": policy.hysteresis_percent,
        "attentionAtPercent": policy.attention_at_percent,
        "restrictionAtPercent": policy.restriction_at_percent,
        "protectionAtPercent": policy.protection_at_percent,
    }
    for lower, higher in pairwise(rising):
        if rising[lower] >= rising[higher]:
            detail = _("It must be above %(field)s, which is %(value)d.")
            yield Fault(higher, detail % {"field": lower, "value": rising[lower]})


def _repeats(field: str, ids: tuple[str, ...]) -> Iterator[Fault]:
    for index, id_ in enumerate(ids):
        if id_ in ids[:index]:
            yield Fault(f"{field}[{index}]", _("'%s' appears twice.") % id_)


def _type_faults(capability: Capability, objects: Index) -> Iterator[Fault]:
    for field, requirement in every_need_of(capability):
        pool = objects.get(KINDS["pool"], requirement.pool_id or "")
        for id_ in pool.resources if pool else [requirement.resource_id or ""]:
            resource = objects.get(KINDS["resource"], id_)
            if resource and requirement.resource_type not in (None, resource.type):
                detail = _("'%(id)s' is of type %(type)s.") % {"id": id_, "type": resource.type}
                yield Fault(f"{field}.resourceType", detail, ((KINDS["resource"], id_),))


def _mode_faults(capability: Capability, objects: Index) -> Iterator[Fault]:
    def people(needs: tuple[Requirement, ...]) -> set[str]:
        pools = filter(None, (objects.get(KINDS["pool"], each.pool_id or "") for each in needs))
        ids = [
            *(each.resource_id or "" for each in needs),
            *(id_ for pool in pools for id_ in pool.resources),
        ]
        return {id_ for id_ in ids if getattr(objects.get(KINDS["resource"], id_), "type", "") == "HUMAN"}

    for index, mode in enumerate(capability.reduced_modes):
        for id_ in sorted(people(capability.resources) - people(mode.resources)):
            detail = _("Human review is never left out, so this mode needs '%s' too.") % id_
            yield Fault(f"reducedModes[{index}].resources", detail, ((KINDS["resource"], id_),))


def _critical_faults(resource: Resource) -> Iterator[Fault]:
    present = {
        "owner": resource.owner,
        "securityLevel": resource.security_level,
        "sla": resource.sla,
        "capacity": limits.of_resource(resource),
        "fallback": resource.fallback,
    }
    if missing := [field for field, value in present.items() if not value]:
        yield Fault(missing[0], _("A critical resource needs: %s.") % ", ".join(missing))


@cache
def _zones() -> frozenset[str]:
    return frozenset(available_timezones() - {"localtime"})
