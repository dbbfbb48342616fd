"""What work has lately used, against what it stated. Estimates are often too low, or the most that it might.

A tenant's chat and its batch may be work of one kind, so each priority has its own record.
"""

from collections.abc import Iterable

from apps.kernel.model.admission import Line
from apps.kernel.model.units import PARTS, PASSED, Amounts

_KEPT = 63 / 64
_ENOUGH_REPORTS = 3.5
_CLEARLY_OFF = 1.1
_MOST_OVERRUNS = 4
"""So that small requests' overruns do not multiply a large one, which could then fill a shared limit."""


class Accuracy:
    def __init__(self, stored: Iterable[tuple[str, str, float, float, float]] = ()) -> None:
        self.sums = {(each[0], each[1]): (each[2], each[3], each[4]) for each in stored}
        """By priority and unit: fading sums of reports, of what they stated, and of what they used."""

    def learn(self, estimate: Line, used: Line, priority: str) -> None:
        for unit, amount in estimate.amounts.items():
            if unit.removeprefix(PASSED) not in PARTS:  # A part is held within its whole.
                count, stated, real = self.sums.get((priority, unit), (0, 0, 0))
                real = real * _KEPT + used.amounts.get(unit, 0)
                self.sums[priority, unit] = count * _KEPT + 1, stated * _KEPT + amount, real

    def keep_only_overruns(self) -> None:
        self.sums = {key: each for key, each in self.sums.items() if each[2] > each[1]}

    def expected(self, line: Line, priority: str) -> Amounts:
        """Of the units of which it will use clearly more than it states, or clearly less."""
        found = {}
        for unit, amount in line.amounts.items():
            count, stated, real = self.sums.get((priority, unit), (0, 0, 0))
            if stated and count > _ENOUGH_REPORTS and max(stated, real) > _CLEARLY_OFF * min(stated, real):
                most = amount + _MOST_OVERRUNS * max(0, real - stated) / count
                found[unit] = round(min(amount * real / stated, most))
        return found

    def dump(self) -> list[tuple[str, str, float, float, float]]:
        return [(*key, *sums) for key, sums in self.sums.items()]


def has_overrun(estimate: Line, used: Line) -> bool:
    amounts = used.amounts
    for unit, amount in estimate.amounts.items():  # noqa: SIM110
        if amounts.get(unit, 0) > amount:
            return True
    return False
