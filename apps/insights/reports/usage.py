"""Cost and usage over any period, in any grouping. Currencies are never added together.

Roll-ups answer for whole quarters of an hour. The ledger itself answers for the rest, and for executions,
which are too many to roll up; so beyond its retention there are no executions, and no finer ends.
"""

import pickle
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple, TypeAlias, get_args

from django.db import connection
from django.utils.translation import gettext as _

from apps.admission.ledger import charges, retention
from apps.admission.models import Record
from apps.insights.models import Spend
from apps.insights.reports import ledger_lines, queries
from apps.insights.reports.spans import Span
from apps.insights.rollups import adding, keeper, spend
from apps.insights.rollups.grains import DAY, LEDGER, QUARTER_HOUR, cover
from apps.kernel.model.periods import to_ms
from apps.kernel.model.problems import invalid
from apps.kernel.model.schema import Period
from apps.kernel.model.units import Amounts, own, with_passed
from apps.kernel.model.values import is_label
from apps.tenancy.actor import Actor

Selector: TypeAlias = Literal[
    "tenant", "user", "agent", "capability", "resource", "workflow", "execution", "source"
]
Dimension: TypeAlias = str
"""A selector, a label such as `label.project`, or one of `PERIODS`."""
PERIODS: dict[str, Period] = {"hour": "HOUR", "day": "DAY", "month": "MONTH"}

_EXPORTED_AT_ONCE = 2000
_ROLLED_THROUGH = "(SELECT record_number FROM insights_progress)"


class Line(NamedTuple):
    """`values` follow `group_by`: text, empty where none was named, or the start of an hour, day or month."""

    values: tuple[Any, ...]
    currency: str
    requests: int
    money: int
    estimated: int
    amounts: Amounts


class Page(NamedTuple):
    lines: list[Line]
    next: str | None


