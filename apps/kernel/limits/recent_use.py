"""What work has lately used that its estimate left out: silence is not zero.

Work that leaves a unit or its cost unestimated is held at the mean of what such work reported. Like any work
with no estimate it needs only some room, so a guess makes others wait and refuses nobody. Until the mean is
known, few run at a time; under a shared limit they are held meanwhile at another tenant's mean. Work that
keeps using more than it states is likewise held at what it is expected to use: see `accuracy`.
"""

from math import ceil
from typing import Any, TypeAlias

from msgspec.structs import replace

from apps.kernel.limits.accuracy import Accuracy
from apps.kernel.limits.meter import Holder, Meter
from apps.kernel.model.admission import Line, Verdict
from apps.kernel.model.limits import Limit, Scope
from apps.kernel.model.units import PARTS, PASSED, with_passed
from apps.kernel.model.values import DAY_MS, NEVER, SECOND_MS
from apps.kernel.structures.cells import Cells

MONEY = "$"
"""Among the units of a mean, or of what a line presumes."""

_FEW = 4
_FEW_OF_ALL_TENANTS = 10
_MORE_A_SAMPLE = 8
_KNOWN_AFTER = 16
_REMEMBERED = 64
_FREE_AFTER = 3
_NEGLIGIBLE = 0.01
_Means: TypeAlias = dict[str, tuple[float, int]]
"""By unit: the mean, and of how many reports."""
_WHOLES = {prefix + part.id: prefix + part.whole for part in PARTS.values() for prefix in ("", PASSED)}


def lacks_cost(line: Line) -> bool:
    """Whether its money says nothing of what it may cost."""
    price = line.price
    return line.money <= (line.quantity * price.request if price and price.per_million else 0)


def leaves_out(estimate: Line, used: Line) -> bool:
    """False if there is surely nothing to learn from that use."""
    return estimate is not used and (
        not used.amounts.keys() <= estimate.amounts.keys()
        or (used.money > estimate.money and lacks_cost(estimate))
    )


def as_held(line: Line) -> Line:
    if not line.presumed:
        return line
    amounts = line.amounts | line.presumed
    money = amounts.pop(MONEY, 0)
    return replace(line, money=line.money + money, amounts=amounts)


class Newcomers:
    """What the tenants of one resource have in common. It follows from their meters, and is not stored."""

    def __init__(self) -> None:
        self.running: dict[RecentUse, None] = {}
        """Those that had no sample when their running work began."""
        self.means: _Means = {}
        """The latest that any tenant has learned."""


