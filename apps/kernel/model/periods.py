"""Calendar periods in a time zone, and the kernel's clock format: whole milliseconds since 1970."""

from calendar import monthrange
from datetime import UTC, date, datetime, time, timedelta
from functools import lru_cache
from zoneinfo import ZoneInfo

from apps.kernel.model.schema import BudgetPeriod
from apps.kernel.model.values import HOUR_MS, MINUTE_MS, NEVER

MONTHS_IN = {"MONTH": 1, "QUARTER": 3, "YEAR": 12}

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)


def to_ms(moment: datetime) -> int:
    return (moment - _EPOCH) // _MILLISECOND


@lru_cache(maxsize=64)  # The answers of one turn have the same few times.
def to_datetime(at: int) -> datetime:
    return _EPOCH + _MILLISECOND * at


def local_date(zone: str, at: int) -> date:
    return to_datetime(at).astimezone(ZoneInfo(zone)).date()


def local_time(zone: str, day: date, minutes: int = 0) -> int:
    """The instant that many minutes of wall clock after the day's local midnight."""
    return to_ms(datetime.combine(day, time(), ZoneInfo(zone)) + timedelta(minutes=minutes))


@lru_cache(maxsize=4096)
def bounds(period: BudgetPeriod, zone: str, at: int, starts_on_day: int = 1) -> tuple[int, int]:
    """The start and end of the period that holds `at`. Weeks start on Monday, and years in January."""
    if period in ("TOTAL", "PREPAID"):
        return 0, NEVER
    if period in ("MINUTE", "HOUR"):
        length = MINUTE_MS if period == "MINUTE" else HOUR_MS
        offset = to_datetime(at).astimezone(ZoneInfo(zone)).utcoffset() or timedelta()
        start = at - (at + offset // _MILLISECOND) % length
        return start, start + length
    first = local_date(zone, at)
    if period == "DAY":
        following = first + timedelta(days=1)
    elif period == "WEEK":
        first -= timedelta(days=first.weekday())
        following = first + timedelta(days=7)
    else:
        month = 12 * first.year + first.month - 1
        month -= first < day_in(month, starts_on_day)
        month -= month % MONTHS_IN[period]
        first, following = day_in(month, starts_on_day), day_in(month + MONTHS_IN[period], starts_on_day)
    return local_time(zone, first), local_time(zone, following)


def day_in(months_since_year_zero: int, day: int) -> date:
    """That day of the month, or the last of a shorter one."""
    year, month = divmod(months_since_year_zero, 12)
    return date(year, month + 1, min(day, monthrange(year, month + 1)[1]))
