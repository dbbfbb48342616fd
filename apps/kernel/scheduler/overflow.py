"""A full queue. A tenant under its share of it takes the place of the tenant furthest above its own."""

from apps.kernel.meters.gate import Gate
from apps.kernel.ticket import Ticket


def full_gates(ticket: Ticket) -> list[Gate]:
    return [
        gate
        for gate in ticket.hold.gates
        if gate.limit.enforced
        and (gate.contest.size if gate.contest else 0) >= gate.rules.spec.queue.max_depth
    ]


def displaced_by(ticket: Ticket, gate: Gate) -> Ticket | None:
    """The waiter to push out of the gate's queue, if the newcomer has the better claim."""
    contest = gate.contest
    if contest is None or not contest.waiting:
        return None
    tenant, weights = ticket.admission.tenant, contest.weights
    own = contest.stakes.get(tenant)
    depth = (len(own.places) + 1 if own else 1) / weights.get(tenant, 1)
    deepest = max(contest.waiting, key=lambda stake: len(stake.places) / weights.get(stake.tenant, 1))
    if (len(deepest.places) - 1) / weights.get(deepest.tenant, 1) < depth:
        return None
    last = deepest.places[-1][4]
    return None if last.demand.is_critical else last
