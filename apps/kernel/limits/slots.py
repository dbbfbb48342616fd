"""Slots, compute units and memory: taken at the grant, and given back whole at the end."""

from collections import Counter
from typing import Any

from apps.kernel.limits.light_use import Group, LightUse, group_of
from apps.kernel.limits.meter import Holder, Meter
from apps.kernel.model.admission import Admission
from apps.kernel.model.limits import Limit, Scope
from apps.kernel.model.values import MINUTE_MS, RANK
from apps.kernel.structures.cells import Cells

MANY_JOBS = 1024
"""More that run at once are not read one by one."""


class Gauge(Meter):
    is_timed = True

    def __init__(self, limit: Limit, scope: Scope, cells: Cells) -> None:
        super().__init__(limit, scope, cells)
        self.holders: dict[Holder, int] = {}
        self._by_group: Counter[Group] | None = None
        if limit.kind == "RESOURCE" and limit.measure != "entry":
            self.can_be_fenced = True
            self.precedence = 3
        self.light_use = LightUse()
        self._worked_out: tuple[int, dict[object, object]] | None = None

    def size_class(self, amount: int) -> int:
        return amount

    def hold(self, holder: Holder, amount: int) -> None:
        self.held += amount
        self._worked_out = None
        self.holders[holder] = amount
        if self._by_group is not None:
            self._by_group[group_of(holder.admission)] += amount

    def release(self, holder: Holder, amount: int) -> None:
        self.held -= amount
        self._worked_out = None
        del self.holders[holder]
        if self._by_group is not None:
            self._by_group[group_of(holder.admission)] -= amount

    def note_end(self, admission: Admission, amount: int, now: int) -> None:
        """Of a job that ran. Thousands of slots that are nearly all free keep no account of their callers."""
        if self.can_be_fenced and (self.ceiling <= MANY_JOBS * amount or 10 * self.held > self.ceiling):
            self.light_use.note_held(admission, amount, now)
            self._cells.changed[self.key] = self

    def lately_held(self, now: int) -> dict[Group, float]:
        """On average, by each tenant's work at each priority."""
        running = ((each.admission, amount) for each, amount in self.holders.items())
        return self.light_use.with_running(running, now)

    def worked_out_at(self, now: int) -> dict[object, object]:
        """A cache, which lasts until time passes or its holders change."""
        if self._worked_out is None or self._worked_out[0] != now:
            self._worked_out = now, {}
        return self._worked_out[1]

    def step_back(self, shift_ms: int) -> None:
        self.light_use.step_back(shift_ms)
        self._cells.changed[self.key] = self

    def dump(self) -> Any:
        return self.light_use.dump()

    def load(self, value: Any) -> None:
        self.light_use.load(value or [])

    def expires_at(self, now: int) -> int:
        return now + 10 * MINUTE_MS if self.can_be_fenced else now

    def held_by(self, tenant: str, rank: int = len(RANK)) -> int:
        """By its work of that rank, or more urgent. It is counted from the first time that it is asked."""
        if self._by_group is None:
            self._by_group = Counter()
            for holder, amount in self.holders.items():
                self._by_group[group_of(holder.admission)] += amount
        return sum(self._by_group.get((tenant, each), 0) for each in range(rank + 1))


class RetryGauge(Gauge):
    """The retries running on a resource."""

    def makes_way(self, admission: Admission, amount: int, now: int) -> bool:
        """Other tenants' retries never keep one from running its first."""
        return all(holder.admission.tenant != admission.tenant for holder in self.holders)
