"""Taking users' ids out of the roll-ups. Their spend stays, under another name."""

import json
from collections.abc import Callable
from datetime import datetime

from django.db import connection
from django.db.models import Q, TextField
from django.db.models.functions import Cast

from apps.admission.ledger import retention
from apps.insights.models import CallerSpend, Mention, Progress
from apps.insights.rollups import adding
from apps.insights.rollups.grains import FRESH, MONTH
from apps.kernel.model.periods import to_datetime, to_ms
from apps.kernel.model.values import LABEL_PREFIX

_GRAINS = [FRESH, *(each.name for each in CallerSpend.grains)]
_IN_A_LABEL = """"user" ~ %(distinctive)s AND "user" IN (SELECT value FROM jsonb_each_text(labels))"""
_WITHOUT_USER = """(
    SELECT jsonb_object_agg(key, CASE WHEN value = "user" THEN %(name)s::text ELSE value END)
    FROM jsonb_each_text(labels)
)"""


def forget_old() -> None:
    """A whole month at a time, in every grain at once: a report may subtract hours from their month."""
    before = to_datetime(MONTH.floor(to_ms(retention.cutoff())))
    months = CallerSpend.objects.filter(grain=MONTH.name, starts_at__lt=before)
    named = months.exclude(user__in=["", retention.FORGOTTEN])
    where = """starts_at >= %(start)s AND starts_at < %(end)s AND "user" NOT IN ('', %(name)s)"""
    for start in named.values_list("starts_at", flat=True).distinct():
        end = to_datetime(MONTH.around(to_ms(start))[1])
        month: dict[str, str | datetime] = {"name": retention.FORGOTTEN, "start": start, "end": end}
        labelled = f"{where} AND {_IN_A_LABEL}"
        _move(labelled, "labels", _WITHOUT_USER, distinctive=retention.DISTINCTIVE, **month)
        _move(where, name=retention.FORGOTTEN, start=start, end=end)


def rename(tenant: str, user: str, name: str) -> None:
    """In the transaction that renames the records. No more of those are added up until it ends."""
    Progress.objects.select_for_update().get_or_create(id=1)
    _move('tenant = %(tenant)s AND "user" = %(user)s', name=name, tenant=tenant, user=user)
    # Version 0.1.0 made these.
    Mention.objects.filter(name=f"user:{user}", tenant=tenant).update(name=f"user:{name}")


def relabel(tenant: str, traces: list[str], renamed: Callable[[str, str], str]) -> None:
    """After `rename`. `renamed` gives a label's new value, and changes only one that holds a trace."""
    rows = CallerSpend.objects.filter(tenant=tenant).alias(text=Cast("labels", TextField()))
    holding = Q(*(("text__contains", each) for each in traces), _connector=Q.OR)
    for old in rows.filter(holding).values_list("labels", flat=True).distinct():
        new = {name: renamed(name, value) for name, value in (old or {}).items()}
        if old and new != old:
            where = "tenant = %(tenant)s AND labels = %(old)s::jsonb"
            _move(where, "labels", "%(new)s::jsonb", tenant=tenant, old=json.dumps(old), new=json.dumps(new))
            for name in (each for each in new if new[each] != old[each]):
                mentions = Mention.objects.filter(tenant=tenant, name=f"{LABEL_PREFIX}{name}:{old[name]}")
                mentions.update(name=f"{LABEL_PREFIX}{name}:{new[name]}")


def _move(
    where: str, key: str = "user", value: str = '%(name)s::text COLLATE "C"', **arguments: str | datetime
) -> None:
    statement = adding.moving(CallerSpend, f"grain = ANY(%(grains)s) AND {where}", key, value)
    with connection.cursor() as cursor:
        cursor.execute(statement, {"grains": _GRAINS, **arguments})
