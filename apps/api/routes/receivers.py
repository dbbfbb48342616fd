"""Webhooks and notification channels, and the log of what each was sent."""

from datetime import datetime
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta
from rest_framework.request import Request
from rest_framework.response import Response

from apps.api.pagination import Page, Paging
from apps.api.permissions import needs
from apps.api.routing import routed
from apps.api.structs import Reason, Reasoned, View
from apps.api.viewsets import ViewSet, action
from apps.attention.delivery import receivers
from apps.attention.delivery.receivers import Address, ChannelTerms, WebhookTerms
from apps.attention.findings import SeverityName
from apps.attention.models import Delivery, Receiver
from apps.configuration import shapes
from apps.kernel.model.values import Id, Text
from apps.listing.attention import DeliveryFilters, DeliveryStatus, ReceiverFilters
from apps.listing.filters import Moment, Number
from apps.tenancy.actor import Role

_WEBHOOK, _CHANNEL = Receiver.Medium.WEBHOOK, Receiver.Medium.CHANNEL


class NewWebhook(WebhookTerms, frozen=True, kw_only=True):
    """A key for one tenant implies `tenant`. Without `types`, it gets every type."""

    reason: Reason = ""


class NewChannel(ChannelTerms, frozen=True, kw_only=True):
    """`url` is an apprise address. `tenant` and `owner` each narrow the items that it is told of."""

    reason: Reason = ""


class ReceiverPatch(Reasoned, frozen=True, kw_only=True):
    name: Text | None = None
    url: Address | None = None
    active: bool | None = None


class WebhookPatch(ReceiverPatch, frozen=True, kw_only=True):
    types: Annotated[tuple[Id, ...], Meta(max_length=100)] | None = None


class ChannelPatch(ReceiverPatch, frozen=True, kw_only=True):
    owner: Id | None = None
    min_severity: SeverityName | None = None
    only_escalations: bool | None = None
    language: Literal["en", "pt-br"] | None = None


class Replay(Reasoned, frozen=True, kw_only=True):
    """One delivery, all since a time, or with neither, all that have not been delivered."""

    delivery_id: Number | None = None
    """One message to send again. With neither this nor `since`, all that has not been delivered."""
    since: Moment | None = None
    """Sends again every message since this time."""


class Replayed(View):
    deliveries: int


class StoredReceiver(View):
    """`failures` counts those in a row."""

    id: int
    name: str
    url: str
    tenant: str | None
    active: bool
    failures: int
    created_at: datetime
    created_by: str


class StoredWebhook(StoredReceiver, kw_only=True):
    types: list[str]


class SignedWebhook(StoredWebhook, kw_only=True):
    secret: str


class StoredChannel(StoredReceiver, kw_only=True):
    """`url` names only its service."""

    owner: str | None
    min_severity: SeverityName
    only_escalations: bool
    language: str


class StoredDelivery(View):
    id: int
    message_id: str
    type: str
    status: DeliveryStatus
    created_at: datetime
    due_at: datetime | None
    attempt_count: int
    attempts: list[dict[str, Any]]
    body: dict[str, Any]

    @classmethod
    def of(cls, delivery: Delivery) -> "StoredDelivery":
        due_at = delivery.due_at if delivery.status == Delivery.Status.PENDING else None
        return cls.copied(delivery, due_at=due_at, body=msgspec.Raw(delivery.body))


def _fields(receiver: Receiver) -> dict[str, Any]:
    fields = msgspec.structs.asdict(receivers.terms_of(receiver))
    fields |= {name: getattr(receiver, name) for name in ("id", "failures", "created_at", "created_by")}
    return fields | ({"url": receivers.shown_address(receiver)} if receiver.medium == _CHANNEL else {})


class Receivers(ViewSet):
    """What webhooks and channels have in common."""

    medium: str
    stored: Any
    filterset_class = ReceiverFilters

    def get_object(self, role: Role = "owner") -> Receiver:
        return receivers.get(self.actor, self.medium, self.kwargs["id"])

    def list(self, request: Request, query: Paging) -> Annotated[object, lambda view: Page[view.stored]]:
        """List them."""
        return self.page(
            lambda each: self.stored(**_fields(each)), receivers.managed(self.actor, self.medium)
        )

    def retrieve(self, request: Request, id: str) -> Annotated[object, lambda view: view.stored]:
        """Read one."""
        return self.stored(**_fields(self.get_object()))

    def partial_update(
        self, request: Request, id: str, body: Annotated[ReceiverPatch, lambda view: view.edit]
    ) -> Annotated[object, lambda view: view.stored]:
        """Change some of its fields."""
        receiver = self.get_object()
        before = receivers.terms_of(receiver)
        fields = {key: value for key, value in self.written.items() if key != "reason"}
        terms = shapes.read(shapes.as_data(before) | fields, type(before))
        return self.stored(**_fields(receivers.update(self.actor, receiver, terms, reason=body.reason)))

    def destroy(self, request: Request, id: str, body: Reasoned) -> Annotated[Response, {204: None}]:
        """Remove it, with its log."""
        receivers.delete(self.actor, self.get_object(), reason=body.reason)
        return Response(status=204)

    @action("POST")
    def test(self, request: Request, id: str) -> Annotated[Response, {202: StoredDelivery}]:
        """Queue a test message."""
        return Response(StoredDelivery.of(receivers.send_test(self.actor, self.get_object())), 202)

    @action("POST")
    def replay(self, request: Request, id: str, body: Replay) -> Replayed:
        """Send again, under the same ids."""
        return Replayed(
            deliveries=receivers.replay(self.actor, self.get_object(), **msgspec.structs.asdict(body))
        )

    @action("GET", filterset_class=DeliveryFilters, ordering="-id")
    def deliveries(self, request: Request, id: str, query: Paging) -> Page[StoredDelivery]:
        """Its log, newest first."""
        return self.page(StoredDelivery.of, self.get_object().deliveries.all())


@routed("/webhooks")
class Webhooks(Receivers):
    medium, stored, edit = _WEBHOOK, StoredWebhook, WebhookPatch
    permission_classes = needs(read="owner")

    def create(self, request: Request, body: NewWebhook) -> Annotated[Response, {201: SignedWebhook}]:
        """Add one. Only this answer has its secret."""
        terms = msgspec.structs.replace(body, tenant=body.tenant or self.only_tenant)
        webhook = receivers.create(self.actor, terms, reason=body.reason)
        return self.created(SignedWebhook(**_fields(webhook), secret=webhook.secret), webhook.pk)

    @action("POST")
    def rotate(self, request: Request, id: str, body: Reasoned) -> SignedWebhook:
        """Give it a new secret. The old one signs too, for a day."""
        webhook = receivers.rotate(self.actor, self.get_object(), reason=body.reason)
        return SignedWebhook(**_fields(webhook), secret=webhook.secret)


@routed("/channels")
class Channels(Receivers):
    medium, stored, edit = _CHANNEL, StoredChannel, ChannelPatch
    permission_classes = needs(read="admin", write="admin")

    def create(self, request: Request, body: NewChannel) -> Annotated[Response, {201: StoredChannel}]:
        """Add one."""
        channel = receivers.create(self.actor, body, reason=body.reason)
        return self.created(StoredChannel(**_fields(channel)), channel.pk)
