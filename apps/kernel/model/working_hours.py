"""When a resource, usually people, is at work."""

from collections.abc import Iterator
from datetime import date, timedelta
from functools import lru_cache
from typing import get_args

from apps.kernel.model.periods import local_date, local_time
from apps.kernel.model.schema import Weekday, WorkingHours
from apps.kernel.model.values import DAY_MS

_HORIZON_DAYS = 1500


class Calendar:
    def __init__(self, hours: WorkingHours, zone: str) -> None:
        self._zone = zone
        self._weekdays = {get_args(Weekday).index(day) for day in hours.days}
        self._days_off = set(hours.days_off)
        start, end = _minutes(hours.start), _minutes(hours.end)
        self._is_overnight = end <= start
        self._minutes = (start, end + 24 * 60 * self._is_overnight)

    def shift(self, at: int) -> tuple[int, int]:
        """What is left of the shift under way at `at`, or else the next one."""
        beyond = at + _HORIZON_DAYS * DAY_MS
        return next(self._shifts(at), (beyond, beyond + 1))

    def after(self, at: int, working_ms: int) -> int:
        """When that much working time will have passed."""
        for start, end in self._shifts(at):
            if working_ms < end - start:
                return start + working_ms
            working_ms -= end - start
        return at + _HORIZON_DAYS * DAY_MS

    def between(self, first: int, last: int) -> int:
        """The working time between two instants."""
        worked = 0
        for start, end in self._shifts(first):
            if start >= last:
                break
            worked += min(end, last) - start
        return worked

    def _shifts(self, at: int) -> Iterator[tuple[int, int]]:
        day = local_date(self._zone, at) - timedelta(days=self._is_overnight)
        for _ in range(_HORIZON_DAYS):
            if day.weekday() in self._weekdays and day not in self._days_off:
                start, end = _shift_on(self._zone, day, self._minutes)
                if end > at:
                    yield max(start, at), end
            day += timedelta(days=1)


@lru_cache(maxsize=4096)
def _shift_on(zone: str, day: date, minutes: tuple[int, int]) -> tuple[int, int]:
    return local_time(zone, day, minutes[0]), local_time(zone, day, minutes[1])


def _minutes(clock_time: str) -> int:
    return int(clock_time[:2]) * 60 + int(clock_time[3:])
