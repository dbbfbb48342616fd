"""Reviewing a resource when something has changed or fallen due: its status and band, each announced once."""

from typing import Any

from msgspec.json import encode

from apps.kernel.limits.gates import Gate
from apps.kernel.model.faults import Culprit
from apps.kernel.model.records import Event
from apps.kernel.model.values import NEVER, SECOND_MS
from apps.kernel.monitoring.circuits import announce_circuit
from apps.kernel.monitoring.load import Load, blocks_waiters, load_of
from apps.kernel.monitoring.status import WORST_LAST, status_through
from apps.kernel.scheduler.shedding import band_of, one_round
from apps.kernel.state.state import State

_SATURATED_UNTIL_IDLE_FOR_MS = 5 * SECOND_MS
DEGRADED_FROM, _DEGRADED_UNTIL = 0.2, 0.1
_FEWEST_BAD_OUTCOMES = 2.5
_RECHECK_DEGRADED_MS = 5 * SECOND_MS


def review(state: State, gate: Gate) -> None:
    if gate.limit.id not in state.catalog.resources or Culprit("resource", gate.limit.id) in state.set_aside:
        return
    condition, now = gate.condition, state.now
    before = encode(condition)
    _end_controls(state, gate)
    _judge_outcomes(gate, now)
    _judge_saturation(state, gate)
    load = load_of(state, gate)
    _judge_band(state, gate, load)
    _announce_status(state, gate)
    condition.review_at = min(_next_review_at(gate, now), load.look_again_at)
    if condition.review_at != NEVER:
        state.reviews.set_earlier(gate, condition.review_at)
    if encode(condition) != before:
        gate.save()


def announce(state: State, gate: Gate, event: str, **data: Any) -> None:
    resource = gate.rules.spec
    state.journal.events.append(
        Event(state.now, event, resource.tenant or "", resource.id, {"resourceId": resource.id, **data})
    )


def _end_controls(state: State, gate: Gate) -> None:
    condition = gate.condition
    for governs, order in list(condition.controls.items()):
        if state.now >= order.until:
            del condition.controls[governs]
            if order.action == "OPEN":
                announce_circuit(state, gate, "CIRCUIT_CLOSED", (), "ORDER_ENDED")


def _judge_outcomes(gate: Gate, now: int) -> None:
    condition = gate.condition
    measures = condition.measures.faded(now)
    if condition.is_degraded:
        condition.is_degraded = measures.share(measures.bad) >= _DEGRADED_UNTIL and measures.bad >= 1
    else:
        condition.is_degraded = (
            measures.share(measures.bad) >= DEGRADED_FROM and measures.bad >= _FEWEST_BAD_OUTCOMES
        )


def _judge_saturation(state: State, gate: Gate) -> None:
    """A queue that lasts from one review to the next; a passing one is no news."""
    condition, now = gate.condition, state.now
    if blocks_waiters(state, gate):
        if condition.is_saturated or (condition.busy_at and now >= condition.busy_at + SECOND_MS):
            condition.is_saturated, condition.busy_at = True, 0
        else:
            condition.busy_at = condition.busy_at or now
    elif not condition.is_saturated or (
        condition.busy_at and now >= condition.busy_at + _SATURATED_UNTIL_IDLE_FOR_MS
    ):
        condition.is_saturated, condition.busy_at = False, 0
    else:
        condition.busy_at = condition.busy_at or now


def _judge_band(state: State, gate: Gate, load: Load) -> None:
    condition, now = gate.condition, state.now
    policy = state.catalog.shedding_policy(gate.rules.spec)
    tolerated = max(
        one_round(gate), condition.measures.faded(now).per_second * policy.dwell_ms / 10 / SECOND_MS
    )
    condition.band.update(load.value, gate.is_degraded and bool(load.value), tolerated, policy, now)
    name = band_of(gate, now).name
    if name != condition.announced_band:
        depth = state.lanes.depth(gate)
        data = {"band": name, "previous": condition.announced_band, "queueDepth": depth, "policy": policy.id}
        announce(state, gate, "BAND_CHANGED", **data, load=round(load.value, 3), loadSign=load.sign)
        if condition.announced_band == "NORMAL" and load.value:
            announce(state, gate, "QUEUE_THRESHOLD_EXCEEDED", **data)
        condition.announced_band = name


def _announce_status(state: State, gate: Gate) -> None:
    condition, resource_id = gate.condition, gate.limit.id
    status, cause = status_through(state, resource_id, None)
    if condition.is_saturated and WORST_LAST.index(status) < WORST_LAST.index("SATURATED"):
        status, cause = "SATURATED", resource_id
    if status == "RECOVERING" and condition.announced == "UNAVAILABLE" and _is_only_probing(state, cause):
        return  # Each failed probe would otherwise be announced as a recovery and a new outage.
    if status != condition.announced:
        announce(state, gate, f"RESOURCE_{status}", previous=condition.announced, cause=cause)
        condition.announced, condition.announced_at = status, state.now
        state.note_availability(resource_id)
        for dependant in state.catalog.dependants(resource_id):
            state.reviews.set(state.meters.gate(dependant), state.now)


def _is_only_probing(state: State, resource_id: str) -> bool:
    return any(each.open_until for each in state.meters.gate(resource_id).condition.circuits(None, state.now))


def _next_review_at(gate: Gate, now: int) -> int:
    condition = gate.condition
    times = [condition.silent_at, *(order.until for order in condition.controls.values())]
    for circuit in (condition.circuit, *(each for _, each in condition.troubled())):
        times += (circuit.open_until, circuit.rest_until, circuit.ramp_until)
    if condition.busy_at or not condition.band.is_settled:
        times.append(now + SECOND_MS)
    if condition.is_degraded:
        times.append(now + _RECHECK_DEGRADED_MS)
    return min((at for at in times if at > now), default=NEVER)
