"""Renaming a user in the turn's tables. No turn may run while counters and top-ups are renamed."""

import re
from collections.abc import Callable
from itertools import islice
from typing import Any

import msgspec
from django.db import connection
from django.db.models import Q, QuerySet, TextField
from django.db.models.functions import Cast

from apps.admission.ledger import marks, opening, sums
from apps.admission.models import Admission, Cell, Plan, PlanItem, Record, TopUp
from apps.configuration import published
from apps.configuration.models import Budget
from apps.insights.erasure.renaming import Renaming
from apps.kernel.model import schema
from apps.kernel.model.catalog import Catalog
from apps.kernel.model.configured_limits import allowance_limit
from apps.kernel.model.counters import (
    ON_DEMAND,
    PLAN_PREFIX,
    RESERVATION_PREFIX,
    SEPARATOR,
    counter_key,
    scope_in,
)
from apps.kernel.model.ledger import span_of
from apps.kernel.model.limits import ABRIDGED, Limit, Scope

Moves = dict[tuple[str, Scope], Scope]
"""The new scopes of counters, by their limit's identity and their old scope."""

_WRITTEN_AT_ONCE = 500
_OWN_LABELS = f"""
SELECT key FROM (
    SELECT user_id, {marks.labels("a")} FROM admission_admission a WHERE tenant = %(tenant)s
    UNION ALL
    SELECT user_id COLLATE "C", detail::jsonb -> 'labels' FROM admission_record
    WHERE tenant = %(tenant)s AND strpos(detail, '"labels":') > 0
    UNION ALL
    SELECT "user", labels FROM insights_callerspend WHERE tenant = %(tenant)s AND labels IS NOT NULL
) work (whose, labels), jsonb_each_text(labels)
WHERE value = %(user)s GROUP BY key HAVING bool_and(whose IS NOT DISTINCT FROM %(user)s)
"""


def holding(column: str, renaming: Renaming) -> Q:
    """Rows that may name the user in that column."""
    return Q(*((f"{column}__contains", each) for each in renaming.traces), _connector=Q.OR)


def is_named_in(admissions: QuerySet[Admission], renaming: Renaming) -> bool:
    found = admissions.filter(holding("body", renaming), tenant=renaming.tenant).order_by()
    return any(renaming.in_admission(each) != each for each in found.values_list("body", flat=True))


def own_labels(renaming: Renaming) -> frozenset[str]:
    with connection.cursor() as cursor:
        cursor.execute(_OWN_LABELS, {"tenant": renaming.tenant, "user": renaming.user})
        return frozenset(name for (name,) in cursor)


def rename_work(renaming: Renaming) -> int:
    """In records, plans and admissions. Gives the number of admissions, compact ones included."""
    tenant, user, alias = renaming[:3]
    records = Record.objects.filter(tenant=tenant).order_by()
    compact = records.filter(tier=Record.Tier.LINE, user_id=user).values("admission_id").distinct().count()
    records.filter(user_id=user).update(user_id=alias)
    Admission.objects.filter(tenant=tenant, user_id=user).update(user_id=alias)
    theirs = Q(user_id=alias) | Q(admission_id__in=admissions_of(renaming))
    _rewrite(records.filter(theirs), "detail", renaming, renaming.own.in_text)
    _rewrite(records, "detail", renaming, renaming.in_text)
    _rewrite(Plan.objects.filter(tenant=tenant), "body", renaming, renaming.in_text)
    return compact + _rewrite(
        Admission.objects.filter(tenant=tenant), "body", renaming, renaming.in_admission
    )


def rename_ended_items(plans: QuerySet[Plan], renaming: Renaming) -> None:
    """Once the user's own plans have the alias."""
    plans = plans.filter(tenant=renaming.tenant)
    for among, how in ((plans.filter(body__contains=renaming.alias), renaming.own), (plans, renaming)):
        _rewrite(PlanItem.objects.filter(plan_id__in=among.values("id")), "body", renaming, how.in_item)


def rename_reasons_in_cells(renaming: Renaming) -> None:
    """Those of the tenant's capacity reservations, and of its plans' open items."""
    reservations = Cell.objects.filter(key__startswith=RESERVATION_PREFIX)
    theirs = reservations.filter(value__regex=rf'^\["[^"]*","{re.escape(renaming.tenant)}",')
    _rewrite(theirs, "value", renaming, renaming.in_text)
    items = Cell.objects.filter(key__startswith=PLAN_PREFIX, key__regex=f"{SEPARATOR}[0-9]+$")
    for key in items.filter(holding("value", renaming)).values_list("key", flat=True):
        if Plan.objects.filter(id=key.split(SEPARATOR)[1], tenant=renaming.tenant).exists():
            _rewrite(items.filter(key=key), "value", renaming, renaming.in_item)


