"""A resource as it stands, and who waits. Of a shared resource, a tenant sees its own use."""

from datetime import datetime
from typing import Annotated

import msgspec
from msgspec import Meta
from rest_framework.request import Request

from apps.admission import live
from apps.api.proposing import LimitUse
from apps.api.routing import routed
from apps.api.structs import View
from apps.api.viewsets import ViewSet, action
from apps.configuration import disclosure
from apps.configuration.models import Resource
from apps.kernel.model.answers import Answer
from apps.kernel.model.periods import to_datetime
from apps.kernel.model.problems import conflict
from apps.kernel.model.schema import Shape
from apps.kernel.queries.health import Scores
from apps.kernel.queries.resources import ResourceState, TenantUse
from apps.tenancy import access


class ResourceUse(ResourceState, kw_only=True):
    """Of a shared resource, a tenant gets its own `inUse` and `queueDepth`, and null for each other total."""

    pressure: float | None  # type: ignore[assignment]
    health: Scores | None  # type: ignore[assignment]
    limits: list[LimitUse]
    tenants: list[TenantUse]


class QueueQuery(Shape, frozen=True, kw_only=True):
    limit: Annotated[int, Meta(ge=1, le=200, description="The most waiters to show")] = 50


class Waiter(Answer, kw_only=True):
    resources: list[str]
    waiting_since: datetime


class Queue(View):
    """`waiters` has the first few of each tenant that the caller may see, and `total` counts them all."""

    total: int
    waiters: list[Waiter]


@routed("/resources")
class LiveUse(ViewSet):
    @action("GET")
    def use(self, request: Request, id: str) -> ResourceUse:
        """Its limits now, and each tenant's use."""
        row = access.get(self.actor, Resource, id)
        now = live.resource(row.id)
        if now is None:
            raise conflict("WRONG_STATE", f"{row.id} is not in service.")
        limits = [LimitUse.of(each) for each in now.limits]
        use = ResourceUse(**msgspec.structs.asdict(now.state), limits=limits, tenants=now.tenants)
        if disclosure.sees_all_of(self.actor, row):
            return use
        own = [each for each in now.tenants if self.actor.holds("viewer", each.tenant)]
        return msgspec.structs.replace(
            use,
            in_use=sum(each.slots for each in own),
            queue_depth=sum(each.waiting for each in own),
            available=None,
            pressure=None,
            health=None,
            limits=[
                msgspec.structs.replace(each, consumed=None, reserved=None, available=None) for each in limits
            ],
            tenants=own,
        )

    @action("GET")
    def queue(self, request: Request, id: str, query: QueueQuery) -> Queue:
        """Who waits for it."""
        return _queue(self, access.get(self.actor, Resource, id).id, query)


@routed("/queue")
class WholeQueue(ViewSet):
    tag = "Admissions"

    def list(self, request: Request, query: QueueQuery) -> Queue:
        """Who waits, for anything."""
        return _queue(self, None, query)


def _queue(view: ViewSet, resource_id: str | None, query: QueueQuery) -> Queue:
    found = live.queue(resource_id, view.actor.tenants(), query.limit)
    waiters = [
        Waiter(
            **msgspec.structs.asdict(each.answer),
            resources=each.resources,
            waiting_since=to_datetime(each.since),
        )
        for each in found.waiters
    ]
    return Queue(total=found.total, waiters=waiters)
