"""Cost and usage: reports, the charges behind them, monthly statements, and booking."""

from datetime import datetime
from functools import lru_cache
from typing import Annotated, Literal, TypeAlias, cast, get_args

import msgspec
from django.http import StreamingHttpResponse
from msgspec import UNSET, Meta, UnsetType
from rest_framework.request import Request

from apps.admission import live
from apps.admission.ledger import sums
from apps.admission.queries.explanation import Charge
from apps.api.authentication import token_of
from apps.api.formats import CSV
from apps.api.pagination import Page, address_at
from apps.api.permissions import needs
from apps.api.routing import routed
from apps.api.structs import View
from apps.api.viewsets import ViewSet, action
from apps.audit.downloads import streamed_csv
from apps.insights import bookings
from apps.insights.reports import exports, ledger_lines, statements, usage
from apps.insights.reports.spans import Span, checked_span, checked_zone
from apps.insights.rollups import keeper
from apps.kernel.model.bookings import Booking
from apps.kernel.model.money import to_decimal
from apps.kernel.model.periods import bounds, to_datetime, to_ms
from apps.kernel.model.problems import unauthenticated
from apps.kernel.model.requests import Caller
from apps.kernel.model.schema import Shape
from apps.kernel.model.units import CACHED, INPUT, OUTPUT
from apps.kernel.model.values import LABEL_PREFIX, Id, Labels, Text, Zone, is_label
from apps.listing.filters import Moment, Number
from apps.tenancy import keys

Source: TypeAlias = Literal["ADMISSION", "SPEND", "OPENING_BALANCE", "CREDIT"]
Named: TypeAlias = str | UnsetType | None

_GROUPINGS = f"Any of {', '.join([*get_args(usage.Selector), *usage.PERIODS])} and label.NAME"


class Narrowing(Shape, frozen=True, kw_only=True):
    start: Annotated[Moment | None, Meta(description="Default: the start of the month")] = msgspec.field(
        name="from", default=None
    )
    to: Annotated[Moment | None, Meta(description="Exclusive. Default: the end of this month")] = None
    time_zone: Annotated[Zone | None, Meta(description="Of days and months. Default: the platform's")] = None
    tenant: Id | None = None
    user: Text | None = None
    agent: Text | None = None
    capability: Id | None = None
    resource: Id | None = None
    workflow: Text | None = None
    execution: Text | None = None
    source: Source | None = None
    labels: Labels = {}

    def filters(self) -> dict[str, str]:
        named = {name: value for name in get_args(usage.Selector) if (value := getattr(self, name))}
        return named | {LABEL_PREFIX + name: value for name, value in self.labels.items()}

    def period(self) -> tuple[Span, str]:
        zone, now = checked_zone(self.time_zone or statements.platform_zone()), sums.database_now()
        end = to_ms(self.to) if self.to else bounds("MONTH", zone, now)[1]
        start = to_ms(self.start) if self.start else bounds("MONTH", zone, min(now, end - 1))[0]
        return checked_span(start, end if self.to else max(start, end)), zone


class UsageQuery(Narrowing, frozen=True, kw_only=True):
    group_by: Annotated[tuple[Text, ...], Meta(max_length=12, description=_GROUPINGS)] = ("tenant",)
    cursor: Annotated[Text | None, Meta(description="Follow `next` instead of setting this")] = None
    limit: (
        Annotated[int, Meta(ge=1, le=10_000, description="Default: 1,000 lines, or 100 executions")] | None
    ) = None


class ChargesQuery(Narrowing, frozen=True, kw_only=True):
    cursor: Annotated[Number | None, Meta(description="Follow `next` instead of setting this")] = None
    limit: Annotated[int, Meta(ge=1, le=1000, description="The most rows on a page")] = 100


class UsageLine(View, kw_only=True):
    """It has the keys that `groupBy` names, labels too. They are null for work that named none."""

    tenant: Named = UNSET
    user: Named = UNSET
    agent: Named = UNSET
    capability: Named = UNSET
    resource: Named = UNSET
    workflow: Named = UNSET
    execution: Named = UNSET
    source: Source | UnsetType = UNSET
    hour: datetime | UnsetType = UNSET
    day: datetime | UnsetType = UNSET
    month: datetime | UnsetType = UNSET
    currency: str
    cost: str
    estimated_cost: str
    """The part of `cost` that nobody has confirmed, and which a late report may still correct."""
    requests: int
    input_tokens: int
    output_tokens: int
    cached_tokens: int
    amounts: dict[str, int]
    """Of every unit that was used, those tokens included."""


class UsageReport(View):
    """`totals` are by currency, of all pages together."""

    start: datetime = msgspec.field(name="from")
    to: datetime
    time_zone: str
    results: list[UsageLine]
    totals: dict[str, str]
    estimated: dict[str, str]
    next: str | None