def admissions_of(renaming: Renaming) -> QuerySet[Any]:
    """Their ids, once they have the alias."""
    return Admission.objects.filter(user_id=renaming.alias).order_by().values("id")


def _rewrite(rows: QuerySet[Any], column: str, renaming: Renaming, rename: Callable[[str], str]) -> int:
    found, count = rows.filter(holding(column, renaming)).order_by().values_list("pk", column).iterator(), 0
    while part := list(islice(found, _WRITTEN_AT_ONCE)):
        changed = [rows.model(pk=pk, **{column: new}) for pk, old in part if (new := rename(old)) != old]
        count += rows.model.objects.bulk_update(changed, [column])
    return count


def abridged_moves(renaming: Renaming) -> Moves:
    """An abridged scope has lost what decides its new key. The ledger has that, until it is renamed."""
    now, moves = sums.database_now(), Moves()
    cells = Cell.objects.filter(key__contains=ABRIDGED, tenant=renaming.tenant)
    serving = Catalog(published.load(None), now).remembering
    for identity in cells.values_list("identity", flat=True).distinct():
        if limit := serving.get(identity or ""):
            for part in sums.used_in_parts(span_of(limit, now), tenant=renaming.tenant, marks=[*limit.marks]):
                for row in part:
                    old, new = limit.scope_of(row.whose), limit.scope_of(renaming.in_selectors(row.whose))
                    if old and new and old != new:
                        moves[limit.identity, old] = new
    return moves


def rename_counters(renaming: Renaming, moves: Moves) -> None:
    with connection.cursor() as cursor:  # A new limit's history is being counted under that table's locks.
        cursor.execute("LOCK admission_ledgersum IN EXCLUSIVE MODE")
    serving = Catalog(published.load(None), sums.database_now()).remembering
    unused = set()
    naming = holding("key", renaming) | Q(key__contains=ABRIDGED)
    for key, identity in Cell.objects.filter(naming, identity__isnull=False).values_list("key", "identity"):
        if limit := serving.get(identity or ""):
            if (new := counter_key(limit, _moved(limit, scope_in(key), renaming, moves))) != key:
                Cell.objects.filter(key=key).update(key=new)
        elif identity:
            unused.add(identity)
    opening.abandon(sorted(unused))


def rename_recent_callers(renaming: Renaming) -> None:
    for cell in Cell.objects.filter(holding("value", renaming), key__lt=ON_DEMAND):
        value = msgspec.json.decode(cell.value)
        renamed = renaming.in_cell(value, is_tenants=cell.key.endswith(SEPARATOR + renaming.tenant))
        if renamed != value:
            Cell.objects.filter(key=cell.key).update(value=msgspec.json.encode(renamed).decode())


def rename_top_ups(renaming: Renaming, moves: Moves) -> None:
    """With the receipts that answer their repeats."""
    rows = TopUp.objects.filter(tenant__in=["", renaming.tenant]).alias(whose=Cast("selectors", TextField()))
    naming = holding("whose", renaming) | holding("reason", renaming) | Q(whose__contains=ABRIDGED)
    renamed = {}
    for row in rows.filter(naming):
        budget = Budget.objects.get(id=row.budget).entity
        assert isinstance(budget, schema.Budget)
        limit, selectors = allowance_limit(budget, "", ()), renaming.in_document(row.selectors)
        if limit.identity == row.identity:
            scope = _moved(limit, tuple(row.scope), renaming, moves)
            selectors = limit.owner_of(scope).named() if (row.identity, (*row.scope,)) in moves else selectors
        else:
            changes = {old: selectors[name] for name, old in row.selectors.items() if selectors[name] != old}
            scope = tuple(changes.get(each, each) for each in row.scope)
        reason = (renaming if selectors == row.selectors else renaming.own).in_prose(row.reason)
        renamed[str(row.id)] = {"scope": list(scope), "selectors": selectors, "reason": reason}
        TopUp.objects.filter(id=row.id).update(**renamed[str(row.id)])
    receipts = Cell.objects.filter(holding("value", renaming), key__gt=ON_DEMAND, identity=None)
    for cell in receipts if renamed else ():
        value = msgspec.json.decode(cell.value)
        if isinstance(value, dict) and value.get("id") in renamed:
            cell.value = msgspec.json.encode(value | renamed[value["id"]]).decode()
            cell.save(update_fields=["value"])


def _moved(limit: Limit, scope: Scope, renaming: Renaming, moves: Moves) -> Scope:
    whose = limit.owner_of(scope)
    renamed = renaming.in_selectors(whose)
    return moves.get((limit.identity, scope)) or (
        scope if renamed == whose else limit.scope_named_by(renamed)
    )
