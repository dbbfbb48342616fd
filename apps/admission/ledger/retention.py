"""Removing old admissions, records and plans. Charges are carried forward as sums, so no balance changes.

Before that, `compacting` takes their detail. Rows go a batch at a time, to the day; a partition that this has
emptied is then dropped. A sum keeps its user's id only while a limit needs it to know that user again.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime, timedelta
from functools import cache
from itertools import product
from typing import Any, NamedTuple
from uuid import UUID

import msgspec
from django.conf import settings
from django.db import connection, transaction
from django.db.models.fields.json import KT

from apps.admission.ledger import charges, checkpoints, compacting, marks, opening, sums, wallets
from apps.admission.models import Cell, Head, LedgerSum, Plan, PlanItem, Record, TopUp
from apps.admission.storage import partitions
from apps.configuration import published
from apps.kernel.model.catalog import Catalog
from apps.kernel.model.limits import EACH
from apps.kernel.model.periods import bounds, to_datetime, to_ms
from apps.kernel.model.records import SYSTEM
from apps.kernel.model.values import DAY_MS, LABEL_PREFIX, NEVER

BATCH_ROWS = 10_000
FORGOTTEN = "(forgotten)"
"""The user of old spend. With none at all, a new limit would charge it to callers who name no user."""
DISTINCTIVE = "@|.{16}"
"""Found in an id that means its user wherever it stands. A user 42 is not the project 42, nor page 42."""
DETAIL_DAYS = 30
_DETAIL_SPANS = 4
_YOUNG_ROWS = 1_000_000
"""A smaller history changes its shape within a day."""
_FEWEST_MONTHS = 2
"""A month's counter must find all of its month's records as they were written."""

_WHOSE = ("tenant", "user_id", "agent_id", "capability", "detail")
_TAKE = f"""
DELETE FROM admission_record r
WHERE at < %(cutoff)s AND number > %(after)s AND number <= (SELECT max(number) FROM (
    SELECT number FROM admission_record WHERE number > %(after)s ORDER BY number LIMIT %(rows)s
) batch)
RETURNING number, admission_id, at, charged_at, requests, charges, unconfirmed,
    width_bucket(charged_at, %(starts)s::timestamptz[]), tenant, user_id, agent_id, capability,
    CASE WHEN charged_at IS NOT NULL THEN {marks.carried("r", "%(keeps_executions)s")} END
"""

_DELETE_ADMISSIONS = """
DELETE FROM admission_admission a
WHERE id = ANY(%s::uuid[]) AND state NOT IN ('QUEUED', 'OFFERED', 'ADMITTED')
    AND NOT EXISTS (SELECT FROM admission_record WHERE admission_id = a.id)
