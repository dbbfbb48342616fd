"""Renaming a user in the turn's tables. No turn may run while counters and top-ups are renamed."""

from itertools import islice

import msgspec
from django.db import connection
from django.db.models import Q, QuerySet

from apps.admission.ledger import opening, sums
from apps.admission.models import Admission, Cell, Plan, Record, TopUp
from apps.configuration import published
from apps.configuration.models import Budget
from apps.insights.erasure.renaming import Renaming
from apps.kernel.model import schema
from apps.kernel.model.catalog import Catalog
from apps.kernel.model.configured_limits import allowance_limit
from apps.kernel.model.counters import ON_DEMAND, SEPARATOR, counter_key, scope_in
from apps.kernel.model.limits import Limit, Scope

_WRITTEN_AT_ONCE = 500


def holding(column: str, renaming: Renaming) -> Q:
    """Rows that may name the user in that column."""
    return Q(*((f"{column}__contains", each) for each in renaming.traces), _connector=Q.OR)


def is_named_in(admissions: QuerySet[Admission], renaming: Renaming) -> bool:
    found = admissions.filter(holding("body", renaming), tenant=renaming.tenant).order_by()
    return any(renaming.in_admission(each) != each for each in found.values_list("body", flat=True))


def rename_work(renaming: Renaming) -> int:
    """In records, plans and admissions. Gives the number of admissions."""
    tenant, user, alias = renaming
    Record.objects.filter(tenant=tenant, user_id=user).update(user_id=alias)
    naming = Q(holding("body", renaming), tenant=tenant)
    for id_, body in Plan.objects.filter(naming).values_list("id", "body").iterator():
        if (new := renaming.in_text(body)) != body:
            Plan.objects.filter(id=id_).update(body=new)
    rows, count = Admission.objects.filter(naming).order_by().values_list("id", "body").iterator(), 0
    while part := list(islice(rows, _WRITTEN_AT_ONCE)):
        renamed = ((id_, body, renaming.in_admission(body)) for id_, body in part)
        changed = [Admission(id_, body=new) for id_, body, new in renamed if new != body]
        count += Admission.objects.bulk_update(changed, ["body"])
    Admission.objects.filter(tenant=tenant, user_id=user).update(user_id=alias)
    return count


def rename_counters(renaming: Renaming) -> None:
    with connection.cursor() as cursor:  # A new limit's history is being counted under that table's locks.
        cursor.execute("LOCK admission_ledgersum IN EXCLUSIVE MODE")
    serving = Catalog(published.load(None), sums.database_now()).remembering
    unused = set()
    for cell in Cell.objects.filter(key__contains=SEPARATOR + renaming.user):
        scope = scope_in(cell.key)
        if renaming.user not in scope:
            continue
        if limit := serving.get(cell.identity or ""):
            Cell.objects.filter(key=cell.key).update(key=counter_key(limit, _moved(limit, scope, renaming)))
        elif cell.identity:
            unused.add(cell.identity)
    opening.abandon(sorted(unused))


def rename_recent_callers(renaming: Renaming) -> None:
    for cell in Cell.objects.filter(holding("value", renaming), key__lt=ON_DEMAND):
        value = msgspec.json.decode(cell.value)
        renamed = renaming.in_cell(value, is_tenants=cell.key.endswith(SEPARATOR + renaming.tenant))
        if renamed != value:
            Cell.objects.filter(key=cell.key).update(value=msgspec.json.encode(renamed).decode())


def rename_top_ups(renaming: Renaming) -> None:
    """With the receipts that answer their repeats."""
    rows = TopUp.objects.filter(tenant__in=["", renaming.tenant], selectors__user=renaming.user)
    renamed = {}
    for row in rows:
        budget = Budget.objects.get(id=row.budget).entity
        assert isinstance(budget, schema.Budget)
        limit = allowance_limit(budget, "", ())
        if limit.identity == row.identity:
            row.scope = _moved(limit, tuple(row.scope), renaming)
        else:
            row.scope = [renaming.alias if each == renaming.user else each for each in row.scope]
        row.selectors["user"] = renaming.alias
        row.save(update_fields=["scope", "selectors"])
        renamed[str(row.id)] = {"scope": row.scope, "selectors": row.selectors}
    receipts = Cell.objects.filter(holding("value", renaming), key__gt=ON_DEMAND, identity=None)
    for cell in receipts if renamed else ():
        value = msgspec.json.decode(cell.value)
        if isinstance(value, dict) and value.get("id") in renamed:
            cell.value = msgspec.json.encode(value | renamed[value["id"]]).decode()
            cell.save(update_fields=["value"])


def _moved(limit: Limit, scope: Scope, renaming: Renaming) -> Scope:
    whose = limit.owner_of(scope)
    if (whose.tenant, whose.user) != (renaming.tenant, renaming.user):
        return scope
    return limit.scope_named_by(whose._replace(user=renaming.alias))
