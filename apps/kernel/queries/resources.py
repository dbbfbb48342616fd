"""A resource as it stands: its limits, its queue, and each tenant's use of it."""

from collections import Counter
from heapq import nlargest
from typing import Literal, NamedTuple

from msgspec import Struct

from apps.kernel.health.bands import BandName
from apps.kernel.health.circuit import CircuitState
from apps.kernel.health.condition import Status
from apps.kernel.limits.gates import Gate
from apps.kernel.model.figures import Figures
from apps.kernel.model.values import DEGREE, Degree
from apps.kernel.monitoring.status import circuit_of, status_through
from apps.kernel.queries.health import (
    Scores,
    bottleneck_of,
    scores_of,
)
from apps.kernel.queries.query import query
from apps.kernel.scheduler.shedding import band_of
from apps.kernel.state.figures import figures_of
from apps.kernel.state.state import State


class ResourceState(Struct, rename="camel", kw_only=True):
    resource_id: str
    status: Status
    off_duty: bool
    """Whether it is UNAVAILABLE only by the working hours of it, or of something that it depends on."""
    in_use: int
    available: int | None
    """Free slots, through its dependencies; null if nothing limits them."""
    queue_depth: int
    pressure: float
    """From 0 to 1: how full its fullest limit is."""
    band: BandName
    circuit: CircuitState
    bottleneck: str
    """Of it and all that it depends on, the one that is down, or else that allows the least."""
    effective_requests_per_second: float | None
    """What the bottleneck allows, where rates or known latencies tell."""
    health: Scores
    trust: Degree | None
    """The lowest of the operator's ratings of it and of what it depends on. Health does not change it."""
    resource_version: int | None
    policy_version: int | None
    """Of its shedding policy; null for the built-in one."""


class ResourceOutline(Struct, rename="camel"):
    """All that a language model is told of a resource."""

    resource_id: str
    available: bool
    estimated_latency_ms: int | None
    capacity_class: Literal["HIGH", "MEDIUM", "LOW", "NONE"]


class TenantUse(Struct, kw_only=True):
    tenant: str
    slots: int
    waiting: int
    weight: float
    share: float
    """Of the slots in use."""
    entitlement: float
    """Its weight, over the weights of the tenants that are running or waiting."""


class ResourceView(Struct):
    state: ResourceState
    limits: list[Figures]
    tenants: list[TenantUse]


class Busy(NamedTuple):
    """`waiting` and `waited_ms`, which is of the first in line, are of the viewer's own tenants."""

    state: ResourceState
    pressure: float | None
    """Without the resources that the viewer's tenant only shares, and None for one of those."""
    waiting: int
    waited_ms: int


@query
def resource_states(state: State, ids: list[str] | None, tenant: str | None) -> dict[str, ResourceState]:
    """Of those that serve; of all if no ids are given."""
    serving = state.catalog.resources
    return {
        each: state_of(state, each, tenant) for each in (serving if ids is None else ids) if each in serving
    }


@query
def resource_view(state: State, resource_id: str) -> ResourceView | None:
    if resource_id not in state.catalog.resources:
        return None
    return ResourceView(
        state_of(state, resource_id), _limits_of(state, resource_id), _use_by_tenant(state, resource_id)
    )


@query
def busiest(
    state: State, among: dict[str, bool] | None, tenants: frozenset[str] | None, fewest: int, most: int
) -> list[Busy]:
    """Chosen by rough signs: a full state costs too much to work out for thousands.

    `among` says of each resource that the viewer sees whether it may see all of its use.
    """

    def rough_pressure(gate: Gate) -> tuple[bool, int, float, int]:
        condition, fullness = gate.condition, gate.held / gate.rules.slots if gate.rules.slots else 0
        return condition.announced == "UNAVAILABLE", state.lanes.depth(gate), fullness, condition.measures.at

    serving = (
        state.catalog.resources.keys() if among is None else among.keys() & state.catalog.resources.keys()
    )
    used = (gate for name, gate in state.meters.gates.items() if name in serving)
    names = [gate.limit.id for gate in nlargest(most, used, key=rough_pressure)]
    if len(names) < fewest:
        names += sorted(serving - set(names))[: fewest - len(names)]
    return [_busy(state, name, among, tenants) for name in names]


