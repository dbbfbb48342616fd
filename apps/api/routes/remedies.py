"""Remedies, applied from an attention item. Each needs whatever the same edit or order needs elsewhere."""

from typing import Annotated

from msgspec import Meta
from rest_framework.request import Request
from rest_framework.response import Response

from apps.api.permissions import needs
from apps.api.proposing import EditOfMany, Proposed, propose
from apps.api.routes.attention import OpenedItem, opened
from apps.api.routing import routed
from apps.api.structs import Reason, Reasoned
from apps.api.viewsets import ViewSet, action
from apps.attention import remedies
from apps.attention.evidence import Remedy
from apps.attention.models import Item
from apps.configuration.steps import Edit
from apps.kernel.model.requests import Report
from apps.kernel.model.top_ups import Funds
from apps.kernel.model.values import Id, Money
from apps.kernel.monitoring.controls import Order, Resume
from apps.listing.filters import Moment


class RaiseRemedy(EditOfMany, frozen=True, kw_only=True):
    limit: Money
    until: Annotated[Moment | None, Meta(description="Without it, for good")] = None


class FailOverRemedy(EditOfMany, frozen=True, kw_only=True):
    pool: Id


class ReconcileRemedy(Report, frozen=True, kw_only=True):
    admission_id: Id
    reason: Reason = ""


@routed("/attention-items")
class Remedies(ViewSet):
    tag = "Attention"

    @action("POST")
    def raise_(self, request: Request, id: str, body: RaiseRemedy) -> Proposed:
        """Raise the limit that binds."""
        return self._proposed(remedies.raising(self.actor, self._item("raise"), body.limit, body.until), body)

    @action("POST")
    def top_up(self, request: Request, id: str, body: Funds) -> OpenedItem:
        """Add money to the prepaid balance that is low."""
        remedies.top_up(self.actor, self._item("topUp"), body)
        return self._now()

    @action("POST")
    def fail_over(self, request: Request, id: str, body: FailOverRemedy) -> Proposed:
        """Make a pool the resource's stand-in."""
        return self._proposed(remedies.failing_over(self.actor, self._item("failOver"), body.pool), body)

    @action("POST")
    def accept(self, request: Request, id: str, body: EditOfMany) -> Proposed:
        """Make the change that it recommends."""
        return self._proposed(remedies.accepting(self.actor, self._item("accept")), body)

    @action("POST")
    def pause(self, request: Request, id: str, body: Order) -> OpenedItem:
        """Pause the resource."""
        return self._ordered("pause", body)

    @action("POST")
    def resume(self, request: Request, id: str, body: Resume) -> OpenedItem:
        """End the resource's pause, or its wait for a heartbeat."""
        return self._ordered("resume", Order(reason=body.reason))

    @action("POST")
    def close_circuit(self, request: Request, id: str, body: Resume) -> OpenedItem:
        """Let work through again at once."""
        return self._ordered("closeCircuit", Order(reason=body.reason))

    @action("POST", permission_classes=needs(write="reviewer"))
    def reconcile(self, request: Request, id: str, body: ReconcileRemedy) -> OpenedItem:
        """Say how one of its admissions really ended."""
        # The reason is the item's, and may be empty or run over lines, which a report's may not.
        report = Report(**{each: getattr(body, each) for each in {*Report.__struct_fields__} - {"reason"}})
        remedies.reconcile(self.actor, self._item("reconcile"), body.admission_id, report, reason=body.reason)
        return self._now()

    @action("POST")
    def confirm(self, request: Request, id: str, body: Reasoned) -> OpenedItem:
        """Let its charges count in shared limits."""
        remedies.confirm(self.actor, self._item("confirm"), reason=body.reason)
        return self._now()

    @action("POST")
    def approve(self, request: Request, id: str, body: Reasoned) -> OpenedItem:
        """Approve its change, or grant its request."""
        remedies.answer(self.actor, self._item("approve"), "approve", reason=body.reason)
        return self._now()

    @action("POST")
    def decline(self, request: Request, id: str, body: Reasoned) -> OpenedItem:
        """Reject its change, or decline its request."""
        remedies.answer(self.actor, self._item("decline"), "decline", reason=body.reason)
        return self._now()

    def _item(self, remedy: Remedy) -> Item:
        self.remedy, self.item = remedy, remedies.item_for(self.actor, self.kwargs["id"], remedy)
        return self.item

    def _now(self) -> OpenedItem:
        self.item.refresh_from_db()
        return opened(self.actor, self.item)

    def _ordered(self, remedy: Remedy, order: Order) -> OpenedItem:
        remedies.order(self.actor, self._item(remedy), remedy, order)
        return self._now()

    def _proposed(self, edits: list[Edit], how: EditOfMany) -> Response:
        reply = propose(self.actor, edits, how)
        remedies.note_change(self.actor, self.item, self.remedy, reply.data.change_id, how.reason)
        return reply
