"""The resources that a planner may use, as it finds them."""

from datetime import datetime

from msgspec import Struct

from apps.kernel.model.capabilities import every_need_of
from apps.kernel.model.catalog import Catalog
from apps.kernel.model.periods import to_datetime
from apps.kernel.model.requests import Caller
from apps.kernel.queries.query import query
from apps.kernel.queries.resources import ResourceOutline, ResourceState, outline_of, state_of
from apps.kernel.state.state import State

SNAPSHOT_TTL_MS = 1000


class Snapshot(Struct, rename="camel"):
    timestamp: datetime
    version: str
    ttl_ms: int
    resources: list[ResourceState] | list[ResourceOutline]
    configuration_version: int


@query
def snapshot(state: State, caller: Caller, tenant: str | None, *, is_outline: bool) -> Snapshot:
    found = [state_of(state, each, tenant) for each in _usable(state.catalog, caller)]
    shown = [outline_of(state, each) for each in found] if is_outline else found
    return Snapshot(to_datetime(state.now), state.version, SNAPSHOT_TTL_MS, shown, state.catalog.revision)


def may_see(catalog: Catalog, caller: Caller, resource_id: str | None) -> bool:
    if resource_id is None:
        return True
    rules = catalog.resources.get(resource_id)
    return rules is not None and (
        rules.spec.tenant_scope == "GLOBAL" or caller.spans(rules.spec.tenant or "")
    )


def _usable(catalog: Catalog, caller: Caller) -> list[str]:
    usable = [each for each in catalog.resources if may_see(catalog, caller, each)]
    if not caller.is_limited:
        return usable
    capabilities = filter(None, map(catalog.capabilities.get, caller.capabilities or ()))
    asked = [each for capability in capabilities for _, each in every_need_of(capability)]
    allowed = {each.resource_id for each in asked}
    allowed.update(
        member for each in asked if each.pool_id for member in catalog.pools[each.pool_id].resources
    )
    types = {each.resource_type for each in asked if not (each.resource_id or each.pool_id)}
    allowed.update(each for each in usable if catalog.resources[each].spec.type in types)
    return [each for each in usable if each in allowed or each in (caller.resources or ())]
