"""Finding the ledger lines behind a figure."""

from collections.abc import Mapping
from datetime import datetime
from typing import NamedTuple

import msgspec

from apps.admission.models import Admission, Record
from apps.insights.reports import queries
from apps.insights.reports.spans import Span
from apps.insights.rollups import spend
from apps.kernel.journal import Charge, Detail
from apps.tenancy.actor import Actor


class LedgerLine(NamedTuple):
    number: int
    admission_id: str
    tenant: str
    source: str
    execution_id: str | None
    charged_at: datetime
    recorded_at: datetime
    actor: str
    estimated: bool
    note: str | None
    charges: list[Charge]


def narrowing(span: Span, filters: Mapping[str, str]) -> str:
    """A condition on records (r) and their admissions (a). A record may charge other resources too."""
    start, end = map(queries.time, span)
    conditions = [f"r.at >= {start} AND r.charged_at >= {start} AND r.charged_at < {end}"]
    for name, value in filters.items():
        if name == "resource":
            # Not its charges: a report that changes none of them still ends their being an estimate.
            conditions.append(_names("a.body", value))
        elif name in spend.WHOSE:
            conditions.append(f"{spend.WHOSE[name]} = {queries.literal(value)}")
    return " AND ".join(conditions)


def executions(actor: Actor, span: Span, filters: Mapping[str, str], *, after: str, most: int) -> list[str]:
    rows = queries.fetch(
        f"SELECT DISTINCT a.execution_id FROM {_joined(actor, span, filters)}"
        f" AND a.execution_id > {queries.literal(after)} ORDER BY 1 LIMIT {most:d}"
    )
    return [each for (each,) in rows]


def latest(
    actor: Actor, span: Span, filters: Mapping[str, str], *, before: int | None, most: int
) -> list[LedgerLine]:
    """The newest first, from the record numbered below `before`."""
    charging = _names("r.charges", filters["resource"]) if "resource" in filters else "r.charges <> '[]'"
    rows = queries.fetch(
        f"SELECT r.number, a.id::text, r.tenant, {spend.WHOSE['source']}, a.execution_id, r.charged_at, r.at,"
        f" r.actor, r.detail, r.charges FROM {_joined(actor, span, filters)} AND {charging}"
        f" {f'AND r.number < {before:d}' if before else ''} ORDER BY r.number DESC LIMIT {most:d}"
    )
    found = []
    for *plain, detail_text, charges_text in rows:
        detail = msgspec.json.decode(detail_text or "{}", type=Detail)
        charges = msgspec.json.decode(charges_text, type=list[Charge])
        wanted = [each for each in charges if filters.get("resource", each.resource) == each.resource]
        found.append(LedgerLine._make([*plain, detail.estimated, detail.note, wanted]))
    return found


def _joined(actor: Actor, span: Span, filters: Mapping[str, str]) -> str:
    """Admissions have the indexes by tenant and by execution."""
    indexed = {"tenant": "a.tenant", "execution": "a.execution_id"}
    more = [f" AND {indexed[name]} = {queries.literal(filters[name])}" for name in indexed.keys() & filters]
    return (
        f"{queries.visible(actor, Admission)} a JOIN {Record._meta.db_table} r ON r.admission_id = a.id"
        f" WHERE {narrowing(span, filters)}{''.join(more)}"
    )


def _names(lines: str, resource: str) -> str:
    """Lines and charges are stored as arrays that begin with their resource."""
    beginning = f'["{resource}",'
    return f"strpos({lines}, {queries.literal(beginning)}) > 0"
