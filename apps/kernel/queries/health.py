"""A resource's health in figures, and the bottleneck of what it depends on."""

from datetime import datetime

from msgspec import Struct

from apps.kernel.health.bands import BandName
from apps.kernel.health.circuit import CircuitState
from apps.kernel.health.condition import Control, Pulse, Status
from apps.kernel.limits.gates import Gate
from apps.kernel.model.periods import to_datetime
from apps.kernel.model.values import NEVER, SECOND_MS
from apps.kernel.monitoring.load import Sign, load_of
from apps.kernel.monitoring.status import circuit_of
from apps.kernel.queries.query import query
from apps.kernel.scheduler.estimate import drain_ms
from apps.kernel.scheduler.shedding import band_of
from apps.kernel.state.state import State


class Scores(Struct, rename="camel"):
    """Each from 0 (worst) to 1. `overall` is availability × the mean of the other three."""

    availability: float
    latency_score: float
    error_score: float
    capacity_score: float
    overall: float


class OrderInForce(Struct, rename="camel"):
    order: str
    """PAUSE, DRAIN, OPEN, or the band that it is held in."""
    actor: str
    reason: str
    since: datetime
    until: datetime | None
    imposed: bool


class Health(Struct, rename="camel", kw_only=True):
    """Rates are shares of recent outcomes, which count half as much every 30 seconds."""

    resource_id: str
    status_since: datetime | None
    latency_ms: float | None
    has_recent_calls: bool
    """False once its outcomes have faded, five minutes after a lone call. The rates are then 0."""
    error_rate: float
    timeout_rate: float
    rate_limited_rate: float
    throughput_per_second: float
    circuit: CircuitState
    reopens_at: datetime | None
    """The end of the open circuit, the rest or the pause, whichever is last; null if none or unknown."""
    tenants_held_back: list[str]
    """Those whose own circuit is open, or who were told to rest."""
    users_held_back: dict[str, list[str]]
    """The same of users, by tenant."""
    adaptive_limit: int | None
    batch_size: int | None
    heartbeat: Pulse | None
    heartbeat_due_at: datetime | None
    orders: list[OrderInForce]
    band: BandName
    band_since: datetime | None
    shedding_policy: str
    load: float
    """What the band is judged by: 1 is a queue that is full, or as slow as `maxWaitMs`."""
    load_sign: Sign | None
    """What the load comes from: the queue's depth, its time to drain, its age, or the tail of latency."""
    drain_ms: int


@query
def healths(state: State, ids: list[str], tenants: frozenset[str] | None) -> dict[str, Health]:
    """Of those that serve."""
    return {each: health_of(state, each, tenants) for each in ids if each in state.catalog.resources}


@query
def eventful(state: State) -> set[str]:
    """The resources that are not both idle and well, and those that depend on them."""
    catalog = state.catalog
    found = {id_ for id_, gate in state.meters.gates.items() if _is_eventful(gate)}
    found.update(id_ for id_, rules in catalog.resources.items() if rules.is_closed or rules.calendar)
    return found.union(*map(catalog.dependants, found))


@query
def off_duty(state: State, ids: list[str]) -> set[str]:
    serving = state.catalog.resources
    return {each for each in ids if each in serving and state.meters.gate(each).is_off_duty(state.now)}


@query
def own_limits(state: State, ids: list[str]) -> dict[str, tuple[float | None, int | None]]:
    """The requests a second and the slots that each allows, leaving aside what it depends on."""
    gates = (state.meters.gate(each) for each in ids if each in state.catalog.resources)
    return {gate.limit.id: (requests_per_second(gate), gate.rules.slots) for gate in gates}


@query
def pauses(state: State) -> dict[tuple[str, str | None], OrderInForce]:
    """By tenant and agent."""
    return {who: order_in_force(each) for who, each in state.meters.pauses.in_force(state.now).items()}


