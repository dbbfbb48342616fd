"""The audit trail, and each object's part of it."""

from datetime import datetime
from typing import Annotated, Any

from django.http import StreamingHttpResponse
from rest_framework.request import Request

from apps.api.formats import CSV
from apps.api.pagination import Page, Paging
from apps.api.routing import routed
from apps.api.structs import View
from apps.api.viewsets import KindViewSet, ViewSet, action
from apps.audit import trail
from apps.audit.downloads import streamed_csv
from apps.audit.models import AuditRecord
from apps.configuration import disclosure
from apps.configuration.kinds import LISTED
from apps.listing.people import AuditFilters


class StoredAuditRecord(View):
    """`tenant` is null for a shared object."""

    id: int
    at: datetime
    actor_id: str
    actor_name: str
    action: str
    kind: str
    object_id: str
    tenant: str | None
    reason: str
    before: dict[str, Any] | None
    after: dict[str, Any] | None
    change_id: int | None


@routed("/audit-records")
class AuditRecords(ViewSet):
    tag = "Audit"
    queryset = AuditRecord.objects.all()
    filterset_class = AuditFilters
    ordering = "-id"

    def list(self, request: Request, query: Paging) -> Page[StoredAuditRecord]:
        """Search the trail, newest first."""
        return self.page(StoredAuditRecord.copied)

    @action("GET", detail=False)
    def export(self, request: Request) -> Annotated[StreamingHttpResponse, {200: CSV}]:
        """All that match, as CSV."""
        return streamed_csv(trail.as_rows(self.filter_queryset(self.get_queryset())), "audit", start="")

    def retrieve(self, request: Request, id: str) -> StoredAuditRecord:
        """Read one."""
        return StoredAuditRecord.copied(self.get_object())


class History(KindViewSet):
    ordering = "-id"

    @action("GET")
    def history(self, request: Request, id: str, query: Paging) -> Page[StoredAuditRecord]:
        """Who changed it, and why."""
        return self.page(StoredAuditRecord.copied, disclosure.history(self.actor, self.get_object()))


History.route(LISTED)
