"""Changes: what was edited together, and approving, rejecting or undoing it."""

from datetime import datetime
from typing import Annotated, Any, Self

from django.db.models import Func, IntegerField, OuterRef, Subquery
from rest_framework.request import Request
from rest_framework.response import Response

from apps.api.pagination import Page, Paging
from apps.api.proposing import ChangedObject, EditOfMany, Outcome, Proposal, Proposed, dry_run, outcome_of
from apps.api.routing import routed
from apps.api.structs import Reasoned, View
from apps.api.viewsets import ViewSet, action
from apps.configuration import changes, rollback
from apps.configuration.models import Change, ChangeItem
from apps.configuration.steps import step_of
from apps.listing.configuration import ChangeFilters, ChangeStatus

OBJECTS_SHOWN = 100


class ListedChange(View):
    """`revision` is the one that it made, and `reverts` the change that it rolls back."""

    id: int
    status: ChangeStatus
    reason: str
    author: str
    created_at: datetime
    decided_by: str | None
    decision_reason: str | None
    decided_at: datetime | None
    revision: int | None
    reverts: int | None
    object_count: int

    @classmethod
    def of(cls, change: Change, **more: Any) -> Self:
        return cls.copied(change, author=change.author_name, reverts=change.reverts_id, **more)


class WholeChange(ListedChange, kw_only=True):
    """`objects` has the first 100."""

    objects: list[ChangedObject]


@routed("/changes")
class Changes(ViewSet):
    queryset = Change.objects.all()
    filterset_class = ChangeFilters
    ordering = "-id"

    def list(self, request: Request, query: Paging) -> Page[ListedChange]:
        """List changes, newest first."""
        items = ChangeItem.objects.filter(change=OuterRef("pk")).order_by()
        count = Subquery(items.values(count=Func("id", function="count", output_field=IntegerField())))
        return self.page(ListedChange.of, Change.objects.annotate(object_count=count))

    def retrieve(self, request: Request, id: str) -> WholeChange:
        """Read one, with its differences."""
        return _whole(self.get_object())

    @action("GET", ordering="id")
    def objects(self, request: Request, id: str, query: Paging) -> Page[ChangedObject]:
        """List the differences of each of its objects."""
        return self.page(_changed, self.get_object().items.all())

    @action("POST")
    def approve(self, request: Request, id: str, body: Proposal) -> Annotated[Response, {200: Outcome}]:
        """Approve another's change."""
        if not body.dry_run:
            return outcome_of(changes.approve(self.actor, id, reason=body.reason))
        return dry_run(self.actor, changes.proposed_edits(changes.pending(self.actor, id)))

    @action("POST")
    def reject(self, request: Request, id: str, body: Reasoned) -> WholeChange:
        """Reject another's change, or withdraw your own."""
        return _whole(changes.reject(self.actor, id, reason=body.reason))

    @action("POST")
    def rollback(self, request: Request, id: str, body: EditOfMany) -> Proposed:
        """Undo it with a new change."""
        if body.dry_run:
            return dry_run(self.actor, rollback.undoing(self.actor, id), body.revision)
        return outcome_of(rollback.roll_back(self.actor, id, reason=body.reason, revision=body.revision))


def _whole(change: Change) -> WholeChange:
    objects = [_changed(item) for item in change.items.all()[:OBJECTS_SHOWN]]
    return WholeChange.of(change, object_count=change.items.count(), objects=objects)


def _changed(item: ChangeItem) -> ChangedObject:
    return ChangedObject.of(step_of(item))
