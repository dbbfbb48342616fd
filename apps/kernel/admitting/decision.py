"""The answer to a new request. Nothing here changes anything, so a dry run is the same code."""

from typing import TypeAlias

from msgspec import Struct

from apps.kernel.admitting.optional_requirements import complete_hold
from apps.kernel.admitting.timing import put_off
from apps.kernel.charging.max_cost import cost_refusal
from apps.kernel.limits.gates import CircuitGate, Gate
from apps.kernel.limits.holds import Hold
from apps.kernel.limits.meter import Meter
from apps.kernel.model.admission import Verdict
from apps.kernel.model.values import NEVER, SECOND_MS
from apps.kernel.routing.fitness import unfit_refusal
from apps.kernel.scheduler import deadlines
from apps.kernel.scheduler.estimate import Estimate, backlog_clears_at, estimate
from apps.kernel.scheduler.fit import blocker_of, kept_out_until, refusal_of
from apps.kernel.scheduler.open_work import OpenWork, Place
from apps.kernel.scheduler.order import place_of
from apps.kernel.scheduler.overflow import full_gates, make_room
from apps.kernel.scheduler.reserved_room import CAPACITY_RESERVED
from apps.kernel.scheduler.shedding import shedding_gate
from apps.kernel.state.state import State

_RETRY_WHEN_UNKNOWN_MS = SECOND_MS
_RETRY_WHEN_DRAINING_MS = 30 * SECOND_MS

Displaced: TypeAlias = tuple[tuple[OpenWork, Gate], ...]
"""Waiters to push out, each with the resource whose queue is full."""


class Grant(Struct):
    hold: Hold
    omitted: tuple[str, ...]


class Wait(Struct):
    verdict: Verdict
    estimate: Estimate
    displaced: Displaced


def decide(state: State, work: OpenWork) -> Grant | Wait | Verdict:
    """A verdict refuses it, unless that is QUEUED: then it waits for its time, outside the queue."""
    admission, needs, now = work.admission, work.hold.binding, state.now
    if work.demand.standard and (verdict := unfit_refusal(state, work, work.hold)):
        return verdict
    if verdict := cost_refusal(state, work, work.hold):
        return verdict
    if admission.ancestors and (verdict := state.families.overgrowth(admission)):
        return verdict
    if (admission.request.not_before or state.catalog.windows) and (verdict := put_off(state, work)):
        return verdict
    if admission.request.batch_size and (verdict := _too_many_items(state, work)):
        return verdict
    if verdict := _turned_away(work, now):
        return verdict
    blocker = blocker_of(state.fences, work, needs, now)
    if blocker is None:
        if admission.deadline and deadlines.is_late_at_once(work, now):
            return deadlines.missed(is_new=True)
        return Grant(*complete_hold(state, work))
    if verdict := refusal_of(needs, now):
        return verdict
    if admission.ancestors and (gauge := state.families.deadlocked_at(work)):
        return Verdict("REJECTED", "RESERVATION_FAILED", gauge.limit.name)
    return _wait_or_refuse(state, work, blocker)


def expected_start(state: State, work: OpenWork, place: Place) -> Estimate:
    """By the queue, and no sooner than others' capacity reservations let it in."""
    expected, reserved = estimate(state.queues, work, place, state.now), state.fences.reserved
    for meter, amount in work.hold.binding if reserved else ():
        if (at := reserved.lets_in_from(work, meter, amount, state.now)) > expected.not_before:
            expected = expected._replace(start_at=expected.start_at and at, not_before=at, meter=meter)
    return expected


def waiting_verdict(state: State, work: OpenWork, blocker: Meter, expected: Estimate) -> Verdict:
    """A shut gate, a held quota or a reservation explains a wait best; otherwise, the slowest limit."""
    now = state.now
    if state.fences.reserved and kept_out_until(state.fences, work, blocker, now):
        return Verdict("QUEUED", CAPACITY_RESERVED, blocker.limit.name)
    return (expected.meter if expected.meter and blocker.can_be_fenced else blocker).delay(now)


