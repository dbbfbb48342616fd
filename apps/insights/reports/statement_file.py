"""A statement as a spreadsheet for its tenant: each invoice and credit on a row of its own."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from decimal import Decimal
from typing import Any
from zoneinfo import ZoneInfo

from apps.insights.reports import exports, ledger_lines
from apps.insights.reports.statements import BOOKED, Statement
from apps.insights.reports.usage import Line
from apps.insights.rollups import keeper
from apps.kernel.model.units import with_passed
from apps.kernel.model.values import LABEL_PREFIX

_READ_AT_ONCE = 1000


def rows(statement: Statement) -> Iterator[list[str | int | Decimal | None]]:
    """The costs add up to the statement's total. Bookings that the ledger no longer holds stay summed."""
    report = statement.report
    with keeper.snapshot():
        units = exports.units_of(report)
    whose = [report.filters["tenant"], str(statement.first_day), str(statement.last_day)]
    yield ["tenant", "from", "through", *exports.headings(report, units), "date", "reason"]
    listed: defaultdict[tuple[Any, ...], Counter[Any]] = defaultdict(Counter)
    for booking, line in _bookings(statement):
        listed[line.values, line.currency].update(_sums(line))
        day = booking.charged_at.astimezone(ZoneInfo(report.zone)).date()
        yield [*whose, *exports.cells(report, line, units), str(day), booking.note]
    for line in report.export():
        rest = _sums(line)
        rest.subtract(listed[line.values, line.currency])
        if any(rest.values()):
            requests, money, estimated = map(rest.pop, range(3))
            line = Line(line.values, line.currency, requests, money, estimated, dict(rest))
            yield [*whose, *exports.cells(report, line, units), None, None]


def _sums(line: Line) -> Counter[Any]:
    """The first three by their places, which no unit's name can be."""
    sums: Counter[Any] = Counter(line.amounts)
    sums.update(dict(enumerate((line.requests, line.money, line.estimated))))
    return sums


def _bookings(statement: Statement) -> Iterator[tuple[ledger_lines.LedgerLine, Line]]:
    labels = [each.removeprefix(LABEL_PREFIX) for each in statement.report.group_by[:-2]]
    for source in BOOKED:
        before = None
        while found := statement.booked(source, before=before, most=_READ_AT_ONCE):
            for booking in found:
                for each in booking.charges:
                    values = (*(booking.labels.get(name, "") for name in labels), source, each.resource)
                    sums = each.quantity, each.money, each.money * booking.estimated
                    yield booking, Line(values, each.currency, *sums, with_passed(each.amounts))
            before = found[-1].number
