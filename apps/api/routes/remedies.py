"""Remedies, applied from an attention item. Each needs whatever the same edit or order needs elsewhere."""

from collections.abc import Callable
from typing import Annotated

from msgspec import Meta
from rest_framework.request import Request
from rest_framework.response import Response

from apps.api.permissions import needs
from apps.api.proposing import EditOfMany, Outcome, Proposed, propose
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
        return _edit(
            self, id, "raise", body, lambda item: remedies.raising(self.actor, item, body.limit, body.until)
        )

    @action("POST")
    def top_up(self, request: Request, id: str, body: Funds) -> OpenedItem:
        """Add money to the prepaid balance that is low."""
        return _apply(self, id, "topUp", lambda item: remedies.top_up(self.actor, item, body))

    @action("POST")
    def fail_over(self, request: Request, id: str, body: FailOverRemedy) -> Proposed:
        """Make a pool the resource's stand-in."""
        return _edit(
            self, id, "failOver", body, lambda item: remedies.failing_over(self.actor, item, body.pool)
        )

    @action("POST")
    def accept(self, request: Request, id: str, body: EditOfMany) -> Proposed:
        """Make the change that it recommends."""
        return _edit(self, id, "accept", body, lambda item: remedies.accepting(self.actor, item))

    @action("POST")
    def pause(self, request: Request, id: str, body: Order) -> OpenedItem:
        """Pause the resource."""
        return _apply(self, id, "pause", lambda item: remedies.order(self.actor, item, "pause", body))

    @action("POST")
    def resume(self, request: Request, id: str, body: Resume) -> OpenedItem:
        """End the resource's pause, or its wait for a heartbeat."""
        given = Order(reason=body.reason)
        return _apply(self, id, "resume", lambda item: remedies.order(self.actor, item, "resume", given))

    @action("POST")
    def close_circuit(self, request: Request, id: str, body: Resume) -> OpenedItem:
        """Let work through again at once."""
        given = Order(reason=body.reason)
        return _apply(
            self, id, "closeCircuit", lambda item: remedies.order(self.actor, item, "closeCircuit", given)
        )

    @action("POST", permission_classes=needs(write="reviewer"))
    def reconcile(self, request: Request, id: str, body: ReconcileRemedy) -> OpenedItem:
        """Say how one of its admissions really ended."""
        # The reason is the item's, and may be empty or run over lines, which a report's may not.
        report = Report(
            **{name: getattr(body, name) for name in Report.__struct_fields__ if name != "reason"}
        )

        def reconcile(item: Item) -> None:
            remedies.reconcile(self.actor, item, body.admission_id, report, reason=body.reason)

        return _apply(self, id, "reconcile", reconcile)

    @action("POST")
    def confirm(self, request: Request, id: str, body: Reasoned) -> OpenedItem:
        """Let its charges count in shared limits."""
        return _apply(
            self, id, "confirm", lambda item: remedies.confirm(self.actor, item, reason=body.reason)
        )

    @action("POST")
    def approve(self, request: Request, id: str, body: Reasoned) -> OpenedItem:
        """Approve its change, or grant its request."""
        return _answer(self, id, "approve", body.reason)

    @action("POST")
    def decline(self, request: Request, id: str, body: Reasoned) -> OpenedItem:
        """Reject its change, or decline its request."""
        return _answer(self, id, "decline", body.reason)


def _answer(view: ViewSet, id_: str, remedy: Remedy, reason: str) -> OpenedItem:
    return _apply(view, id_, remedy, lambda item: remedies.answer(view.actor, item, remedy, reason=reason))


def _apply(view: ViewSet, id_: str, remedy: Remedy, apply: Callable[[Item], None]) -> OpenedItem:
    item = remedies.item_for(view.actor, id_, remedy)
    apply(item)
    item.refresh_from_db()
    return opened(view.actor, item)


def _edit(
    view: ViewSet, id_: str, remedy: Remedy, how: EditOfMany, edits: Callable[[Item], list[Edit]]
) -> Response:
    item = remedies.item_for(view.actor, id_, remedy)
    reply = propose(view.actor, edits(item), how)
    assert isinstance(reply.data, Outcome)
    remedies.note_change(view.actor, item, remedy, reply.data.change_id, how.reason)
    return reply
