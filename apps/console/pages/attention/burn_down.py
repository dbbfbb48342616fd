"""The budgets that are most used, each drawn against its period."""

from heapq import nlargest

from django.utils.html import format_html
from django.utils.translation import gettext as _

from apps.admission import live
from apps.audit import clock
from apps.configuration import disclosure
from apps.configuration.kinds import KINDS
from apps.configuration.models import Budget
from apps.console import balances
from apps.console.blocks import Action, Table, link, url, with_note
from apps.console.cells import to_object, when
from apps.console.pages.allowances import counters_of
from apps.console.pages.insights.wording import running_out
from apps.insights.forecasts import outlooks
from apps.insights.forecasts.burn import Burn
from apps.kernel.model.figures import Figures
from apps.kernel.model.periods import to_ms
from apps.tenancy import access
from apps.tenancy.actor import Actor
from apps.tenancy.governed import SERVING

ROWS = 5
_WIDTH, _HEIGHT = 160, 36


def budgets(actor: Actor, most: int = ROWS) -> Table | None:
    fullest = _fullest(actor, most)
    if not fullest:
        return None
    limits = live.catalog().allowances
    now = to_ms(clock.now())
    rows = []
    for figures, outlook in zip(fullest, outlooks.at_a_glance(fullest), strict=True):
        limit = limits.get(f"BUDGET/{figures.id}")
        period = limit.period_at(now) if limit and limit.period and figures.resets_at else None
        rows.append(
            [
                with_note(to_object("budget", figures.id), balances.whose(figures)),
                balances.in_brief(figures),
                _chart(figures, outlook, now, period) if period else None,
                _outlook(figures, outlook),
                when(figures.resets_at),
            ]
        )
    columns = [_("Budget"), _("Used"), _("Left, over the period"), _("Runs out"), _("Reopens")]
    if not any(each.resets_at for each in fullest):  # With no period there is nothing to draw against.
        columns, rows = [*columns[:2], columns[3]], [[*row[:2], row[3]] for row in rows]
    return Table(
        _("Budgets burning down"),
        columns,
        rows,
        actions=[Action(_("All"), url("objects", KINDS["budget"]), "small")],
    )


def _fullest(actor: Actor, most: int) -> list[Figures]:
    rows = access.visible(actor, Budget).filter(state__in=SERVING).only("tenant", "owner").in_bulk()
    found = [
        each
        for id_, counters in counters_of(actor, list(rows.values()), most).items()
        for each in counters
        if disclosure.sees_use_of(actor, rows[id_], each.whose.tenant)
    ]
    return nlargest(most, found, key=lambda each: each.fullness)


def _outlook(figures: Figures, outlook: Burn | None) -> str | None:
    if figures.consumed >= figures.limit:
        return balances.standing(figures)
    return link(running_out(outlook), url("forecast", KINDS["budget"], figures.id)) if outlook else None


def _chart(figures: Figures, outlook: Burn | None, now_ms: int, period: tuple[int, int]) -> str:
    """What is left, from the period's start to now and on as it is forecast, over an even pace."""

    def point(at: int, used: float) -> tuple[float, float]:
        return (at - period[0]) / (period[1] - period[0]), min(1, used / (figures.limit or 1))

    elapsed, spent = point(now_ms, figures.consumed)
    course = [point(at, used.expected) for at, used in (outlook.course if outlook else ())] or [
        (elapsed, spent)
    ]
    end, spent_at_end = next((each for each in course if each[1] == 1), course[-1])
    now, then = (f"{_WIDTH * x:.1f},{_HEIGHT * y:.1f}" for x, y in ((elapsed, spent), (end, spent_at_end)))
    return format_html(
        '<svg class="burn-down {}" viewBox="-3 -3 166 42" role="img" aria-label="{}">'
        '<polygon points="0,0 160,36 0,36"/><polyline points="0,0 {}"/>'
        '<polyline class="ahead" points="{} {}"/><polyline class="now" points="{} {}"/></svg>',
        "bad" if spent_at_end == 1 else "good" if end > elapsed else "plain",
        _("%(spent)s%% spent, %(elapsed)s%% of the way through the period")
        % {"spent": round(100 * spent), "elapsed": round(100 * elapsed)},
        *(now, now, then, now, now),
    )