class RecentUse(Meter):
    """Of one tenant's work of one kind on one resource."""

    precedence = 0

    def __init__(self, limit: Limit, scope: Scope, cells: Cells, newcomers: Newcomers) -> None:
        super().__init__(limit, scope, cells)
        self.means: _Means = {}
        self.accuracy = Accuracy()
        self.version = 0
        """Changes with what it has learned."""
        self.guarded = limit
        """The limit for whose sake few run at a time."""
        self._samples = self._seen_at = 0
        self._newcomers = newcomers
        self._firsts: dict[Holder, None] = {}
        """The running work that began before there was a sample."""

    def room(self, now: int) -> int:
        if self._samples >= (_KNOWN_AFTER if self.means else _FREE_AFTER):
            return NEVER
        own = _FEW + _MORE_A_SAMPLE * self._samples - self.held
        if self._samples or not (self.guarded.is_shared and self.guarded.period):
            return own
        return min(
            own, _FEW_OF_ALL_TENANTS - sum(each.held for each in self._newcomers.running if not each._samples)
        )

    def hold(self, holder: Holder, amount: int) -> None:
        self.held += amount
        if not self._samples:
            self._firsts[holder] = self._newcomers.running[self] = None

    def release(self, holder: Holder, amount: int) -> None:
        self.held -= amount
        self._firsts.pop(holder, None)
        if not self._firsts:
            self._newcomers.running.pop(self, None)

    def recheck_at(self, amount: int, now: int) -> int | None:
        """The end of another tenant's work wakes none of this one's."""
        return now + SECOND_MS if not self._samples and self.held < _FEW else None

    def refusal(self, amount: int, now: int) -> Verdict | None:
        return None

    def delay(self, now: int) -> Verdict:
        kind = self.guarded.kind
        return Verdict("QUEUED", f"{kind}_{'SATURATED' if kind == 'RESOURCE' else 'HELD'}", self.guarded.name)

    @property
    def borrows(self) -> bool:
        """Whether another tenant's mean stands in for its own."""
        return not (self._samples or self.means) and self.guarded.is_shared and bool(self._newcomers.means)

    def first_comers(self) -> list[Holder]:
        """Of any tenant: the running work on this resource that began before its use was known."""
        return [holder for each in self._newcomers.running for holder in each._firsts]

    def presuming(self, line: Line, priority: str, borrowed: float) -> Line:
        """With what it is held at beyond its estimate. Of a borrowed mean, that is the part `borrowed`."""
        presumed = self._left_out(line, borrowed)
        expected = self.accuracy.expected(line, priority)
        presumed |= {unit: amount for unit, amount in expected.items() if amount > line.amounts[unit]}
        if not presumed:
            return line
        if line.price and MONEY not in presumed:
            priced = line.price.of(line.quantity, with_passed(line.amounts | presumed))
            presumed |= {MONEY: priced - line.money} if priced > line.money else {}
        return replace(line, presumed=presumed)

    def expecting(self, line: Line, priority: str) -> Line:
        """As it is likely to be reported."""
        amounts = line.amounts | self._left_out(line, 0) | self.accuracy.expected(line, priority)
        amounts.pop(MONEY, None)
        return replace(line, amounts=amounts)

    def learn(self, estimate: Line, used: Line, now: int, *, was_guarded: bool) -> bool:
        """Whether such work has come to use something else than before."""
        seen = {unit: amount for unit, amount in used.amounts.items() if _is_left_out(unit, estimate)}
        if used.money > estimate.money and lacks_cost(estimate):
            seen[MONEY] = used.money - estimate.money
        units = [*seen, *(unit for unit in self.means if unit not in seen and _is_left_out(unit, estimate))]
        is_sample = was_guarded and self._samples < _KNOWN_AFTER
        if not (units or is_sample):
            return False
        before = set(self.means)
        for unit in units:
            mean, count = self.means.get(unit, (0.0, 0))
            count = min(count + 1, _REMEMBERED)
            mean += (seen.get(unit, 0) - mean) / count
            self.means[unit] = (mean, count)
            if mean < _NEGLIGIBLE:
                del self.means[unit]
        self._samples += is_sample
        self.note_change(now)
        self._lend()
        return before != self.means.keys()

    def note_change(self, now: int) -> None:
        self._seen_at, self._cells.changed[self.key] = now, self
        self.version += 1

    def dump(self) -> list[Any]:
        return [self._samples, self._seen_at, dict(self.means), self.accuracy.dump()]

    def load(self, value: list[Any]) -> None:
        self._samples, self._seen_at, means, *accuracy = value
        self.accuracy = Accuracy(*accuracy)
        self.version += 1
        self.means = {unit: (mean, count) for unit, (mean, count) in means.items()}
        self._lend()

    def expires_at(self, now: int) -> int:
        return self._seen_at + 90 * DAY_MS

    def _left_out(self, line: Line, borrowed: float) -> dict[str, int]:
        means, part = (self._newcomers.means, borrowed) if self.borrows else (self.means, 1)
        return {
            unit: ceil(part * mean) for unit, (mean, _) in means.items() if part and _is_left_out(unit, line)
        }

    def _lend(self) -> None:
        if self._samples and self.means:
            self._newcomers.means = self.means


def _is_left_out(unit: str, estimate: Line) -> bool:
    """A part is estimated with its whole."""
    return lacks_cost(estimate) if unit == MONEY else _WHOLES.get(unit, unit) not in estimate.amounts
