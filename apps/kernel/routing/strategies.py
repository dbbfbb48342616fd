"""The order in which a pool's members are tried. Those under pressure come late, and degraded ones last."""

from bisect import bisect_right
from itertools import accumulate

from apps.kernel.limits.gates import Gate
from apps.kernel.limits.requirements import Choice
from apps.kernel.model.prices import Price
from apps.kernel.model.schema import Requirement
from apps.kernel.model.units import INPUT, OUTPUT, Amounts, amounts_of
from apps.kernel.model.values import NEVER
from apps.kernel.state.state import State

_GOLDEN_RATIO = 0.6180339887498949
"""Its multiples fall evenly in any stretch, so weights hold over a few grants as well as many."""


def in_order(state: State, choice: Choice) -> list[Gate]:
    pool = choice.pool
    gates = [state.meters.gate(member) for member in choice.members]
    down: list[Gate] = []
    if pool.strategy in ("ROUND_ROBIN", "WEIGHTED"):
        # They take no turns, or all of theirs would fall to one neighbour. First, they are seen passed over.
        down = [gate for gate in gates if not gate.room(state.now) or gate.is_draining(state.now)]
        gates = [gate for gate in gates if gate not in down] if down else gates
    if pool.strategy == "ROUND_ROBIN" and gates:
        first = state.rotation.of(pool.id) % len(gates)
        gates = gates[first:] + gates[:first]
    elif pool.strategy == "WEIGHTED" and gates:
        gates.sort(key=lambda gate: -pool.weights.get(gate.limit.id, 1))
        bounds = list(accumulate(pool.weights.get(gate.limit.id, 1) for gate in gates))
        point = (state.rotation.of(pool.id) * _GOLDEN_RATIO) % 1 * bounds[-1]
        gates.insert(0, gates.pop(min(bisect_right(bounds, point), len(gates) - 1)))
    elif pool.strategy == "LEAST_LOADED":
        gates.sort(key=lambda gate: gate.held / (gate.rules.slots or 1))
    elif pool.strategy == "LOWEST_LATENCY":
        gates.sort(key=_latency_ms)
    elif pool.strategy == "LOWEST_COST":
        gates.sort(key=lambda gate: _cost(gate, choice.requirement))
    if most := pool.avoid_above_percent:
        gates.sort(key=lambda gate: round(100 * state.meters.pressure(gate, state.now), 6) > most)
    if pool.health_policy != "IGNORE_DEGRADED":
        gates.sort(key=lambda gate: gate.is_degraded)
    return down + gates


def _latency_ms(gate: Gate) -> float:
    """A member of which nothing is known is tried first, and then something is."""
    measured_ms = gate.condition.measures.latency_ms
    return gate.rules.spec.capacity.estimated_latency_ms or 0 if measured_ms is None else measured_ms


def _cost(gate: Gate, asked: Requirement) -> int:
    price = gate.rules.price
    if price is None:
        return 0
    # With no estimate, members that charge by the unit still differ.
    amounts = amounts_of(asked) or _some_of(price)
    return min(NEVER, price.of(asked.quantity, amounts))


def _some_of(price: Price) -> Amounts:
    tokens = {unit: 1000 for unit in (INPUT, OUTPUT) if unit in price.per_million}
    return tokens or dict.fromkeys(price.per_million, 1)
