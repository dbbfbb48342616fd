"""Loads the configuration that serves, from one snapshot, reading only what changed."""

from collections import defaultdict
from datetime import datetime
from operator import attrgetter
from typing import Any

import msgspec
from django.db import connection

from apps.configuration import limits
from apps.configuration.kinds import KINDS, SETTINGS, Kind
from apps.configuration.models import SETTINGS_FIELDS, Change
from apps.kernel.model.schema import Configuration, Entity, Published, TemporaryRaise
from apps.tenancy.governed import SERVING

_NOTHING = Published(-1, Configuration())

# One statement sees one snapshot, whatever the isolation level.
_CHANGED_SINCE = " UNION ALL ".join(
    [
        "SELECT '', number::text, '', '', '', 0 FROM audit_revision",
        *(
            f"SELECT '{name}', id, state, data::text, raises::text, version FROM {kind.model._meta.db_table}"
            " WHERE revision > %(since)s"
            for name, kind in KINDS.items()
        ),
    ]
)

Changed = dict[Kind, dict[str, Entity | None]]
"""By kind and id: the object that now serves, or None."""


def load(previous: Published | None) -> Published:
    """Objects that have not changed since `previous` are the same instances as in it."""
    previous = previous or _NOTHING
    with connection.cursor() as cursor:
        cursor.execute(_CHANGED_SINCE, {"since": previous.revision})
        rows = cursor.fetchall()
    revision = next(int(row[1]) for row in rows if not row[0])
    if revision == previous.revision:
        return previous
    if revision < previous.revision:  # The database was restored.
        return load(None)
    changed: Changed = defaultdict(dict)
    raises: list[TemporaryRaise] = []
    unreadable, versions = [], dict(previous.versions)
    for name, id_, state, data, stored_raises, version in (row for row in rows if row[0]):
        kind = KINDS[name]
        try:
            entity = changed[kind][id_] = (
                msgspec.json.decode(data, type=kind.shape) if state in SERVING else None
            )
        except msgspec.DecodeError:  # A process that knows its last version keeps to that.
            unreadable.append(f"{name}/{id_}")
            continue
        versions[f"{name}/{id_}"] = version
        if entity and stored_raises != "[]":
            stored = msgspec.json.decode(stored_raises, type=list[TemporaryRaise])
            raises += (each for each in stored if limits.is_above_configured(each, entity))
    raises += (each for each in previous.raises if each.id not in changed.get(KINDS[each.kind], ()))
    raises.sort(key=attrgetter("kind", "id"))
    return Published(
        revision, overlaid(previous.configuration, changed), tuple(raises), tuple(unreadable), versions
    )


def overlaid(configuration: Configuration, changed: Changed) -> Configuration:
    fields: dict[str, Any] = {}
    for kind, entities in changed.items():
        if not entities:
            continue
        if kind is SETTINGS:
            [settings] = entities.values()
            fields |= {each.name: getattr(settings, each.name, each.default) for each in SETTINGS_FIELDS}
        else:
            kept = [each for each in getattr(configuration, kind.attribute) if each.id not in entities]
            fields[kind.attribute] = tuple(
                sorted([*kept, *filter(None, entities.values())], key=attrgetter("id"))
            )
    return msgspec.structs.replace(configuration, **fields)


_Mark = tuple[int | None, datetime | None]
_remembered: tuple[Published, _Mark] | None = None


def current() -> Published:
    """`load`, starting from what this process loaded last.

    After a rolled-back transaction or a restore, a revision's number is used again for something else.
    So the memory is trusted only while the last change that it saw is still there.
    """
    global _remembered
    previous, mark = _remembered or (None, None)
    if previous and mark != _last_change(previous.revision):
        previous = None
    published = load(previous)
    if published is not previous:
        _remembered = published, _last_change(published.revision)
    return published


def _last_change(up_to: int) -> _Mark:
    applied = Change.objects.filter(revision__lte=up_to).order_by("-revision")
    return applied.values_list("revision", "decided_at").first() or (None, None)
