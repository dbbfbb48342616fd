"""What makes one object valid, beyond the types of its fields."""

from collections.abc import Iterator
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cache
from zoneinfo import available_timezones

from django.utils.translation import gettext as _

from apps.configuration import limits, references
from apps.configuration.catalog import Catalog, Key
from apps.configuration.kinds import KINDS, Kind
from apps.kernel.schema import Budget, Capability, Entity, Quota, Resource
from apps.kernel.values import RANK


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
    if isinstance(entity, Resource):
        yield from _resource_faults(entity)
    if isinstance(entity, Capability) and RANK[entity.priority] < RANK[entity.max_priority]:
        yield Fault("priority", _("It is above maxPriority, which is %s.") % entity.max_priority)
    if isinstance(entity, Quota) and entity.unit == "CONCURRENCY" and entity.period:
        yield Fault("period", _("A CONCURRENCY quota counts what runs now, so it has no period."))
    if isinstance(entity, Quota) and entity.unit != "CONCURRENCY" and not entity.period:
        yield Fault("period", _("A %s quota needs a period.") % entity.unit)
    if isinstance(entity, Quota | Budget) and entity.overrides and len(limits.starred(entity)) != 1:
        yield Fault("overrides", _('Overrides need exactly one "*" selector, whose values they name.'))


def faults_among(entity: Entity, catalog: Catalog) -> Iterator[Fault]:
    """The rules that depend on other objects."""
    tenant = catalog.tenant_of(entity)
    for kind, id_, field in references.references(entity):
        target = catalog.get(kind, id_)
        if target is None:
            yield Fault(field, unknown(kind, id_), ((kind, id_),))
        elif (tenant or not field.startswith("overrides.")) and catalog.tenant_of(target) not in ("", tenant):
            detail = _("'%s' belongs to one tenant, and this object is not that tenant's alone.")
            yield Fault(field, detail % id_, ((kind, id_),))
        elif isinstance(entity, Resource) and getattr(target, "user", None) not in (None, entity.user):
            yield Fault(field, _("'%s' belongs to another user.") % id_, ((kind, id_),))
    if isinstance(entity, Capability):
        yield from _type_faults(entity, catalog)
    if isinstance(entity, Resource) and entity.classification:
        classification = catalog.get(KINDS["classification"], entity.classification)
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
    if resource.reserved_for_critical and (slots is None or 0 < slots < resource.reserved_for_critical):
        yield Fault("reservedForCritical", _("It needs a capacity.maxConcurrency at least as large."))
    if resource.working_hours and resource.working_hours.start >= resource.working_hours.end:
        yield Fault("workingHours.to", _("Working hours must end after they begin, within one day."))
    for index, dependency in enumerate(resource.depends_on):
        if dependency in resource.depends_on[:index]:
            yield Fault(f"dependsOn[{index}]", _("'%s' appears twice.") % dependency)


def _type_faults(capability: Capability, catalog: Catalog) -> Iterator[Fault]:
    for index, requirement in enumerate(capability.resources):
        resource = catalog.get(KINDS["resource"], requirement.resource_id or "")
        if resource and requirement.resource_type not in (None, resource.type):
            detail = _("'%(id)s' is of type %(type)s.") % {"id": resource.id, "type": resource.type}
            yield Fault(f"resources[{index}].resourceType", detail, ((KINDS["resource"], resource.id),))


def _critical_faults(resource: Resource) -> Iterator[Fault]:
    present = {
        "owner": resource.owner,
        "securityLevel": resource.security_level,
        "sla": resource.sla,
        "capacity": any(limits.configured(resource, field) is not None for field in limits.CAPACITY_LIMITS),
        "fallback": getattr(resource, "fallback", True),
    }
    if missing := [field for field, value in present.items() if not value]:
        yield Fault(missing[0], _("A critical resource needs: %s.") % ", ".join(missing))


@cache
def _zones() -> frozenset[str]:
    return frozenset(available_timezones() - {"localtime"})
