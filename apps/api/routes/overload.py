"""What became of the work received, and the metrics for Prometheus."""

from datetime import datetime
from typing import Annotated, Literal

import msgspec
from django.http import HttpResponse
from msgspec import UNSET, Meta, UnsetType
from rest_framework.request import Request

from apps.admission.ledger import sums
from apps.api.formats import File
from apps.api.routing import routed
from apps.api.viewsets import ViewSet
from apps.insights.metrics import scrape
from apps.insights.reports import impact, overload, strain
from apps.insights.reports.overload import Counts, Dimension
from apps.insights.reports.spans import checked_span
from apps.insights.rollups import keeper
from apps.kernel.model.periods import to_datetime, to_ms
from apps.kernel.model.schema import Shape
from apps.kernel.model.values import HOUR_MS, Id, Priority
from apps.listing.filters import Moment


class OverloadQuery(Shape, frozen=True, kw_only=True):
    start: Annotated[Moment | None, Meta(description="Default: an hour before `to`")] = msgspec.field(
        name="from", default=None
    )
    to: Annotated[Moment | None, Meta(description="Default: now")] = None
    group_by: Annotated[tuple[Dimension, ...], Meta(min_length=1, max_length=7)] = ("priority",)
    tenant: Id | None = None
    resource: Id | None = None
    capability: Id | None = None
    priority: Priority | None = None
    limit: Annotated[int, Meta(ge=1, le=10_000, description="The most groups to give")] = 1000


class CountedGroup(Counts, kw_only=True):
    """It has the keys that `groupBy` names. They are null for work that has no such thing."""

    priority: Priority | UnsetType = UNSET
    tenant: str | UnsetType = UNSET
    capability: str | UnsetType | None = UNSET
    resource: str | UnsetType = UNSET
    reason: str | UnsetType | None = UNSET
    point: Literal["ARRIVAL", "QUEUE", "OFFER"] | UnsetType | None = UNSET
    limit: str | UnsetType | None = UNSET


class Overload(impact.Impact, kw_only=True):
    """`from` and `to` are the period as it was counted, in whole minutes."""

    start: datetime = msgspec.field(name="from")
    to: datetime
    totals: Counts
    results: list[CountedGroup]
    truncated: bool
    resources: list[strain.Strain]


@routed("/overload")
class OverloadReport(ViewSet):
    tag = "Reports"

    def list(self, request: Request, query: OverloadQuery) -> Overload:
        """What became of the work received."""
        now, actor, by = sums.database_now(), self.actor, list(dict.fromkeys(query.group_by))
        end = to_ms(query.to) if query.to else now + 1
        span = overload.whole_minutes(
            checked_span(to_ms(query.start) if query.start else end - HOUR_MS, end), now
        )
        names = ("tenant", "resource", "capability", "priority")
        filters = {name: value for name in names if (value := getattr(query, name))}
        with keeper.reading():
            totals = overload.totals(actor, span, filters)
            groups = overload.groups(actor, span, filters, by, query.limit + 1)
            resources = strain.most_strained(actor, span, filters)
            meant = impact.of(actor, span, filters)
        return Overload(
            start=to_datetime(span.start),
            to=to_datetime(span.end),
            totals=totals,
            **msgspec.structs.asdict(meant),
            results=[
                CountedGroup(
                    **msgspec.structs.asdict(counts),
                    **{name: value or None for name, value in zip(by, values, strict=True)},  # type: ignore[arg-type]
                )
                for values, counts in groups[: query.limit]
            ],
            truncated=len(groups) > query.limit,
            resources=strain.of(actor, resources, span, filters, now),
        )


@routed("/metrics", under="")  # where Prometheus looks by default
class Metrics(ViewSet):
    tag = "Reports"

    def list(self, request: Request) -> Annotated[HttpResponse, {200: File(("text/plain",))}]:
        """Metrics for Prometheus."""
        return HttpResponse(scrape.exposition(self.actor), scrape.CONTENT_TYPE)
