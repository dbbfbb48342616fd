"""The partitions of history, each for a span of whole UTC days, so that dropping one returns its space.

    admission_admission    admission_unsettled      open or to be reconciled: small, and often rewritten
                           admission_settled_…      by the time in the id
    admission_record       admission_steps_…        by time
                           admission_lines_…        by time
                           admission_held
    admission_checks       admission_checks_loose
                           admission_packs_…        by time

A row that no span takes goes to its series' `…_strays`, so a missing partition fails no call. It is read
like any other, and expires row by row. Spans are few and long, since a new idempotency key is looked for
in each. Such keys have a unique index among the unsettled and a hash index, a third the size, among the rest.
"""

import logging
import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import NamedTuple

from django.db import IntegrityError, OperationalError, connection, transaction

from apps.admission.storage.head_lock import LOCK_HEAD
from apps.admission.storage.ids import first_id_at
from apps.kernel.model.periods import to_datetime, to_ms
from apps.kernel.model.values import DAY_MS

logger = logging.getLogger(__name__)

_MOST_SURVIVORS = 1000
"""Rows that may be moved while calls wait."""
_ATTEMPTS = 10
_PARTITIONS = """
SELECT relname FROM pg_inherits JOIN pg_class ON oid = inhrelid
WHERE inhparent = to_regclass(%s) AND relname ~ '_[0-9]{8}_[0-9]{8}$' ORDER BY 1
"""


class Span(NamedTuple):
    start: int
    end: int


class Series(NamedTuple):
    name: str
    root: str
    column: str
    unique: str | None
    """A table cannot keep a column unique across partitions that it does not divide, so each does."""

    def spans(self) -> list[Span]:
        with connection.cursor() as cursor:
            cursor.execute(_PARTITIONS, [self.name])
            return [Span(*map(_day_named, name.split("_")[-2:])) for (name,) in cursor]

    def table(self, span: Span) -> str:
        return "_".join([self.name, *(f"{to_datetime(each):%Y%m%d}" for each in span)])

    def bound(self, at: int) -> str:
        return f"'{first_id_at(at) if self.column == 'id' else to_datetime(at).isoformat()}'"


SETTLED = Series("admission_settled", "admission_admission", "id", None)
STEPS = Series("admission_steps", "admission_record", "at", "number")
PACKS = Series("admission_packs", "admission_checks", "at", "first_number")
LINES = Series("admission_lines", "admission_record", "at", "number")
DETAIL = (SETTLED, STEPS, PACKS)
ALL = (*DETAIL, LINES)


def cover(series: Series, first: int, last: int, days: int) -> None:
    """Add spans of so many days, until each day between those times has one, or has strays."""
    spans, start = series.spans(), first - first % DAY_MS
    while start <= last:
        if covering := next((each for each in spans if each.start <= start < each.end), None):
            start = covering.end
            continue
        end = min([start + days * DAY_MS, *(each.start for each in spans if each.start > start)])
        if _has_strays(series, Span(start, end)):
            start += DAY_MS
        else:
            _between_turns(series, Span(start, end), create)
            start = end


def create(series: Series, span: Span) -> None:
    table, (start, end) = series.table(span), map(series.bound, span)
    key = f"(PRIMARY KEY ({series.unique}))" if series.unique else ""
    with connection.cursor() as cursor:
        cursor.execute(
            f"CREATE TABLE {table} PARTITION OF {series.name} {key} FOR VALUES FROM ({start}) TO ({end})"
        )


def drop_before(series: Series, cutoff: int) -> None:
    """Those that expiry has emptied, or nearly. What is left of them joins the strays."""
    for span in series.spans():
        if span.end <= cutoff:
            with connection.cursor() as cursor:
                if not connection.in_atomic_block:  # It spares the steps below the reading of dead rows.
                    cursor.execute(f"VACUUM (ANALYZE) {series.table(span)}")
                cursor.execute(f"SELECT FROM {series.table(span)} OFFSET {_MOST_SURVIVORS} LIMIT 1")
                if not cursor.rowcount:
                    _between_turns(series, span, _drop)


def replace(series: Series, spans: Iterable[Span]) -> None:
    """In a restore, whatever they hold."""
    with connection.cursor() as cursor:
        for span in series.spans():
            cursor.execute(f"DROP TABLE {series.table(span)}")
    for span in spans:
        create(series, span)


def analyse(fewer_rows_than: float = math.inf) -> None:
    """Autovacuum gathers statistics only for partitions, and joins are planned on those of the whole."""
    with connection.cursor() as cursor:
        cursor.execute("SELECT reltuples FROM pg_class WHERE oid = 'admission_record'::regclass")
        if cursor.fetchone()[0] < fewer_rows_than:
            cursor.execute("ANALYZE admission_admission, admission_record")


def _drop(series: Series, span: Span) -> None:
    table = series.table(span)
    with connection.cursor() as cursor:
        cursor.execute(
            f"ALTER TABLE {series.name} DETACH PARTITION {table}; SET LOCAL enable_seqscan = off;"
            f" INSERT INTO {series.name} SELECT * FROM {table} ORDER BY {series.unique or series.column};"
            f" DROP TABLE {table}"
        )


def _has_strays(series: Series, span: Span) -> bool:
    start, end = map(series.bound, span)
    with connection.cursor() as cursor:
        within = f"{series.column} >= {start} AND {series.column} < {end}"
        cursor.execute(f"SELECT FROM {series.name}_strays WHERE {within} LIMIT 1")
        return bool(cursor.rowcount)


def _between_turns(series: Series, span: Span, change: Callable[[Series, Span], None]) -> None:
    """Calls queue behind a wait for these locks, so it is short. What a backup prevents is done next time."""
    with connection.cursor() as cursor:
        for _attempt in range(_ATTEMPTS):
            try:
                with _locked(series):
                    if (span in series.spans()) == (change is _drop):  # Another worker may have been first.
                        change(series, span)
                return
            except IntegrityError:  # A stray has come meanwhile.
                return
            except OperationalError as error:
                failure = error
                cursor.execute("SELECT pg_sleep(0.5)")
    logger.warning("The partition %s must wait: %s", series.table(span), failure)


@contextmanager
def _locked(series: Series) -> Iterator[None]:
    """The head first: that is where a turn knows how to wait."""
    with transaction.atomic(), connection.cursor() as cursor:
        cursor.execute(f"SET LOCAL lock_timeout = '100ms'; {LOCK_HEAD}")
        cursor.execute(f"LOCK ONLY {series.root}, ONLY {series.name}")
        yield


def _day_named(text: str) -> int:
    return to_ms(datetime.strptime(text, "%Y%m%d").replace(tzinfo=UTC))
