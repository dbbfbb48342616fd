"""What each tenant's work at one priority has lately been taking: a part of a rate, or a number of slots.

A queue measures the light work that passes it, but a batch is given its estimates as the queue begins.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from math import exp
from typing import Any, TypeAlias

from apps.kernel.model.admission import Admission
from apps.kernel.model.values import MINUTE_MS, RANK, SECOND_MS

Group: TypeAlias = tuple[str, int]
"""A tenant, and the rank of a priority."""

_MOST_GROUPS = 16
_SILENCE_MS = 5 * SECOND_MS
MOST_PART = 0.4
"""More than that is a flood, or a burst."""
CLEARLY_MORE, FAR_MORE = 1.2, 1.5


class LightUse:
    def __init__(self, window_ms: int = MINUTE_MS) -> None:
        self.window_ms = window_ms
        self._groups: dict[Group, tuple[int, int, float]] = {}
        """When it began and was last seen, and the milliseconds that it took, fading over a window."""

    def note(self, admission: Admission, cost_ms: float, now: int, lasted_ms: int = 0) -> None:
        group, window_ms = group_of(admission), self.window_ms
        since, at, taken = self._groups.pop(group, (0, 0, 0))
        if now - lasted_ms > at + window_ms:
            since, taken = max(admission.decided_at, now - lasted_ms - window_ms // 30), 0
        self._groups[group] = since, now, taken * exp(min(0, at - now) / window_ms) + cost_ms
        if len(self._groups) > _MOST_GROUPS:
            del self._groups[next(iter(self._groups))]

    def correct(self, admission: Admission, change_ms: float) -> None:
        if self._groups and (use := self._groups.get(group := group_of(admission))):
            self._groups[group] = use[0], use[1], max(0, use[2] + change_ms)

    def note_held(self, admission: Admission, slots: int, now: int) -> None:
        """From its grant until now."""
        held_ms = now - admission.granted_at
        self.note(admission, slots * self._faded_ms(held_ms), now, held_ms)

    def parts(self, now: int) -> dict[Group, float]:
        """Of the groups that are still sending."""
        groups = self._groups.items()
        return {group: self._part(group, now) for group, (since, at, _) in groups if at - since > now - at}

    def steady(self, now: int) -> dict[Group, float]:
        return {group: self._part(group, now) for group in self._groups if self.is_steady(group, now)}

    def is_steady(self, group: Group, now: int) -> bool:
        """Whether it is still sending, and has been for a while."""
        since, at, _ = self._groups.get(group, (0, 0, 0))
        return at - since > now - at and since <= now - self.window_ms // 12

    def has_steady_beside_latest(self, now: int) -> bool:
        """Whether a group other than the one that was last noted has been sending for a while."""
        return any(self.is_steady(group, now) for group in list(self._groups)[:-1])

    def passing(self, admission: Admission, now: int) -> Iterator[tuple[str, float]]:
        """The tenant and the part of each group that would pass that work's backlog."""
        own = group_of(admission)
        for group, part in self.parts(now).items():
            if part <= MOST_PART and passes(group, own):
                yield group[0], part

    def watched_ms(self, now: int) -> int:
        return max((now - since for since, _, _ in self._groups.values()), default=0)

    def with_running(self, running: Iterable[tuple[Admission, int]], now: int) -> dict[Group, float]:
        """In slots, with those that are still held. A group that has fallen silent soon counts for little."""
        whole = LightUse()
        whole._groups = dict(self._groups)
        for admission, amount in running:
            whole.note_held(admission, amount, now)
        return {
            group: min(whole._part(group, now), _SILENCE_MS / max(1, now - at))
            for group, (since, at, _) in whole._groups.items()
            if now - at < max(_SILENCE_MS, at - since)
        }

    def step_back(self, shift_ms: int) -> None:
        self._groups = {
            group: (since - shift_ms, at - shift_ms, taken)
            for group, (since, at, taken) in self._groups.items()
        }

    def dump(self) -> list[tuple[Any, ...]]:
        return [(*group, *use) for group, use in self._groups.items()]

    def load(self, value: list[list[Any]]) -> None:
        self._groups = {(tenant, rank): (since, at, taken) for tenant, rank, since, at, taken in value}

    def _part(self, group: Group, now: int) -> float:
        since, at, taken = self._groups[group]
        offered_ms = self._faded_ms(max(now - since, self.window_ms / 12))
        return taken * exp(min(0, at - now) / self.window_ms) / offered_ms

    def _faded_ms(self, last_ms: float) -> float:
        return self.window_ms * (1 - exp(-last_ms / self.window_ms))


def group_of(admission: Admission) -> Group:
    return admission.tenant, RANK[admission.priority]


def by_tenant(parts: dict[Group, float]) -> defaultdict[str, float]:
    sums = defaultdict[str, float](float)
    for (tenant, _), part in parts.items():
        sums[tenant] += part
    return sums


def passes(group: Group, backlog: Group) -> bool:
    """It is another tenant's, or more urgent."""
    return group[0] != backlog[0] or group < backlog
