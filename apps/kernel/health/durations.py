"""How long work takes, learned from completions.

The mean and variance are exponentially weighted over the last 200 or so. A mean over the last 8 runs
beside them; when the two part by more than chance explains, the resource has changed pace, and the long
memory is dropped.
"""

from hashlib import blake2s
from math import sqrt
from typing import Any, TypeVar, cast

from apps.kernel.model.admission import Admission
from apps.kernel.model.counters import SEPARATOR
from apps.kernel.model.values import DAY_MS, SECOND_MS
from apps.kernel.structures.cells import Cells

UNKNOWN_DURATION_MS = SECOND_MS
"""How long work is taken to last until something is known."""

_LONG_MEMORY = 200
_SHORT_MEMORY = 8
_TRUSTED_AFTER = 3
_Learned = TypeVar("_Learned", bound="LearnedDuration")


class LearnedDuration:
    def __init__(self, key: str) -> None:
        self.key = key
        self.samples = 0
        self.mean_ms = 0.0
        self.variance = 0.0
        self.recent_ms = 0.0
        self.overrun = 1.0
        """Real duration over the duration that callers state."""
        self.seen_at = 0

    @property
    def is_trusted(self) -> bool:
        return self.samples >= _TRUSTED_AFTER

    @property
    def deviation_ms(self) -> float:
        return sqrt(self.variance)

    def learn(self, duration_ms: int, stated_ms: int | None, now: int) -> None:
        samples = self.samples = self.samples + (self.samples < _LONG_MEMORY)
        recent = samples if samples < _SHORT_MEMORY else _SHORT_MEMORY
        mean_ms, variance, recent_ms = self.mean_ms, self.variance, self.recent_ms
        error = duration_ms - mean_ms
        mean_ms += error / samples
        variance += (error * (duration_ms - mean_ms) - variance) / samples
        recent_ms += (duration_ms - recent_ms) / recent
        drift_ms = recent_ms - mean_ms
        if samples > _SHORT_MEMORY and drift_ms * drift_ms > 1.5 * variance + 1:
            self.samples, mean_ms = _SHORT_MEMORY, recent_ms
        self.mean_ms, self.variance, self.recent_ms = mean_ms, variance, recent_ms
        if stated_ms is not None:
            self.overrun += (duration_ms / max(stated_ms, 1) - self.overrun) / recent
        self.seen_at = now

    def dump(self) -> list[float]:
        return [self.samples, self.mean_ms, self.variance, self.recent_ms, self.overrun, self.seen_at]

    def load(self, value: list[float]) -> None:
        self.samples, self.seen_at = int(value[0]), int(value[5])
        self.mean_ms, self.variance, self.recent_ms, self.overrun = value[1:5]

    def expires_at(self, now: int) -> int:
        return self.seen_at + 90 * DAY_MS


class OwnDuration(LearnedDuration):
    """One tenant's. Its chat and its batch may be work of one kind, so it also knows each priority's."""

    def __init__(self, key: str) -> None:
        super().__init__(key)
        self.only_priority: str | None = None
        """While all its work has had the same, nothing is learned twice."""
        self._by_priority: dict[str, LearnedDuration] = {}

    def trusted_at(self, priority: str) -> LearnedDuration | None:
        learned = self if priority == self.only_priority else self._by_priority.get(priority)
        return learned if learned and learned.is_trusted else None

    def learn_apart(self, priority: str, duration_ms: int, now: int) -> None:
        """Call before `learn`, unless that is its only priority."""
        if self.only_priority:
            self._by_priority[self.only_priority] = _loaded(super().dump())
            self.only_priority = None
        if not self._by_priority:
            self.only_priority = priority
            return
        if priority not in self._by_priority:
            self._by_priority[priority] = LearnedDuration("")
        self._by_priority[priority].learn(duration_ms, None, now)

    def dump(self) -> list[Any]:
        apart = {priority: each.dump() for priority, each in self._by_priority.items()}
        return [*super().dump(), self.only_priority, apart]

    def load(self, value: list[Any]) -> None:
        super().load(value)
        self.only_priority, apart = value[6:] or (None, {})
        self._by_priority = {priority: _loaded(each) for priority, each in apart.items()}


def _loaded(value: list[float]) -> LearnedDuration:
    learned = LearnedDuration("")
    learned.load(value)
    return learned


