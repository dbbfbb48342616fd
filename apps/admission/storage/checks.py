"""How the limits stood at each decision. That is most of a record's bytes, and much alike from call to call.

So a turn writes those of all its records in one loose row, unparsed. A worker joins loose rows into packs,
which are long enough for PostgreSQL to compress. Records of version 0.1.0 have theirs in `detail`.
"""

from collections.abc import Sequence
from typing import TypeAlias

import msgspec
from django.db import connection

from apps.admission.models import Record
from apps.kernel.model import records

RECORDS_A_PACK = 256
_PACKED_AT_ONCE = 200 * RECORDS_A_PACK

_Entry: TypeAlias = tuple[int, list[tuple[str, int, int, int]]]
"""A record's number, and its checks. A row holds a JSON array of these, without the brackets."""

_PACK = f"""
WITH taken AS (
    DELETE FROM admission_checks_loose WHERE first_number <= least(
        %s, (SELECT min(first_number) FROM admission_checks_loose) + {_PACKED_AT_ONCE}
    )
    RETURNING *
)
INSERT INTO admission_checks (first_number, at, is_packed, entries)
SELECT min(first_number), max(at), true, string_agg(entries, ',') FROM taken
GROUP BY first_number / {RECORDS_A_PACK}
"""
_HOLDING = """
SELECT DISTINCT ON (first_number) entries FROM unnest(%s::bigint[]) number, LATERAL (
    SELECT * FROM admission_checks WHERE first_number <= number ORDER BY first_number DESC LIMIT 1
) last
"""
_entries_in = msgspec.json.Decoder(list[tuple[int, msgspec.Raw]]).decode


def taken_from(stored: list[records.Record]) -> list[_Entry]:
    """The records are left without them."""
    taken = []
    for record in stored:
        detail = record.detail
        if detail and detail.checks:
            taken.append((record.number, detail.checks))
            detail.checks = None
    return taken


def pack(through: int) -> None:
    """The loose rows up to that record. One left behind would keep a vacuum from shrinking the table."""
    with connection.cursor() as cursor:
        cursor.execute(_PACK, [through])
        while cursor.rowcount:
            cursor.execute(_PACK, [through])


def details_of(steps: Sequence[Record]) -> list[records.Detail]:
    """Each with its checks."""
    details = {each.number: msgspec.json.decode(each.detail or "{}", type=records.Detail) for each in steps}
    with connection.cursor() as cursor:
        cursor.execute(_HOLDING, [[each.number for each in steps if each.tier == Record.Tier.STEP]])
        for (entries,) in cursor:
            for number, checks in _entries_in(f"[{entries}]"):
                if number in details:
                    details[number].checks = msgspec.json.decode(checks)
    return list(details.values())
