"""Where the money went: totals, a chart, a table to drill down from, and the charges at the bottom of it."""

from collections import Counter
from datetime import date, timedelta
from functools import reduce
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.utils import timezone
from django.utils.translation import gettext as _

from apps.audit.downloads import streamed_csv
from apps.console import cells, words
from apps.console.blocks import (
    Action,
    Figures,
    Filters,
    Notice,
    Table,
    badge,
    link,
    meter,
    together,
    url,
    with_note,
)
from apps.console.cells import to_admission, when
from apps.console.page import require, show
from apps.console.pages.insights import over_time, wording
from apps.console.pages.insights.usage_filters import UsageFilters
from apps.console.paging import PAGE_ROWS
from apps.console.vocabulary import amounts_in_words, unit_name
from apps.insights.reports import exports, ledger_lines, usage
from apps.insights.reports.usage import Line, Report
from apps.insights.rollups import keeper
from apps.kernel.model.periods import MONTHS_IN, bounds, day_in, local_date
from apps.kernel.model.problems import invalid
from apps.kernel.model.units import INPUT, OUTPUT, PARTS, TOKENS, Amounts, added, counted
from apps.kernel.model.values import LABEL_PREFIX, is_label
from apps.tenancy.actor import Actor

_OF_TOKENS = {INPUT, OUTPUT, *PARTS}
_DRILLING_ORDER = ("tenant", "resource", "user", "execution")


def read(request: HttpRequest, actor: Actor) -> HttpResponse:
    require(actor, "viewer")
    form = UsageFilters(request.GET, actor)
    if not form.is_valid():
        return show(request, _("Usage"), Filters(form))
    report = form.report(actor)
    with keeper.reading():
        totals, charts = report.totals(), list(over_time.spend(report, _("Spent in %(currency)s")))
        page = report.page(request.GET.get("cursor"), PAGE_ROWS)
    tenant = report.filters.get("tenant", "")
    actions = [
        _other_month(request, form.cleaned_data["first"]),
        _to_statement(report, form.cleaned_data["first"], form.cleaned_data["last"]) if totals else None,
        Action(_("Export CSV"), wording.changed_address(request, url("usage_export"))) if totals else None,
        Action(_("Book spend"), url("usage_book", tenant=tenant))
        if actor.tenants("owner") != frozenset()
        else None,
    ]
    blocks = [headline(totals), *charts, _table(request, report, page, totals)]
    return show(
        request,
        _("Usage"),
        Filters(form),
        wording.simulated(actor, [tenant]),
        *(blocks if totals else [_nothing_charged(request)]),
        actions=actions,
    )


def export(request: HttpRequest, actor: Actor) -> HttpResponseBase:
    require(actor, "viewer")
    report = _report(request, actor)
    keeper.require_complete()
    return streamed_csv(exports.rows(report), "usage")


def charges(request: HttpRequest, actor: Actor) -> HttpResponse:
    require(actor, "viewer")
    report, cursor = _report(request, actor), request.GET.get("cursor", "0")
    if not (cursor.isascii() and cursor.isdigit() and len(cursor) < 18):
        raise invalid(None, _("This is not a page of the list."))
    found = ledger_lines.latest(actor, report.span, report.filters, before=int(cursor), most=PAGE_ROWS + 1)
    rows = []
    for line in found[:PAGE_ROWS]:
        money: Counter[str] = Counter()
        for each in line.charges:
            money[each.currency] += each.money
        kind = None if line.source == "ADMISSION" else badge(wording.SOURCES[line.source])
        rows.append(
            [
                when(line.charged_at),
                with_note(to_admission(line.admission_id), line.execution_id),
                line.tenant,
                with_note(
                    together(kind, words.some_of([each.resource for each in line.charges], 3)), line.note
                ),
                with_note(cells.sums_of_money(money) or "—", _("Estimated") * line.estimated),
            ]
        )
    following = str(found[PAGE_ROWS - 1].number) if found[PAGE_ROWS:] else None
    table = Table(
        words.some_of([f"{wording.dimension(name)}: {value}" for name, value in report.filters.items()]),
        [_("Charged at"), _("Admission"), _("Tenant"), _("For"), _("Cost")],
        rows,
        _("Nothing matches these filters."),
        paging=paging(request, following),
        note=_("A late report adds a line with the difference, at the time of the grant."),
    )
    back = Action(_("Usage"), wording.changed_address(request, url("usage")))
    return show(
        request,
        _("Charges"),
        wording.simulated(actor, [report.filters.get("tenant", "")]),
        table,
        trail=[back],
    )


def headline(totals: list[Line]) -> Figures:
    spent = [
        (
            _("Spent in %(currency)s") % {"currency": each.currency},
            cells.money(each.money, each.currency),
            _estimated(each),
        )
        for each in totals
    ]
    tokens = sum(counted(TOKENS, each.amounts) for each in totals)
    requests = words.number(sum(each.requests for each in totals))
    used: Amounts = reduce(added, (each.amounts for each in totals), {})
    others = [(unit_name(unit), words.number(used[unit]), "") for unit in sorted(used.keys() - _OF_TOKENS)]
    return Figures([*spent, (_("Requests"), requests, ""), (_("Tokens"), words.number(tokens), ""), *others])


