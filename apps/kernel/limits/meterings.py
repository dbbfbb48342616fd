"""Which meters a kind of work needs. It is worked out once for all the callers who meet the same limits."""

from collections.abc import Callable, Iterable, Sequence
from operator import itemgetter
from typing import Any, TypeAlias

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
Picker: TypeAlias = Callable[[tuple[Any, ...]], tuple[Any, ...]]
"""Gives those of a tuple's items that stand at certain places."""


class Meterings:
    def __init__(self, meterings: list[Metering], finders: Iterable[Finder | None] = ()) -> None:
        """`finders` go with the meterings, in order. None stands for a meter that the callers share."""
        meters = self._meters = [meter for meter, _, _ in meterings]
        self._finders = [(index, find) for index, find in enumerate(finders) if find]
        self.gates = [meter for meter in meters if type(meter) is Gate]
        self.recent = {meter.limit.id: meter for meter in meters if type(meter) is RecentUse}
        """By resource."""
        self.read = _Reading([read for _, read, _ in meterings]).of
        """Gives the amount on each meter."""
        kept = [index for index, meter in enumerate(meters) if isinstance(meter, Counter | Window)]
        self.remembering = _picker(kept)
        """Picks the meters that finished work still counts against."""
        self.read_remembered = _Reading([meterings[index][1] for index in kept]).of
        self._always = [binds is True for _, _, binds in meterings]
        self._in_doubt = [(index, binds) for index, (_, _, binds) in enumerate(meterings) if callable(binds)]
        self._layouts: dict[tuple[bool, ...], Layout] = {}

    def meters_of(self, whose: Selectors) -> tuple[Meter, ...]:
        meters = self._meters.copy()
        for index, find in self._finders:
            meters[index] = find(whose)
        return tuple(meters)

    def layout(self, amounts: tuple[int, ...], lines: Lines) -> "Layout":
        """Work needs each meter on which it has an amount, or which binds it all the same."""
        takes = tuple(map(bool, amounts))
        for index, binds in self._in_doubt:
            if not takes[index] and binds(lines):
                takes = (*takes[:index], True, *takes[index + 1 :])
        if (layout := self._layouts.get(takes)) is None:
            needed = [index for index, always in enumerate(self._always) if always or takes[index]]
            layout = self._layouts[takes] = Layout({index: self._meters[index] for index in needed})
        return layout


class Layout:
    """Pickers of each sort of need, from among the needs on all the meters."""

    def __init__(self, needed: dict[int, Meter]) -> None:
        def those(is_wanted: Callable[[Meter], object]) -> Picker:
            return _picker([index for index, meter in needed.items() if is_wanted(meter)])

        self.needs = _picker(list(needed))
        self.counters = those(lambda meter: isinstance(meter, Counter))
        self.windows = those(lambda meter: isinstance(meter, Window))
        self.checked = those(lambda meter: meter.precedence)
        self.binding = those(lambda meter: meter.limit.enforced)
        self.observed = those(lambda meter: not meter.limit.enforced)
        self.is_enforced = all(meter.limit.enforced for meter in needed.values())
        self.guards = tuple(meter for meter in needed.values() if type(meter) is RecentUse)


class _Reading:
    """Many meters take the same amount, which is read once."""

    def __init__(self, readers: list[Reader]) -> None:
        self._distinct = list(dict.fromkeys(readers))
        self._spread = _picker([self._distinct.index(each) for each in readers])

    def of(self, lines: Lines) -> tuple[int, ...]:
        amounts: tuple[int, ...] = ()
        for read in self._distinct:
            amounts += (read(lines),)
        return self._spread(amounts)


def _picker(places: Sequence[int]) -> Picker:
    if len(places) > 1:
        return itemgetter(*places)
    return itemgetter(slice(places[0], places[0] + 1) if places else slice(0))
