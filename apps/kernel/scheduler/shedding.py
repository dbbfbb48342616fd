"""Whom a band turns away. Only work that would have to wait is shed, and only from a tenant that already has
a round of work waiting and its fair share of the queue. So a resource never idles for a band's sake, and one
tenant's flood never takes another's place. Nor does a batch shut out its own tenant's more urgent work, or
its other users, while they are few."""

from apps.kernel.health.bands import LOWEST_RANK, MOST_CHILDREN, Band
from apps.kernel.limits.gates import Gate
from apps.kernel.model.catalog import Catalog
from apps.kernel.model.values import RANK
from apps.kernel.scheduler.fair_share import Queues
from apps.kernel.scheduler.open_work import OpenWork
from apps.kernel.scheduler.position import passes_a_backlog

SHORT_QUEUE = 10


def one_round(gate: Gate) -> int:
    return gate.rules.limit("maxConcurrency") or gate.rules.limit("requestsPerSecond") or 1


def band_of(gate: Gate, now: int) -> Band:
    """The policy's, unless an operator overrides it."""
    condition = gate.condition
    order = condition.control("band", now) if condition.controls else None
    return Band(order.band, order.since, LOWEST_RANK[order.band]) if order and order.band else condition.band


def strained(gates: list[Gate]) -> list[Gate]:
    return [gate for gate in gates if gate.condition.announced_band != "NORMAL" and gate.limit.enforced]


def most_children(gates: list[Gate]) -> int | None:
    found = strained(gates)
    return min(MOST_CHILDREN[gate.condition.announced_band] for gate in found) if found else None


def shedding_gate(catalog: Catalog, queues: Queues, work: OpenWork, siblings: int, now: int) -> Gate | None:
    """`siblings` is the number of children that its parent already has."""
    admission = work.admission
    if admission.priority == "CRITICAL" or admission.is_protected:
        return None
    for gate in strained(work.hold.gates):
        band = band_of(gate, now)
        if admission.ancestors:
            # Its parent is under way, and would be wasted without it: narrow the fan-out instead.
            is_shed = siblings >= MOST_CHILDREN[gate.condition.announced_band]
        else:
            is_shed = RANK[admission.priority] > band.lowest_rank and not admission.is_nearly_finished
        if is_shed and (band is not gate.condition.band or _has_its_share(queues, work, gate)):
            return gate
        is_restricted = band.lowest_rank <= LOWEST_RANK["RESTRICTION"]
        if is_restricted and not (admission.ancestors or admission.is_nearly_finished):
            percent = catalog.shedding_policy(gate.rules.spec).restricted_quota_percent
            is_beyond = percent < 100 and _is_beyond_its_smaller_quota(queues, work, gate, percent, now)
            if is_beyond and (band is not gate.condition.band or _has_its_share(queues, work, gate)):
                return gate
    return None


def gate_shedding_bulk(queues: Queues, work: OpenWork, items: int, now: int) -> Gate | None:
    """Any band above NORMAL defers a new plan of more than a round of items."""
    if work.admission.priority == "CRITICAL" or work.admission.is_protected:
        return None
    for gate in strained(work.hold.gates):
        is_bulk = items > max(SHORT_QUEUE, one_round(gate))
        if is_bulk and (band_of(gate, now) is not gate.condition.band or _has_its_share(queues, work, gate)):
            return gate
    return None


def _is_beyond_its_smaller_quota(queues: Queues, work: OpenWork, gate: Gate, percent: int, now: int) -> bool:
    """What waits counts with what is used. Nor may a tenant borrow places from others that wait."""
    for meter, amount in work.hold.binding:
        if meter.limit.kind == "QUOTA" and meter.limit.period in (None, "MINUTE", "HOUR"):
            taken = meter.used(now) + (queues[meter].amount if meter in queues else 0)
            if taken and 100 * (taken + amount) > percent * meter.ceiling:
                return True
    queue = queues.get(gate)
    flow = queue.flows.get(work.admission.tenant) if queue else None
    if queue is None or flow is None or not flow.places:
        return False
    return len(flow.places) >= gate.rules.spec.queue.max_depth * flow.weight / queue.weight


def _has_its_share(queues: Queues, work: OpenWork, gate: Gate) -> bool:
    queue = queues.get(gate)
    flow = queue.flows.get(work.admission.tenant) if queue else None
    if queue is None or flow is None or not flow.places:
        return False
    share = flow.weight / queue.weight
    if passes_a_backlog(flow, work, gate.rules.spec.queue.max_depth):
        return False
    return len(flow.places) + 1 > share * max(queue.size, 2 * one_round(gate))
