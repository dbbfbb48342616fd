"""What will run short, and one object's coming days."""

from collections.abc import Callable, Iterator
from itertools import islice

from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext as _

from apps.admission.ledger import sums
from apps.attention.models import Item
from apps.configuration.kinds import KINDS, Kind
from apps.configuration.models import Budget, Quota, Resource
from apps.console import balances, words
from apps.console.blocks import Action, Block, Figures, Notice, Table, link, url, with_note
from apps.console.cells import when
from apps.console.navigation import trail_to
from apps.console.page import require, show
from apps.console.pages.attention import burn_down
from apps.console.pages.attention.display import say
from apps.console.pages.insights import burn_chart, wording
from apps.console.pages.insights.chart import Chart, Series
from apps.console.pages.raises import remedy
from apps.console.vocabulary import label
from apps.insights.forecasts import advice, outlooks
from apps.insights.forecasts.burn import Burn
from apps.insights.forecasts.demand import DemandForecast
from apps.insights.history import company
from apps.insights.reports import overload
from apps.insights.reports.spans import Span
from apps.insights.rollups import grains, keeper
from apps.kernel.model.periods import to_ms
from apps.kernel.model.problems import not_found
from apps.kernel.model.values import DAY_MS
from apps.tenancy import access
from apps.tenancy.actor import Actor
from apps.tenancy.governed import SERVING

ROWS = 15


def browse(request: HttpRequest, actor: Actor) -> HttpResponse:
    require(actor, "viewer")
    today = grains.DAY.ceiling(sums.database_now())
    with keeper.reading():
        groups = overload.groups(actor, Span(today - 8 * DAY_MS, today), {}, ["resource"], ROWS)
    serving = (
        access.visible(actor, Resource).filter(state__in=SERVING).in_bulk([each.values[0] for each in groups])
    )
    resources = [
        [_to_forecast("resource", id_), words.number(counts.received), words.number(counts.turned_away)]
        for (id_,), counts in groups
        if id_ in serving
    ]
    return show(
        request,
        _("Forecasts"),
        wording.simulated(actor),
        _recommendations(actor),
        burn_down.budgets(actor, ROWS),
        Table(
            _("Resources in demand"),
            [_("Resource"), _("Requests in the last week"), _("Turned away")],
            resources,
            _("Forecasts begin once a resource has had three days of work."),
            note=_("Every resource, quota and budget has its forecast on its own page."),
        ),
    )


def read(request: HttpRequest, actor: Actor, kind: Kind, object_id: str) -> HttpResponse:
    row = access.get(actor, kind.model, object_id)
    edits_it = access.may(actor, row)
    actions = [remedy(actor, row, edits_it)]
    if isinstance(row, Resource):
        demand = outlooks.of_resource(actor, row)
        blocks = list(_demand(demand))
        if edits_it:
            search = url("what_if_add", resource=row.id, field=demand.limited_by, period="week")
            actions.append(Action(_("Find the smallest limit"), search, "small"))
    elif isinstance(row, Quota | Budget):
        found = outlooks.of_allowance(actor, row, request.GET.get("tenant") or None)
        blocks = [block for each in found for block in _burn(each)] or [
            Notice(_("There is nothing to forecast: it is unused, or is not counted by the day or longer."))
        ]
    else:
        raise not_found("page", request.path)
    return show(
        request,
        _("Forecast"),
        wording.simulated(actor, [row.tenant]) if row.id.startswith(company.PREFIX) else None,
        *blocks,
        trail=trail_to(row),
        actions=actions,
    )


def _to_forecast(kind: str, object_id: str) -> str:
    return link(object_id, url("forecast", KINDS[kind], object_id))


def _recommendations(actor: Actor) -> Table:
    live = access.visible(actor, Item).filter(is_live=True).exclude(status=Item.Status.RESOLVED)
    ours = live.filter(cause__startswith=advice.FORECAST) | live.filter(cause__startswith=advice.RISING)
    rows = [
        [
            with_note(link(say(each, each.title), url("attention_item", each.pk)), say(each, each.summary)),
            Action(
                _("Forecast"), url("forecast", KINDS[each.kind], each.object_id, tenant=each.tenant), "small"
            ),
        ]
        for each in ours.order_by("-id")[:ROWS]
    ]
    return Table(
        _("Recommendations"),
        [],
        rows,
        _("None now. They are made every half hour, where a shortage is very likely."),
    )


def _too_little() -> Notice:
    return Notice(
        _("There is too little history. A forecast takes three days of work, and a weekly one two weeks.")
    )


def _basis(pattern: str) -> str:
    daily = _("There are not yet two weeks of history, so it cannot tell one weekday from another.")
    return daily if pattern == "DAILY" else ""


