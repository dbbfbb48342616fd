"""Bringing the roll-ups up to the last record. Celery does it every few seconds, and a read does the rest.

Turns commit their records in order of number, so all up to the head's are there.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from time import monotonic

from django.db import connection, transaction
from django.utils.translation import gettext as _

from apps.admission.ledger import retention, sums
from apps.admission.models import Head
from apps.insights.models import CallerSpend, Flow, Load, Progress
from apps.insights.rollups import adding, charging, events, flow, steps
from apps.insights.rollups.grains import MINUTE
from apps.kernel.model.periods import to_datetime
from apps.kernel.model.problems import Problem
from apps.kernel.model.values import DAY_MS

BATCH_RECORDS = 60_000
"""The more there are in one, the more of a user's calls share the writing of that user's row."""
_READ_AT_ONCE = 4000
_RIPENED_AT_ONCE = 10_000
MINUTES_KEPT_MS = 3 * DAY_MS
GLANCE_SECONDS = 0.2
LONGEST_READ_SECONDS = 20

# The planner would often rather read all of a table than look a few thousand rows up.
_JOINS_BY_INDEX = "SET LOCAL jit = off; SET LOCAL enable_hashjoin = off; SET LOCAL enable_mergejoin = off"
_BY_INDEX = f"{_JOINS_BY_INDEX}; SET LOCAL enable_seqscan = off"
_IN_MEMORY = (
    "SET LOCAL work_mem = '32MB'; SET LOCAL enable_sort = off"  # A batch's groups fit in a hash table.
)


def catch_up(most_seconds: float) -> bool:
    """Whether the roll-ups now hold every record that had been written when it was called."""
    give_up_at = monotonic() + most_seconds
    last = Head.objects.values_list("number", flat=True).get()
    while _add_batch(last, give_up_at) < last:
        if monotonic() > give_up_at:
            return False
    return True


@contextmanager
def reading() -> Iterator[None]:
    """Inside it the roll-ups are complete, and all queries see the same moment."""
    require_complete()
    with snapshot():
        yield


def require_complete() -> None:
    if not catch_up(LONGEST_READ_SECONDS):
        raise Problem(503, "CATCHING_UP", _("Recent work is still being added up. Try again in a moment."))


@contextmanager
def snapshot() -> Iterator[None]:
    with transaction.atomic(), connection.cursor() as cursor:
        cursor.execute(f"SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY; {_JOINS_BY_INDEX}")
        # Before the snapshot is taken: it might need rows of a partition that has been emptied since.
        cursor.execute("LOCK ONLY admission_admission, ONLY admission_record IN ACCESS SHARE MODE")
        yield


@transaction.atomic
def ripen() -> None:
    """A batch at a time, since reads wait for the lock. No answer depends on when it is done."""
    with connection.cursor() as cursor:
        cursor.execute(f"{_BY_INDEX}; {_IN_MEMORY}; SELECT FROM insights_progress FOR UPDATE")
        cursor.execute(adding.ripening(CallerSpend, _RIPENED_AT_ONCE))


def forget_old_minutes() -> None:
    before = to_datetime(sums.database_now() - MINUTES_KEPT_MS - DAY_MS)
    for model in (Flow, Load):
        model.objects.filter(grain=MINUTE.name, starts_at__lt=before).delete()


def forget_old_mentions() -> None:
    """A line is kept by the time of its record, which may be long after that of its charge."""
    with connection.cursor() as cursor:
        cursor.execute(
            "DELETE FROM insights_mention WHERE starts_at < %s AND NOT EXISTS"
            " (SELECT FROM admission_record WHERE number = ANY(numbers) AND admission_id IS NOT NULL)",
            [retention.cutoff()],
        )


@transaction.atomic
def _add_batch(last: int, give_up_at: float) -> int:
    with connection.cursor() as cursor:
        cursor.execute(f"{_BY_INDEX}; {_IN_MEMORY}")
    progress, _is_new = Progress.objects.select_for_update().get_or_create(id=1)
    before = (progress.record_number, progress.event_id)
    if progress.record_number < last:
        through = min(last, progress.record_number + BATCH_RECORDS)
        progress.record_number = _add_records(progress.record_number, through, give_up_at)
    progress.event_id = events.add(progress.event_id)
    if (progress.record_number, progress.event_id) != before:
        progress.save()
    return progress.record_number


def _add_records(after: int, through: int, give_up_at: float) -> int:
    """Gives the number of the last that there was time for."""
    tallies = charging.Tally(), flow.Tally()
    while True:
        first, after = after, min(through, after + _READ_AT_ONCE)
        found, admissions = steps.read(first, after)
        for tally in tallies if found else ():
            tally.count(found, admissions)
        if after == through or monotonic() > give_up_at:
            break
    for tally in tallies:
        tally.store()
    return after
