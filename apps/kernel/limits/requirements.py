"""A request's requirements, checked against the catalog: which resources can serve each."""

from typing import NamedTuple

from apps.kernel.model.admission import Admission
from apps.kernel.model.capabilities import needs_of
from apps.kernel.model.catalog import Catalog
from apps.kernel.model.limits import Selectors
from apps.kernel.model.problems import invalid, not_found
from apps.kernel.model.requests import AdmissionRequest
from apps.kernel.model.schema import MAX_POOL_MEMBERS, Pool, Requirement
from apps.kernel.model.standards import Standard
from apps.kernel.model.units import amounts_of, check_parts, check_units


class Choice(NamedTuple):
    """A requirement that more than one resource can serve: a pool, or a `primary` with a fallback."""

    requirement: Requirement
    pool: Pool
    members: tuple[str, ...]
    """Those that the caller may use, without the primary."""
    primary: str | None = None
    spills: bool = False
    standard: Standard | None = None

    @property
    def resources(self) -> tuple[str, ...]:
        return (self.primary, *self.members) if self.primary else self.members


def check_amounts(catalog: Catalog, request: AdmissionRequest) -> None:
    for index, asked in enumerate(request.requirements or ()):
        if asked.amounts or asked.cached_tokens:
            check_units(f"requirements[{index}].", asked, catalog.units)
            check_parts(f"requirements[{index}].", asked, amounts_of(asked))
        if asked.worst_case and asked.worst_case.amounts:
            check_units(f"requirements[{index}].worstCase.", asked.worst_case, catalog.units)


def requirements_of(catalog: Catalog, admission: Admission) -> tuple[Requirement, ...]:
    tenant, request = admission.tenant, admission.request
    if request.capability is None:
        if request.batch_size:
            raise invalid("batchSize", "It goes with a `capability`. In a requirement, give `quantity`.")
        if request.requirements is None:
            raise invalid("requirements", "Give `requirements` or a `capability`.")
        return request.requirements
    if request.requirements is not None:
        raise invalid("requirements", "Give `requirements` or a `capability`, not both.")
    if (capability := catalog.capability_for(tenant, request.capability)) is None:
        raise not_found("capability", request.capability, "capability")
    if needs := needs_of(capability, admission.mode.id if admission.mode else None, request.batch_size):
        return needs
    raise not_found("capability", request.capability, "capability")


def resolve(
    catalog: Catalog, whose: Selectors, field: str, asked: Requirement, among: tuple[str, ...] | None
) -> Requirement | Choice:
    if (asked.resource_id is None) == (asked.pool_id is None):
        if asked.resource_id or asked.resource_type is None:
            raise invalid(
                f"{field}.resourceId", "Name either a `resourceId` or a `poolId`, or only a `resourceType`."
            )
        return _any_of_its_type(catalog, whose, f"{field}.resourceType", asked, among)
    if asked.resource_id is None:
        pool = catalog.pool_for(whose.tenant or "", asked.pool_id or "")
        members = _usable(catalog, whose, pool, among) if pool else ()
        if pool is None or not members:
            raise not_found("pool", asked.pool_id or "", f"{field}.poolId")
        members = tuple(
            each for each in members if asked.resource_type in (None, catalog.resources[each].spec.type)
        )
        if not members:
            raise invalid(f"{field}.resourceType", f"No member of {pool.id} is of that type.")
        return Choice(asked, pool, members)
    rules = catalog.resources.get(asked.resource_id)
    if rules is None or not rules.serves(whose):
        raise not_found("resource", asked.resource_id, f"{field}.resourceId")
    spec = rules.spec
    if asked.resource_type not in (None, spec.type):
        raise invalid(f"{field}.resourceType", f"{spec.id} is of type {spec.type}.")
    if spec.fallback is None:
        return asked
    pool = catalog.pools[spec.fallback.pool]
    stand_ins = tuple(
        each
        for each in _usable(catalog, whose, pool, among)
        # Only people stand in for people.
        if each != spec.id and (spec.type != "HUMAN" or catalog.resources[each].spec.type == "HUMAN")
    )
    if among is None or spec.id in among:
        return Choice(asked, pool, stand_ins, spec.id, spec.fallback.when == "SATURATED")
    if not stand_ins:
        raise invalid("among", f"It has neither {spec.id} nor a resource that may stand in for it.")
    return Choice(asked, pool, stand_ins)


def _any_of_its_type(
    catalog: Catalog, whose: Selectors, field: str, asked: Requirement, among: tuple[str, ...] | None
) -> Choice:
    pool = catalog.by_type.get(asked.resource_type) if asked.resource_type else None
    members = _usable(catalog, whose, pool, among) if pool else ()
    if pool is None or not members:
        raise not_found("resource of type", asked.resource_type or "", field)
    if len(members) > MAX_POOL_MEMBERS:
        raise invalid(field, f"More than {MAX_POOL_MEMBERS} resources are of that type. Name a pool.")
    return Choice(asked, pool, members)


def _usable(catalog: Catalog, whose: Selectors, pool: Pool, among: tuple[str, ...] | None) -> tuple[str, ...]:
    allowed = pool.resources if among is None else [each for each in pool.resources if each in among]
    return tuple(each for each in allowed if catalog.resources[each].serves(whose))


def is_required(catalog: Catalog, wanted: Requirement | Choice) -> bool:
    """Human review is never dropped to gain speed, even if it was asked for as optional."""
    asked, names = (
        (wanted.requirement, wanted.resources)
        if isinstance(wanted, Choice)
        else (wanted, [wanted.resource_id or ""])
    )
    return asked.required or any(catalog.resources[each].spec.type == "HUMAN" for each in names)
