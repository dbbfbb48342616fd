"""The audit trail: read, searched and exported, never edited."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.utils.text import capfirst
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from apps.audit import trail
from apps.audit.models import AuditRecord
from apps.configuration.kinds import KINDS
from apps.configuration.models import Change
from apps.console import differences
from apps.console.blocks import Action, Facts, Table, link, url, with_note
from apps.console.cells import to_object, when
from apps.console.lists.base import Column, ListAdmin
from apps.console.page import show
from apps.listing.filters import between
from apps.listing.people import AuditFilters
from apps.tenancy import access
from apps.tenancy.actor import Actor

HISTORY_ROWS = 10

_KINDS = {
    **{name: capfirst(kind.model._meta.verbose_name) for name, kind in KINDS.items()},
    "key": gettext_lazy("Key"),
    "member": gettext_lazy("Role"),
    "user": gettext_lazy("Account"),
    "raiserequest": gettext_lazy("Raise request"),
    "agent": gettext_lazy("Agent"),
    "admission": gettext_lazy("Admission"),
    "plan": gettext_lazy("Plan"),
    "attentionitem": gettext_lazy("Attention item"),
    "webhook": gettext_lazy("Webhook"),
    "channel": gettext_lazy("Channel"),
    "backup": gettext_lazy("Backup"),
}
_ACTIONS = {
    "create": gettext_lazy("Created"),
    "update": gettext_lazy("Edited"),
    "raise": gettext_lazy("Changed a raise"),
    "topUp": gettext_lazy("Topped up"),
    "reserve": gettext_lazy("Reserved capacity"),
    "cancelReservation": gettext_lazy("Cancelled a reservation"),
    "lapse": gettext_lazy("A top-up expired"),
    "draft": gettext_lazy("Made a draft"),
    "validate": gettext_lazy("Validated"),
    "activate": gettext_lazy("Activated"),
    "deprecate": gettext_lazy("Deprecated"),
    "retire": gettext_lazy("Retired"),
    "propose": gettext_lazy("Proposed"),
    "approve": gettext_lazy("Approved"),
    "reject": gettext_lazy("Declined"),
    "withdraw": gettext_lazy("Withdrawn"),
    "grant": gettext_lazy("Granted"),
    "rotate": gettext_lazy("Rotated"),
    "revoke": gettext_lazy("Revoked"),
    "request": gettext_lazy("Requested"),
    "answer": gettext_lazy("Answered"),
    "password": gettext_lazy("Set a password"),
    "deactivate": gettext_lazy("Deactivated"),
    "pause": gettext_lazy("Paused"),
    "drain": gettext_lazy("Drained"),
    "resume": gettext_lazy("Resumed"),
    "open": gettext_lazy("Opened the circuit"),
    "close": gettext_lazy("Closed the circuit"),
    "override": gettext_lazy("Overrode the band"),
    "cancel": gettext_lazy("Cancelled"),
    "correct": gettext_lazy("Corrected"),
    "confirm": gettext_lazy("Charge confirmed"),
    "reconcile": gettext_lazy("Reconciled"),
    "handBack": gettext_lazy("Handed back"),
    "endLease": gettext_lazy("Ended the lease"),
    "reprioritise": gettext_lazy("Changed priority"),
    "replan": gettext_lazy("Replanned"),
    "acknowledge": gettext_lazy("Acknowledged"),
    "assign": gettext_lazy("Assigned"),
    "snooze": gettext_lazy("Snoozed"),
    "comment": gettext_lazy("Commented"),
    "resolve": gettext_lazy("Resolved"),
    "delete": gettext_lazy("Removed"),
    "test": gettext_lazy("Sent a test"),
    "replay": gettext_lazy("Sent again"),
    "book": gettext_lazy("Booked"),
    "restore": gettext_lazy("Restored"),
}


class Filters(AuditFilters):
    first, last = between("at")  # as bookmarks name them


class Audit(ListAdmin[AuditRecord]):
    model, filterset_class = AuditRecord, Filters
    title = gettext_lazy("Audit")
    advice = gettext_lazy("Nothing yet. Every edit, key and role will be recorded here.")
    list_filter = ("kind", "action", "object_id", "tenant", "from", "to")

    def columns(self, rows: Sequence[AuditRecord]) -> list[Column[AuditRecord]]:
        return [
            Column(_("Time"), lambda row: link(when(row.at), url("audit_record", row.pk)), "id"),
            Column(_("Object"), _object),
            Column(_("What"), _deed),
            Column(_("Who"), lambda row: row.actor_name),
            Column(_("Reason"), lambda row: row.reason),
        ]

    def worded(self) -> Mapping[str, Mapping[str, object]]:
        return {"kind": _KINDS, "action": _ACTIONS}

    def sheet(self, rows: QuerySet[AuditRecord], order: Sequence[str]) -> Iterator[Sequence[Any]]:
        return trail.as_rows(rows)


def read(request: HttpRequest, actor: Actor, number: int) -> HttpResponse:
    record = access.get(actor, AuditRecord, number)
    change = access.visible(actor, Change).filter(pk=record.change_id or 0).first()
    facts = [
        (_("Time"), when(record.at)),
        (_("Who"), with_note(record.actor_name, record.actor_id)),
        (_("What"), _ACTIONS.get(record.action, record.action)),
        (str(_KINDS.get(record.kind, record.kind)), to_object(record.kind, record.object_id)),
        (_("Tenant"), record.tenant),
        (_("Reason"), record.reason),
        (_("Change"), change and link(change, url("change", change.pk))),
    ]
    rows = list(map(differences.cells, differences.lines(record.kind, record.before, record.after)))
    table = Table(_("What changes"), [_("Setting"), _("Before"), _("After")], rows) if rows else None
    title = _("Record %(number)s") % {"number": f"#{record.pk}"}
    return show(request, title, Facts("", facts), table, trail=[Action(_("Audit"), url("audit"))])


def export(request: HttpRequest, actor: Actor) -> HttpResponseBase:
    return Audit(actor).export(request)


def history(actor: Actor, kind: str, object_id: str) -> Table:
    records = access.visible(actor, AuditRecord).filter(kind=kind, object_id=object_id)[:HISTORY_ROWS]
    columns = [each for each in Audit(actor).columns([]) if each.cell is not _object]
    return Table(
        _("History"),
        [each.short_description for each in columns],
        [[each(record) for each in columns] for record in records],
        _("Nothing that you can see."),
        [Action(_("See all"), url("audit", kind=kind, object_id=object_id), "small")],
    )


def _object(record: AuditRecord) -> str:
    kind = _KINDS.get(record.kind, record.kind)
    name = record.kind == "key" and (record.after or {}).get("name")
    return with_note(name, f"{kind} {record.object_id}") if name else with_note(record.object_id, kind)


def _deed(record: AuditRecord) -> str:
    brief = (
        "" if record.action == "create" else differences.in_brief(record.kind, record.before, record.after)
    )
    return with_note(_ACTIONS.get(record.action, record.action), brief)
