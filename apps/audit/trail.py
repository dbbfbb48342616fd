"""Writing, searching and exporting the audit trail."""

import json
from collections.abc import Iterator
from typing import Any, Protocol

from django.db.models import Q, QuerySet
from django.utils.translation import gettext as _

from apps.audit.models import AuditRecord
from apps.kernel.model.problems import invalid

MAX_REASON_CHARACTERS = 2000
EXPORT_PAGE_ROWS = 2000
_EXPORTED = {
    "id": "id",
    "actorId": "actor_id",
    "actorName": "actor_name",
    "action": "action",
    "kind": "kind",
    "objectId": "object_id",
    "tenant": "tenant",
    "reason": "reason",
    "changeId": "change_id",
}
_SEARCHED = ("actor_id", "actor_name", "action", "kind", "object_id", "tenant", "reason")


class Author(Protocol):
    @property
    def id(self) -> str: ...
    @property
    def name(self) -> str: ...


def checked_reason(reason: str) -> str:
    if len(reason) > MAX_REASON_CHARACTERS or any(c == "\0" or "\ud800" <= c <= "\udfff" for c in reason):
        raise invalid("reason", _("Expected text of at most %d characters.") % MAX_REASON_CHARACTERS)
    return reason.strip()


def entry(
    actor: Author, action: str, kind: str, object_id: str, *, reason: str, **columns: Any
) -> AuditRecord:
    """An unsaved record. `columns` are any of tenant, owner, before, after and change_id."""
    return AuditRecord(
        actor_id=actor.id,
        actor_name=actor.name,
        action=action,
        kind=kind,
        object_id=object_id,
        reason=checked_reason(reason),
        **columns,
    )


def record(actor: Author, action: str, kind: str, object_id: str, *, reason: str, **columns: Any) -> None:
    """Call it inside the transaction that does the deed."""
    entry(actor, action, kind, object_id, reason=reason, **columns).save()


def search(records: QuerySet[AuditRecord], text: str) -> QuerySet[AuditRecord]:
    """The records that hold every word, in any letter case. A key's id tells nothing, so its name counts."""
    for word in text.replace("\0", " ").split()[:10]:
        in_a_column = Q(*((f"{column}__icontains", word) for column in _SEARCHED), _connector=Q.OR)
        records = records.filter(in_a_column | Q(kind="key", after__name__icontains=word))
    return records


def as_rows(records: QuerySet[AuditRecord]) -> Iterator[list[str | int | None]]:
    """A header and the records, newest first, for `spreadsheets`. Each page is a short query of its own."""
    yield ["at", *_EXPORTED, "before", "after"]
    remaining = records = records.order_by("-id")
    while page := list(remaining[:EXPORT_PAGE_ROWS]):
        for each in page:
            sides = (
                None if side is None else json.dumps(side, ensure_ascii=False)
                for side in (each.before, each.after)
            )
            yield [each.at.isoformat(), *(getattr(each, column) for column in _EXPORTED.values()), *sides]
        remaining = records.filter(id__lt=page[-1].id)
