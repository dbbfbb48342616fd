"""Whose an object of the configuration is."""

from collections.abc import Callable

from apps.kernel.model.capabilities import every_need_of
from apps.kernel.model.schema import Allowance, Capability, Entity, Pool, Resource, Tenant

Find = Callable[[str, str], Entity | None]
"""The object of that kind and id, if it serves."""


def tenants_of(entity: Entity, find: Find) -> list[str]:
    """Empty if it is shared. What names a tenant's own resource is that tenant's too."""
    if isinstance(entity, Tenant):
        return [entity.id]
    if isinstance(entity, Resource | Allowance) and entity.tenant not in (None, "*"):
        return [entity.tenant]
    parts = (find(kind, id_) for kind, id_ in _parts_of(entity) if id_)
    return [tenant for part in parts if part for tenant in tenants_of(part, find)]


def _parts_of(entity: Entity) -> list[tuple[str, str | None]]:
    if isinstance(entity, Pool):
        return [("resource", each) for each in entity.resources]
    if isinstance(entity, Capability):
        return [
            ("pool", each.pool_id) if each.pool_id else ("resource", each.resource_id)
            for _, each in every_need_of(entity)
        ]
    if isinstance(entity, Allowance):
        return [("capability", entity.capability), ("resource", entity.resource)]
    return []