def amount_columns() -> list[str]:
    return [_("Requests"), _("Tokens, and other units"), _("Cost")]


def amounts(line: Line) -> list[object]:
    return [
        cells.number(line.requests),
        with_note(cells.number(counted(TOKENS, line.amounts)), amounts_in_words(line.amounts, _OF_TOKENS)),
        with_note(cells.money(line.money, line.currency), _estimated(line)),
    ]


def _estimated(line: Line) -> str:
    amount = words.cents(line.estimated, line.currency)
    return _("%(amount)s of it estimated") % {"amount": amount} if line.estimated else ""


def _report(request: HttpRequest, actor: Actor) -> Report:
    form = UsageFilters(request.GET, actor)
    if not form.is_valid():
        raise invalid(None, " ".join(str(each) for errors in form.errors.values() for each in errors))
    return form.report(actor)


def _other_month(request: HttpRequest, shown_from: date) -> Action:
    today = timezone.localdate()
    is_this_month = shown_from == today.replace(day=1)
    last = shown_from - timedelta(days=1) if is_this_month else today
    address = wording.changed_address(request, first=str(last.replace(day=1)), last=str(last))
    return Action(_("Last month") if is_this_month else _("This month"), address)


def _nothing_charged(request: HttpRequest) -> Notice:
    today = timezone.localdate()
    longer = wording.changed_address(request, first=str(today - timedelta(days=89)), last=str(today))
    text = _("Nothing was charged in this period. Work shows here as soon as it is completed.")
    return Notice(text, actions=[Action(_("Last 90 days"), longer, "small")])


def _table(request: HttpRequest, report: Report, page: usage.Page, totals: list[Line]) -> Table:
    [by], whole = report.group_by, {each.currency: each.money for each in totals}
    settled = {by, *report.filters, *(["tenant"] if len(report.actor.tenants() or ()) == 1 else [])}
    deeper = "day" if by == "month" else next((each for each in _DRILLING_ORDER if each not in settled), None)
    rows = []
    for line in page.lines:
        [value] = line.values
        name, only = _named(report, value)
        narrowed = wording.changed_address(request, by=deeper, label=None, **only)
        listed = wording.changed_address(request, url("usage_charges"), **only)
        total = whole.get(line.currency, 0)
        share = line.money / total if 0 <= line.money <= total and total else None  # Credits can leave none.
        rows.append(
            [
                link(name, narrowed) if value and deeper and by != "execution" else name,
                *amounts(line),
                None if share is None else together(meter(round(1000 * share), 1000), wording.percent(share)),
                Action(_("Charges"), listed, "small") if value else "",
            ]
        )
    columns = [wording.dimension(by), *amount_columns(), _("Share of its currency"), ""]
    everything = Action(_("All charges"), wording.changed_address(request, url("usage_charges")), "small")
    return Table(
        _("Breakdown"),
        columns,
        rows,
        actions=[everything],
        paging=paging(request, page.next),
        totals=[[_("Total"), *amounts(each), "", ""] for each in totals],
    )


def _named(report: Report, value: Any) -> tuple[object, dict[str, str]]:
    """A line's name, and the filters that leave only it."""
    [by] = report.group_by
    if by not in usage.PERIODS:
        return (wording.SOURCES[value] if by == "source" else value) or _("None named"), {by: value}
    start, end = bounds(usage.PERIODS[by], report.zone, value)
    days = max(start, report.span.start), min(end, report.span.end) - 1
    first, last = (str(local_date(report.zone, each)) for each in days)
    return wording.time_label(value, "D j M Y" if by == "day" else "F Y"), {"first": first, "last": last}


def _to_statement(report: Report, first: date, last: date) -> Action:
    """For the shortest period that holds the days chosen, or else the last month of them."""
    terms: dict[str, object] = {"month": f"{last:%Y-%m}"}
    for period, months in MONTHS_IN.items():
        start = 12 * first.year + first.month - 1
        if start % months == 0 and day_in(start + months, first.day) == last + timedelta(days=1):
            terms = {"month": f"{first:%Y-%m}", "period": period, "startsOnDay": first.day}
            break
        if start // months == (12 * last.year + last.month - 1) // months:
            terms |= {"period": period}
            break
    labels = {
        name.removeprefix(LABEL_PREFIX): each for name, each in report.filters.items() if is_label(name)
    }
    if tenant := report.filters.get("tenant"):
        return Action(_("Statement"), url("statement", tenant, labels=words.labels(labels), **terms))
    return Action(_("Statements"), url("statements", labels=words.labels(labels), **terms))


def paging(request: HttpRequest, following: str | None) -> list[Action]:
    first = (
        [Action(_("First page"), wording.changed_address(request), "small")]
        if "cursor" in request.GET
        else []
    )
    return first + [Action(_("Next"), wording.changed_address(request, cursor=following), "small")] * bool(
        following
    )
