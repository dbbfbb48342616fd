"""Recent outcomes, as counts that halve every 30 seconds."""

from math import log

from msgspec import Struct

from apps.kernel.model.values import SECOND_MS

HALF_LIFE_MS = 30 * SECOND_MS
_LEAST_RECENT = 0.5**10
"""What is left of one outcome after five minutes."""


class Measures(Struct, omit_defaults=True):
    at: int = 0
    successes: float = 0
    failures: float = 0
    timeouts: float = 0
    rate_limited: float = 0
    latency_ms: float | None = None
    """Of successes. It does not fade."""

    def faded(self, now: int) -> "Measures":
        left = 0.5 ** (max(0, now - self.at) / HALF_LIFE_MS)
        return Measures(
            max(now, self.at),
            self.successes * left,
            self.failures * left,
            self.timeouts * left,
            self.rate_limited * left,
            self.latency_ms,
        )

    def add_successes(self, count: int, total_ms: int) -> None:
        self.successes += count
        self.add_latency(total_ms / count, count)

    def add_latency(self, mean_ms: float, count: int = 1) -> None:
        known_ms = mean_ms if self.latency_ms is None else self.latency_ms
        self.latency_ms = known_ms + (mean_ms - known_ms) * max(0.1, count / max(self.successes, count))

    @property
    def total(self) -> float:
        return self.successes + self.bad

    @property
    def bad(self) -> float:
        return self.failures + self.timeouts + self.rate_limited

    def share(self, count: float) -> float:
        """Of all outcomes. The last of them fades to nothing rather than standing for ever."""
        return count / max(self.total, 1)

    @property
    def has_recent(self) -> bool:
        return self.total >= _LEAST_RECENT

    def observed_share(self, count: float) -> float:
        """For people to read: it stays what it was until no outcome is recent."""
        return count / self.total if self.has_recent else 0

    @property
    def per_second(self) -> float:
        return self.successes * log(2) / HALF_LIFE_MS * SECOND_MS