def health_of(state: State, resource_id: str, tenants: frozenset[str] | None = None) -> Health:
    """For a viewer who may see only `tenants`."""
    gate, now = state.meters.gate(resource_id), state.now
    condition, spec, slots, load = gate.condition, gate.rules.spec, gate.rules.slots, load_of(state, gate)
    tenant = next(iter(tenants)) if tenants and len(tenants) == 1 else None
    measures, band = condition.measures.faded(now), band_of(gate, now)
    shut_until = max(
        gate.stopped_until(now), *(each.shut_until() for each in condition.circuits(tenant, now))
    )
    held_back = sorted(
        who
        for who, each in condition.troubled()
        if now < each.shut_until() and (tenants is None or who[0] in tenants)
    )
    users: dict[str, list[str]] = {}
    for name, user in (who for who in held_back if any(who[1:])):
        users.setdefault(name, []).append(user)
    return Health(
        resource_id=resource_id,
        status_since=_time(condition.announced_at),
        latency_ms=None if measures.latency_ms is None else round(measures.latency_ms, 1),
        has_recent_calls=measures.has_recent,
        error_rate=round(measures.observed_share(measures.bad), 4),
        timeout_rate=round(measures.observed_share(measures.timeouts), 4),
        rate_limited_rate=round(measures.observed_share(measures.rate_limited), 4),
        throughput_per_second=round(measures.per_second, 2),
        circuit=circuit_of(gate, tenant, now),
        reopens_at=_time(shut_until) if shut_until > now else None,
        tenants_held_back=sorted({who[0] for who in held_back if not any(who[1:])}),
        users_held_back=users,
        adaptive_limit=condition.adapted_slots(slots, now) if spec.adaptive and slots else None,
        batch_size=gate.batch_size(),
        heartbeat=None if condition.silent_at == NEVER else condition.pulse,
        heartbeat_due_at=_time(condition.silent_at),
        orders=[order_in_force(each) for each in condition.controls.values() if now < each.until],
        band=band.name,
        band_since=_time(band.since),
        shedding_policy=state.catalog.shedding_policy(spec).id,
        load=round(load.value, 4),
        load_sign=load.sign,
        drain_ms=round(
            max(
                (drain_ms(state.queues, state.meters.meter(limit), now) for limit in gate.rules.limits),
                default=0,
            )
        ),
    )


def order_in_force(control: Control) -> OrderInForce:
    return OrderInForce(
        control.band or control.action,
        control.actor,
        control.reason,
        to_datetime(control.since),
        _time(control.until),
        control.is_imposed,
    )


def scores_of(gate: Gate, status: Status, pressure: float, now: int) -> Scores:
    measures, spec = gate.condition.measures.faded(now), gate.rules.spec
    expected_ms = spec.capacity.estimated_latency_ms or spec.health.timeout_ms
    availability = 0 if status == "UNAVAILABLE" else 1 - measures.share(measures.failures + measures.timeouts)
    latency = min(1, expected_ms / measures.latency_ms) if expected_ms and measures.latency_ms else 1
    parts = (latency, 1 - measures.share(measures.bad), 1 - pressure)
    return Scores(*(round(each, 4) for each in (availability, *parts, availability * sum(parts) / 3)))


def bottleneck_of(reached: list[tuple[Gate, int]]) -> tuple[str, float | None]:
    """Takes each resource with the requests that one request makes of it. Gives the one that allows the
    fewest requests a second, and that rate; or, where no rate is known, the one with the fewest slots."""
    rates = [
        (rate / paths, gate.limit.id)
        for gate, paths in reached
        if (rate := requests_per_second(gate)) is not None
    ]
    if rates:
        rate, resource_id = min(rates, key=lambda each: each[0])
        return resource_id, round(rate, 4)
    gate, _ = min(
        reached, key=lambda each: NEVER if each[0].rules.slots is None else each[0].rules.slots / each[1]
    )
    return gate.limit.id, None


def requests_per_second(gate: Gate) -> float | None:
    rules = gate.rules
    rates = [
        each.amount * SECOND_MS / each.window_ms
        for each in rules.limits
        if each.window_ms and each.measure == "quantity"
    ]
    latency_ms = gate.condition.measures.latency_ms or rules.spec.capacity.estimated_latency_ms
    if rules.slots is not None and latency_ms:
        condition = gate.condition
        slots = (
            condition.adapted_slots(rules.slots, condition.measures.at)
            if rules.spec.adaptive
            else rules.slots
        )
        rates.append(slots * SECOND_MS / latency_ms)
    return min(rates, default=None)


def _time(at: int) -> datetime | None:
    return to_datetime(at) if 0 < at < NEVER else None


def _is_eventful(gate: Gate) -> bool:
    condition = gate.condition
    is_quiet = condition.announced == "AVAILABLE" and condition.announced_band == "NORMAL"
    return not is_quiet or bool(gate.held or condition.controls or condition.tenants)
