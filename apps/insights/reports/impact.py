"""What overload meant in a period: for the work that was accepted, for tenants, and for resources."""

from collections.abc import Mapping
from itertools import accumulate

from msgspec import Struct

from apps.insights.models import Load
from apps.insights.reports import overload, queries
from apps.insights.reports.spans import Span
from apps.kernel.model.values import RANK
from apps.tenancy.actor import Actor

MOST_LISTED = 100
_MOST_GROUPS = 10_000


class Latency(Struct, rename="camel"):
    """From receipt to end, of the work that finished. Each may be up to a tenth too high."""

    p50_ms: int
    p95_ms: int
    p99_ms: int


class ModeCount(Struct):
    capability: str
    mode: str
    granted: int


class Affected(Struct, rename="camel"):
    """A tenant with work that was turned away or reduced, and the classes and capabilities of that work."""

    tenant: str
    received: int = 0
    turned_away: int = 0
    reduced: int = 0
    priorities: list[str] = []
    capabilities: list[str] = []


class Preserved(Struct, rename="camel"):
    """Work that was turned away and did not come back, and the slot time that such work takes there."""

    resource_id: str
    requests: int
    slot_ms: int | None
    """Null if nothing finished there in the period."""


class Impact(Struct, rename="camel", kw_only=True):
    accepted_latency: Latency | None
    reduced_modes: list[ModeCount]
    affected: list[Affected]
    """The 100 that lost the most."""
    capacity_preserved: list[Preserved]


def of(actor: Actor, span: Span, filters: Mapping[str, str]) -> Impact:
    rows = overload.rows_of(actor, overload.pieces_of(span), filters)
    modes = queries.fetch(
        f"SELECT capability, key, sum(sign * value::bigint) AS granted FROM {rows} flow, jsonb_each(modes)"
        f" GROUP BY 1, 2 HAVING sum(sign * value::bigint) > 0 ORDER BY granted DESC, 1, 2 LIMIT {MOST_LISTED}"
    )
    return Impact(
        accepted_latency=_latency(rows),
        reduced_modes=[ModeCount(capability, mode, int(granted)) for capability, mode, granted in modes],
        affected=_affected(actor, span, filters),
        capacity_preserved=_preserved(actor, span, filters),
    )


def _latency(rows: str) -> Latency | None:
    found = queries.fetch(
        f"SELECT key::bigint, sum(sign * value::bigint) FROM {rows} flow, jsonb_each(latencies)"
        " GROUP BY 1 ORDER BY 1"
    )
    within = list(zip((bound for bound, _ in found), accumulate(int(n) for _, n in found), strict=True))
    if not (total := within[-1][1] if within else 0):
        return None
    return Latency(*(next(ms for ms, n in within if 100 * n >= percent * total) for percent in (50, 95, 99)))


def _affected(actor: Actor, span: Span, filters: Mapping[str, str]) -> list[Affected]:
    found: dict[str, Affected] = {}
    groups = overload.groups(actor, span, filters, ["tenant", "priority", "capability"], _MOST_GROUPS)
    for (tenant, priority, capability), counts in groups:
        each = found.setdefault(tenant, Affected(tenant))
        each.received += counts.received
        if counts.turned_away or counts.reduced:
            each.turned_away += counts.turned_away
            each.reduced += counts.reduced
            each.priorities = [name for name in RANK if name in (priority, *each.priorities)]
            each.capabilities = sorted({capability, *each.capabilities} - {""})
    affected = (each for each in found.values() if each.priorities)
    return sorted(affected, key=lambda each: (-each.turned_away, -each.reduced, each.tenant))[:MOST_LISTED]


def _preserved(actor: Actor, span: Span, filters: Mapping[str, str]) -> list[Preserved]:
    spared = {
        resource: counts.turned_away - counts.retries
        for (resource,), counts in overload.groups(actor, span, filters, ["resource"], MOST_LISTED)
        if counts.turned_away > counts.retries
    }
    where = f"resource = ANY({queries.literal(list(spared))}::text[])"
    runs = queries.fetch(
        "SELECT resource, sum(sign * slot_ms) / nullif(sum(sign * finished), 0)"
        f" FROM {queries.rows_in(actor, Load, overload.pieces_of(span), where)} load GROUP BY resource"
    )
    mean_ms = {resource: ms for resource, ms in runs if ms is not None}
    return [
        Preserved(resource, requests, round(requests * mean_ms[resource]) if resource in mean_ms else None)
        for resource, requests in spared.items()
    ]
