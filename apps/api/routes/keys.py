"""API keys. A token is in one answer only: the one that issues it."""

from datetime import datetime, timedelta
from typing import Annotated, Any, Self

import msgspec
from msgspec import Meta
from rest_framework.request import Request
from rest_framework.response import Response

from apps.admission import leases
from apps.api.pagination import Page, Paging
from apps.api.permissions import needs
from apps.api.routing import PREFIX, routed
from apps.api.structs import Reason, Reasoned, View
from apps.api.viewsets import ViewSet, action
from apps.kernel.model.values import Priority
from apps.listing.people import KeyFilters, KeyStatus
from apps.tenancy import issuing
from apps.tenancy.actor import ALL, Role
from apps.tenancy.models import ApiKey

_MILLISECOND = timedelta(milliseconds=1)


class NewKey(issuing.KeyTerms, frozen=True, kw_only=True):
    """A key for one tenant implies `tenants`. Otherwise a planner's must name them, or "*" for all."""

    reason: Reason = ""


class Rotation(Reasoned, frozen=True, kw_only=True):
    overlap_ms: Annotated[
        int,
        Meta(ge=0, le=issuing.MAX_OVERLAP // _MILLISECOND, description="How long the old key still works"),
    ] = issuing.DEFAULT_OVERLAP // _MILLISECOND


class Revocation(Reasoned, frozen=True, kw_only=True):
    end_leases: Annotated[bool, Meta(description="Also end the leases that it holds")] = False


class KeyLimit(Reasoned, frozen=True, kw_only=True):
    calls_per_second: issuing.CallRate | None = None
    """Its call rate in each web process. Null takes it away."""


class StoredKey(View):
    """Null `resources`, `capabilities`, `user`, `agent`, `labels` and `callsPerSecond` set no restriction."""

    id: str
    name: str | None
    status: KeyStatus
    role: Role
    tenants: list[str]
    max_priority: Priority
    resources: list[str] | None
    capabilities: list[str] | None
    user: str | None
    agent: str | None
    labels: dict[str, str] | None
    calls_per_second: int | None
    created_at: datetime
    created_by: str
    expires_at: datetime | None
    revoked_at: datetime | None
    last_used_at: datetime | None
    replaced_by: str | None

    @classmethod
    def of(cls, key: ApiKey, **more: Any) -> Self:
        unless_empty = {name: getattr(key, name) or None for name in ("resources", "capabilities", "labels")}
        return cls.copied(key, tenants=key.tenants or [ALL], **unless_empty, **more)


class IssuedKey(StoredKey, kw_only=True):
    token: str


class RevokedKey(StoredKey, kw_only=True):
    """To end its `runningLeases`, revoke it again with `endLeases`."""

    running_leases: int
    ended_leases: int


@routed("/keys")
class Keys(ViewSet):
    queryset = ApiKey.objects.all()
    filterset_class = KeyFilters
    permission_classes = needs(read="owner")

    def list(self, request: Request, query: Paging) -> Page[StoredKey]:
        """List keys."""
        return self.page(StoredKey.of)

    def create(self, request: Request, body: NewKey) -> Annotated[Response, {201: IssuedKey}]:
        """Issue a key."""
        if not body.tenants and self.only_tenant:
            body = msgspec.structs.replace(body, tenants=(self.only_tenant,))
        return _issued(*issuing.create(self.actor, body, reason=body.reason))

    def retrieve(self, request: Request, id: str) -> StoredKey:
        """Read one."""
        return StoredKey.of(self.get_object())

    @action("POST")
    def rotate(self, request: Request, id: str, body: Rotation) -> Annotated[Response, {201: IssuedKey}]:
        """Issue its successor, on the same terms."""
        return _issued(
            *issuing.rotate(self.actor, id, overlap=body.overlap_ms * _MILLISECOND, reason=body.reason)
        )

    @action("POST")
    def limit(self, request: Request, id: str, body: KeyLimit) -> StoredKey:
        """Set its call rate, or take it away."""
        return StoredKey.of(
            issuing.limit(self.actor, id, calls_per_second=body.calls_per_second, reason=body.reason)
        )

    @action("POST")
    def revoke(self, request: Request, id: str, body: Revocation) -> RevokedKey:
        """End it at once."""
        key = issuing.revoke(self.actor, id, reason=body.reason)
        ended = leases.end_keys(self.actor, key, reason=body.reason) if body.end_leases else 0
        return RevokedKey.of(key, running_leases=len(leases.of_key(key)), ended_leases=ended)


def _issued(key: ApiKey, token: str) -> Response:
    return Response(IssuedKey.of(key, token=token), 201, headers={"Location": f"{PREFIX}/keys/{key.id}"})