"""


class _Old(NamedTuple):
    number: int
    admission_id: UUID | None
    at: datetime
    charged_at: datetime | None
    requests: int
    charges: str | None
    unconfirmed: str | None
    period: int | None
    whose: tuple[str | None, ...]


def cutoff() -> datetime:
    with connection.cursor() as cursor:
        months = max(_FEWEST_MONTHS, settings.AUDIT_RETENTION_MONTHS)
        cursor.execute("SELECT now() - make_interval(months => %s)", [months])
        moment: datetime = cursor.fetchone()[0]
    return moment


def detail_cutoff() -> datetime:
    """No earlier than `cutoff`."""
    days = settings.DETAIL_DAYS or (0 if Head.objects.get().keeps_all_detail else DETAIL_DAYS)
    return max(cutoff(), _now() - timedelta(days=days)) if days else cutoff()


def add_partitions() -> None:
    """A week ahead, so that no call comes to be a stray unless the workers stop for as long."""
    now = sums.database_now()
    days = (_now() - detail_cutoff()).days // _DETAIL_SPANS + 1
    for series in partitions.DETAIL:
        partitions.cover(series, now, now + 7 * DAY_MS, days)


def prune() -> int:
    """Gives the number of admissions whose rows were removed."""
    before = cutoff()
    removed = _remove(before) + expire_detail()
    partitions.drop_before(partitions.LINES, to_ms(before))
    partitions.analyse()
    return removed


def expire_detail() -> int:
    """Every hour, so that no run is long. Gives the number of admissions compacted."""
    add_partitions()
    before = detail_cutoff()
    compacted = compacting.compact(before) if before > cutoff() else 0
    compacting.forget_checks(before)
    for series in partitions.DETAIL:
        partitions.drop_before(series, to_ms(before))
    partitions.analyse(fewer_rows_than=_YOUNG_ROWS)
    return compacted


def _now() -> datetime:
    with connection.cursor() as cursor:
        cursor.execute("SELECT now()")
        moment: datetime = cursor.fetchone()[0]
    return moment


def _remove(before: datetime) -> int:
    after = removed = 0
    apart, edges = _kept_apart(), wallets.Edges(before)
    while True:
        with transaction.atomic(), connection.cursor() as cursor:
            cursor.execute("SET LOCAL capacity.retention = 'on'")
            checkpoints.lock()
            cursor.execute(_TAKE, {"after": after, "rows": BATCH_ROWS, "cutoff": before, **apart})
            old = [_Old._make((*row[:8], row[8:])) for row in cursor.fetchall()]
            if not old:
                break
            kept = _without_unneeded_users(old)
            Record.objects.bulk_create(_carried(kept, edges))
            after = max(each.number for each in old)
            # What was counted ahead for a new limit may name the users who have just been forgotten.
            LedgerSum.objects.filter(through_number__lt=after if kept == old else NEVER).delete()
            cursor.execute(_DELETE_ADMISSIONS, [list({each.admission_id for each in old} - {None})])
            removed += cursor.rowcount
    old_plans = Plan.objects.filter(ended_at__lt=before)
    with transaction.atomic():
        PlanItem.objects.filter(plan_id__in=old_plans.values("id")).delete()
        old_plans.delete()
    Cell.objects.filter(expires_at__lt=sums.database_now() - DAY_MS).delete()
    _drop_unused_counters()
    _drop_unused_checkpoints()
    return removed


def _kept_apart() -> dict[str, Any]:
    """A quarter or a year may outlast the records, so no sum may span the start of one that is running, or
    of a calendar month with which a new one could begin. Executions are kept only while they are counted."""
    now = sums.database_now()
    catalog = Catalog(published.load(None), now)
    limits, zone = catalog.remembering.values(), catalog.published.configuration.time_zone
    months = (bounds("MONTH", zone, now - days * DAY_MS)[0] for days in range(0, 400, 20))
    starts = {*months, *(limit.period_at(now)[0] for limit in limits if limit.period)}
    return {
        "starts": [to_datetime(each) for each in sorted(starts)],
        "keeps_executions": "execution" in marks.selected_by(limits)
        or TopUp.objects.filter(selectors__has_key="execution").exists(),
    }


def _without_unneeded_users(old: list[_Old]) -> list[_Old]:
    """The limits are read afresh for each batch, since one may come into service during a long run."""
    now = sums.database_now()
    limits = Catalog(published.load(None), now).remembering.values()
    counted_since: dict[tuple[str, str], int] = {}
    for limit in limits:
        if limit.selectors.user and limit.period and not limit.is_prepaid:
            whose, start = (limit.selectors.tenant or EACH, limit.selectors.user), limit.period_at(now)[0]
            counted_since[whose] = min(start, counted_since.get(whose, start))
    # A budget that is out of service gets its money back when it returns, so every top-up counts.
    top_ups = TopUp.objects.annotate(user=KT("selectors__user"))
    funded = set(top_ups.filter(user__in={each.whose[1] or "" for each in old}).values_list("tenant", "user"))

    @cache
    def label_counted_since(name: str) -> int:
        if TopUp.objects.filter(selectors__has_key=LABEL_PREFIX + name).exists():
            return 0
        counting = (each for each in limits if each.period and LABEL_PREFIX + name in each.marks)
        return min((each.period_at(now)[0] for each in counting), default=NEVER)

    def kept(line: _Old) -> _Old:
        tenant, user, agent, capability, detail = line.whose
        if not (tenant and user and line.charged_at) or {(tenant, user), ("", user)} & funded:
            return line
        marked = msgspec.json.decode(detail) if detail and re.search(DISTINCTIVE, user) else {}
        naming = [name for name, value in marked.get("labels", {}).items() if value == user]
        starts = [counted_since.get(each, NEVER) for each in product((tenant, EACH), (user, EACH))]
        if to_ms(line.charged_at) >= min(*starts, *map(label_counted_since, naming)):
            return line
        if naming:
            marked["labels"] |= dict.fromkeys(naming, FORGOTTEN)
            detail = msgspec.json.encode(marked).decode()
        return line._replace(whose=(tenant, FORGOTTEN, agent, capability, detail))

    return list(map(kept, old))


def _carried(old: list[_Old], edges: wallets.Edges) -> Iterator[Record]:
    """One sum for each caller and period. It takes the number of one of the records that it replaces."""
    by_caller = defaultdict(list)
    for each in old:
        if each.charged_at:
            tenant, user, *_ = (name or "" for name in each.whose)
            stretch = edges.around(tenant, user, each.number, each.at, each.charged_at)
            by_caller[each.period, stretch, each.whose].append(each)
    for (_period, _stretch, whose), lines in by_caller.items():
        yield Record(
            number=min(each.number for each in lines),
            tier=Record.Tier.HELD,
            at=max(each.at for each in lines),
            charged_at=max(each.charged_at for each in lines if each.charged_at),
            requests=sum(int(each.requests) for each in lines),
            action="carry",
            actor=SYSTEM,
            charges=charges.total(each.charges for each in lines) or "[]",
            unconfirmed=charges.total(each.unconfirmed for each in lines),
            **dict(zip(_WHOSE, whose, strict=True)),
        )


@transaction.atomic
def _drop_unused_counters() -> None:
    """Those of limits that were retired, or only previewed, would otherwise last as long as their period."""
    stored = Cell.objects.filter(identity__isnull=False).values_list("identity", flat=True).distinct()
    serving = Catalog(published.load(None), sums.database_now()).remembering
    opening.abandon(sorted(each for each in stored if each and each not in serving))


@transaction.atomic
def _drop_unused_checkpoints() -> None:
    """They name users, as the counters did."""
    checkpoints.lock()
    now = sums.database_now()
    serving = Catalog(published.load(None), now).remembering.values()
    checkpoints.keep_only([each for each in serving if each.period], now)
