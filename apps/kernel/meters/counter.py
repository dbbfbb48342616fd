"""Quotas, budgets, and daily and monthly limits: room = limit - consumed - reserved, per calendar period.

Work belongs to the period of its grant, however late it is settled. Only the current period is kept;
earlier ones are sums over the ledger.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from apps.kernel.admission import Verdict
from apps.kernel.cells import Cells
from apps.kernel.limits import Limit, Scope
from apps.kernel.meters.meter import Meter
from apps.kernel.periods import bounds
from apps.kernel.values import NEVER

if TYPE_CHECKING:
    from apps.kernel.ticket import Ticket


class Counter(Meter):
    def __init__(self, limit: Limit, scope: Scope, cells: Cells) -> None:
        super().__init__(limit, scope, cells)
        self.consumed = 0
        self.starts_at = self.ends_at = 0

    def room(self, now: int) -> int:
        if now >= self.ends_at:
            self._enter(now)
        return self.ceiling - self.consumed - self.held

    def hold(self, ticket: Ticket, amount: int) -> None:
        if self._is_current(ticket.admission.granted_at):
            self.held += amount

    def release(self, ticket: Ticket, amount: int) -> None:
        if ticket.admission.granted_at >= self.starts_at:
            self.held -= amount

    def consume(self, change: int, granted_at: int) -> None:
        if self._is_current(granted_at):
            self.consumed += change
            self._cells.changed[self.key] = self

    def recount(self, consumed: int, now: int) -> None:
        if not self.starts_at <= now < self.ends_at:
            self._enter(now)
        self.consumed = consumed
        self._cells.changed[self.key] = self

    def reopens_at(self, amount: int, now: int) -> int | None:
        return None if self.ends_at == NEVER else self.ends_at

    def refusal(self, amount: int, now: int) -> Verdict | None:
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

    def dump(self) -> list[int]:
        return [self.starts_at, self.consumed]

    def load(self, value: list[int]) -> None:
        if self._is_current(value[0]):
            self.consumed = value[1]

    def expires_at(self, now: int) -> int:
        return self.ends_at

    def _is_current(self, at: int) -> bool:
        if at >= self.ends_at:
            self._enter(at)
        return at >= self.starts_at

    def _enter(self, at: int) -> None:
        assert self.limit.period
        self.starts_at, self.ends_at = bounds(self.limit.period, self.limit.zone, at)
        self.consumed = self.held = 0
