"""Whether a resource's `monthlyLimit` will last the month."""

from datetime import datetime

from msgspec import Struct
from msgspec.structs import replace

from apps.admission import live
from apps.insights.forecasts import burn
from apps.kernel.model.catalog import ResourceRules
from apps.kernel.model.periods import to_datetime
from apps.tenancy.actor import Actor

FIELD = "monthlyLimit"


class Month(Struct, rename="camel"):
    """`expected`, `low` and `high` are the requests that it will have had by `until`."""

    limit: int
    consumed: int
    since: datetime
    until: datetime
    expected: int
    low: int
    high: int
    exhausted_at: datetime | None


def forecast(actor: Actor, configured: ResourceRules, now: int) -> Month | None:
    """The actor must see all of its use. None with no such limit, or too little history."""
    limit = next((each for each in configured.limits if each.field == FIELD and each.amount), None)
    if limit is None:
        return None
    [figures] = live.figures_at([(limit, ())])
    outlook = burn.forecast(actor, limit, replace(figures, limit=limit.amount), now)
    if not outlook.course:
        return None
    since, until = map(to_datetime, limit.period_at(now))
    expected, low, high = map(round, outlook.course[-1][1])
    return Month(
        limit.amount, figures.consumed, since, until, expected, low, high, outlook.reaches_limit_at()
    )
