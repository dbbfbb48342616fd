"""Stored rows, decoded together; and one at a time if some row is at fault, so that the rest are read."""

import re
from collections.abc import Callable
from typing import NamedTuple, TypeVar

import msgspec

from apps.kernel.model.admission import Admission
from apps.kernel.model.counters import StoredCell
from apps.kernel.model.plans import StoredPlan

_Row = TypeVar("_Row")

_admissions = msgspec.json.Decoder(list[Admission])
_plans = msgspec.json.Decoder(list[StoredPlan])
_cells = msgspec.json.Decoder(list[StoredCell])
_TEXT = rb'"(?:[^"\\]|\\.)*"'
_ID_AND_TENANT = re.compile(rb"\[(%b), ?(%b)" % (_TEXT, _TEXT))
_KEY = re.compile(rb'"idempotencyKey": ?(%b)' % _TEXT)
_KEY_AND_EXPIRY = re.compile(rb"\[%b,\d+," % _TEXT)


class UnreadableAdmission(NamedTuple):
    """As much as can be told of it."""

    id: str
    tenant: str
    idempotency_key: str | None


def admissions_in(rows: bytes | None, unreadable: list[UnreadableAdmission]) -> list[Admission]:
    def note(row: bytes) -> None:
        start, key = _ID_AND_TENANT.match(row), _KEY.search(row)
        id_, tenant = map(msgspec.json.decode, start.groups()) if start else ("unknown", "")
        unreadable.append(UnreadableAdmission(id_, tenant, msgspec.json.decode(key[1]) if key else None))

    return decoded(_admissions, rows, note)


def plans_in(rows: bytes | None) -> list[StoredPlan]:
    """One that has ended and cannot be read is not found."""
    return decoded(_plans, rows, lambda row: None)


def cells_in(rows: bytes | None) -> list[StoredCell]:
    """A value that is no JSON is given as text, which no cell takes."""

    def emptied(row: bytes) -> StoredCell | None:
        start = _KEY_AND_EXPIRY.match(row)
        return _cells.decode(b'[%b""]]' % start[0])[0] if start else None

    return decoded(_cells, rows, emptied)


def decoded(
    decoder: "msgspec.json.Decoder[list[_Row]]", rows: bytes | None, instead: Callable[[bytes], _Row | None]
) -> list[_Row]:
    if not rows:
        return []
    try:
        return decoder.decode(b"[%b]" % rows)
    except msgspec.DecodeError:
        parts = rows.split(b",\n")
    if len(parts) > 1:
        return [each for part in parts for each in decoded(decoder, part, instead)]
    replacement = instead(rows)
    return [] if replacement is None else [replacement]
