"""A usage report as the rows of a spreadsheet."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from decimal import Decimal
from zoneinfo import ZoneInfo

from apps.insights.reports.usage import PERIODS, Line, Report
from apps.insights.rollups import keeper
from apps.kernel.model.money import to_decimal
from apps.kernel.model.periods import to_datetime
from apps.kernel.model.units import CACHED, INPUT, OUTPUT

Cell = str | int | Decimal | None

_COLUMNS = ("currency", "cost", "estimatedCost", "requests")
_ALWAYS = (INPUT, OUTPUT, CACHED)


def rows(report: Report) -> Iterator[Sequence[Cell]]:
    with keeper.snapshot():
        units = units_of(report)
    yield headings(report, units)
    for line in report.export():
        yield cells(report, line, units)


def units_of(report: Report) -> list[str]:
    return list(dict.fromkeys([*_ALWAYS, *report.units()]))


def headings(report: Report, units: list[str]) -> list[str]:
    fixed = [*report.group_by, *_COLUMNS]
    return [*fixed, *(f"amounts.{unit}" if unit in fixed else unit for unit in units)]


def cells(report: Report, line: Line, units: list[str]) -> list[Cell]:
    return [
        *(each.isoformat() if isinstance(each, datetime) else each for each in keys(report, line).values()),
        line.currency,
        Decimal(to_decimal(line.money)),
        Decimal(to_decimal(line.estimated)),
        line.requests,
        *(line.amounts.get(unit, 0) for unit in units),
    ]


def keys(report: Report, line: Line) -> dict[str, datetime | str | None]:
    """Times are in the report's zone."""
    return {
        name: to_datetime(value).astimezone(ZoneInfo(report.zone)) if name in PERIODS else value or None
        for name, value in zip(report.group_by, line.values, strict=True)
    }
