"""One tenant's month, quarter or year, in a time zone that does not depend on who reads it."""

import re
from datetime import date
from typing import Annotated, Literal, NamedTuple

from django.utils.translation import gettext as _
from msgspec import Meta

from apps.admission.ledger import sums
from apps.configuration import published
from apps.configuration.models import Budget
from apps.insights.reports import ledger_lines, usage
from apps.insights.reports.spans import Span
from apps.kernel.model import schema
from apps.kernel.model.periods import MONTHS_IN, bounds, day_in, local_date, local_time
from apps.kernel.model.problems import invalid
from apps.kernel.model.schema import BudgetPeriod, Shape
from apps.kernel.model.values import LABEL_PREFIX, DayOfMonth, Id, Labels, Text
from apps.tenancy import access
from apps.tenancy.actor import Actor
from apps.tenancy.models import Tenant

BOOKED = ("SPEND", "OPENING_BALANCE", "CREDIT")


class Terms(Shape, frozen=True, kw_only=True):
    month: Annotated[
        Id | None,
        Meta(description="Such as 2027-03: the period that begins in it or spans it. Default: this one"),
    ] = None
    period: Annotated[Literal["MONTH", "QUARTER", "YEAR"] | None, Meta(description="Default: MONTH")] = None
    starts_on_day: DayOfMonth | None = None
    budget: Annotated[Id | None, Meta(description="Follow its period, starting day and time zone")] = None
    group_by: Annotated[
        tuple[Text, ...], Meta(max_length=3, description="Labels, such as label.project, to itemise it by")
    ] = ()
    labels: Labels = {}


class Statement(NamedTuple):
    report: usage.Report
    first_day: date
    months: int

    @property
    def last_day(self) -> date:
        return local_date(self.report.zone, self.report.span.end - 1)

    def booked(self, source: str, *, before: int | None = None, most: int) -> list[ledger_lines.LedgerLine]:
        """Its bookings of one kind, the latest first."""
        actor, span, filters = self.report.actor, self.report.span, {**self.report.filters, "source": source}
        return ledger_lines.latest(actor, span, filters, before=before, most=most)

    def month(self, periods_later: int = 0) -> str:
        """The name of this statement, or of a neighbour."""
        start = 12 * self.first_day.year + self.first_day.month - 1
        return f"{day_in(start + periods_later * self.months, 1):%Y-%m}"


def platform_zone() -> str:
    return published.current().configuration.time_zone


def prepare(actor: Actor, tenant_id: str, terms: Terms) -> Statement:
    tenant = access.get(actor, Tenant, tenant_id)
    if not all(each.startswith(LABEL_PREFIX) for each in terms.group_by):
        raise invalid("groupBy", _("A statement can be itemised only by labels, such as label.project."))
    return _statement(actor, terms, (*terms.group_by, "source", "resource"), tenant=tenant.id)


def by_tenant(actor: Actor, terms: Terms) -> Statement:
    """The total of each tenant's statement."""
    return _statement(actor, terms, ("tenant",))


def _statement(actor: Actor, terms: Terms, group_by: tuple[str, ...], **filters: str) -> Statement:
    period, day, zone = _calendar(actor, terms)
    at = local_time(zone, day_in(_month_named(terms.month), day)) if terms.month else sums.database_now()
    span = Span(*bounds(period, zone, at, day))
    filters |= {LABEL_PREFIX + name: value for name, value in terms.labels.items()}
    report = usage.prepare(actor, span, zone, group_by, **filters)
    return Statement(report, local_date(zone, span.start), MONTHS_IN[period])


def _calendar(actor: Actor, terms: Terms) -> tuple[BudgetPeriod, int, str]:
    if not terms.budget:
        return terms.period or "MONTH", terms.starts_on_day or 1, platform_zone()
    if terms.period or terms.starts_on_day:
        raise invalid("budget", _("Give a budget, or a period and its starting day, but not both."))
    budget = access.get(actor, Budget, terms.budget).entity
    assert isinstance(budget, schema.Budget)
    if budget.period not in MONTHS_IN:
        raise invalid("budget", _("A statement can follow only a month, a quarter or a year."))
    return budget.period, budget.starts_on_day or 1, budget.time_zone or platform_zone()


def _month_named(text: str) -> int:
    """Counted from the year 0."""
    if not re.fullmatch("2[0-9]{3}-(0[1-9]|1[0-2])", text):
        raise invalid("month", _("Give a month such as 2027-03."))
    return 12 * int(text[:4]) + int(text[5:]) - 1
