"""Everything that one admission takes, all or nothing."""

from collections.abc import Hashable, Sequence
from typing import TypeAlias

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
Needs: TypeAlias = Sequence[Need]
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


class Hold(Struct, eq=False):
    lines: Lines
    meterings: Meterings
    meters: tuple[Meter, ...]
    """The asker's own, one for each metering."""
    amounts: tuple[int, ...]
    """On each of those."""
    needs: Needs
    binding: Needs
    observed: Needs
    checked: Needs
    """Those of which a decision's record says how they stood."""
    counters: tuple[tuple[Counter, int], ...]
    windows: tuple[tuple[Window, int], ...]
    gates: list[Gate]
    recent: dict[str, RecentUse]
    guards: tuple[RecentUse, ...]
    """Those of `recent` that let few such run at a time."""
    is_presuming: bool
    _expected: tuple[object, dict[Meter, int]] | None = None

    @property
    def timed_by(self) -> Gate | None:
        """The one resource that it asked for, whose slowness its duration therefore shows."""
        asked = [line.resource for line in self.lines if line.asked]
        return next((gate for gate in self.gates if [gate.limit.id] == asked), None)

    def presuming(self, priority: str) -> "Hold":
        """To be granted: with what such work has lately used beyond its estimate."""
        for recent in self.recent.values():
            if recent.means or recent.accuracy.sums or (recent in self.guards and recent.borrows):
                break
        else:
            return self
        hold = self._presuming(priority, 1)
        if any(each.borrows for each in self.guards):  # Another tenant's word must not fill a limit.
            own = dict(self._presuming(priority, 0).needs)
            more = ((meter, amount - own.get(meter, 0)) for meter, amount in (*hold.counters, *hold.windows))
            hold = self._presuming(
                priority,
                min([1, *(_MOST_BORROWED * each.ceiling / amount for each, amount in more if amount > 0)]),
            )
        return hold

    def _presuming(self, priority: str, borrowed: float) -> "Hold":
        lines = tuple(
            recent.presuming(each, priority, borrowed * (recent in self.guards))
            if (recent := self.recent.get(each.resource))
            else each
            for each in self.lines
        )
        return self if lines == self.lines else hold_of(lines, self.meterings, self.meters)

    def is_misstated(self, meter: Meter) -> bool:
        """Whether reports of such work may show that it takes another amount of the meter than it states."""
        return bool(meter.limit.unit) and any(
            each.means or each.accuracy.sums for each in self.recent.values()
        )

    def expected_use(self, meter: Meter, priority: str) -> int:
        """What it will really take of the meter, going by the reports of such work."""
        if not self.is_misstated(meter):
            return self.amount_of(meter) or 0
        known = priority, [each.version for each in self.recent.values()]
        if self._expected is None or self._expected[0] != known:
            lines = (
                recent.expecting(each, priority) if (recent := self.recent.get(each.resource)) else each
                for each in self.lines
            )
            self._expected = known, dict(zip(self.meters, self.meterings.read(tuple(lines)), strict=True))
        return max(0, self._expected[1].get(meter, 0))

    def checks(self, now: int) -> list[tuple[str, int, int, int]]:
        """Each has the fields of a record's `Check`."""
        checks = []
        for meter, amount in self.checked:
            checks.append((meter.limit.name, amount, meter.ceiling, meter.used(now)))
        return checks

    def amount_of(self, meter: Meter) -> int | None:
        for needed, amount in self.needs:
            if needed is meter:
                return amount
        return None


def hold_of(lines: Lines, meterings: Meterings, meters: tuple[Meter, ...]) -> Hold:
    amounts, is_presuming = meterings.read(lines), False
    for line in lines:
        if line.presumed:
            amounts, is_presuming = _as_presumed(lines, meterings, meters, amounts), True
            break
    layout, every = meterings.layout(amounts, lines), tuple(zip(meters, amounts))  # noqa: B905
    needs = layout.needs(every)
    return Hold(
        lines,
        meterings,
        meters,
        amounts,
        needs,
        needs if layout.is_enforced else layout.binding(every),
        () if layout.is_enforced else layout.observed(every),
        layout.checked(every),
        layout.counters(every),
        layout.windows(every),
        meterings.gates,
        meterings.recent,
        layout.guards,
        is_presuming,
    )


def _as_presumed(
    lines: Lines, meterings: Meterings, meters: tuple[Meter, ...], estimated: tuple[int, ...]
) -> tuple[int, ...]:
    """Work that is held at a guess still has no estimate."""
    each = zip(meters, estimated, meterings.read(tuple(map(as_held, lines))), strict=True)
    return tuple(stated if type(meter) is RecentUse else held for meter, stated, held in each)
