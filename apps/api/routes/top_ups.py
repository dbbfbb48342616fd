"""The top-ups of prepaid budgets."""

from datetime import datetime
from typing import Any, Self

from msgspec.structs import replace
from rest_framework.request import Request

from apps.admission import models, top_ups
from apps.api.pagination import Page, Paging
from apps.api.routing import routed
from apps.api.structs import View
from apps.api.viewsets import ViewSet
from apps.configuration.models import Budget
from apps.kernel.model.money import to_decimal
from apps.kernel.model.periods import to_datetime
from apps.kernel.model.top_ups import TopUp, TopUpRequest
from apps.listing.admissions import TopUpFilters
from apps.tenancy import access


class StoredTopUp(View, kw_only=True):
    """`lapsed` is what was neither spent nor reserved when it expired, and null until then."""

    id: str
    budget_id: str
    selectors: dict[str, str]
    amount: str
    currency: str
    at: datetime
    expires_at: datetime | None
    lapsed: str | None
    by: str
    reason: str
    idempotency_key: str | None

    @classmethod
    def of(cls, top_up: TopUp, **more: Any) -> Self:
        return cls.copied(
            top_up,
            budget_id=top_up.budget,
            amount=to_decimal(top_up.amount),
            at=to_datetime(top_up.at),
            expires_at=to_datetime(top_up.expires_at) if top_up.expires_at else None,
            lapsed=None if top_up.lapsed is None else to_decimal(top_up.lapsed),
            by=top_up.actor,
            **more,
        )


class NewTopUp(StoredTopUp, kw_only=True):
    available: str
    """Of its counter, now."""
    replayed: bool


@routed("/budgets/<id>/top-ups")
class TopUps(ViewSet):
    filterset_class = TopUpFilters
    ordering = "-number"

    def create(self, request: Request, id: str, body: TopUpRequest) -> NewTopUp:
        """Add money to a prepaid budget."""
        body = replace(body, idempotency_key=self.idempotency_key(body.idempotency_key))
        done = top_ups.add(self.actor, id, body, self.only_tenant)
        return NewTopUp.of(done.top_up, available=to_decimal(done.figures.available), replayed=done.is_repeat)

    def list(self, request: Request, id: str, query: Paging) -> Page[StoredTopUp]:
        """List its top-ups, newest first."""
        rows = models.TopUp.objects.filter(budget=access.get(self.actor, Budget, id).id)
        return self.page(lambda row: StoredTopUp.of(row.decoded()), rows)