def _busy(
    state: State, resource_id: str, whole: dict[str, bool] | None, tenants: frozenset[str] | None
) -> Busy:
    reached = [
        each for each in (resource_id, *state.catalog.reach(resource_id)) if whole is None or whole.get(each)
    ]
    pressures = (state.meters.pressure(state.meters.gate(each), state.now) for each in reached)
    by_tenant = state.lanes.by_tenant(state.meters.gate(resource_id))
    lines = [
        each for name, lanes in by_tenant.items() if tenants is None or name in tenants for each in lanes
    ]
    return Busy(
        state_of(state, resource_id, next(iter(tenants)) if tenants and len(tenants) == 1 else None),
        max(pressures) if resource_id in reached else None,
        sum(map(len, lines)),
        max((state.now - line[0][4].admission.since for line in lines), default=0),
    )


def _limits_of(state: State, resource_id: str) -> list[Figures]:
    limits = state.catalog.resources[resource_id].limits
    return [figures_of(state, state.meters.peek(limit)) for limit in limits]


def state_of(state: State, resource_id: str, tenant: str | None = None) -> ResourceState:
    """As one tenant finds it; with no tenant, as it is in itself."""
    gate, now = state.meters.gate(resource_id), state.now
    status, cause = status_through(state, resource_id, tenant)
    reached = [
        (state.meters.gate(each), paths)
        for each, paths in ((resource_id, 1), *state.catalog.reach(resource_id).items())
    ]
    pressure = max(state.meters.pressure(each, now) for each, _ in reached)
    off_duty = status != "UNAVAILABLE" and any(each.is_off_duty(now) for each, _ in reached)
    if off_duty:
        status = "UNAVAILABLE"
    elif pressure >= 1 and status in ("AVAILABLE", "DEGRADED"):
        status = "SATURATED"
    free = [slots // paths for each, paths in reached if (slots := _free_slots(state, each)) is not None]
    narrowest, per_second = bottleneck_of(reached)
    versions = state.catalog.published.versions
    return ResourceState(
        resource_id=resource_id,
        status=status,
        off_duty=off_duty,
        in_use=gate.held,
        available=0 if status == "UNAVAILABLE" else min(free, default=None),
        queue_depth=state.lanes.depth(gate),
        pressure=round(pressure, 4),
        band=band_of(gate, now).name,
        circuit=circuit_of(gate, tenant, now),
        bottleneck=cause if status == "UNAVAILABLE" else narrowest,
        effective_requests_per_second=0 if status == "UNAVAILABLE" else per_second,
        health=scores_of(gate, status, pressure, now),
        trust=min((each.rules.spec.trust for each, _ in reached), key=DEGREE.__getitem__),
        resource_version=versions.get(f"resource/{resource_id}"),
        policy_version=versions.get(f"sheddingpolicy/{state.catalog.shedding_policy(gate.rules.spec).id}"),
    )


def _free_slots(state: State, gate: Gate) -> int | None:
    limit = next((each for each in gate.rules.limits if each.field == "maxConcurrency"), None)
    if limit is None:
        return None
    meter = state.meters.meter(limit)
    return max(0, min(meter.room(state.now), meter.ceiling))


def outline_of(state: State, resource: ResourceState) -> ResourceOutline:
    is_available = resource.status not in ("UNAVAILABLE", "SATURATED")
    pressure = resource.pressure
    return ResourceOutline(
        resource.resource_id,
        is_available,
        state.catalog.resources[resource.resource_id].spec.capacity.estimated_latency_ms,
        "NONE" if not is_available else "HIGH" if pressure < 0.5 else "MEDIUM" if pressure < 0.85 else "LOW",
    )


def _use_by_tenant(state: State, resource_id: str) -> list[TenantUse]:
    gate = state.meters.gate(resource_id)
    slots: Counter[str] = Counter()
    for work, held in gate.holders.items():
        slots[work.admission.tenant] += held
    waiting = (
        {flow.tenant: len(flow.places) for flow in state.queues[gate].waiting} if gate in state.queues else {}
    )
    weights = {tenant: state.catalog.weights.get(tenant, 1) for tenant in sorted({*slots, *waiting})}
    total_weight = sum(weights.values())
    return [
        TenantUse(
            tenant=tenant,
            slots=slots[tenant],
            waiting=waiting.get(tenant, 0),
            weight=weight,
            share=slots[tenant] / (gate.held or 1),
            entitlement=weight / total_weight,
        )
        for tenant, weight in weights.items()
    ]
