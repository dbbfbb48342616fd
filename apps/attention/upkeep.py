"""Whether history is being looked after: room on the disk, and how far behind roll-ups and retention are.

Each is measured on the data, so it shows a task that fails, or is too slow, as well as one that never runs.
"""

import shutil
from datetime import timedelta
from pathlib import Path
from typing import NamedTuple

from django.conf import settings
from django.db import connection

from apps.admission.ledger import retention

GIB = 2**30
LEAST_BYTES, LITTLE_BYTES = GIB, 5 * GIB
STALLED_AFTER = {"rollups": timedelta(minutes=10), "retention": timedelta(days=2)}

# Each reads the beginning of an index. Admissions' ids are in order of time, and carried sums have none.
_LAGS = """
SELECT now() - (
    SELECT at FROM admission_record
    WHERE number > coalesce((SELECT record_number FROM insights_progress), 0) ORDER BY number LIMIT 1
), %s - least(
    (SELECT min(at) FROM (
        SELECT at FROM admission_record WHERE admission_id IS NOT NULL ORDER BY admission_id LIMIT 100
    ) oldest),
    (SELECT min(at) FROM audit_auditrecord),
    (SELECT at FROM audit_event ORDER BY id LIMIT 1)
), %s - (SELECT at FROM admission_steps ORDER BY number LIMIT 1)
"""


class Lag(NamedTuple):
    task: str
    behind: timedelta

    @property
    def is_stalled(self) -> bool:
        return self.behind > STALLED_AFTER[self.task]


def free_bytes() -> int | None:
    """None if the database is on a server of its own."""
    return free_bytes_for(settings.DATABASE_FOLDER) if settings.DATABASE_FOLDER else None


def free_bytes_for(folder: Path) -> int:
    return shutil.disk_usage(next(each for each in (folder, *folder.parents) if each.exists())).free


def lags() -> list[Lag]:
    """The age of the oldest record that is not added up, and how long the oldest row is past its time."""
    with connection.cursor() as cursor:
        cursor.execute(_LAGS, [retention.cutoff(), retention.detail_cutoff()])
        rollups, *expiry = (max(each or timedelta(), timedelta()) for each in cursor.fetchone())
    return [Lag("rollups", rollups), Lag("retention", max(expiry))]
