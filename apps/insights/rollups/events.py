"""Keeping the changes of band and counting the plans' events, which the outbox forgets."""

from collections import Counter
from collections.abc import Iterator
from datetime import timedelta

from django.db.models import F, Q
from django.db.models.functions import Now

from apps.audit.models import Event
from apps.insights.models import BandChange, PlanCount
from apps.kernel.model.admission import OUTSIDE_WINDOW

_SURELY_COMMITTED_AFTER = timedelta(minutes=1)
_OUTCOMES = ("STARTED", "REFUSED", "COMPLETED", "FAILED", "CANCELLED")


def add(after_id: int) -> int:
    """Gives the id to go on from.

    Turns commit in order, but another writer's later event may be visible before a turn's earlier one.
    """
    recent = Event.objects.filter(id__gt=after_id)
    settled = recent.filter(at__lt=Now() - _SURELY_COMMITTED_AFTER).values_list("id", flat=True).last()
    of_turns = list(recent.filter(Q(type="BAND_CHANGED") | Q(type__startswith="PLAN_")))
    changes, counts = [], Counter[tuple[str, str, str, str]]()
    for each in of_turns:
        if each.type == "BAND_CHANGED":
            changes.append(
                BandChange(each.id, each.subject, each.at, each.data["band"], each.data["previous"])
            )
            continue
        for name, kind, reason, amount in _counted(each):
            counts[each.tenant, name, kind, reason] += amount
    BandChange.objects.bulk_create(changes, batch_size=1000)
    for (tenant, name, kind, reason), amount in counts.items():
        key = {"tenant": tenant, "name": name, "kind": kind, "reason": reason}
        if not PlanCount.objects.filter(**key).update(amount=F("amount") + amount):
            PlanCount.objects.create(**key, amount=amount)
    return max(settled or after_id, of_turns[-1].id if of_turns else 0)


def _counted(event: Event) -> Iterator[tuple[str, str, str, int]]:
    what, data = event.type.removeprefix("PLAN_"), event.data
    if what in _OUTCOMES:
        yield "plans", what.lower(), data.get("reason") or "", 1
    if what == "STARTED" and data["candidate"]:
        yield "selections", "", "", 1
    if what == "REPLANNED":
        yield "replans", data["cause"].lower(), "", 1
    if what == "FAILED" and data["previous"] in ("WAITING_RESOURCE", "DEGRADED"):
        yield "resource_failures", "", "", 1
    if data.get("previous") == "WAITING_RESOURCE":
        earlier = Event.objects.filter(tenant=event.tenant, subject=event.subject, id__lt=event.id)
        began = earlier.filter(type="PLAN_WAITING_RESOURCE").last()
        if began and began.data.get("reason") != OUTSIDE_WINDOW:
            waited_ms = max(0, (event.at - began.at) // timedelta(milliseconds=1))
            yield "waiting_ms", began.data["resourceId"] or "", "", waited_ms
