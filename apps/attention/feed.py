"""The event feed: every committed event, once, at a position that only grows.

An event's id is drawn before its transaction commits, so a reader who went by ids would pass over one that
commits late. Positions are given afterwards, to committed events only, by one transaction at a time.

A position is never below the clock's microseconds, so a database restored from a backup gives none out twice.
"""

from collections.abc import Collection
from datetime import datetime
from difflib import get_close_matches
from typing import Any, Literal

from django.db import connection, transaction
from django.db.models import Max, QuerySet
from django.utils.translation import gettext as _
from msgspec import Struct

from apps.attention.event_types import EVENT_TYPES
from apps.attention.models import ABOUT_AVAILABILITY, Entry, Progress
from apps.audit import clock
from apps.kernel.model.problems import invalid

TYPE_PREFIX = "capacity."
SOURCE = "/capacity-platform"
TYPES = list(EVENT_TYPES)
"""Those that a reader may ask for by name. One who names none gets any type at all."""

_MOST_NUMBERED = 10_000

_NUMBER = """
    UPDATE attention_entry SET position = %s + waiting.number
    FROM (
        SELECT event_id, row_number() OVER (ORDER BY event_id) AS number
        FROM (SELECT event_id FROM attention_entry WHERE position IS NULL ORDER BY event_id LIMIT %s) AS few
    ) AS waiting
    WHERE attention_entry.event_id = waiting.event_id
"""
_STANDING = """
    SELECT position, EXISTS (SELECT FROM attention_entry WHERE position IS NULL)
    FROM attention_progress WHERE name = 'numbered'
"""


class CloudEvent(Struct, kw_only=True, omit_defaults=True):
    """CloudEvents 1.0. `sequence` is its position, padded so that it sorts as text."""

    specversion: Literal["1.0"]
    id: str
    source: str
    type: str
    time: datetime
    datacontenttype: Literal["application/json"]
    data: dict[str, Any]
    subject: str | None = None
    tenant: str | None = None
    sequence: str | None = None


def number() -> int:
    """Gives positions to the events that have none, and says where the feed ends."""
    with connection.cursor() as cursor:
        cursor.execute(_STANDING)
        end, has_waiting = cursor.fetchone()
        if not has_waiting:
            return int(end)
        with transaction.atomic():
            progress = Progress.objects.select_for_update().get(name="numbered")
            start = max(progress.position, position_of_now())
            cursor.execute(_NUMBER, [start, _MOST_NUMBERED])
            if cursor.rowcount:
                progress.position = start + cursor.rowcount
                progress.save()
    return progress.position


def position_of_now() -> int:
    return int(clock.now().timestamp() * 1_000_000)


def between(entries: QuerySet[Entry], after: int, through: int) -> QuerySet[Entry]:
    return (
        entries.filter(position__gt=after, position__lte=through).select_related("event").order_by("position")
    )


def news_after(position: int) -> tuple[int, list[tuple[str, str, int]]]:
    """Where the feed ends, and the last position of each tenant and type that came after `position`."""
    end = number()
    if end <= position:
        return end, []
    later = Entry.objects.filter(position__gt=position, position__lte=end)
    return end, list(later.values_list("event__tenant", "event__type").annotate(Max("position")))


def checked_type(given: str, field: str) -> str:
    """With or without its prefix. A misspelt one is refused, or it would silently match nothing."""
    name = given.removeprefix(TYPE_PREFIX).upper()
    if name not in TYPES:
        [nearest] = get_close_matches(name, TYPES, 1, 0)
        message = _("There is no event type %(given)s. The nearest is %(nearest)s.")
        raise invalid(field, message % {"given": given, "nearest": nearest})
    return name


def is_for(tenants: Collection[str] | None, event_tenant: str, event_type: str) -> bool:
    """Whether a reader of these tenants (None: the whole platform) is told of the event."""
    if tenants is None or event_tenant in tenants:
        return True
    return not event_tenant and event_type.startswith(ABOUT_AVAILABILITY)


def cloud_event(id_: str, name: str, at: datetime, data: dict[str, Any], **extras: str | None) -> CloudEvent:
    return CloudEvent(
        specversion="1.0",
        id=id_,
        source=SOURCE,
        type=TYPE_PREFIX + name,
        time=at,
        datacontenttype="application/json",
        data=data,
        **extras,
    )


def shown(entry: Entry) -> CloudEvent:
    event = entry.event
    return cloud_event(
        f"evt_{entry.position}",
        event.type,
        event.at,
        event.data,
        subject=event.subject or None,
        tenant=event.tenant or None,
        sequence=f"{entry.position:020}",
    )
