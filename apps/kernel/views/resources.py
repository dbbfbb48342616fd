"""A resource as it stands: its limits, its queue, and each tenant's use of it."""

from collections import Counter
from typing import Literal, TypeAlias

from msgspec import Struct

from apps.kernel.book import Book
from apps.kernel.limits import GENERAL_SLOTS
from apps.kernel.views.figures import Figures, figures_of

Status: TypeAlias = Literal["AVAILABLE", "DEGRADED", "SATURATED", "UNAVAILABLE", "RECOVERING"]


class ResourceState(Struct, rename="camel", kw_only=True):
    resource_id: str
    status: Status
    in_use: int
    available: int | None
    """Free slots; null if it has no limit on them."""
    queue_depth: int
    pressure: float
    """From 0 to 1: how full its fullest limit is."""
    band: str = "NORMAL"
    circuit: str = "CLOSED"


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


def limits_of(book: Book, resource_id: str) -> list[Figures]:
    limits = book.catalog.resources[resource_id].limits
    return [figures_of(book.meters.peek(limit), book.now) for limit in limits]


def state_of(book: Book, resource_id: str) -> ResourceState:
    gate, now = book.meters.gate(resource_id), book.now
    pressure, slots = 0.0, None
    for limit in gate.rules.limits:
        if limit.field != GENERAL_SLOTS:
            meter = book.meters.peek(limit)
            room = max(0, meter.room(now))
            pressure = max(pressure, 1 - room / (meter.ceiling or 1))
            slots = room if limit.measure == "slots" else slots
    is_shut = not gate.room(now)
    return ResourceState(
        resource_id=resource_id,
        status="UNAVAILABLE" if is_shut else "SATURATED" if pressure >= 1 else "AVAILABLE",
        in_use=gate.held,
        available=0 if is_shut else slots,
        queue_depth=gate.contest.size if gate.contest else 0,
        pressure=round(pressure, 4),
    )


def outline_of(book: Book, state: ResourceState) -> ResourceOutline:
    is_available = state.status not in ("UNAVAILABLE", "SATURATED")
    pressure = state.pressure
    return ResourceOutline(
        state.resource_id,
        is_available,
        book.catalog.resources[state.resource_id].spec.capacity.estimated_latency_ms,
        "NONE" if not is_available else "HIGH" if pressure < 0.5 else "MEDIUM" if pressure < 0.85 else "LOW",
    )


def use_by_tenant(book: Book, resource_id: str) -> list[TenantUse]:
    gate = book.meters.gate(resource_id)
    slots: Counter[str] = Counter()
    for ticket, held in gate.holders.items():
        slots[ticket.admission.tenant] += held
    waiting = {stake.tenant: len(stake.places) for stake in gate.contest.waiting} if gate.contest else {}
    weights = {tenant: book.catalog.weights.get(tenant, 1) for tenant in sorted({*slots, *waiting})}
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
