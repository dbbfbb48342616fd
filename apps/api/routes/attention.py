"""Attention items, and working them."""

from collections.abc import Callable
from datetime import datetime
from functools import partial
from typing import Annotated, Any, Self

from msgspec import Meta
from rest_framework.request import Request

from apps.api.pagination import Page, Paging
from apps.api.permissions import needs
from apps.api.planner.http import ProblemBody
from apps.api.routing import routed
from apps.api.structs import Reason, Reasoned, View
from apps.api.viewsets import ViewSet, action
from apps.attention import remedies, wording, working
from apps.attention.evidence import Remedy
from apps.attention.findings import Draft, SeverityName
from apps.attention.models import Item, Severity
from apps.kernel.model.schema import Shape
from apps.kernel.model.values import Text
from apps.listing.attention import ItemFilters, ItemStatus
from apps.listing.filters import Moment, Number
from apps.tenancy.actor import Actor


class Assignment(Reasoned, frozen=True, kw_only=True):
    assignee: Annotated[Text | None, Meta(description="A user name; without one, nobody")] = None


class Snooze(Reasoned, frozen=True, kw_only=True):
    until: Moment
    """At most 30 days away."""


class Comment(Shape, frozen=True, kw_only=True):
    text: Reason


Ids = Annotated[tuple[Number, ...], Meta(min_length=1, max_length=working.MOST_AT_ONCE)]


class ManyItems(Reasoned, frozen=True, kw_only=True):
    ids: Ids
    """Each item stands alone: the answer has those done in `results`, and the others in `refused`."""


class AssignmentOfMany(Assignment, frozen=True, kw_only=True):
    ids: Ids


class SnoozeOfMany(Snooze, frozen=True, kw_only=True):
    ids: Ids


class AttentionItem(View):
    """`resolvedBy` is null on one that closed by itself."""

    id: int
    kind: str
    status: ItemStatus
    severity: SeverityName
    title: str
    summary: str
    policy: str
    who_can_change: str
    evidence: dict[str, Any]
    draft: Draft | None
    resource_id: str | None
    object_kind: str | None
    object_id: str | None
    tenant: str | None
    owner: str | None
    assignee: str | None
    since: datetime
    updated_at: datetime
    recovers_at: datetime | None
    escalated_at: datetime | None
    snoozed_until: datetime | None
    resolved_at: datetime | None
    resolved_by: str | None

    @classmethod
    def of(cls, item: Item, **more: Any) -> Self:
        return cls.copied(
            item,
            kind=item.alert,
            severity=Severity(item.severity).name,
            who_can_change=wording.who_can_change(item),
            object_kind=item.kind or None,
            assignee=item.assignee and item.assignee.get_username(),
            **{name: wording.say(item, getattr(item, name)) for name in ("title", "summary", "policy")},
            **more,
        )


class OpenedItem(AttentionItem, kw_only=True):
    """`remedies` are those that this caller may apply."""

    remedies: list[Remedy]


class RefusedItem(View):
    id: int
    problem: ProblemBody


class WorkedItems(View):
    """Each item stands alone. `results` has those that were done, as they now are."""

    results: list[AttentionItem]
    refused: list[RefusedItem]


class ItemNote(View):
    """`actorName` is null for what happened by itself."""

    id: int
    at: datetime
    actor_name: str | None
    action: str
    text: str
    detail: dict[str, Any]


@routed("/attention-items")
class Items(ViewSet):
    tag = "Attention"
    queryset = Item.objects.select_related("assignee")
    filterset_class = ItemFilters
    ordering = "place"
    permission_classes = needs(write="reviewer")

    def list(self, request: Request, query: Paging) -> Page[AttentionItem]:
        """List items: the most severe first, resolved ones last."""
        return self.page(AttentionItem.of)

    def retrieve(self, request: Request, id: str) -> OpenedItem:
        """Read one, with its remedies."""
        return opened(self.actor, self.get_object())

    @action("GET", ordering="id")
    def history(self, request: Request, id: str, query: Paging) -> Page[ItemNote]:
        """What has happened to it, and its comments."""
        return self.page(ItemNote.copied, self.get_object().notes.all())

    @action("POST")
    def acknowledge(self, request: Request, id: str, body: Reasoned) -> OpenedItem:
        """Say that somebody is on it."""
        return opened(self.actor, working.acknowledge(self.actor, id, reason=body.reason))

    @action("POST")
    def assign(self, request: Request, id: str, body: Assignment) -> OpenedItem:
        """Give it to someone."""
        return opened(self.actor, working.assign(self.actor, id, body.assignee, reason=body.reason))

    @action("POST")
    def snooze(self, request: Request, id: str, body: Snooze) -> OpenedItem:
        """Put it aside until a time."""
        return opened(self.actor, working.snooze(self.actor, id, body.until, reason=body.reason))

    @action("POST")
    def comment(self, request: Request, id: str, body: Comment) -> OpenedItem:
        """Add a comment."""
        return opened(self.actor, working.comment(self.actor, id, body.text))

    @action("POST")
    def resolve(self, request: Request, id: str, body: Reasoned) -> OpenedItem:
        """Close it, even if its cause goes on."""
        return opened(self.actor, working.resolve(self.actor, id, reason=body.reason))


@routed("/attention-items")
class ManyAtOnce(ViewSet):
    tag = "Attention"
    permission_classes = needs(write="reviewer")

    @action("POST", detail=False)
    def acknowledge(self, request: Request, body: ManyItems) -> WorkedItems:
        """Acknowledge many."""
        return self._each(body.ids, working.acknowledge, reason=body.reason)

    @action("POST", detail=False)
    def assign(self, request: Request, body: AssignmentOfMany) -> WorkedItems:
        """Give many to someone."""
        return self._each(body.ids, working.assign, assignee=body.assignee, reason=body.reason)

    @action("POST", detail=False)
    def snooze(self, request: Request, body: SnoozeOfMany) -> WorkedItems:
        """Put many aside until a time."""
        return self._each(body.ids, working.snooze, until=body.until, reason=body.reason)

    @action("POST", detail=False)
    def resolve(self, request: Request, body: ManyItems) -> WorkedItems:
        """Close many."""
        return self._each(body.ids, working.resolve, reason=body.reason)

    def _each(self, ids: tuple[int, ...], step: Callable[..., Item], **how: Any) -> WorkedItems:
        done, refused = working.each(self.actor, ids, partial(step, **how))
        return WorkedItems(
            results=[AttentionItem.of(item) for item in done],
            refused=[
                RefusedItem(id=id_, problem=ProblemBody.of(problem)) for id_, problem in refused.items()
            ],
        )


def opened(actor: Actor, item: Item) -> OpenedItem:
    return OpenedItem.of(item, remedies=remedies.open_to(actor, item))
