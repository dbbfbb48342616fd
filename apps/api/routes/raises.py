"""Temporary raises, and tenants' requests for more."""

from datetime import datetime
from typing import Annotated, Any, get_args

from msgspec import Meta
from rest_framework.request import Request
from rest_framework.response import Response

from apps.api.pagination import Page, Paging
from apps.api.permissions import needs
from apps.api.proposing import EditOfMany, Proposed, propose
from apps.api.routing import routed
from apps.api.structs import Reason, Reasoned, View
from apps.api.viewsets import KindViewSet, ViewSet, action
from apps.configuration import raises
from apps.configuration.kinds import KINDS
from apps.configuration.models import RaiseRequest
from apps.configuration.raises import Raise
from apps.kernel.model.values import Id, Money, Text
from apps.listing.configuration import RaisedKind, RaiseRequestFilters, RequestStatus
from apps.listing.filters import Moment


class RaisedLimit(EditOfMany, frozen=True, kw_only=True):
    field: Annotated[Text, Meta(description="For a resource, the key of its `capacity`")] = "limit"
    value: Annotated[Text | None, Meta(description="The counters that are raised, such as `acme/ana`")] = None


class NewRaise(RaisedLimit, frozen=True, kw_only=True):
    limit: Money
    """The higher limit."""
    until: Moment
    """When it ends, at most 366 days ahead."""


class EndedRaise(RaisedLimit, frozen=True, kw_only=True):
    limit: Annotated[Money | None, Meta(description="Only the raises to this amount; without it, all")] = None


class NewRaiseRequest(Raise, frozen=True, kw_only=True):
    """Without `until` it asks for good. A key for one tenant implies `tenant`."""

    reason: Reason
    tenant: Id | None = None


class RaiseGrant(Reasoned, frozen=True, kw_only=True):
    """As it was asked for, or with another limit or end."""

    limit: Money | None = None
    until: Moment | None = None


class StoredRaiseRequest(View):
    """`limit` and `until` are as asked for. A grant that `awaitsApproval` is not in force yet."""

    id: int
    status: RequestStatus
    tenant: str
    kind: str
    object_id: str
    field: str
    value: str | None
    limit: str
    until: datetime | None
    reason: str
    requested_by: str
    created_at: datetime
    answered_by: str | None
    answer: str | None
    answered_at: datetime | None
    granted_limit: str | None
    granted_until: datetime | None
    awaits_approval: bool
    change_id: int | None

    @classmethod
    def of(cls, row: RaiseRequest) -> "StoredRaiseRequest":
        return cls.copied(row, requested_by=row.requester_name)


class Raises(KindViewSet):
    def create(self, request: Request, id: str, body: NewRaise) -> Proposed:
        """Raise a limit until a time."""
        kind: Any = self.kind.name
        wanted = Raise(
            kind=kind, id=id, field=body.field, value=body.value, limit=body.limit, until=body.until
        )
        return propose(self.actor, [raises.raising(self.actor, wanted)], body)

    def destroy_list(self, request: Request, id: str, body: EndedRaise) -> Proposed:
        """End a limit's temporary raises early."""
        edit = raises.ending(self.actor, self.kind.name, id, body.field, body.value, body.limit)
        return propose(self.actor, [edit], body)


Raises.route([KINDS[name] for name in get_args(RaisedKind)], "/<id>/raises")


@routed("/raise-requests")
class RaiseRequests(ViewSet):
    queryset = RaiseRequest.objects.select_related("change")
    filterset_class = RaiseRequestFilters
    ordering = "-id"
    permission_classes = needs(write="viewer")

    def list(self, request: Request, query: Paging) -> Page[StoredRaiseRequest]:
        """List requests, newest first."""
        return self.page(StoredRaiseRequest.of)

    def create(
        self, request: Request, body: NewRaiseRequest
    ) -> Annotated[Response, {201: StoredRaiseRequest}]:
        """Ask for a higher limit."""
        row = raises.request(self.actor, self.tenant(body.tenant), body, reason=body.reason)
        return self.created(StoredRaiseRequest.of(row), row.pk)

    def retrieve(self, request: Request, id: str) -> StoredRaiseRequest:
        """Read one."""
        return StoredRaiseRequest.of(self.get_object())

    @action("POST", permission_classes=needs(write="owner"))
    def grant(
        self, request: Request, id: str, body: RaiseGrant
    ) -> Annotated[Response, dict.fromkeys((200, 202), StoredRaiseRequest)]:
        """Grant it."""
        row = raises.grant(self.actor, id, reason=body.reason, limit=body.limit, until=body.until)
        return Response(StoredRaiseRequest.of(row), 202 if row.awaits_approval else 200)

    @action("POST", permission_classes=needs(write="owner"))
    def decline(self, request: Request, id: str, body: Reasoned) -> StoredRaiseRequest:
        """Decline it."""
        return StoredRaiseRequest.of(raises.decline(self.actor, id, reason=body.reason))

    @action("POST")
    def withdraw(self, request: Request, id: str, body: Reasoned) -> StoredRaiseRequest:
        """Withdraw it."""
        return StoredRaiseRequest.of(raises.withdraw(self.actor, id, reason=body.reason))
