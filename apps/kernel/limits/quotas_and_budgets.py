"""Quotas, budgets, and daily and monthly limits: room = limit - consumed - reserved, per calendar period.

Work belongs to the period of its grant, however late it is settled. Only the current period is kept;
earlier ones are sums over the ledger. What is consumed is read from the store when it is first needed.
What is given back beyond that is forgone: it gives no room, now or against later work.
"""

from typing import Any

import msgspec

from apps.kernel.limits.meter import Holder, Meter
from apps.kernel.model.admission import Verdict
from apps.kernel.model.counters import Listing, StoredCounter, counter_key, rank_of
from apps.kernel.model.limits import Limit, Scope
from apps.kernel.model.values import NEVER
from apps.kernel.structures.cells import Cells


class Counter(Meter):
    def __init__(self, limit: Limit, scope: Scope, cells: Cells) -> None:
        super().__init__(limit, scope, cells)
        self.key = counter_key(limit, scope)
        self.tenant = limit.tenant_of(scope)
        self._unread = cells.unread
        self.consumed = self._forgone = 0
        self.warned_at = 0
        """The highest threshold, as an amount, that has been announced in this period."""
        self.refused_at = 0
        """The limit at which it has refused work, until some of what was consumed is given back."""
        self.starts_at = self.ends_at = 0

    def room(self, now: int) -> int:
        if self._unread and self.key in self._unread:
            self._cells.read()
        if now >= self.ends_at:
            self._enter(now)
        return self.ceiling - self.consumed - self.held

    def size_class(self, amount: int) -> int:
        return amount.bit_length()

    def used(self, now: int) -> int:
        if self._unread or now >= self.ends_at:
            self.room(now)
        return self.consumed + self.held

    def hold(self, holder: Holder, amount: int) -> None:
        granted_at = holder.admission.granted_at
        if self.starts_at <= granted_at < self.ends_at or self._is_current(granted_at):
            self.held += amount

    def release(self, holder: Holder, amount: int) -> None:
        if holder.admission.granted_at >= self.starts_at:
            self.held -= amount

    def consume(self, change: int, granted_at: int, now: int) -> None:
        if self._unread and self.key in self._unread:
            self._cells.read()
        if self.starts_at <= granted_at < self.ends_at or self._is_current(granted_at):
            self.consumed += change
            if change < 0:
                self.refused_at = 0
                self._forgo_excess()
            self._cells.changed[self.key] = self

    def thresholds_passed(self, *, is_refusing: bool = False) -> list[int]:
        """The percentages newly reached; 100 when it is used up, or has begun to refuse work."""
        if is_refusing and self.refused_at != self.ceiling:
            self.refused_at = self.ceiling
            self._cells.changed[self.key] = self
        passed = []
        for percent in sorted({*self.limit.warn_at_percent, 100}):
            amount = -(-self.ceiling * percent // 100)
            if self.warned_at < amount and (amount <= self.consumed or (is_refusing and percent == 100)):
                passed.append(percent)
        if passed:
            self.warned_at = -(-self.ceiling * passed[-1] // 100)
            self._cells.changed[self.key] = self
        return passed

    def step_back(self, now: int) -> None:
        """Call with nothing held. In an earlier period it is empty, until that has been counted afresh."""
        if now < self.starts_at:
            self._enter(now)
            self._cells.note_read([self.key])

    def forget(self) -> None:
        """What is stored has been counted afresh. The work that it holds stays."""
        self.consumed = self._forgone = self.warned_at = self.refused_at = 0
        self._cells.peek(self)

    def reopens_at(self, amount: int, now: int) -> int | None:
        return None if self.ends_at == NEVER else self.ends_at

    def refusal(self, amount: int, now: int) -> Verdict | None:
        self.room(now)
        if never := super().refusal(amount, now):
            return never
        if self.limit.kind == "RESOURCE" or self.consumed + (amount or 1) <= self.ceiling:
            return None
        reopens_at = self.reopens_at(amount, now)
        reason = f"{self.limit.kind}_EXCEEDED"
        return Verdict("DEFERRED" if reopens_at else "REJECTED", reason, self.limit.name, reopens_at)

    def delay(self, now: int) -> Verdict:
        if self.limit.kind == "RESOURCE":
            return super().delay(now)
        return Verdict("QUEUED", f"{self.limit.kind}_HELD", self.limit.name)

    def listing(self) -> Listing | None:
        if self.limit.idle_ms:
            return None
        fullness = max(self.consumed, self.refused_at) / (self.ceiling or 1)
        return self.limit.identity, self.tenant, rank_of(self.limit, fullness)

    def dump(self) -> list[int]:
        """The fields of `StoredCounter`."""
        value = [self.starts_at, self.consumed - self._forgone, self.warned_at, self.refused_at]
        return [*value, self._forgone] if self._forgone else value

    def load(self, value: Any) -> None:
        starts_at, *amounts = msgspec.convert(value, StoredCounter)
        if self._is_current(starts_at):
            recorded, self.warned_at, self.refused_at, self._forgone = amounts
            self.consumed = recorded + self._forgone
            self._forgo_excess()

    def expires_at(self, now: int) -> int:
        return now + self.limit.idle_ms if self.limit.idle_ms else self.ends_at

    def _forgo_excess(self) -> None:
        if self.consumed < 0:
            self.consumed, self._forgone = 0, self._forgone - self.consumed

    def _is_current(self, at: int) -> bool:
        if at >= self.ends_at:
            self._enter(at)
        return at >= self.starts_at

    def _enter(self, at: int) -> None:
        self.starts_at, self.ends_at = self.limit.period_at(at)
        self.consumed = self._forgone = self.held = self.warned_at = self.refused_at = 0