@dataclass(frozen=True)
class Report:
    """Make it with `prepare`, and ask it inside `keeper.snapshot` for answers that agree with each other."""

    actor: Actor
    span: Span
    zone: str
    ledger_start: int
    group_by: tuple[Dimension, ...] = ()
    filters: Mapping[str, str] = field(default_factory=dict)

    def by(self, *dimensions: Dimension) -> "Report":
        return replace(self, group_by=dimensions)

    def totals(self) -> list[Line]:
        """One line a currency."""
        return self.by().lines()

    def units(self) -> list[str]:
        """Those that its lines may have."""
        by_resource = self.by("resource") if self._is_by_resource else self.by()
        return sorted({unit for line in by_resource.lines() for unit in line.amounts})

    def lines(self, most: int | None = None) -> list[Line]:
        """In order of time, then currency, then the costliest first. Not for a grouping by execution."""
        return self._fetch(self._sources(), f"LIMIT {most or 'ALL'}")

    def page(self, cursor: str | None, most: int) -> Page:
        if "execution" in self.group_by and "execution" not in self.filters:
            return self._page_of_executions(cursor, most)
        if cursor and not (cursor.isascii() and cursor.isdigit() and len(cursor) < 10):
            raise invalid("cursor", _("This is not a page of this report."))
        skipped = int(cursor or 0)
        lines = self._fetch(self._sources(), f"OFFSET {skipped} LIMIT {most + 1:d}")
        return Page(lines[:most], str(skipped + most) if lines[most:] else None)

    def _page_of_executions(self, cursor: str | None, most: int) -> Page:
        """In order of their ids, after the work that has none. An execution's lines stay together."""
        recent = Span(max(self.span.start, self.ledger_start), self.span.end)
        ids = ledger_lines.executions(self.actor, recent, self.filters, after=cursor or "", most=most + 1)
        sources = [self._from_ledger(recent, 1, ids[:most])]
        if not cursor:
            old = Span(self.span.start, min(self.span.end, self.ledger_start))
            sources += [*self._from_roll_ups(old, {}), *self._from_roll_ups(recent, {"has_execution": False})]
        return Page(self._fetch(sources), ids[most - 1] if ids[most:] else None)

    def _sources(self) -> list[str]:
        if self.filters.get("execution"):
            return [self._from_ledger(self.span, 1, [self.filters["execution"]])]
        return self._from_roll_ups(self.span, {})

    def _from_roll_ups(self, span: Span, more: Mapping[str, object]) -> list[str]:
        pieces = [
            (place, piece)
            for place, (_start, part) in enumerate(self._parts, 1)
            for piece in cover(max(part.start, span.start), min(part.end, span.end), (LEDGER, *Spend.grains))
        ]
        filters = {**self.filters, **more}
        needed = set(map(queries.key_of, (*filters, *self._selectors))) - {"execution"}
        if self.actor.tenants() is not None:
            needed.add("tenant")
        table = next(each for each in spend.SPEND_TABLES if needed <= set(each.keys))
        rolled = [(place, piece) for place, piece in pieces if piece.grain is not LEDGER]
        rows = queries.rows_in(self.actor, table, rolled, queries.matching(filters))
        return [
            f"SELECT part, sign, {self._columns} FROM {rows} rolled, (SELECT '' AS execution) none",
            *(
                self._from_ledger(Span(piece.start, piece.end), piece.sign, None, more)
                for _place, piece in pieces
                if piece.grain is LEDGER
            ),
        ]

    def _from_ledger(
        self, span: Span, sign: int, executions: list[str] | None, more: Mapping[str, object] = {}
    ) -> str:
        records = queries.visible(self.actor, Record)
        where = f"r.number + 0 <= {_ROLLED_THROUGH} AND {ledger_lines.narrowing(span, self.filters)}"
        selects = []
        for tiers, alias in spend.tiers_since(span.start).items():
            among, execution = "", "''"
            if executions is not None:
                execution = f"{alias}.execution_id"
                among = f" AND {execution} = ANY({queries.literal(executions)}::text[])"
            selects.append(spend.lines(records, tiers, where + among, execution=execution))
        lines = " UNION ALL ".join(selects)
        starts = ", ".join(queries.time(QUARTER_HOUR.floor(start)) for start, _part in self._parts)
        return (
            f"SELECT width_bucket(starts_at, ARRAY[{starts}]::timestamptz[]) AS part, {sign:d} AS sign,"
            f" {self._columns} FROM ({lines}) lines WHERE {queries.matching({**self.filters, **more})}"
        )

    def _query(self, sources: list[str], limit: str = "") -> str:
        requests = "quantity" if self._is_by_resource else "requests"
        sums = [f"sum(sign * {name})" for name in (requests, *Spend.sums[2:])]
        amounts = adding.summed_by_name("amounts", "sign")
        keys = ", ".join(map(queries.column, ["part", *self._selectors, "currency"]))
        first = "execution, " if "execution" in self.group_by else ""
        return (
            f"SELECT {keys}, {', '.join(sums)}, ({amounts})::text"
            f" FROM ({' UNION ALL '.join(sources)}) spend GROUP BY {keys}"
            f" HAVING {' OR '.join(f'{each} <> 0' for each in sums)} OR {amounts} IS NOT NULL"
            f" ORDER BY {first}part, currency, sum(sign * money) DESC, {sums[0]} DESC, {keys} {limit}"
        )

    def _fetch(self, sources: list[str], limit: str = "") -> list[Line]:
        return [self._line(row) for row in queries.fetch(self._query(sources, limit))]

    def _line(self, row: tuple[Any, ...]) -> Line:
        named = iter(row[1:])
        values = tuple(
            self._parts[row[0] - 1][0] if each in PERIODS else next(named) for each in self.group_by
        )
        currency, requests, money, estimated, *in_columns, others = named
        amounts = {unit: int(each) for unit, each in zip(Spend.units, in_columns, strict=True) if each}
        if others:
            amounts = (with_passed if self._is_by_resource else own)(amounts | charges.decode_amounts(others))
        return Line(values, currency, int(requests), int(money), int(estimated), amounts)

    @cached_property
    def _is_by_resource(self) -> bool:
        """Then work counts for each resource that it reached, and otherwise once."""
        return "resource" in {*self.group_by, *self.filters}

    @cached_property
    def _selectors(self) -> list[str]:
        return [each for each in self.group_by if each not in PERIODS]

    @cached_property
    def _columns(self) -> str:
        return adding.columns(
            [
                *dict.fromkeys(map(queries.key_of, self._selectors)),
                "currency",
                *Spend.sums,
                *Spend.sums_by_name,
            ]
        )

    @cached_property
    def _parts(self) -> list[tuple[int, Span]]:
        period = next((PERIODS[each] for each in self.group_by if each in PERIODS), None)
        return self.span.parts(period, self.zone) if period else [(self.span.start, self.span)]

    def export(self) -> Iterator[Line]:
        """Every line, in bounded memory. No transaction stays open while the reader takes its time."""
        if "execution" in self.group_by:
            cursor = None
            while True:
                with keeper.snapshot():
                    lines, cursor = self.page(cursor, _EXPORTED_AT_ONCE)
                yield from lines
                if cursor is None:
                    return
        with tempfile.TemporaryFile() as spool:
            batches = 0
            with keeper.snapshot(), connection.chunked_cursor() as rows:
                rows.execute(self._query(self._sources()))
                while batch := rows.fetchmany(_EXPORTED_AT_ONCE):
                    pickle.dump(batch, spool)
                    batches += 1
            spool.seek(0)
            for _batch in range(batches):
                yield from map(self._line, pickle.load(spool))


def is_dimension(name: str) -> bool:
    return name in PERIODS or name in get_args(Selector) or is_label(name)


def prepare(
    actor: Actor, span: Span, zone: str, group_by: tuple[Dimension, ...] = (), **filters: str
) -> Report:
    """A filter's empty value matches the work that named none."""
    for index, each in enumerate(group_by):
        if not is_dimension(each):
            advice = _("Expected any of %s, or a label such as label.project.")
            raise invalid(f"groupBy[{index}]", advice % ", ".join([*get_args(Selector), *PERIODS]))
    if len(set(group_by)) < len(group_by) or sum(each in PERIODS for each in group_by) > 1:
        raise invalid("groupBy", _("Name each grouping once, and at most one of hour, day and month."))
    ledger_start = DAY.ceiling(to_ms(retention.cutoff()))
    span = Span(*(QUARTER_HOUR.floor(at) if at < ledger_start else at for at in span))
    for period in PERIODS.keys() & group_by:
        span.parts(PERIODS[period], zone)  # too many are refused now, before an export has begun
    return Report(actor, span, zone, ledger_start, group_by, filters)
