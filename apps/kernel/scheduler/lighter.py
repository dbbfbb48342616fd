"""No loan or credit puts a tenant before light work that has lately taken clearly less.

A tenant is judged by its most urgent waiter, and by its work that is at least as urgent. So its chat is light
work to other tenants' floods, whatever its own batch takes.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, NamedTuple

from apps.kernel.limits.light_use import CLEARLY_MORE, MOST_PART, Group
from apps.kernel.limits.slots import Gauge
from apps.kernel.model.values import SECOND_MS
from apps.kernel.scheduler import credit
from apps.kernel.scheduler.flows import Flow
from apps.kernel.scheduler.order import ABSENT, EARNED

if TYPE_CHECKING:
    from apps.kernel.scheduler.fair_share import FairQueue

_MOST_TENANTS = 32


class _Taken(NamedTuple):
    """By one tenant's work of some rank or more urgent, for its weight."""

    lately: float
    held: float
    """Use of slots is learned only as jobs end, which alone would let a new flood take them all."""
    is_light: bool
    is_repaid: bool
    """Then going first wins it nothing, so it need not have taken clearly less."""

    def passes(self, other: _Taken) -> bool:
        return (
            self.is_light
            and self.lately * (1 if self.is_repaid else CLEARLY_MORE) < (other.lately or other.held)
            and self.held < max(other.lately, other.held)
        )


def going_first(queue: FairQueue, first: list[Flow], now: int) -> list[Flow]:
    """Those that pass all who stand before them, the lightest first."""
    if not (parts := _steady_parts(queue, now)):
        return []
    found: dict[Flow, float] = {}
    before: list[_Taken] = []
    for flow in dict.fromkeys([*first, *(flow for _, _, flow in queue.standings[:_MOST_TENANTS])]):
        taken = _taken_by(_first_of(flow), queue, parts)
        if before and all(map(taken.passes, before)):
            if _first_of(flow)[1] != ABSENT:
                found[flow] = taken.lately
        elif taken.lately or taken.held:
            before.append(taken)
        else:
            break
    return sorted(found, key=found.__getitem__)


def passed_by(group: Group, queue: FairQueue, flows: Iterable[Flow], now: int) -> list[Flow]:
    parts = _steady_parts(queue, now)
    taken = _taken_by(group, queue, parts)
    return [each for each in flows if taken.passes(_taken_by(_first_of(each), queue, parts))]


def left_to_backlogs(queue: FairQueue, flows: Iterable[Flow], passing: float, now: int) -> dict[Flow, float]:
    """Of each tenant's share, the part that its own light work leaves to its backlog.

    Light work takes the part `passing` of the meter, and that of tenants with no backlog comes off the top.
    """
    parts, whole = _steady_parts(queue, now), queue.meter.ceiling if queue.meter.is_timed else 1
    own_light: dict[Flow, float] = {}
    for flow in flows:
        if queue.has_backlog(flow.tenant):
            taken = _taken_by((flow.tenant, flow.places[credit.REQUESTS][0] - 1), queue, parts)
            own_light[flow] = taken.lately * flow.weight / whole if taken.is_light else 0
    shared = (1 - max(0, passing - sum(own_light.values()))) / (sum(each.weight for each in own_light) or 1)
    return {flow: max(EARNED, 1 - part / (shared * flow.weight)) for flow, part in own_light.items()}


def _first_of(flow: Flow) -> Group:
    return flow.tenant, flow.standing[1][0] if flow.standing else ABSENT


def _steady_parts(queue: FairQueue, now: int) -> Mapping[Group, float]:
    """A second's use is mostly chance."""
    use = credit.use_of(queue.meter)
    return use.steady(now) if use and use.window_ms > SECOND_MS else {}


def _taken_by(group: Group, queue: FairQueue, parts: Mapping[Group, float]) -> _Taken:
    tenant, rank = group
    meter, weight = queue.meter, queue.weights.get(tenant, 1)
    part = sum(parts.get((tenant, each), 0) for each in range(rank + 1))
    held = meter.held_by(tenant, rank) if isinstance(meter, Gauge) else 0
    if held > 2 * part > 0 and queue.is_flooded_by(tenant, rank):
        part = held  # Few jobs of a new flood have ended.
    is_light = 0 < part <= MOST_PART * (meter.ceiling if meter.is_timed else 1)
    return _Taken(part / weight, held / weight, is_light, queue.has_less_urgent(tenant, rank))
