"""Which limits work may come to count in, although its estimate puts nothing there.

It needs some room in each of them, so that one which is used up stops it. Work that is free goes on.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from apps.kernel.limits.readers import Reader
from apps.kernel.limits.recent_use import MONEY, RecentUse, lacks_cost
from apps.kernel.model.admission import Line, Lines
from apps.kernel.model.catalog import ResourceRules
from apps.kernel.model.limits import Limit
from apps.kernel.model.runs import RUN_LIMIT
from apps.kernel.model.units import INPUT, OUTPUT, PARTS, counted, with_passed

_OF_TOKENS = ("TOKENS", INPUT, OUTPUT)


class Place(NamedTuple):
    """A resource among the work's lines."""

    line: int
    rules: ResourceRules
    recent: RecentUse


def binds(limit: Limit, places: Sequence[Place]) -> bool | Callable[[Lines], bool]:
    """Whether the limit binds work on these resources that has estimated nothing for it."""
    if not (limit.unit or limit.currency):
        return False
    if _names_its_resource(limit) or any(_always_uses(limit, each.rules) for each in places):
        return True
    return lambda lines: any(_may_use(limit, each, lines[each.line]) for each in places)


def exposed(limits: Iterable[Limit], rules: ResourceRules) -> list[Limit]:
    """Those that work on the resource could run far past with no estimate: of these quotas and budgets, and
    of its own rates of tokens."""
    rates = [each for each in rules.limits if each.unit in _OF_TOKENS]
    return [each for each in (*limits, *rates) if each.enforced and each.remembers and _varies(each, rules)]


def unestimated(limits: Sequence[Limit], index: int) -> Reader:
    """1 for work that has no estimate for one of these limits, or none for output that has a price or
    a limit of its own."""
    budgets, quotas = [each for each in limits if not each.unit], [each for each in limits if each.unit]
    is_known_to_cost = any(map(_names_its_resource, budgets))
    counts_output = any(counted(each.weights, {OUTPUT: 1}) for each in quotas)
    limits_output = any(each.unit == OUTPUT for each in quotas)

    def read(lines: Lines) -> int:
        line = lines[index]
        if not line.amounts:
            return int(bool(quotas) or lacks_cost(line))
        if not line.price:
            lacks_output = limits_output and OUTPUT not in with_passed(line.amounts)
            return int(lacks_output or (is_known_to_cost and not line.money))
        if OUTPUT in line.amounts or OUTPUT not in line.price.per_million:
            return int(bool(budgets) and lacks_cost(line))
        amounts = with_passed(line.amounts)
        holds_no_more = bool(budgets) and line.money <= line.price.of(line.quantity, amounts)
        return int(OUTPUT not in amounts and (counts_output or holds_no_more))

    return read


def _names_its_resource(limit: Limit) -> bool:
    """Whoever set it has said that work there counts in it."""
    return limit.selectors.resource not in (None, "*") and (
        limit.kind != "RESOURCE" or limit.unit in _OF_TOKENS
    )


def _always_uses(limit: Limit, rules: ResourceRules) -> bool:
    if limit.unit:
        return limit.unit in _OF_TOKENS and (
            rules.spec.type == "LLM" or not rules.units.isdisjoint(_OF_TOKENS)
        )
    cost, price = rules.spec.cost, rules.price
    return bool(cost and price and (price.request or price.per_million) and _is_in(limit, cost.currency))


def _may_use(limit: Limit, place: Place, line: Line) -> bool:
    means = place.recent.means
    if not limit.unit:
        return MONEY in means and _is_in(limit, line.currency)
    # No mean is kept of a part whose whole was estimated, so the resource's price or rate for it must tell.
    if limit.unit in place.rules.units and (limit.unit in PARTS or not line.amounts):
        return True
    return counted(limit.weights, dict.fromkeys(means, 1)) > 0


def _varies(limit: Limit, rules: ResourceRules) -> bool:
    """Whether the configuration says that what a call counts there depends on what it does."""
    if limit.unit:
        return limit.unit in rules.units or _always_uses(limit, rules) or _names_its_resource(limit)
    if rules.spec.cost is None or rules.price is None:
        return bool(limit.currency) and (rules.spec.type == "LLM" or _names_its_resource(limit))
    return bool(rules.price.per_million) and _is_in(limit, rules.spec.cost.currency)


def _is_in(limit: Limit, currency: str) -> bool:
    return limit is RUN_LIMIT or limit.currency == currency
