"""What demand and spend will be, and what a change would have done."""

from datetime import datetime
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta
from rest_framework.request import Request
from rest_framework.response import Response

from apps.api.pagination import Page, Paging
from apps.api.permissions import needs
from apps.api.routing import routed
from apps.api.structs import View
from apps.api.viewsets import KindViewSet, ViewSet, action
from apps.configuration import changes, edits, previews
from apps.configuration.kinds import KINDS
from apps.configuration.models import Change, Resource
from apps.configuration.steps import Edit
from apps.insights.forecasts import outlooks
from apps.insights.forecasts.burn import Burn
from apps.insights.forecasts.demand import DemandForecast
from apps.insights.models import WhatIf
from apps.insights.what_if import asking
from apps.insights.what_if.shapes import Answer, Search, TraceTerms, Traffic
from apps.kernel.model.periods import to_datetime, to_ms
from apps.kernel.model.problems import conflict, invalid
from apps.kernel.model.schema import Shape
from apps.kernel.model.values import Id
from apps.listing.filters import Moment, Number
from apps.listing.what_ifs import WhatIfFilters, WhatIfStatus
from apps.tenancy import access


class CounterQuery(Shape, frozen=True, kw_only=True):
    tenant: Id | None = None


class CounterForecast(View, kw_only=True):
    """`expected`, `low` and `high` are its use at `until`: when it reopens, or five weeks from now."""

    selectors: dict[str, str]
    pattern: Literal["WEEKLY", "DAILY", "TOO_LITTLE_HISTORY"]
    currency: str | None
    limit: int | str
    consumed: int | str
    until: datetime | None = None
    expected: int | str | None = None
    low: int | str | None = None
    high: int | str | None = None
    exhausted_at: datetime | None
    exhausted_earliest_at: datetime | None
    exhausted_latest_at: datetime | None


class CounterForecasts(View):
    """Of its five fullest counters. Empty if it counts slots, or reopens within the hour."""

    results: list[CounterForecast]


class Alteration(Shape, frozen=True, kw_only=True):
    kind: Literal[
        "resource", "pool", "capability", "quota", "budget", "tenant", "sheddingpolicy", "workclass"
    ]
    id: Id
    set: Annotated[dict[str, Any], Meta(description="As the body of a PATCH of that object")]


class SentTrace(TraceTerms, frozen=True, kw_only=True):
    csv: Annotated[str, Meta(description="The text of the file")]

    def parts(self) -> tuple[TraceTerms, str]:
        fields = msgspec.structs.asdict(self)
        text = fields.pop("csv")
        return TraceTerms(**fields), text


class NewWhatIf(Shape, frozen=True, kw_only=True):
    start: Annotated[Moment | None, Meta(description="Default: a day before `to`")] = msgspec.field(
        name="from", default=None
    )
    to: Annotated[Moment | None, Meta(description="Default: now")] = None
    traffic: Traffic = 1
    changes: Annotated[tuple[Alteration, ...], Meta(max_length=200)] = ()
    change_id: Annotated[Number | None, Meta(description="A change that waits for approval")] = None
    find: Search | None = None
    trace: Annotated[SentTrace | None, Meta(description="In place of recorded traffic")] = None


class StoredWhatIf(View):
    id: str
    status: WhatIfStatus
    progress: float
    created_at: datetime
    start: datetime = msgspec.field(name="from")
    to: datetime
    traffic: float
    changed: list[str]
    find: Search | None
    trace: TraceTerms | None
    result: Answer | None
    failure: str | None
    cannot_know: tuple[str, ...]

    @classmethod
    def of(cls, row: WhatIf) -> "StoredWhatIf":
        question = asking.question_of(row)
        return cls(
            id=str(row.id),
            status=str(row.status),  # type: ignore[arg-type]
            progress=round(row.progress, 2),
            created_at=row.created_at,
            start=to_datetime(question.start),
            to=to_datetime(question.end),
            traffic=question.traffic,
            changed=[f"{each.kind}/{each.id}" for each in question.altered],
            find=question.search,
            trace=question.trace.terms if question.trace else None,
            result=asking.answer_of(row),
            failure=row.failure or None,
            cannot_know=asking.CANNOT_KNOW,
        )


@routed("/resources")
class DemandForecasts(ViewSet):
    tag = "Forecasts"

    @action("GET")
    def forecast(self, request: Request, id: str) -> DemandForecast:
        """Its demand in the coming week."""
        return outlooks.of_resource(self.actor, access.get(self.actor, Resource, id))


class BurnForecasts(KindViewSet):
    tag = "Forecasts"

    @action("GET")
    def forecast(self, request: Request, id: str, query: CounterQuery) -> CounterForecasts:
        """When it will run out."""
        found = outlooks.of_allowance(self.actor, self.get_object(), query.tenant)
        return CounterForecasts(results=[_counter(each) for each in found])


BurnForecasts.route([KINDS["quota"], KINDS["budget"]])


@routed("/what-ifs")
class WhatIfs(ViewSet):
    tag = "Forecasts"
    queryset = WhatIf.objects.all()
    filterset_class = WhatIfFilters
    ordering = "-id"
    permission_classes = needs(write="viewer")

    def create(self, request: Request, body: NewWhatIf) -> Annotated[Response, {202: StoredWhatIf}]:
        """Replay a period; poll the answer."""
        wanted = _edits(self, body)
        altered = asking.altered_by(previews.preview(self.actor, wanted)) if wanted else []
        start, end = (to_ms(each) if each else None for each in (body.start, body.to))
        trace = body.trace.parts() if body.trace else None
        row = asking.ask(
            self.actor, asking.question(self.actor, start, end, body.traffic, altered, body.find, trace)
        )
        return Response(StoredWhatIf.of(row), 202, headers={"Location": f"{request.path}/{row.id}"})

    def list(self, request: Request, query: Paging) -> Page[StoredWhatIf]:
        """Those of the last 30 days, newest first."""
        return self.page(StoredWhatIf.of)

    def retrieve(self, request: Request, id: str) -> StoredWhatIf:
        """Its progress, and then its result."""
        return StoredWhatIf.of(self.get_object())


def _edits(view: ViewSet, body: NewWhatIf) -> list[Edit]:
    if body.change_id is None:
        return [edits.patch(view.actor, KINDS[each.kind], each.id, each.set) for each in body.changes]
    if body.changes:
        raise invalid("changeId", "Give `changes` or a `changeId`, not both.")
    change = access.get(view.actor, Change, body.change_id)
    if change.status != Change.Status.PENDING:
        raise conflict("WRONG_STATE", "This change does not wait for approval.")
    return changes.proposed_edits(change)


def _counter(outlook: Burn) -> CounterForecast:
    figures = outlook.figures
    shown = CounterForecast(
        selectors=figures.whose.named(),
        pattern=outlook.pattern,
        currency=figures.currency or None,
        limit=figures.shown(figures.limit),
        consumed=figures.shown(figures.consumed),
        exhausted_at=outlook.reaches_limit_at(),
        exhausted_earliest_at=outlook.reaches_limit_at("high"),
        exhausted_latest_at=outlook.reaches_limit_at("low"),
    )
    for until, used in outlook.course[-1:]:
        shown.until = to_datetime(until)
        shown.expected, shown.low, shown.high = (figures.shown(round(each)) for each in used)
    return shown
