"""A counter of a prepaid budget. Its ceiling is what its wallet was given and has not lost."""

from collections import Counter as Sums
from typing import Any

import msgspec

from apps.kernel.limits.meter import Holder
from apps.kernel.limits.quotas_and_budgets import Counter
from apps.kernel.model.admission import Verdict
from apps.kernel.model.counters import Listing, StoredCounter, rank_of
from apps.kernel.model.limits import Limit, Scope
from apps.kernel.model.values import NEVER
from apps.kernel.model.wallet import Remainder, Wallet, drained
from apps.kernel.structures.cells import Cells


class Prepaid(Counter):
    """`warned_at` is a percentage here, of the balance that the last top-up left."""

    has_fixed_ceiling = False

    def __init__(self, limit: Limit, scope: Scope, cells: Cells) -> None:
        super().__init__(limit, scope, cells)
        self.wallet = Wallet()
        self.ceiling, self.ends_at = 0, NEVER
        self._holds: Sums[int] = Sums()
        """By the time of the grant."""
        self._steady = range(0)
        """The time between two expiries. Work granted within it changes nothing that has lapsed."""
        self._ceiling_unheld = 0

    def obey(self, limit: Limit) -> None:
        self.limit = limit

    def room(self, now: int) -> int:
        if self._unread and self.key in self._unread:
            self._cells.read()
        if now not in self._steady:
            self._work_out(now)
        return self.ceiling - self.consumed - self.held

    def used(self, now: int) -> int:
        self.room(now)
        return super().used(now)

    def hold(self, holder: Holder, amount: int) -> None:
        granted_at = holder.admission.granted_at
        self._holds[granted_at] += amount
        if not self._holds[granted_at]:
            del self._holds[granted_at]
        if granted_at not in self._steady:
            self._steady = range(0)
        elif self.wallet.stretches:
            self.held += amount

    def release(self, holder: Holder, amount: int) -> None:
        self.hold(holder, -amount)

    def consume(self, change: int, granted_at: int, now: int) -> None:
        self.room(now)
        if self.wallet.spend(change, granted_at, now):
            self.consumed = self.wallet.spent
            self._cells.changed[self.key] = self
            if change < 0:
                self.refused_at = 0
            if granted_at not in self._steady:
                self._work_out(now)

    def top_up(self, top_up_id: str, amount: int, expires_at: int, now: int) -> None:
        self.room(now)
        self.wallet.top_up(top_up_id, amount, expires_at, now)
        self.warned_at = self.refused_at = 0
        self._work_out(now)
        self._cells.changed[self.key] = self

    def ceiling_at(self, now: int) -> int:
        self.room(now)
        return self.ceiling

    def remainders(self, now: int) -> list[Remainder]:
        self.room(now)
        return self.wallet.remainders(now, self._holds)

    def thresholds_passed(self, *, is_refusing: bool = False) -> list[int]:
        if not self.wallet.stretches:
            return []
        if is_refusing and self.refused_at != self.ceiling:
            self.refused_at = self.ceiling
            self._cells.changed[self.key] = self
        left, topped_to = self.ceiling - self.consumed, max(0, self.wallet.topped_to)
        passed = [
            percent
            for percent in sorted({*self.limit.warn_at_percent, 100})
            if percent > self.warned_at
            and (100 * left <= (100 - percent) * topped_to or (is_refusing and percent == 100))
        ]
        if passed:
            self.warned_at = passed[-1]
            self._cells.changed[self.key] = self
        return passed

    def forget(self) -> None:
        self.load(Wallet().as_cell())
        self._cells.peek(self)

    def recheck_at(self, amount: int, now: int) -> int | None:
        self.room(now)
        return None if self._steady.stop == NEVER else self._steady.stop

    def refusal(self, amount: int, now: int) -> Verdict | None:
        self.room(now)
        if self.consumed + (amount or 1) <= self._ceiling_unheld:
            return None
        return Verdict("REJECTED", "BUDGET_EXCEEDED", self.limit.name)

    def listing(self) -> Listing:
        left = 0 if self.refused_at == self.ceiling else self.ceiling - self.consumed
        return self.limit.identity, self.tenant, rank_of(self.limit, drained(left, self.wallet.topped_to))

    def dump(self) -> list[Any]:
        return self.wallet.as_cell(self.warned_at, self.refused_at)

    def load(self, value: list[Any]) -> None:
        stored, self.wallet = msgspec.convert(value[:-1], StoredCounter), Wallet.in_cell(value)
        self.consumed, self.warned_at, self.refused_at = (
            self.wallet.spent,
            stored.warned_at,
            stored.refused_at,
        )
        self._steady = range(0)

    def _work_out(self, now: int) -> None:
        wallet = self.wallet
        self.held = sum(each for at, each in self._holds.items() if wallet.place_of(at, now) is not None)
        self.ceiling, self._ceiling_unheld = wallet.limit(now, self._holds), wallet.limit(now)
        starts = [each.starts_at for each in wallet.stretches]
        self._steady = range(
            max((at for at in starts if at <= now), default=0),
            min((at for at in starts if at > now), default=NEVER),
        )
