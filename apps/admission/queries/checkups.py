"""Resources' state and health as one actor may see them, and which of many to look at first."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from apps.admission import live
from apps.configuration import disclosure
from apps.configuration.models import Resource
from apps.kernel.monitoring.status import WORST_LAST
from apps.kernel.queries import health
from apps.kernel.queries.health import Health, OrderInForce
from apps.kernel.queries.resources import ResourceState
from apps.tenancy.actor import Actor

_RESOURCES_A_LOOK = 250
"""Admission waits while a look runs, so a long list is read in parts."""
_BANDS_WORST_LAST = ["NORMAL", "ATTENTION", "RECOVERY", "RESTRICTION", "PROTECTION"]


class Checkup(NamedTuple):
    row: Resource
    state: ResourceState
    health: Health
    is_whole: bool
    """False for a tenant that looks at a shared resource."""


def of(actor: Actor, rows: Sequence[Resource]) -> list[Checkup]:
    """Of those that serve. An order's author and reason may name other tenants, so a tenant gets neither."""
    found = []
    wholes = {row.id for row in rows if disclosure.sees_all_of(actor, row)}
    parts = [row.id for row in rows if row.id not in wholes]
    now = states(actor, (row.id for row in rows))
    healths = live.health(wholes, None) | (live.health(parts, actor.tenants()) if parts else {})
    for row in rows:
        if row.id in now and (seen := healths.get(row.id)):
            if row.id not in wholes:
                seen = replace(seen, orders=[replace(each, actor="", reason="") for each in seen.orders])
            found.append(Checkup(row, now[row.id], seen, row.id in wholes))
    return found


def states(actor: Actor, resource_ids: Iterable[str]) -> dict[str, ResourceState]:
    """Someone with a single tenant sees that tenant's circuit."""
    tenants, ids = actor.tenants(), list(resource_ids)
    tenant = next(iter(tenants)) if tenants and len(tenants) == 1 else None
    found: dict[str, ResourceState] = {}
    for start in range(0, len(ids), _RESOURCES_A_LOOK):
        found |= live.resource_states(ids[start : start + _RESOURCES_A_LOOK], tenant)
    return found


def eventful(actor: Actor, resource_ids: Iterable[str]) -> dict[str, ResourceState]:
    """Worst first. The rest, which are most of a large installation, are idle and well."""
    wanted = set(resource_ids)
    found = states(actor, sorted(live.look(health.eventful()) & wanted))
    return dict(sorted(found.items(), key=lambda each: badness(each[1]), reverse=True))


def badness(state: ResourceState) -> tuple[int, int, bool, float]:
    """A cause comes before what it takes down with it."""
    return (
        WORST_LAST.index("AVAILABLE" if state.off_duty else state.status),
        _BANDS_WORST_LAST.index(state.band),
        state.status != "AVAILABLE" and state.bottleneck == state.resource_id,
        -state.health.overall,
    )


def pauses(actor: Actor) -> dict[tuple[str, str | None], OrderInForce]:
    """By tenant and agent."""
    return {
        (tenant, agent): order
        for (tenant, agent), order in sorted(
            live.look(health.pauses()).items(), key=lambda each: each[1].since
        )
        if actor.holds("viewer", tenant) or ("tenant", tenant) in actor.grants
    }
