"""Copying the changes of band out of the outbox, which has no index for them and forgets them."""

from datetime import timedelta

from django.db.models.functions import Now

from apps.audit.models import Event
from apps.insights.models import BandChange

_SURELY_COMMITTED_AFTER = timedelta(minutes=1)


def add(after_id: int) -> int:
    """Gives the id to go on from.

    Turns commit in order, but another writer's later event may be visible before a turn's earlier one.
    """
    recent = Event.objects.filter(id__gt=after_id)
    settled = recent.filter(at__lt=Now() - _SURELY_COMMITTED_AFTER).values_list("id", flat=True).last()
    changes = [
        BandChange(each.id, each.subject, each.at, each.data["band"], each.data["previous"])
        for each in recent.filter(type="BAND_CHANGED")
    ]
    BandChange.objects.bulk_create(changes, batch_size=1000)
    return max(settled or after_id, changes[-1].event_id if changes else 0)
