"""Every tenant's total for a period, and one tenant's statement."""

from dataclasses import replace

from django import forms
from django.http import HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.utils.formats import date_format
from django.utils.functional import lazy
from django.utils.text import capfirst
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from apps.admission.ledger.sums import database_now
from apps.audit.downloads import streamed_csv
from apps.configuration import shapes
from apps.console import cells
from apps.console.blocks import Action, Filters, Notice, Style, Table, link, url
from apps.console.forms.inputs import LabelsField, suggesting
from apps.console.forms.plain import FilterForm
from apps.console.page import require, show
from apps.console.pages.insights import usage, wording
from apps.console.paging import PAGE_ROWS
from apps.console.vocabulary import value_name
from apps.insights.reports import statement_file, statements
from apps.insights.reports.statements import Statement
from apps.insights.rollups import keeper
from apps.kernel.model.periods import MONTHS_IN, local_date, to_ms
from apps.kernel.model.values import LABEL_PREFIX
from apps.tenancy import access
from apps.tenancy.actor import Actor
from apps.tenancy.models import Tenant


class StatementFilters(FilterForm):
    month = forms.CharField(
        label=gettext_lazy("Month"),
        required=False,
        widget=forms.TextInput({"type": "month", "placeholder": "2027-03"}),
    )
    period = forms.ChoiceField(
        label=gettext_lazy("Period"),
        choices=[("", "—"), *((each, lazy(value_name, str)(each)) for each in MONTHS_IN)],
        required=False,
    )
    startsOnDay = forms.IntegerField(
        label=gettext_lazy("Starts on day"), min_value=1, max_value=31, required=False
    )
    budget = forms.CharField(
        label=gettext_lazy("Or as the budget"), required=False, widget=suggesting("budgets")
    )
    label = forms.CharField(label=gettext_lazy("Itemise by the label"), required=False)
    labels = LabelsField()

    def terms(self) -> statements.Terms:
        given = {name: value for name, value in self.cleaned_data.items() if value}
        if label := given.pop("label", None):
            given["groupBy"] = [LABEL_PREFIX + label.removeprefix(LABEL_PREFIX)]
        return shapes.read(given, statements.Terms)


def browse(request: HttpRequest, actor: Actor) -> HttpResponse:
    require(actor, "viewer")
    form = StatementFilters(request.GET)
    del form.fields["label"]
    if not form.is_valid():
        return show(request, _("Statements"), Filters(form))
    statement = statements.by_tenant(actor, form.terms())
    with keeper.reading():
        totals, page = statement.report.totals(), statement.report.page(request.GET.get("cursor"), PAGE_ROWS)
    rows = [
        [
            link(tenant, wording.changed_address(request, address, month=statement.month())),
            *usage.amounts(line),
            _export(request, statement, address, "small"),
        ]
        for line in page.lines
        for tenant in line.values
        for address in [url("statement", tenant)]
    ]
    table = _table(request, statement, [_("Tenant"), *usage.amount_columns(), ""], rows)
    sums = [[_("Total"), *usage.amounts(each), ""] for each in totals]
    table = replace(table, totals=sums, paging=usage.paging(request, page.next))
    return show(request, _("Statements"), Filters(form), wording.simulated(actor), table)


def read(request: HttpRequest, actor: Actor, tenant: str) -> HttpResponseBase:
    access.get(actor, Tenant, tenant)
    form = StatementFilters(request.GET)
    title, trail = (
        _("Statement of %(tenant)s") % {"tenant": tenant},
        [Action(_("Statements"), url("statements"))],
    )
    if not form.is_valid():
        return show(request, title, Filters(form), trail=trail)
    statement = statements.prepare(actor, tenant, form.terms())
    report = statement.report
    if "csv" in request.GET:
        keeper.require_complete()
        name = f"statement-{tenant}-{statement.first_day}-{statement.last_day}"
        return streamed_csv(statement_file.rows(statement), name)
    with keeper.reading():
        totals, lines = report.totals(), report.lines()
    rows = [
        [*(each or None for each in labels), wording.SOURCES[source], resource or None, *usage.amounts(line)]
        for line in lines
        for *labels, source, resource in [line.values]
    ]
    table = _table(
        request, statement, [*map(wording.dimension, report.group_by), *usage.amount_columns()], rows
    )
    sums = [[_("Total"), *[""] * len(report.group_by[1:]), *usage.amounts(each)] for each in totals]
    return show(
        request,
        title,
        Filters(form),
        wording.simulated(actor, [tenant]),
        Notice(_("This period is still running.")) if _is_running(statement) and lines else None,
        usage.headline(totals) if totals else None,
        replace(table, totals=sums),
        _bookings(statement),
        trail=trail,
        actions=[_export(request, statement, request.path)],
    )


def _table(request: HttpRequest, statement: Statement, columns: list[str], rows: list[list[object]]) -> Table:
    days = statement.first_day, statement.last_day
    is_calendar_month = statement.months == 1 and statement.first_day.day == 1
    title = date_format(days[0], "F Y") if is_calendar_month else " – ".join(map(date_format, days))
    neighbours = [
        Action(text, wording.changed_address(request, month=statement.month(step)), "small")
        for text, step in [(_("Earlier"), -1), (_("Later"), 1)][: 1 if _is_running(statement) else 2]
    ]
    note = _("The period is as in %(zone)s. A late report or a booking can still change it.")
    empty = _("Nothing was charged in this period.")
    return Table(
        capfirst(title), columns, rows, empty, neighbours, note=note % {"zone": statement.report.zone}
    )


def _bookings(statement: Statement) -> Table | None:
    found = [each for source in statements.BOOKED for each in statement.booked(source, most=PAGE_ROWS + 1)]
    latest = sorted(found, key=lambda each: each.number, reverse=True)[:PAGE_ROWS]
    rows = [
        [
            link(
                date_format(local_date(statement.report.zone, to_ms(each.charged_at)), "j M Y"),
                url("admission", each.admission_id),
            ),
            wording.SOURCES[each.source],
            each.note,
            charge.resource or None,
            cells.money(charge.money, charge.currency) if charge.currency else None,
        ]
        for each in sorted(latest, key=lambda each: each.charged_at)
        for charge in each.charges
    ]
    columns = [_("Date"), _("Kind of charge"), _("Reason"), _("Resource"), _("Amount")]
    note = _("The latest %(count)s are shown. The export has them all.") % {"count": PAGE_ROWS}
    return (
        Table(_("Invoices and credits"), columns, rows, note=note if found[PAGE_ROWS:] else "")
        if rows
        else None
    )


def _export(request: HttpRequest, statement: Statement, address: str, style: Style = "") -> Action:
    return Action(
        _("Export CSV"), wording.changed_address(request, address, month=statement.month(), csv="1"), style
    )


def _is_running(statement: Statement) -> bool:
    return statement.report.span.end > database_now()
