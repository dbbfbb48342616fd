"""What every meter can do."""

from typing import Any, Protocol

from apps.kernel.health.durations import Duration
from apps.kernel.limits.pacing import Pace
from apps.kernel.model.admission import Admission, Verdict
from apps.kernel.model.counters import SEPARATOR
from apps.kernel.model.limits import Limit, Scope
from apps.kernel.structures.cells import Cells


class Holder(Protocol):
    """Granted work, as its meters see it."""

    admission: Admission
    duration: Duration


class Meter:
    can_be_fenced = False
    held_for_good = 0
    """The part of `held` that nobody may wait for."""
    pace: Pace | None = None
    """Of a long rate: it may hold back work that there is room for."""
    has_fixed_ceiling = True
    """Whether it follows from the configuration alone. If not, it is up to date only after `room`."""
    is_timed = False
    """Whether fair shares of it are measured in amount × time held, rather than in amount."""
    precedence = 1
    """Meters that gain room together serve their waiters in this order, lowest first."""

    def __init__(self, limit: Limit, scope: Scope, cells: Cells) -> None:
        self.key = SEPARATOR.join((limit.identity, *scope))
        self.scope = scope
        self.held = 0
        self.is_shared = limit.is_shared
        self._cells = cells
        cells.made += 1
        self.obey(limit)

    def obey(self, limit: Limit) -> None:
        self.limit = limit
        self.ceiling = limit.ceiling(self.scope)

    def room(self, now: int) -> int:
        """Negative after a limit was lowered, or real usage passed it."""
        return self.ceiling - self.held

    def makes_way(self, admission: Admission, amount: int, now: int) -> bool:
        """Asked when there is no room: whether that is another caller's doing, and so does not count."""
        return False

    def ceiling_at(self, now: int) -> int:
        return self.ceiling

    def size_class(self, amount: int) -> int:
        """Waiters whose amounts are of different classes do not wait behind one another."""
        return 0

    def cost(self, amount: float, duration_ms: float) -> float:
        """To a fair share, of work that takes that amount for so long."""
        return (amount or 1) * duration_ms if self.is_timed else amount or 1

    def used(self, now: int) -> int:
        return self.held

    def hold(self, holder: Holder, amount: int) -> None:
        """Count an open grant. This follows from the admission alone, so it is never stored."""

    def release(self, holder: Holder, amount: int) -> None:
        """Undo `hold`."""

    def note_end(self, admission: Admission, amount: int, now: int) -> None:
        """Of a lease that held that amount."""

    def reopens_at(self, amount: int, now: int) -> int | None:
        """When time alone will have made room for `amount`, if it will."""
        return None

    def recheck_at(self, amount: int, now: int) -> int | None:
        """When to look again on behalf of a waiter, which may be sooner than anything can be promised."""
        return self.reopens_at(amount, now)

    def refusal(self, amount: int, now: int) -> Verdict | None:
        """The answer when there is no room and waiting in the queue cannot help."""
        if self.limit.kind != "RESOURCE":
            never = (amount or 1) > self.ceiling
            return Verdict("REJECTED", f"{self.limit.kind}_EXCEEDED", self.limit.name) if never else None
        if amount > self.ceiling > 0:
            return Verdict("REJECTED", "EXCEEDS_CAPACITY", self.limit.name)
        return None

    def delay(self, now: int) -> Verdict:
        """The answer when there is no room yet."""
        return Verdict("QUEUED", "RESOURCE_SATURATED", self.limit.name)

    def dump(self) -> Any:
        return None

    def load(self, value: Any) -> None:
        pass

    def expires_at(self, now: int) -> int:
        return now
