"""One object's forecast, as far as its viewer may see."""

from collections.abc import Sequence

from django.utils.translation import gettext as _

from apps.admission import live
from apps.admission.ledger import sums
from apps.configuration import disclosure
from apps.configuration.kinds import kind_of
from apps.configuration.models import Resource
from apps.insights.forecasts import burn, demand
from apps.insights.rollups import keeper
from apps.kernel.model.figures import Figures
from apps.kernel.model.problems import conflict
from apps.tenancy.actor import Actor, operator
from apps.tenancy.governed import Governed

MOST_COUNTERS = 5


def of_resource(actor: Actor, row: Resource) -> demand.DemandForecast:
    """Of a shared resource, a tenant gets the forecast of its own demand."""
    catalog, is_whole = live.catalog(), disclosure.sees_all_of(actor, row)
    if row.id not in catalog.resources:
        raise conflict("WRONG_STATE", _("%(id)s is not in service.") % {"id": row.id})
    now = sums.database_now()
    with keeper.reading():
        reader = operator() if is_whole else actor
        return demand.forecast(reader, catalog.resources[row.id], now, is_whole=is_whole)


def of_allowance(actor: Actor, row: Governed, tenant: str | None = None) -> list[burn.Burn]:
    """Of its fullest counters. None for one that counts slots, or reopens within the hour."""
    limit = live.catalog().allowances.get(f"{kind_of(row).name.upper()}/{row.id}")
    if limit is None or limit.period not in burn.PERIODS:
        return []
    wanted = [each for each in counters(actor, [row])[row.id] if tenant in (None, each.whose.tenant)]
    now = sums.database_now()
    with keeper.reading():
        return burn.forecast_each(operator(), [(limit, each) for each in wanted[:MOST_COUNTERS]], now)


def so_far(outlook: burn.Burn) -> list[tuple[int, float]]:
    """The past of a counter that `of_allowance` gave."""
    figures = outlook.figures
    limit, now = live.catalog().allowances[f"{figures.kind}/{figures.id}"], sums.database_now()
    with keeper.reading():
        return burn.so_far(
            operator(), limit, figures, min(now, outlook.course[0][0] - 1) if outlook.course else now
        )


def at_a_glance(seen: Sequence[Figures]) -> list[burn.Burn | None]:
    """Of counters whose use the viewer may see. None for one that is unused, or while roll-ups are behind."""
    allowances, now = live.catalog().allowances, sums.database_now()
    wanted = {
        index: (limit, each)
        for index, each in enumerate(seen)
        if each.consumed
        and (limit := allowances.get(f"{each.kind}/{each.id}"))
        and limit.period in burn.PERIODS
    }
    if not (wanted and keeper.catch_up(keeper.GLANCE_SECONDS)):
        return [None] * len(seen)
    with keeper.snapshot():
        found = dict(zip(wanted, burn.forecast_each(operator(), list(wanted.values()), now), strict=True))
    return [found.get(index) for index in range(len(seen))]


def counters(actor: Actor, rows: Sequence[Governed]) -> dict[str, list[Figures]]:
    """Of quotas, or of budgets: the counters of which the actor may see all the use, the fullest first."""
    found = live.balances(kind_of(rows[0]).name, [row.id for row in rows], None) if rows else {}
    return {
        row.id: [
            each for each in found.get(row.id, []) if disclosure.sees_use_of(actor, row, each.whose.tenant)
        ]
        for row in rows
    }
