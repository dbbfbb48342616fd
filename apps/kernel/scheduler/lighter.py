"""No loan or credit puts a tenant before light work that has lately taken clearly less."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, NamedTuple

from apps.kernel.limits.light_use import CLEARLY_MORE, MOST_PART, by_tenant
from apps.kernel.limits.slots import Gauge
from apps.kernel.model.values import SECOND_MS
from apps.kernel.scheduler import credit
from apps.kernel.scheduler.flows import Flow
from apps.kernel.scheduler.order import ABSENT

if TYPE_CHECKING:
    from apps.kernel.scheduler.fair_share import FairQueue

_MOST_TENANTS = 32


class _Taken(NamedTuple):
    """By one tenant, for its weight."""

    lately: float
    held: float
    """Use of slots is learned only as jobs end, which alone would let a new flood take them all."""
    is_light: bool

    def passes(self, other: _Taken) -> bool:
        return (
            self.is_light
            and CLEARLY_MORE * self.lately < (other.lately or other.held)
            and self.held < max(other.lately, other.held)
        )


def going_first(queue: FairQueue, first: list[Flow], now: int) -> list[Flow]:
    """Those that pass all who stand before them, the lightest first."""
    if not (parts := _steady_parts(queue, now)):
        return []
    found: dict[Flow, float] = {}
    before: list[_Taken] = []
    for flow in dict.fromkeys([*first, *(flow for _, _, flow in queue.standings[:_MOST_TENANTS])]):
        taken = _taken_by(flow.tenant, queue, parts)
        if before and all(map(taken.passes, before)):
            if flow.standing and flow.standing[1][0] != ABSENT:
                found[flow] = taken.lately
        elif taken.lately or taken.held:
            before.append(taken)
        else:
            break
    return sorted(found, key=found.__getitem__)


def passed_by(tenant: str, queue: FairQueue, flows: Iterable[Flow], now: int) -> list[Flow]:
    if not (parts := _steady_parts(queue, now)):
        return []
    taken = _taken_by(tenant, queue, parts)
    return [each for each in flows if taken.is_light and taken.passes(_taken_by(each.tenant, queue, parts))]


def _steady_parts(queue: FairQueue, now: int) -> Mapping[str, float]:
    """A second's use is mostly chance."""
    use = credit.use_of(queue.meter)
    return by_tenant(use.steady(now)) if use and use.window_ms > SECOND_MS else {}


def _taken_by(tenant: str, queue: FairQueue, parts: Mapping[str, float]) -> _Taken:
    meter, weight, part = queue.meter, queue.weights.get(tenant, 1), parts.get(tenant, 0)
    held = meter.held_by(tenant) if isinstance(meter, Gauge) else 0
    is_light = 0 < part <= MOST_PART * (meter.ceiling if meter.is_timed else 1)
    return _Taken(part / weight, held / weight, is_light)