class LedgerLine(View):
    admission_id: str
    tenant: str
    source: Source
    execution_id: str | None
    labels: dict[str, str]
    charged_at: datetime
    recorded_at: datetime
    estimated: bool
    note: str | None
    charges: list[Charge]


class NewBooking(Booking, frozen=True, kw_only=True):
    tenant: Id | None = None


class Booked(View):
    admission_id: str
    tenant: str
    at: datetime
    cost: str
    currency: str
    replayed: bool


@routed("/usage")
class Usage(ViewSet):
    tag = "Reports"
    permission_classes = needs(write="planner")

    def list(
        self, request: Request, query: UsageQuery
    ) -> Annotated[UsageReport | StreamingHttpResponse, {200: (UsageReport, CSV)}]:
        """Cost and usage; CSV by Accept."""
        span, zone = query.period()
        report = usage.prepare(self.actor, span, zone, query.group_by, **query.filters())
        most = query.limit or (100 if "execution" in query.group_by else 1000)
        return _answer(self, report, "usage", query.cursor, most)

    @action("GET", detail=False)
    def charges(self, request: Request, query: ChargesQuery) -> Page[LedgerLine]:
        """The ledger lines behind a report, newest first."""
        span, _zone = query.period()
        found = ledger_lines.latest(
            self.actor, span, query.filters(), before=query.cursor, most=query.limit + 1
        )
        lines = [
            LedgerLine.copied(each, charges=[*map(Charge.of, each.charges)]) for each in found[: query.limit]
        ]
        return Page(
            lines, address_at(request, str(found[query.limit - 1].number) if found[query.limit :] else None)
        )

    def create(self, request: Request, body: NewBooking) -> Booked:
        """Book outside spend, an opening balance or a credit."""
        fields = msgspec.structs.asdict(body)
        tenant = self.tenant(fields.pop("tenant"))
        fields["idempotency_key"] = self.idempotency_key(body.idempotency_key)
        admission, is_repeat = bookings.book(self.actor, _caller(self), tenant, Booking(**fields))
        return Booked(
            admission_id=admission.id,
            tenant=tenant,
            at=to_datetime(admission.granted_at),
            cost=to_decimal(admission.money),
            currency=admission.lines[0].currency,
            replayed=is_repeat,
        )


@routed("/tenants")
class Statements(ViewSet):
    tag = "Reports"

    @action("GET")
    def statement(
        self, request: Request, id: str, query: statements.Terms
    ) -> Annotated[UsageReport | StreamingHttpResponse, {200: (UsageReport, CSV)}]:
        """Its statement; CSV by Accept."""
        statement = statements.prepare(self.actor, id, query)
        return _answer(self, statement.report, f"statement-{statement.month()}", None, None)


def _answer(
    view: ViewSet, report: usage.Report, name: str, cursor: str | None, most: int | None
) -> UsageReport | StreamingHttpResponse:
    if view.request._request.get_preferred_type(["application/json", "text/csv"]) == "text/csv":
        keeper.require_complete()
        return streamed_csv(exports.rows(report), name, start="")
    with keeper.reading():
        page = report.page(cursor, most) if most else usage.Page(report.lines(), None)
        totals = report.totals()
    return UsageReport(
        start=to_datetime(report.span.start),
        to=to_datetime(report.span.end),
        time_zone=report.zone,
        results=[_shown(report, line) for line in page.lines],
        totals={each.currency: to_decimal(each.money) for each in totals},
        estimated={each.currency: to_decimal(each.estimated) for each in totals},
        next=address_at(view.request, page.next),
    )


@lru_cache
def _line_with(labels: tuple[str, ...]) -> type[UsageLine]:
    fields = [(f"label{place}", str | None, msgspec.field(name=name)) for place, name in enumerate(labels)]
    return cast(type[UsageLine], msgspec.defstruct("UsageLine", fields, bases=(UsageLine,), kw_only=True))


def _shown(report: usage.Report, line: usage.Line) -> UsageLine:
    keys = exports.keys(report, line)
    shape = _line_with(tuple(filter(is_label, keys)))
    names = dict(zip(shape.__struct_encode_fields__, shape.__struct_fields__, strict=True))
    return shape(
        **{names[key]: value for key, value in keys.items()},  # type: ignore[arg-type]
        currency=line.currency,
        cost=to_decimal(line.money),
        estimated_cost=to_decimal(line.estimated),
        requests=line.requests,
        input_tokens=line.amounts.get(INPUT, 0),
        output_tokens=line.amounts.get(OUTPUT, 0),
        cached_tokens=line.amounts.get(CACHED, 0),
        amounts=line.amounts,
    )


def _caller(view: ViewSet) -> Caller:
    """With the resources and capabilities that the key is limited to."""
    for key in keys.find([keys.digest(token_of(view.request))]).values():
        caller = live.caller_for(view.actor, "planner")
        return msgspec.structs.replace(caller, resources=key.resources, capabilities=key.capabilities)
    raise unauthenticated()
