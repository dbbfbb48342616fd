"""Whether a resource takes work at all. Every admission passes the gate of each resource it reaches."""

from __future__ import annotations

from typing import TYPE_CHECKING

from apps.kernel.admission import Verdict
from apps.kernel.catalog import ResourceRules
from apps.kernel.cells import Cells
from apps.kernel.meters.meter import Meter
from apps.kernel.values import NEVER

if TYPE_CHECKING:
    from apps.kernel.ticket import Ticket


class Gate(Meter):
    """Its amount is the slots that the work takes, so it knows the use of a resource with no slot limit."""

    precedence = 0

    def __init__(self, rules: ResourceRules, cells: Cells) -> None:
        super().__init__(rules.gate, (), cells)
        self.holders: dict[Ticket, int] = {}
        self.follow(rules)

    def follow(self, rules: ResourceRules) -> None:
        self.obey(rules.gate)
        self.rules = rules
        self._shift = (0, 0) if rules.calendar else (0, NEVER)

    def room(self, now: int) -> int:
        if now >= self._shift[1] and self.rules.calendar:
            self._shift = self.rules.calendar.shift(now)
        return 0 if self.rules.is_closed or now < self._shift[0] else NEVER

    def hold(self, ticket: Ticket, amount: int) -> None:
        self.held += amount
        self.holders[ticket] = amount

    def release(self, ticket: Ticket, amount: int) -> None:
        self.held -= amount
        del self.holders[ticket]

    def is_down(self, now: int) -> bool:
        """Shut for another reason than the hour."""
        return self.rules.is_closed

    def reopens_at(self, amount: int, now: int) -> int | None:
        self.room(now)
        return None if self.rules.is_closed else max(now, self._shift[0])

    def refusal(self, amount: int, now: int) -> Verdict | None:
        return None

    def delay(self, now: int) -> Verdict:
        return Verdict("QUEUED", "RESOURCE_UNAVAILABLE", self.limit.name)
