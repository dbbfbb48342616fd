"""Finding the ledger lines behind a figure."""

from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import NamedTuple

import msgspec

from apps.admission.ledger import charges, marks
from apps.admission.models import Admission, Record
from apps.insights.models import Mention
from apps.insights.reports import queries
from apps.insights.reports.spans import Span
from apps.insights.rollups import keeper, spend
from apps.insights.rollups.grains import QUARTER_HOUR
from apps.kernel.model.records import Charge, Detail
from apps.kernel.model.values import is_label
from apps.tenancy.actor import Actor

_FEW = 30_000
"""So many lines are quicker to look up than to come across. Among more, a page soon fills."""
_INDEXED = {"tenant": "tenant", "execution": "execution_id", "user": "user_id"}


class LedgerLine(NamedTuple):
    number: int
    admission_id: str
    tenant: str
    source: str
    execution_id: str | None
    labels: dict[str, str]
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
            # An admission's lines are arrays that begin with their resource.
            # A compact line names in its `detail` those that it does not charge.
            places = (("a.body", f'["{value}",'), ("r.detail", f'"{value}"'))
            holding = [_holds(*each) for each in (*places, ("r.charges", charges.mention_of(value)))]
            conditions.append(f"({' OR '.join(holding)})")
        elif is_label(name):
            conditions.append(f"{marks.label(spend.WHOSE['labels'], name)} = {queries.literal(value)}")
        elif name in spend.WHOSE:
            conditions.append(f"{spend.WHOSE[name]} = {queries.literal(value)}")
    return " AND ".join(conditions)


def executions(actor: Actor, span: Span, filters: Mapping[str, str], *, after: str, most: int) -> list[str]:
    selects = (
        f"(SELECT DISTINCT {own}.execution_id FROM {joined}"
        f" AND {own}.execution_id > {queries.literal(after)} ORDER BY 1 LIMIT {most:d})"
        for own, joined in _joined(actor, span, filters)
    )
    rows = queries.fetch(f"SELECT * FROM ({' UNION '.join(selects)}) found ORDER BY 1 LIMIT {most:d}")
    return [each for (each,) in rows]


def latest(
    actor: Actor, span: Span, filters: Mapping[str, str], *, before: int | None, most: int
) -> list[LedgerLine]:
    """The newest first, from the record numbered below `before`."""
    charging = "r.charges <> '[]'"
    if "resource" in filters:
        charging = _holds("r.charges", charges.mention_of(filters["resource"]))
    with keeper.reading():
        selects = (
            f"(SELECT r.number, r.admission_id::text, r.tenant, {spend.WHOSE['source']}, {own}.execution_id,"
            f" coalesce({spend.WHOSE['labels']}, '{{}}')::json, r.charged_at,"
            f" r.at, r.actor, r.detail, r.charges FROM {joined} AND {charging}"
            f" {f'AND r.number < {before:d}' if before else ''} ORDER BY r.number DESC LIMIT {most:d})"
            for own, joined in _joined(actor, span, filters)
        )
        rows = queries.fetch(
            f"SELECT * FROM ({' UNION ALL '.join(selects)}) found ORDER BY 1 DESC LIMIT {most:d}"
        )
    found = []
    for *plain, detail_text, charges_text in rows:
        detail = msgspec.json.decode(detail_text or "{}", type=Detail)
        charged = charges.decode(charges_text)
        wanted = [each for each in charged if filters.get("resource", each.resource) == each.resource]
        found.append(LedgerLine._make([*plain, detail.estimated, detail.note, wanted]))
    return found


def _joined(actor: Actor, span: Span, filters: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """Detailed records, then compact ones: the alias that has the indexes, and what follows FROM."""
    where = narrowing(span, filters)
    if (numbers := _few_lines(actor, span, filters)) is not None:
        where += f" AND r.number = ANY('{{{','.join(map(str, numbers))}}}'::bigint[])"
    admissions, records = (queries.visible(actor, each) for each in (Admission, Record))
    tables = {
        "a": f"{admissions} a JOIN admission_record r ON r.admission_id = a.id",
        "r": f"{records} r LEFT JOIN admission_admission a ON false",
    }
    for tiers, own in spend.tiers_since(span.start).items():
        indexed = "".join(
            f" AND {own}.{column} = {queries.literal(filters[name])}"
            for name, column in _INDEXED.items()
            if filters.get(name) or (name in filters and name != "user")
        )
        yield own, f"{tables[own]} WHERE r.tier {tiers} AND {where}{indexed}"


def _few_lines(actor: Actor, span: Span, filters: Mapping[str, str]) -> set[int] | None:
    """If a filter matches only few: the numbers of those, and perhaps of some others."""
    start, end = queries.time(QUARTER_HOUR.floor(span.start)), queries.time(span.end)
    for kind in (*filter(is_label, filters), *spend.MENTIONED):
        if not filters.get(kind) or (kind, filters[kind]) == ("source", "ADMISSION"):
            continue
        where = {"name": f"{kind}:{filters[kind]}"} | {
            each: filters[each] for each in {"tenant"} & {*filters}
        }
        [(numbers,)] = queries.fetch(
            f"SELECT array(SELECT unnest(numbers) FROM {queries.visible(actor, Mention)} seen"
            f" WHERE {queries.matching(where)} AND starts_at >= {start} AND starts_at < {end} LIMIT {_FEW})"
        )
        if len(numbers) < _FEW:
            return set(numbers)
    return None


def _holds(column: str, text: str) -> str:
    return f"strpos({column}, {queries.literal(text)}) > 0"
