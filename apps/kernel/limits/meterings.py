"""Which meters a kind of work needs. It is worked out once for all the callers who meet the same limits."""

from collections.abc import Callable, Iterable
from typing import TypeAlias

from apps.kernel.limits.gates import Gate
from apps.kernel.limits.meter import Meter
from apps.kernel.limits.quotas_and_budgets import Counter
from apps.kernel.limits.rates import Window
from apps.kernel.limits.readers import Reader
from apps.kernel.limits.recent_use import RecentUse
from apps.kernel.model.admission import Lines
from apps.kernel.model.limits import Selectors

Metering: TypeAlias = tuple[Meter, Reader, bool | Callable[[Lines], bool]]
"""A meter, how to read its amount off the lines, and whether it binds even when that amount is 0."""
Finder: TypeAlias = Callable[[Selectors], Meter]
"""Gives a caller's own meter, such as its counter of a budget for each user."""


class Meterings:
    __slots__ = ("_finders", "_meters", "gates", "is_enforced", "recent", "remembering", "rules")

    def __init__(self, meterings: list[Metering], finders: Iterable[Finder | None] = ()) -> None:
        """`finders` go with the meterings, in order. None stands for a meter that the callers share."""
        meters = self._meters = [meter for meter, _, _ in meterings]
        self._finders = [(index, find) for index, find in enumerate(finders) if find]
        self.rules = [(read, binds, _kind_of(meter)) for meter, read, binds in meterings]
        self.gates = [meter for meter in meters if type(meter) is Gate]
        self.recent = {meter.limit.id: meter for meter in meters if type(meter) is RecentUse}
        """By resource."""
        self.remembering = [
            (index, read) for index, (read, _, kind) in enumerate(self.rules) if kind in (Counter, Window)
        ]
        """The places of the meters that finished work still counts against."""
        self.is_enforced = all(meter.limit.enforced for meter in meters)

    def meters_of(self, whose: Selectors) -> list[Meter]:
        meters = self._meters.copy()
        for index, find in self._finders:
            meters[index] = find(whose)
        return meters


def _kind_of(meter: Meter) -> type[Meter] | None:
    return next((kind for kind in (Counter, Window, RecentUse) if isinstance(meter, kind)), None)
