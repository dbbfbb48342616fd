"""Keeping small the two tables that every call passes through, and soon leaves.

Autovacuum comes by twice a minute at best, and until then their room cannot be used again.
"""

from django.db import connection

from apps.admission.storage import checks

_FEWEST_RECORDS = 1000
_NOW = """
SELECT number, (SELECT reltuples FROM pg_class WHERE oid = 'admission_unsettled'::regclass)
FROM admission_head
"""

_tidied_at_number = 0


def tidy() -> None:
    """A vacuum reads all of a table's indexes, so it waits until the work since has been about as much."""
    global _tidied_at_number
    with connection.cursor() as cursor:
        cursor.execute(_NOW)
        number, unsettled = cursor.fetchone()
        if abs(number - _tidied_at_number) >= max(_FEWEST_RECORDS, unsettled):
            _tidied_at_number = number
            checks.pack(number)
            cursor.execute("VACUUM (SKIP_LOCKED) admission_unsettled, admission_checks_loose")