class Duration:
    """What is known of one kind of work: its tenant's own record first, then everyone's."""

    __slots__ = ("configured_ms", "everyone", "own", "stated_ms")

    def __init__(
        self,
        own: OwnDuration,
        everyone: LearnedDuration,
        stated_ms: int | None,
        configured_ms: int | None,
    ) -> None:
        self.own = own
        self.everyone = everyone
        self.stated_ms = stated_ms
        self.configured_ms = configured_ms

    @property
    def is_guessed(self) -> bool:
        """Whether neither the caller nor its tenant's own work has shown it."""
        return self.stated_ms is None and not self.own.is_trusted

    def typical_ms(self) -> float | None:
        """For work like this, on average."""
        if self.own.samples >= _TRUSTED_AFTER:
            return self.own.mean_ms
        if self.stated_ms is not None:
            return self.stated_ms
        if self.everyone.is_trusted:
            return self.everyone.mean_ms
        if self.configured_ms is not None:
            return self.configured_ms
        return self.everyone.mean_ms if self.everyone.samples else None

    def typical_at_ms(self, priority: str) -> float | None:
        """For its tenant's work at that priority, if that is known."""
        learned = self.own.trusted_at(priority)
        return learned.mean_ms if learned else self.typical_ms()

    def at_priority(self, priority: str) -> tuple[float | None, float]:
        """The mean and the deviation of its tenant's own work at that priority, unless more is declared."""
        if learned := self.own.trusted_at(priority):
            return max(learned.mean_ms, self.stated_ms or 0), learned.deviation_ms
        return self.stated_ms or self.configured_ms, 0

    def common_ms(self) -> float | None:
        """For such work of any tenant."""
        return self.everyone.mean_ms if self.everyone.is_trusted else self.typical_ms()

    def expected_ms(self) -> float | None:
        """For this very request: what its caller says, unless such callers have proved optimistic."""
        if self.stated_ms is None:
            return self.typical_ms()
        return self.stated_ms * max(1.0, self.own.overrun if self.own.is_trusted else 1.0)

    def deviation_ms(self) -> float:
        learned = self.own if self.own.is_trusted else self.everyone
        return learned.deviation_ms if learned.is_trusted else 0.0

    def with_margin_ms(self) -> int:
        """The time to allow before a deadline. Other tenants' durations never refuse this one's work."""
        if self.own.is_trusted:
            expected = self.expected_ms() or 0
            return int(expected + max(expected / 10, min(2 * self.own.deviation_ms, 2 * expected)))
        return self.declared_with_margin_ms()

    def declared_with_margin_ms(self) -> int:
        declared = self.configured_ms if self.stated_ms is None else self.stated_ms
        return (declared or 0) * 11 // 10


class LearnedDurations:
    def __init__(self, cells: Cells) -> None:
        self._cells = cells
        self._known: dict[tuple[str, str], LearnedDuration] = {}

    def duration(self, tenant: str, kind: str, stated_ms: int | None, configured_ms: int | None) -> Duration:
        own, everyone = self._learned(OwnDuration, tenant, kind), self._learned(LearnedDuration, "", kind)
        return Duration(own, everyone, stated_ms, configured_ms)

    def learn(self, duration: Duration, admission: Admission, duration_ms: int, now: int) -> None:
        if admission.priority != duration.own.only_priority:
            duration.own.learn_apart(admission.priority, duration_ms, now)
        for learned in (duration.own, duration.everyone):
            learned.learn(duration_ms, duration.stated_ms, now)
            self._cells.changed[learned.key] = learned

    def keep_only(self, in_use: list[Duration], now: int) -> None:
        used = {learned for duration in in_use for learned in (duration.own, duration.everyone)}
        for name in [name for name, learned in self._known.items() if learned not in used]:
            self._cells.detach(self._known.pop(name), now)

    def _learned(self, shape: type[_Learned], tenant: str, kind: str) -> _Learned:
        if (tenant, kind) not in self._known:
            digest = blake2s(kind.encode(), digest_size=8).hexdigest()
            self._known[tenant, kind] = shape(SEPARATOR.join(("pace", tenant, digest)))
            self._cells.attach(self._known[tenant, kind])
        return cast(_Learned, self._known[tenant, kind])
