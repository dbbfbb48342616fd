"""The load on a resource, by which its band is judged: the greatest of four signs.

    DEPTH    its queue's depth, over `maxDepth`
    DRAIN    the time that the queue needs to drain, over `maxWaitMs`
    AGE      how long the oldest tenth of the waiters have waited, over `maxWaitMs`
    LATENCY  how long the slowest tenth of the running work has run, over `health.timeoutMs`

The last two show what no estimate does, such as calls that hang. They are read from the open work when a
queue is reviewed, so they cost a cycle nothing. They stay high while a backlog clears, and so reach
RESTRICTION and no further.
"""

from typing import Literal, NamedTuple, TypeAlias

from apps.kernel.limits.gates import Gate
from apps.kernel.limits.meter import Holder
from apps.kernel.model.values import NEVER, SECOND_MS
from apps.kernel.scheduler.draining import sample
from apps.kernel.scheduler.estimate import drain_ms
from apps.kernel.scheduler.fair_share import FairQueue
from apps.kernel.scheduler.shedding import SHORT_QUEUE, one_round
from apps.kernel.state.state import State

Sign: TypeAlias = Literal["DEPTH", "DRAIN", "AGE", "LATENCY"]

_TIMES_THE_USUAL = 10
"""With no timeout set, work may take this many times as long as nearly all such work has."""
_LOOKS_IN_A_WAIT = 100


class Load(NamedTuple):
    value: float = 0
    sign: Sign | None = None
    look_again_at: int = NEVER
    """Time alone raises it, though nothing arrives or ends."""


def load_of(state: State, gate: Gate) -> Load:
    """None for a short queue, however busy the resource."""
    queue, now, spec = state.queues.get(gate), state.now, gate.rules.spec
    if queue is None or queue.size < max(SHORT_QUEUE, one_round(gate) + 1):
        return Load()
    if not queue.standings and not blocks_waiters(state, gate):
        return Load()  # They wait for a pause, a quota or another resource, which is no strain on this one.
    max_wait_ms = max(1, *(flow.places[0][4].demand.terms.max_wait_ms for flow in sample(queue.waiting)))
    slowest_ms = max(
        (drain_ms(state.queues, state.meters.meter(limit), now) for limit in gate.rules.metered), default=0
    )
    most = state.catalog.shedding_policy(spec).restriction_at_percent / 100 + 1e-9
    signs: dict[Sign, float] = {
        "DEPTH": queue.size / max(spec.queue.max_depth, 1),
        "DRAIN": slowest_ms / max_wait_ms,
    }
    if gate.room(now):  # The queue of one that is paused or off duty is meant to grow old.
        running = [_time_used(gate, each, now) for each in sample(list(gate.holders))]
        signs |= {"AGE": min(most, _age_ms(queue, now) / max_wait_ms), "LATENCY": min(most, _tail(running))}
    sign = max(signs, key=signs.__getitem__)
    every_ms = max(SECOND_MS, min(max_wait_ms, spec.health.timeout_ms or NEVER) // _LOOKS_IN_A_WAIT)
    return Load(signs[sign], sign, now - now % every_ms + every_ms)


def blocks_waiters(state: State, gate: Gate) -> bool:
    limits = gate.rules.metered if gate in state.queues else ()
    return any(state.lanes.is_blocking(state.meters.meter(limit)) for limit in limits)


def _age_ms(queue: FairQueue, now: int) -> float:
    """Of the tenant with the most waiters. A plan's step may wait for longer than `maxWaitMs` by design."""
    places = max(sample(queue.waiting), key=lambda flow: len(flow.places)).places
    waiters = (place[4].admission for place in sample(places))
    return _tail([0 if each.step else now - max(each.decided_at, each.since) for each in waiters])


def _time_used(gate: Gate, holder: Holder, now: int) -> float:
    """As a part of what it may take. People and a provider's jobs take the time that they take."""
    admission, usual, spec = holder.admission, holder.duration.own, gate.rules.spec
    if not admission.started_at or admission.job or spec.type == "HUMAN":
        return 0
    if spec.health.timeout_ms:
        return (now - admission.started_at) / spec.health.timeout_ms
    if not usual.is_trusted:
        return 0
    usual_ms = max(SECOND_MS, holder.duration.stated_ms or 0, usual.mean_ms + 2 * usual.deviation_ms)
    return (now - admission.started_at) / (_TIMES_THE_USUAL * usual_ms)


def _tail(values: list[float]) -> float:
    """The 90th percentile, and never one value's word against the others'."""
    return sorted(values)[(len(values) - 1) * 9 // 10] if values else 0
