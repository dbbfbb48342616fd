"""What each tenant's work at one priority has lately been taking: a part of a rate, or a number of slots.

A queue measures the light work that passes it, but a batch is given its estimates as the queue begins.
"""

from collections.abc import Iterator
from math import exp
from typing import Any

from apps.kernel.model.admission import Admission
from apps.kernel.model.values import RANK

_MOST_GROUPS = 16
_MOST_PART = 0.4
"""More than that is a flood, or a burst."""


class LightUse:
    def __init__(self) -> None:
        self._groups: dict[tuple[str, int], tuple[int, int, float]] = {}
        """Its first and latest grant, and the milliseconds that it took, fading over a window."""

    def note(self, admission: Admission, cost_ms: float, window_ms: int, now: int) -> None:
        group = admission.tenant, RANK[admission.priority]
        since, at, taken = self._groups.pop(group, (0, 0, 0))
        if now > at + window_ms:
            since, taken = max(admission.decided_at, now - window_ms // 30), 0
        self._groups[group] = since, now, taken * exp(min(0, at - now) / window_ms) + cost_ms
        if len(self._groups) > _MOST_GROUPS:
            del self._groups[next(iter(self._groups))]

    def passing(self, admission: Admission, window_ms: int, now: int) -> Iterator[tuple[str, float]]:
        """The tenant and the part of each group that is still sending, and would pass that work's backlog."""
        for tenant, rank, part in self.parts(window_ms, now):
            if part <= _MOST_PART and (tenant != admission.tenant or rank < RANK[admission.priority]):
                yield tenant, part

    def steady(self, window_ms: int, now: int) -> dict[tuple[str, int], float]:
        """By tenant and rank, the parts of the groups that have been sending for a while."""
        began_by = now - window_ms // 12
        parts = (((tenant, rank), part) for tenant, rank, part in self.parts(window_ms, now))
        return {group: part for group, part in parts if self._groups[group][0] <= began_by}

    def is_steady(self, admission: Admission, window_ms: int) -> bool:
        """Whether its group had been sending for a while when it came."""
        since, at, _ = self._groups.get((admission.tenant, RANK[admission.priority]), (0, 0, 0))
        return at - since > admission.decided_at - at and since <= admission.decided_at - window_ms // 12

    def of(self, tenant: str, window_ms: int, now: int) -> float:
        return sum(part for whose, _, part in self.parts(window_ms, now) if whose == tenant)

    def total(self, window_ms: int, now: int) -> float:
        return sum(part for _, _, part in self.parts(window_ms, now))

    def parts(self, window_ms: int, now: int) -> Iterator[tuple[str, int, float]]:
        for (tenant, rank), use in self._groups.items():
            since, at, _ = use
            if at - since > now - at:
                yield tenant, rank, _part(use, window_ms, now)

    def step_back(self, shift_ms: int) -> None:
        self._groups = {
            group: (since - shift_ms, at - shift_ms, taken)
            for group, (since, at, taken) in self._groups.items()
        }

    def dump(self) -> list[tuple[Any, ...]]:
        return [(*group, *use) for group, use in self._groups.items()]

    def load(self, value: list[list[Any]]) -> None:
        self._groups = {(tenant, rank): (since, at, taken) for tenant, rank, since, at, taken in value}


def _part(use: tuple[int, int, float], window_ms: int, now: int) -> float:
    since, at, taken = use
    offered = window_ms * (1 - exp(-max(now - since, window_ms / 12) / window_ms))
    return taken * exp(min(0, at - now) / window_ms) / offered