def deferral(verdict: Verdict, expected: Estimate, now: int) -> Verdict:
    retry_at = expected.start_at or max(expected.not_before, now + _RETRY_WHEN_UNKNOWN_MS)
    return Verdict("DEFERRED", verdict.reason, verdict.limit, max(retry_at, now + 1), verdict.stoppage)


def _too_many_items(state: State, work: OpenWork) -> Verdict | None:
    request = work.admission.request
    most = state.catalog.capabilities[request.capability or ""].max_batch_size
    if most and (request.batch_size or 1) > most:
        return Verdict("REJECTED", "EXCEEDS_CAPACITY", f"CAPABILITY/{request.capability}/maxBatchSize")
    return None


def _turned_away(work: OpenWork, now: int) -> Verdict | None:
    """By a resource that is draining, or for a batch larger than it takes."""
    for gate in work.hold.gates:
        if not gate.limit.enforced:
            continue
        if (batches := gate.rules.spec.limits) and _asked_of(gate, work.hold) > batches.max_batch_size:
            return Verdict("REJECTED", "EXCEEDS_CAPACITY", f"{gate.limit.name}/maxBatchSize")
        if gate.condition.controls and gate.is_draining(now):
            until = gate.condition.controls["flow"].until
            return Verdict(
                "DEFERRED",
                "RESOURCE_UNAVAILABLE",
                gate.limit.name,
                now + _RETRY_WHEN_DRAINING_MS if until == NEVER else until,
                "DRAINING",
            )
    return None


def _asked_of(gate: Gate, hold: Hold) -> int:
    return next(line.asked for line in hold.lines if line.resource == gate.limit.id)


def _wait_or_refuse(state: State, work: OpenWork, blocker: Meter) -> Wait | Verdict:
    admission, now = work.admission, state.now
    displaced = _place_in_queue(state, work, blocker)
    if isinstance(displaced, Verdict) and not admission.deadline and admission.expires_at > now:
        return displaced  # A flood is turned away without the cost of an estimate.
    expected = expected_start(state, work, place_of(work))
    verdict = waiting_verdict(state, work, blocker, expected)
    if deadlines.is_late_after_waiting(state.queues, work, expected):
        return deadlines.missed(verdict.limit, is_new=True)
    # What is down may be brought back, and a reservation cancelled, at any moment: it is worth the wait.
    is_down = (isinstance(blocker, CircuitGate) and blocker.is_down(now)) or blocker.limit.kind == "TENANT"
    is_worth_it = is_down or verdict.reason == CAPACITY_RESERVED
    if admission.expires_at <= now or (expected.not_before > admission.expires_at and not is_worth_it):
        return deferral(verdict, expected, now)
    return displaced if isinstance(displaced, Verdict) else Wait(verdict, expected, displaced)


def _place_in_queue(state: State, work: OpenWork, blocker: Meter) -> Displaced | Verdict:
    """Whom it would push out, or why it gets no place."""
    admission, now = work.admission, state.now
    displaced: Displaced = ()
    for gate in full_gates(state.queues, work, state.open.get(admission.request.supersedes or "")):
        others = make_room(state.queues, work, gate)
        if others is not None:
            displaced += tuple((other, gate) for other in others)
        elif gate.rules.spec.queue.overflow_strategy == "REJECT":
            return Verdict("REJECTED", "QUEUE_FULL", gate.limit.name)
        else:
            retry_at = backlog_clears_at(state.queues, work, blocker, now) or now + _RETRY_WHEN_UNKNOWN_MS
            return Verdict("DEFERRED", "QUEUE_FULL", gate.limit.name, max(retry_at, now + 1))
    parent = state.find(admission.ancestors[-1]) if admission.ancestors else None
    if shedding := shedding_gate(state.catalog, state.queues, work, parent.children if parent else 0, now):
        dwell_ms = state.catalog.shedding_policy(shedding.rules.spec).dwell_ms
        retry_at = max(backlog_clears_at(state.queues, work, blocker, now) or now, now + dwell_ms)
        return Verdict("DEFERRED", "LOAD_SHED", shedding.limit.name, retry_at)
    return displaced