def _demand(found: DemandForecast) -> Iterator[Block]:
    if found.rise:
        text = _("Demand is at %(now)s of its capacity and rising: 95%% in about %(wait)s.")
        figures = {
            "now": wording.percent(found.rise.utilisation),
            "wait": words.rough_duration(found.rise.in_ms),
        }
        yield Notice(text % figures, "busy")
    past, ahead = [None] * len(found.history), [None] * len(found.points)
    series = [Series(_("Asked for"), [*(value for _at, value in found.history), *ahead], "grey", "line")]
    peak = max(found.points, key=lambda each: each.expected, default=None)
    if peak:
        high, low = (
            [*past, *(each.high for each in found.points)],
            [*past, *(each.low for each in found.points)],
        )
        series.append(Series(_("80 per cent interval"), high, "pale", "band", low))
        series.append(
            Series(_("Expected"), [*past, *(each.expected for each in found.points)], "accent", "line")
        )
        yield Figures(
            [
                (
                    _("Busiest hour"),
                    wording.time_label(to_ms(peak.at), "l H:i"),
                    wording.time_label(to_ms(peak.at), "j M"),
                ),
                (
                    _("Requests expected then"),
                    words.number(round(peak.expected)),
                    _range(peak.low, peak.high),
                ),
                (
                    _("Of its capacity"),
                    "—" if peak.utilisation is None else wording.percent(round(peak.utilisation, 2)),
                    "",
                ),
            ]
        )
    else:
        yield _too_little()
    most = max(value or 0 for each in series for value in each.values)
    if found.capacity_per_hour and found.capacity_per_hour < 4 * most:
        series.append(
            Series(_("Capacity"), [found.capacity_per_hour] * len(series[0].values), "bad", "dashed")
        )
    if most:
        times = [*(at for at, _value in found.history), *(each.at for each in found.points)]
        note = f"{_('Deferred and refused work counts as demand, once.')} {_basis(found.pattern)}"
        yield Chart(
            _("Requests an hour"),
            [wording.time_label(to_ms(at), "D j, H:i") for at in times],
            series,
            note=note,
        )
    if month := found.month:
        by = _("Expected by %(when)s") % {"when": wording.time_label(to_ms(month.until), "j M H:i")}
        limit = _("of %(limit)s") % {"limit": words.number(month.limit)}
        yield Figures(
            [
                (_("Used this month"), words.number(month.consumed), limit),
                (by, words.number(month.expected), _range(month.low, month.high)),
                (_("Runs out"), when(month.exhausted_at) or _("Not this month"), ""),
            ]
        )
    if found.shortages:
        rows = [
            [
                when(each.starts_at),
                *map(words.number, (each.expected, each.capacity, each.short)),
                with_note(
                    f"{words.number(each.limit)} → {words.number(each.recommended_limit)}", label(each.field)
                ),
                each.move_to
                and with_note(
                    when(each.move_to), _("Room for %(count)s") % {"count": words.number(each.movable)}
                ),
            ]
            for each in islice(found.shortages, ROWS)
        ]
        columns = [
            _("From"),
            _("Expected"),
            _("Capacity"),
            _("Short by"),
            _("A limit that would do"),
            _("Or move work to"),
        ]
        yield Table(_("Expected shortages"), columns, rows)


def _range(low: float, high: float, worded: Callable[[float], str] = wording.whole) -> str:
    return _("%(low)s to %(high)s") % {"low": worded(low), "high": worded(high)}


def _burn(outlook: Burn) -> Iterator[Block]:
    figures = outlook.figures
    worded = wording.money_in(figures.currency) if figures.currency else wording.whole
    past = outlooks.so_far(outlook)
    chart = burn_chart.chart(
        outlook, past, worded, _basis(outlook.pattern) if outlook.course else _too_little().text
    )
    if not outlook.course:
        yield chart if past[1:] else Table(balances.whose(figures), [], [], _too_little().text)
        return
    until, end = outlook.course[-1]
    earliest = outlook.reaches_limit_at("high") if figures.available else None
    doubt = (
        _("Perhaps from %(when)s") % {"when": wording.time_label(to_ms(earliest), "j M H:i")}
        if earliest
        else ""
    )
    by = _("Expected by %(when)s") % {"when": wording.time_label(until, "j M H:i")}
    yield Figures(
        [
            (_("Used"), worded(figures.consumed), _("of %(limit)s") % {"limit": worded(figures.limit)}),
            (by, worded(end.expected), _range(end.low, end.high, worded)),
            (_("Runs out"), wording.running_out(outlook), doubt),
        ]
    )
    yield chart
