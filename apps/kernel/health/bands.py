"""The five bands of overload, with hysteresis and recovery in stages.

    NORMAL       everything is accepted
    ATTENTION    optional requirements are dropped, and fan-out narrows
    RESTRICTION  LOW and BACKGROUND work is deferred, and other ordinary work has smaller quotas
    PROTECTION   all but CRITICAL work is deferred
    RECOVERY     one class reopens at a time

A band is entered at its threshold; PROTECTION only once the load has stayed there for two seconds. It is
left after `dwellMs` below the threshold less the hysteresis, with little being shed.
"""

from typing import Literal, TypeAlias

from msgspec import Struct

from apps.kernel.model.schema import SheddingPolicy
from apps.kernel.model.values import RANK, SECOND_MS

BandName: TypeAlias = Literal["NORMAL", "ATTENTION", "RESTRICTION", "PROTECTION", "RECOVERY"]

LOWEST_RANK: dict[BandName, int] = {
    "NORMAL": RANK["BACKGROUND"],
    "ATTENTION": RANK["BACKGROUND"],
    "RESTRICTION": RANK["NORMAL"],
    "PROTECTION": RANK["CRITICAL"],
}
MOST_CHILDREN: dict[BandName, int] = {"ATTENTION": 100, "RECOVERY": 100, "RESTRICTION": 20, "PROTECTION": 5}
_SEVERITY: list[BandName] = ["NORMAL", "ATTENTION", "RESTRICTION", "PROTECTION"]
_HOT_MS = 2 * SECOND_MS


class Band(Struct, omit_defaults=True):
    name: BandName = "NORMAL"
    since: int = 0
    lowest_rank: int = RANK["BACKGROUND"]
    """The least urgent class that is still accepted."""
    hot_since: int = 0
    calm_since: int = 0
    shed: int = 0
    """Since `calm_since`."""

    def update(
        self, load: float, is_degraded: bool, tolerated: float, policy: SheddingPolicy, now: int
    ) -> None:
        """`load` is 1 at a full or too slow queue. `tolerated` is how much may be shed in a calm dwell."""
        percent = 100 * load
        thresholds = [
            0,
            policy.attention_at_percent,
            policy.restriction_at_percent,
            policy.protection_at_percent,
        ]
        called_for = max(is_degraded, *(level for level, at in enumerate(thresholds) if percent >= at))
        self.hot_since = (self.hot_since or now) if called_for == 3 else 0
        if called_for == 3 and now - self.hot_since < _HOT_MS:
            called_for = 2
        level = self._level()
        if called_for > level or (self.name == "RECOVERY" and called_for == level):
            self._enter(_SEVERITY[called_for], LOWEST_RANK[_SEVERITY[called_for]], now)
        elif level == 0:
            return
        elif (
            percent >= thresholds[level] - policy.hysteresis_percent
            or self.shed > tolerated
            or (level == 1 and is_degraded)
        ):
            self.calm_since = self.shed = 0
        elif not self.calm_since:
            self.calm_since, self.shed = now, 0
        elif now - self.calm_since >= (
            policy.dwell_ms // 5 if self.name == "RECOVERY" and not load else policy.dwell_ms
        ):
            self._ease(called_for, now)

    @property
    def is_settled(self) -> bool:
        """Whether only a change in the load, and not time alone, can move it."""
        return not self.calm_since and (not self.hot_since or self.name == "PROTECTION")

    def _level(self) -> int:
        """The band whose threshold it is held by."""
        if self.name != "RECOVERY":
            return _SEVERITY.index(self.name)
        return 3 if self.lowest_rank < LOWEST_RANK["RESTRICTION"] else 2

    def _ease(self, called_for: int, now: int) -> None:
        rank = self.lowest_rank + 1
        if rank >= LOWEST_RANK["NORMAL"]:
            self._enter(_SEVERITY[min(called_for, 1)], LOWEST_RANK["NORMAL"], now)
        else:
            self._enter("RECOVERY", rank, now)
            self.calm_since = now

    def _enter(self, name: BandName, lowest_rank: int, now: int) -> None:
        if name != self.name:
            self.name, self.since = name, now
        self.lowest_rank, self.calm_since, self.shed = lowest_rank, 0, 0
