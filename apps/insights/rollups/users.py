"""Taking users' ids out of the roll-ups. Their spend stays, under another name."""

from datetime import datetime

from django.db import connection

from apps.admission.ledger import retention
from apps.insights.models import CallerSpend, Mention, Progress
from apps.insights.rollups import adding
from apps.insights.rollups.grains import FRESH, MONTH
from apps.kernel.model.periods import to_datetime, to_ms

_GRAINS = [FRESH, *(each.name for each in CallerSpend.grains)]


def forget_old() -> None:
    """A whole month at a time, in every grain at once: a report may subtract hours from their month."""
    before = to_datetime(MONTH.floor(to_ms(retention.cutoff())))
    months = CallerSpend.objects.filter(grain=MONTH.name, starts_at__lt=before)
    named = months.exclude(user__in=["", retention.FORGOTTEN])
    where = """starts_at >= %(start)s AND starts_at < %(end)s AND "user" NOT IN ('', %(name)s)"""
    for start in named.values_list("starts_at", flat=True).distinct():
        end = to_datetime(MONTH.around(to_ms(start))[1])
        _move(where, name=retention.FORGOTTEN, start=start, end=end)


def rename(tenant: str, user: str, name: str) -> None:
    """In the transaction that renames the records. No more of those are added up until it ends."""
    Progress.objects.select_for_update().get_or_create(id=1)
    _move('tenant = %(tenant)s AND "user" = %(user)s', name=name, tenant=tenant, user=user)
    # Version 0.1.0 made these.
    Mention.objects.filter(name=f"user:{user}", tenant=tenant).update(name=f"user:{name}")


def _move(where: str, **arguments: str | datetime) -> None:
    statement = adding.moving(CallerSpend, f"grain = ANY(%(grains)s) AND {where}", "user", "%(name)s::text")
    with connection.cursor() as cursor:
        cursor.execute(statement, {"grains": _GRAINS, **arguments})
