"""Everything that one admission takes, all or nothing."""

from collections.abc import Hashable
from typing import Any, TypeAlias

from msgspec import Struct
from msgspec.structs import astuple

from apps.kernel.limits.gates import Gate
from apps.kernel.limits.meter import Meter
from apps.kernel.limits.meterings import Meterings
from apps.kernel.limits.quotas_and_budgets import Counter
from apps.kernel.limits.rates import Window
from apps.kernel.limits.recent_use import RecentUse, as_held
from apps.kernel.model.admission import Admission, Lines
from apps.kernel.model.catalog import Catalog
from apps.kernel.model.limits import Selectors
from apps.kernel.model.requests import Run

Need: TypeAlias = tuple[Meter, int]
_MOST_BORROWED = 1 / 8


class Asker(Struct, frozen=True, gc=False):
    """What decides, along with its resources, which meters an admission needs."""

    whose: Selectors
    is_critical: bool
    is_retry: bool
    runs: tuple[Run, ...] = ()
    outlasts_ms: int = 0
    awaits_reviewer: bool = False

    def kind(self, catalog: Catalog) -> Hashable:
        """Equal for askers whose work meets the same limits, if each in a counter of its own."""
        return catalog.kind_of(self.whose), astuple(self)[1:]

    @classmethod
    def of(cls, admission: Admission, catalog: Catalog) -> "Asker":
        request = admission.request
        whose = catalog.whose(admission.tenant, admission.user, request)
        return cls(
            whose,
            admission.priority == "CRITICAL",
            request.retry_of is not None,
            request.runs,
            admission.outlasts_ms,
            admission.awaits_reviewer,
        )


class Hold:
    __slots__ = (
        "binding",
        "counters",
        "gates",
        "guards",
        "is_presuming",
        "lines",
        "meterings",
        "meters",
        "needs",
        "observed",
        "recent",
        "windows",
    )

    def __init__(self, lines: Lines, meterings: Meterings, meters: list[Meter]) -> None:
        self.lines = held = lines
        self.meterings = meterings
        self.meters = meters
        """The asker's own, one for each metering."""
        self.gates = meterings.gates
        self.recent = meterings.recent
        self.guards: tuple[RecentUse, ...] = ()
        """Those of `recent` that let few such run at a time."""
        self.is_presuming = False
        for line in lines:
            if line.presumed:
                self.is_presuming, held = True, tuple(map(as_held, lines))
                break
        needs: list[Need] = []
        self.counters: list[tuple[Counter, int]] = []
        self.windows: list[tuple[Window, int]] = []
        meter: Any
        for meter, (read, binds, kind) in zip(meters, meterings.rules, strict=True):
            amount = read(lines if kind is RecentUse else held)
            if amount or binds is True or (binds and binds(lines)):
                needs.append(need := (meter, amount))
                if kind is None:
                    continue
                if kind is Counter:
                    self.counters.append(need)
                elif kind is Window:
                    self.windows.append(need)
                else:
                    self.guards += (meter,)
        self.needs = self.binding = needs
        self.observed: list[Need] = []
        if not meterings.is_enforced:
            self.binding = [need for need in needs if need[0].limit.enforced]
            self.observed = [need for need in needs if not need[0].limit.enforced]

    @property
    def timed_by(self) -> Gate | None:
        """The one resource that it asked for, whose slowness its duration therefore shows."""
        asked = [line.resource for line in self.lines if line.asked]
        return next((gate for gate in self.gates if [gate.limit.id] == asked), None)

    def presuming(self) -> "Hold":
        """To be granted: with what such work has lately used and its estimate leaves out."""
        for recent in self.recent.values():
            if recent.means or (recent in self.guards and recent.borrows):
                break
        else:
            return self
        hold = self._presuming(1)
        if any(each.borrows for each in self.guards):  # Another tenant's word must not fill a limit.
            own = dict(self._presuming(0).needs)
            more = ((meter, amount - own.get(meter, 0)) for meter, amount in (*hold.counters, *hold.windows))
            hold = self._presuming(
                min([1, *(_MOST_BORROWED * each.ceiling / amount for each, amount in more if amount > 0)])
            )
        return hold

    def _presuming(self, borrowed: float) -> "Hold":
        lines = (
            recent.presuming(each, borrowed * (recent in self.guards))
            if (recent := self.recent.get(each.resource))
            else each
            for each in self.lines
        )
        return Hold(tuple(lines), self.meterings, self.meters)

    def amount_of(self, meter: Meter) -> int | None:
        for needed, amount in self.needs:
            if needed is meter:
                return amount
        return None

    def amounts(self, lines: Lines) -> list[Need]:
        """What other figures, such as the real usage, come to on each of its counters and rates."""
        meters = self.meters
        return [(meters[index], read(lines)) for index, read in self.meterings.remembering]
