"""Adding ledger lines to the roll-ups of spend: the sums of `spend.lines`, at a fraction of its cost."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any, TypeAlias

import msgspec
from django.db import connection
from msgspec.structs import astuple

from apps.admission.ledger import charges
from apps.insights.models import CallerSpend, ServiceSpend, Spend, TotalSpend
from apps.insights.rollups import adding, spend
from apps.insights.rollups.bodies import Outline, Request
from apps.insights.rollups.grains import QUARTER_HOUR
from apps.insights.rollups.steps import Step
from apps.kernel.model.records import Charge
from apps.kernel.model.units import CACHED, INPUT, OUTPUT
from apps.kernel.model.values import LABEL_PREFIX

_Key: TypeAlias = tuple[Any, ...]
"""A time and the keys of `CallerSpend`, which begin with those of the smaller tables."""

_NOTHING = [Charge("", 0)]
_COLUMNS = Spend.units.keys()
_TAKEN_BACK = f"""
SELECT r.number, e.charges FROM admission_record r, LATERAL ({spend.estimates_ended(spend.DETAILED)}) e
WHERE r.tier {spend.DETAILED} AND r.number = ANY(%s::bigint[])
"""
_MENTION = """
INSERT INTO insights_mention (name, tenant, starts_at, numbers)
SELECT unnest(%s::text[]), unnest(%s::text[]), to_timestamp(unnest(%s::bigint[]) / 1000),
    unnest(%s::text[])::bigint[]
"""


class _Sums(msgspec.Struct, gc=False):
    """Those of `Spend`, in order."""

    requests: int = 0
    quantity: int = 0
    money: int = 0
    estimated: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    amounts: dict[str, int] | None = None

    def add_rare(self, amounts: dict[str, int]) -> None:
        known = self.amounts = self.amounts or {}
        for unit in amounts.keys() - _COLUMNS:
            known[unit] = known.get(unit, 0) + amounts[unit]


class Tally:
    def __init__(self) -> None:
        self._sums: dict[_Key, _Sums] = defaultdict(_Sums)
        self._mentions: dict[tuple[str, str, str, int], list[int]] = defaultdict(list)

    def count(self, steps: list[Step], admissions: dict[str | None, Outline]) -> None:
        """Only a line that may not be its admission's first is checked for estimates that it takes back."""
        later, estimated, first_at = {}, set(), steps[0].at
        for step in steps:
            if step.charged_at is None:
                continue
            admission = admissions.get(step.admission_id)
            whose = _whose(step, admission.request if admission else _carried(step))
            is_estimate = step.detail is not None and spend.ESTIMATED in step.detail
            self._add(step, whose, is_estimate)
            if is_estimate:
                estimated.add(step.admission_id)
            elif step.admission_id and (
                not admission
                or step.at != admission.ended_at
                or step.at == first_at
                or step.admission_id in estimated
            ):
                later[step.number] = whose
        if later:
            self._take_back(later)

    def store(self) -> None:
        rows = [(*key[:-1], key[-1] and dict(key[-1]), *astuple(sums)) for key, sums in self._sums.items()]
        adding.add_rows(CallerSpend, rows)
        for model, finer in ((ServiceSpend, CallerSpend), (TotalSpend, ServiceSpend)):
            rows = list(_coarser(rows, 1 + len(model.keys), 1 + len(finer.keys)))
            adding.add_rows(model, rows)
        mentions = [
            (f"{kind}:{value}", tenant, start, f"{{{str(numbers)[1:-1]}}}")
            for (kind, value, tenant, start), numbers in self._mentions.items()
            if value
        ]
        if mentions:
            with connection.cursor() as cursor:
                cursor.execute(_MENTION, list(map(list, zip(*mentions, strict=True))))

    def _add(self, step: Step, whose: _Key, is_estimate: bool) -> None:
        start, source, tenant, capability, has_execution, user, agent, workflow, labels = whose
        requests, mentions, number = int(step.requests or 0), self._mentions, step.number
        for charge in charges.decode(step.charges) or _NOTHING:
            resource, amounts = charge.resource, charge.amounts
            key = (start, charge.currency, source, tenant, capability, resource, has_execution)
            sums = self._sums[(*key, user, agent, workflow, labels)]
            sums.requests += requests
            sums.quantity += charge.quantity
            sums.money += charge.money
            if is_estimate:
                sums.estimated += charge.money
            if amounts:
                sums.input_tokens += amounts.get(INPUT, 0)
                sums.output_tokens += amounts.get(OUTPUT, 0)
                sums.cached_tokens += amounts.get(CACHED, 0)
                if not amounts.keys() <= _COLUMNS:
                    sums.add_rare(amounts)
            mentions["resource", resource, tenant, start].append(number)
            requests = 0
        if agent or capability or workflow or labels or source != "ADMISSION":
            named = [("agent", agent), ("capability", capability), ("workflow", workflow)]
            named += [("source", source)] * (source != "ADMISSION")
            for kind, value in (*named, *((LABEL_PREFIX + name, each) for name, each in labels or ())):
                mentions[kind, value, tenant, start].append(number)

    def _take_back(self, lines: dict[int, _Key]) -> None:
        with connection.cursor() as cursor:
            cursor.execute(_TAKEN_BACK, [list(lines)])
            for number, text in cursor.fetchall():
                start, source, tenant, capability, *rest = lines[number]
                for each in charges.decode(text):
                    key = (start, each.currency, source, tenant, capability, each.resource, *rest)
                    self._sums[key].estimated -= each.money
                    self._mentions["resource", each.resource, tenant, start].append(number)


def _whose(step: Step, request: Request) -> _Key:
    at = step.charged_at or 0
    return (
        at - at % QUARTER_HOUR.length_ms,
        _booked_kind(request) if step.action == "book" else "ADMISSION",
        step.tenant,
        step.capability or "",
        request.execution_id is not None and step.admission_id is not None,
        step.user or "",
        step.agent or "",
        request.workflow_id or "",
        tuple(sorted(request.labels.items())) if request.labels else None,
    )


def _carried(step: Step) -> Request:
    """See `ledger.marks`."""
    return msgspec.json.decode(step.detail or "{}", type=Request)


def _booked_kind(request: Request) -> str:
    references = msgspec.json.decode(request.references) or {}
    return str(references.get("booking", {}).get("kind") or "SPEND")


def _coarser(rows: list[_Key], width: int, first_sum: int) -> Iterator[_Key]:
    """Added up by their first so many columns."""
    alike = defaultdict(list)
    for row in rows:
        alike[row[:width]].append(row[first_sum:])
    for key, sums in alike.items():
        *numbers, by_name = zip(*sums, strict=True)
        amounts = Counter[str]()
        for each in filter(None, by_name):
            amounts.update(each)
        yield (*key, *map(sum, numbers), amounts or None)
