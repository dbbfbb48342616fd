"""Running leases, and ending them. An ended lease is as one that has expired."""

from typing import Annotated

from msgspec import Meta
from rest_framework.request import Request

from apps.admission import leases
from apps.api.routing import routed
from apps.api.structs import Reason, View
from apps.api.viewsets import ViewSet, action
from apps.configuration.models import Resource
from apps.kernel.model.schema import Shape
from apps.kernel.model.values import Id
from apps.kernel.queries.leases import Leases
from apps.tenancy import access


class LeaseQuery(Shape, frozen=True, kw_only=True):
    limit: Annotated[int, Meta(ge=1, le=1000, description="The most leases to show")] = 100


class LeaseEnding(Shape, frozen=True, kw_only=True):
    reason: Reason


class TenantLeasesEnding(LeaseEnding, frozen=True, kw_only=True):
    tenant_id: Id


class EndedLeases(View):
    ended: int


@routed("/resources")
class ResourceLeases(ViewSet):
    tag = "Health and controls"

    @action("GET")
    def leases(self, request: Request, id: str, query: LeaseQuery) -> Leases:
        """Who holds it, and until when."""
        return leases.on_resource(self.actor, access.get(self.actor, Resource, id), query.limit)

    @action("POST")
    def end_leases(self, request: Request, id: str, body: TenantLeasesEnding) -> EndedLeases:
        """End all of one tenant's leases on it."""
        return EndedLeases(ended=leases.end_tenants(self.actor, id, body.tenant_id, reason=body.reason))


@routed("/admissions")
class AdmissionLease(ViewSet):
    @action("POST")
    def end_lease(self, request: Request, id: str, body: LeaseEnding) -> EndedLeases:
        """End a running lease."""
        leases.end(self.actor, id, reason=body.reason)
        return EndedLeases(ended=1)
