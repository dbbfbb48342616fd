"""From requirements to what the work takes of each resource, its dependencies included."""

from collections.abc import Iterable

from msgspec.structs import replace

from apps.kernel.model.admission import Line, Lines
from apps.kernel.model.catalog import Catalog, ResourceRules
from apps.kernel.model.limits import Selectors
from apps.kernel.model.money import to_nanos
from apps.kernel.model.prices import MOST_MONEY, too_dear
from apps.kernel.model.problems import invalid
from apps.kernel.model.schema import Requirement
from apps.kernel.model.units import OUTPUT, Amounts, added, amounts_of, passed_on, with_passed

DEFAULT_CURRENCY = "USD"


def lines_for(
    catalog: Catalog, whose: Selectors, requirements: Iterable[Requirement], *, is_open_ended: bool = False
) -> Lines:
    """One line a resource. What a resource depends on takes the same requests and slots as it does, and the
    same amounts if it limits or prices any. Open-ended work tells its provider of no maximum output."""
    lines: Lines = ()
    for asked in requirements:
        rules = catalog.resources[asked.resource_id or ""]
        amounts, worst = amounts_of(asked), amounts_of(asked.worst_case) if asked.worst_case else None
        lines += (_line(catalog, whose, rules, asked, amounts, worst),)
        if rules.spec.depends_on:
            for dependency, paths in catalog.reach(rules.spec.id).items():
                lines += (_line(catalog, whose, catalog.resources[dependency], asked, amounts, worst, paths),)
    if is_open_ended:
        lines = tuple(map(_with_no_maximum, lines))
    return _merged(lines) if len(lines) > 1 else lines


def _with_no_maximum(line: Line) -> Line:
    return replace(line, most_output=with_passed(line.amounts).get(OUTPUT, 0)) if line.most_output else line


def _merged(lines: Lines) -> Lines:
    merged: dict[str, Line] = {}
    for line in lines:
        merged[line.resource] = _sum(merged[line.resource], line) if line.resource in merged else line
    return tuple(merged.values())


def _line(
    catalog: Catalog,
    whose: Selectors,
    rules: ResourceRules,
    asked: Requirement,
    amounts: Amounts,
    worst: Amounts | None,
    paths: int = 0,
) -> Line:
    """With `paths`, of a dependency of the resource that was asked for."""
    spec, price, stored, fed_by = rules.spec, rules.price, amounts, None
    quantity, slots, money = asked.quantity, asked.concurrency, 0
    if paths:
        quantity, slots = quantity * paths, slots * paths
        if catalog.takes_amounts(spec.id):
            stored, fed_by = passed_on(amounts, paths), {asked.resource_id or "": paths}
            amounts, worst = added({}, amounts, paths), added({}, worst or {}, paths)
        else:
            stored, amounts, worst = {}, {}, None
    if price:
        money = price.of(quantity, amounts)
        if worst:
            money = max(money, price.of(quantity, worst))
    if asked.cost and not paths:
        money = max(money, to_nanos(asked.cost))
    if money >= MOST_MONEY:
        raise too_dear("requirements")
    return Line(
        spec.id,
        quantity,
        0 if paths else quantity,
        slots,
        money,
        spec.cost.currency if spec.cost else currency_of(catalog, whose._replace(resource=spec.id), money),
        price,
        stored,
        0 if paths else asked.compute_units,
        0 if paths else asked.memory_mb,
        max(amounts.get(OUTPUT, 0), (worst or amounts).get(OUTPUT, 0)) if spec.counting.max_output else 0,
        fed_by,
    )


def _sum(first: Line, second: Line) -> Line:
    return Line(
        first.resource,
        first.quantity + second.quantity,
        max(first.asked, second.asked),
        first.slots + second.slots,
        first.money + second.money,
        first.currency,
        first.price,
        added(first.amounts, second.amounts),
        first.compute_units + second.compute_units,
        first.memory_mb + second.memory_mb,
        first.most_output + second.most_output,
        {**(first.fed_by or {}), **(second.fed_by or {})} or None,
    )


def currency_of(catalog: Catalog, on_resource: Selectors, money: int) -> str:
    """Money spent on a resource with no price is in the currency of the budgets that cover it."""
    rules = catalog.resources.get(on_resource.resource or "")
    if rules and rules.spec.cost:
        return rules.spec.cost.currency
    currencies = {
        limit.currency
        for limit in catalog.allowances_for(on_resource.tenant or "")
        if limit.currency and limit.scope_of(on_resource) is not None
    }
    if money and len(currencies) > 1:
        named = " and ".join(sorted(currencies))
        raise invalid("cost", f"Budgets in {named} cover it and it has no price, so its currency is unclear.")
    return min(currencies, default=DEFAULT_CURRENCY)
