"""What work has lately used, against what it stated. Estimates are often too low, or the most that it might.

A tenant's chat and its batch may be work of one kind, so each priority has its own record.
"""

from collections.abc import Iterable
from math import ceil

from apps.kernel.model.admission import Line
from apps.kernel.model.units import PARTS, PASSED, Amounts

_KEPT = 63 / 64
_TRUSTED_AFTER = 4
_CLEARLY_OFF, _MOST = 1.1, 20


class Accuracy:
    def __init__(self, stored: Iterable[tuple[str, str, int, float, float]] = ()) -> None:
        self.sums = {(each[0], each[1]): (each[2], each[3], each[4]) for each in stored}
        """By priority and unit: the number of reports, and the fading sums of what was stated and used."""

    def learn(self, estimate: Line, used: Line, priority: str) -> None:
        for unit, amount in estimate.amounts.items():
            if unit.removeprefix(PASSED) not in PARTS:  # A part is held within its whole.
                count, stated, real = self.sums.get((priority, unit), (0, 0, 0))
                real = real * _KEPT + min(used.amounts.get(unit, 0), _MOST * amount)
                self.sums[priority, unit] = min(count + 1, _TRUSTED_AFTER), stated * _KEPT + amount, real

    def keep_only_overruns(self) -> None:
        self.sums = {key: each for key, each in self.sums.items() if each[2] > each[1]}

    def expected(self, line: Line, priority: str) -> Amounts:
        """Of the units of which it will use clearly more than it states, or clearly less."""
        found = {}
        for unit, amount in line.amounts.items():
            count, stated, real = self.sums.get((priority, unit), (0, 0, 0))
            if count >= _TRUSTED_AFTER and max(stated, real) > _CLEARLY_OFF * min(stated, real):
                found[unit] = ceil(amount * real / stated)
        return found

    def dump(self) -> list[tuple[str, str, int, float, float]]:
        return [(*key, *sums) for key, sums in self.sums.items()]


def has_overrun(estimate: Line, used: Line) -> bool:
    amounts = used.amounts
    for unit, amount in estimate.amounts.items():  # noqa: SIM110
        if amounts.get(unit, 0) > amount:
            return True
    return False
