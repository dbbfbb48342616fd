"""Reading a trace: a CSV file with a row for each request, in order of time. One row is held at a time."""

import csv
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from decimal import Decimal, InvalidOperation
from math import ceil, isfinite
from pathlib import Path

from django.utils.translation import gettext as _

from apps.kernel.model.problems import Problem, invalid
from apps.kernel.model.units import PARTS, check_parts
from apps.kernel.model.values import DAY_MS, MAX_COUNT
from apps.kernel.simulation.workload import Columns, Row

_UNITS_MS = ((10**17, 1e-6), (10**14, 1e-3), (10**11, 1))
"""From each size, a time since 1970 is in nanoseconds, microseconds or milliseconds."""
_LONGEST_MS = 366 * DAY_MS
_SHEET_DAYS = range(25_569, 73_051)
"""1970 to 2100, as a spreadsheet numbers dates. Read as seconds, such rows are under a millisecond apart."""


def rows_in_file(path: Path, columns: Columns, field: str) -> Iterator[Row]:
    try:
        with path.open(encoding="utf-8-sig", newline="") as lines:
            yield from rows(lines, columns, field, path.name)
    except OSError as error:
        detail = _("Cannot read %(name)s: %(why)s.") % {"name": path, "why": error.strerror}
        raise invalid(field, detail) from None


def rows(lines: Iterable[str], columns: Columns, field: str, name: str) -> Iterator[Row]:
    """A problem is of `field`, and says on which line of the file `name` it is."""
    reader = csv.reader(lines, strict=True, skipinitialspace=True)
    filled = (cells for cells in reader if any(map(str.strip, cells)))
    first = latest = None
    count = 0
    try:
        header = [each.strip() for each in next(filled, [])]
        at = _index(header, columns.at)
        amounts = {unit: _index(header, column) for unit, column in columns.amounts.items()}
        lasts = _index(header, columns.lasts_ms) if columns.lasts_ms else None
        has_parts = not PARTS.keys().isdisjoint(amounts)
        for cells in filled:
            if len(cells) < len(header) or any(cells[len(header) :]):
                counts = {"cells": len(cells), "columns": len(header)}
                raise ValueError(
                    _("It needs a cell in each of %(columns)s columns, and has %(cells)s.") % counts
                )
            moment = _moment_ms(cells[at].strip(), columns.at)
            if latest is not None and moment < latest:
                raise ValueError(_("It is earlier than the row before it. Sort the file by time."))
            first, latest = moment if first is None else first, moment
            if moment - first > _LONGEST_MS:
                raise ValueError(_("It is more than a year after the first row."))
            row = Row(
                reader.line_num,
                round(moment - first),
                {unit: _count(cells[index], header[index]) for unit, index in amounts.items()},
                None if lasts is None else min(_count(cells[lasts], header[lasts]), _LONGEST_MS),
            )
            if has_parts:
                _check_parts(row)
            count += 1
            yield row
    except UnicodeDecodeError:
        raise invalid(field, _("%s is not UTF-8 text. Save it as CSV UTF-8.") % name) from None
    except (ValueError, csv.Error) as error:
        raise _at_line(field, name, max(1, reader.line_num), str(error)) from None
    if first is None:
        raise invalid(field, _("%s has no rows.") % name)
    if latest and int(first // 1000) in _SHEET_DAYS and 0 < latest - first < count - 1:
        detail = _("The times in %s look like a spreadsheet's days. Format them as 2027-03-01 08:00:00.250.")
        raise invalid(field, detail % name)


def _at_line(field: str, name: str, line: int, detail: str) -> Problem:
    return invalid(
        field, _("%(name)s, line %(line)s: %(detail)s") % {"name": name, "line": line, "detail": detail}
    )


def _check_parts(row: Row) -> None:
    try:
        check_parts("", row, row.amounts)
    except Problem as problem:
        raise ValueError(f"{problem.field}: {problem.detail}") from None


def _index(header: list[str], column: str) -> int:
    if header.count(column) != 1:
        names = {"column": column, "found": ", ".join(map(repr, header[:20]))[:500]}
        raise ValueError(_("It needs one column '%(column)s', between commas. It has: %(found)s.") % names)
    return header.index(column)


def _moment_ms(text: str, column: str) -> float:
    """A time with no zone is in UTC. A number is seconds, unless it is too large for that."""
    try:
        if ":" in text:
            moment = datetime.fromisoformat(text)
            return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp() * 1000
        if isfinite(number := float(text)):
            return number * next((ms for least, ms in _UNITS_MS if number >= least), 1000)
    except ValueError:
        pass
    detail = _("%(column)s is '%(text)s', not a time such as 2027-03-01 08:00:00.250 or a number of seconds.")
    raise ValueError(detail % {"column": column, "text": text[:50]})


def _count(text: str, column: str) -> int:
    """A fraction is rounded up."""
    try:
        if 0 <= (number := Decimal(text)) <= MAX_COUNT:
            return ceil(number) if number >= 1 else int(number > 0)
    except InvalidOperation:
        pass
    names = {"column": column, "text": text[:50], "most": MAX_COUNT}
    raise ValueError(_("%(column)s is '%(text)s', not a number from 0 to %(most)s.") % names)
