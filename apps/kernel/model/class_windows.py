"""When work of a priority or a class may start.

The platform may have windows, and so may each resource. Work must be inside one of the platform's that name
it, if any does, and likewise at each resource that it uses.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from apps.kernel.model.admission import Admission
from apps.kernel.model.schema import ClassWindow, Configuration
from apps.kernel.model.values import NEVER
from apps.kernel.model.working_hours import Calendar

_MOST_TRIES = 100
"""Windows that have not met after this many openings are taken never to."""


class Opening(NamedTuple):
    starts_at: int
    ends_at: int
    """When the first of its windows closes. Another may follow at once."""
    limit: str | None = None
    """The resource whose window is waited for. None for the platform's."""


class OpeningHours:
    """Of one piece of work: the windows that name it, by whose they are."""

    def __init__(self, calendars: dict[str | None, list[Calendar]]) -> None:
        self._calendars = calendars

    def opening(self, at: int) -> Opening:
        """What is left of the one under way at `at`, or else the next. It starts NEVER if there is none."""
        limit = None
        for _ in range(_MOST_TRIES):
            shifts = {name: min(each.shift(at) for each in own) for name, own in self._calendars.items()}
            latest = max(shifts, key=shifts.__getitem__)
            if shifts[latest][0] == at:
                return Opening(at, min(end for _, end in shifts.values()), limit)
            at, limit = shifts[latest][0], latest
        return Opening(NEVER, NEVER, limit)

    def closed_between(self, first: int, last: int) -> Iterator[tuple[int, int]]:
        while first < last:
            starts_at, ends_at, _ = self.opening(first)
            if starts_at > first:
                yield first, starts_at
            first = ends_at


class ClassWindows:
    def __init__(self, configuration: Configuration) -> None:
        zone = configuration.time_zone
        self._platform = _compiled(configuration.windows or (), zone)
        self._by_resource = {
            each.id: _compiled(each.windows, each.time_zone or zone)
            for each in configuration.resources
            if each.windows and each.enforcement == "ENFORCE"
        }

    def __bool__(self) -> bool:
        return bool(self._platform or self._by_resource)

    def hours_of(self, admission: Admission, resources: Iterable[str]) -> OpeningHours | None:
        """None if it may start at any time. So may a child, whose parent would be wasted without it."""
        windows: dict[str | None, list[tuple[ClassWindow, Calendar]]] = {None: self._platform}
        windows |= {f"RESOURCE/{each}": self._by_resource.get(each, []) for each in resources}
        calendars = {
            name: naming
            for name, own in windows.items()
            if (naming := [calendar for window, calendar in own if _names(window, admission)])
        }
        return OpeningHours(calendars) if calendars and not admission.ancestors else None


def _compiled(windows: Iterable[ClassWindow], zone: str) -> list[tuple[ClassWindow, Calendar]]:
    return [(each, Calendar(each, zone)) for each in windows]


def _names(window: ClassWindow, admission: Admission) -> bool:
    if window.work_class:
        return window.work_class == admission.work_class
    return window.priority == admission.priority
