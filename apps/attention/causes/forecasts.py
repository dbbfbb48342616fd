"""Shortages that lie ahead. `apps.insights` finds them, on a slower schedule than the sweep's."""

from datetime import datetime

from apps.attention.cause import Cause
from apps.attention.evidence import Amount, Counter, Evidence, Use


class Forecast(Evidence, frozen=True, kw_only=True):
    """Its item's page lists every figure."""

    id: str


class Rise(Forecast, frozen=True, kw_only=True):
    percent: int
    in_ms: int
    full_at: datetime


class Shortage(Forecast, frozen=True, kw_only=True):
    starts_at: datetime
    length_ms: int
    expected_requests: int
    served_requests: int
    short_requests: int
    recommended: dict[str, int]
    move_to_at: datetime | None = None
    movable_requests: int | None = None


class Exhaustion(Forecast, frozen=True, kw_only=True):
    selectors: dict[str, str]
    limit: Amount
    consumed: Amount
    expected_amount: Amount
    exhausted_at: datetime | None
    until_at: datetime
    is_shared: bool
    currency: str | None = None

    def use(self) -> Use:
        return Use(self.consumed, self.limit, self.currency)

    def counter(self) -> Counter:
        return Counter(self.selectors)


class RisingDemand(Cause):
    prefix = "rising/"
    evidence = Rise


class ComingShortages(Cause):
    prefix = "forecast/resource/"
    evidence = Shortage


class RunningOut(Cause):
    prefix = "forecast/"
    evidence = Exhaustion
