"""Currencies are never added or converted, and no spend escapes a budget by being in another.

So everything that can meet in one charge has one currency: a budget and each resource that it can
match, two budgets that can count the same spend, and all that one request can be sent to.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from django.utils.translation import gettext as _

from apps.configuration import dependencies, limits, references
from apps.configuration.index import Index, Key
from apps.configuration.kinds import KINDS
from apps.configuration.rules import Fault
from apps.kernel.model.schema import Budget, Capability, Entity, Resource

_RESOURCE, _POOL, _CAPABILITY, _BUDGET = (
    KINDS[name] for name in ("resource", "pool", "capability", "budget")
)


class _Reach(NamedTuple):
    """What a budget can match. `tenant` is "" for any, and `resources` None for any."""

    budget: Budget
    tenant: str
    resources: dict[str, Resource] | None


def faults(objects: Index) -> Iterator[tuple[Key, Fault]]:
    configuration = objects.configuration
    used = {each.cost.currency for each in configuration.resources if each.cost}
    if len(used | {each.currency for each in configuration.budgets}) < 2:
        return
    for resource in configuration.resources:
        if resource.depends_on or resource.fallback:
            field = "fallback" if resource.fallback else "dependsOn"
            yield from _mixed((_RESOURCE, resource.id), field, _charged(objects, resource))
    for kind in (_POOL, _CAPABILITY):
        for entity in getattr(configuration, kind.attribute):
            yield from _mixed((kind, entity.id), "resources", _charged(objects, entity))
    reaches = [_reach(objects, budget) for budget in configuration.budgets]
    yield from _foreign_resources(reaches, configuration.resources)
    yield from _overlapping_budgets(reaches)


def _charged(objects: Index, entity: Entity) -> list[Resource]:
    """The resources that using a resource, pool or capability can charge. A fallback is followed one step."""
    if isinstance(entity, Resource):
        stand_ins = objects.get(_POOL, entity.fallback.pool).resources if entity.fallback else ()
        return dependencies.reached(objects, [entity.id, *stand_ins])
    targets = (objects.get(each.kind, each.id) for each in references.in_fields(entity))
    found = [resource for target in targets if target for resource in _charged(objects, target)]
    asked = entity.resources if isinstance(entity, Capability) else ()
    if types := {each.resource_type for each in asked if not (each.resource_id or each.pool_id)}:
        found += dependencies.reached(
            objects, (each.id for each in objects.configuration.resources if each.type in types)
        )
    return found


def _reach(objects: Index, budget: Budget) -> _Reach:
    resources = None
    if budget.resource and budget.resource != limits.EACH:
        resources = [objects.get(_RESOURCE, budget.resource)]
    elif budget.capability and budget.capability != limits.EACH:
        resources = _charged(objects, objects.get(_CAPABILITY, budget.capability))
    return _Reach(
        budget, objects.tenant_of(budget), {each.id: each for each in resources} if resources else None
    )


def _mixed(key: Key, field: str, resources: list[Resource]) -> Iterator[tuple[Key, Fault]]:
    priced = {each.cost.currency: each.id for each in resources if each.cost}
    if len(priced) > 1:
        prices = ", ".join(f"{id_} ({currency})" for currency, id_ in priced.items())
        detail = _("One request would be charged in several currencies: %s.") % prices
        yield key, Fault(field, detail, tuple((_RESOURCE, id_) for id_ in priced.values()))


def _foreign_resources(reaches: list[_Reach], resources: tuple[Resource, ...]) -> Iterator[tuple[Key, Fault]]:
    examples: dict[str, dict[str, Resource]] = defaultdict(dict)
    for resource in resources:
        if resource.cost:
            examples[resource.tenant or ""][resource.cost.currency] = resource
            examples[limits.EACH][resource.cost.currency] = resource
    for budget, tenant, named in reaches:
        usable = [*examples[""].values(), *examples[tenant or limits.EACH].values()]
        for resource in named.values() if named else usable:
            if resource.cost and resource.cost.currency != budget.currency:
                detail = _(
                    "Budget '%(budget)s' is in %(currency)s, but can match resource '%(resource)s', whose"
                    " currency is %(other)s. Use one currency, or give the budget a resource or capability."
                ) % {
                    "budget": budget.id,
                    "currency": budget.currency,
                    "resource": resource.id,
                    "other": resource.cost.currency,
                }
                yield (_BUDGET, budget.id), Fault("currency", detail, ((_RESOURCE, resource.id),))


def _overlapping_budgets(reaches: list[_Reach]) -> Iterator[tuple[Key, Fault]]:
    """A resource with no price takes the currency of the budgets that count its callers' `cost`."""
    groups: dict[str, dict[str, list[_Reach]]] = defaultdict(lambda: defaultdict(list))
    for reach in reaches:
        groups[reach.budget.currency][reach.tenant].append(reach)
    for budget, tenant, named in reaches:
        foreign = [by_tenant for currency, by_tenant in groups.items() if currency != budget.currency]
        for other in (each for by_tenant in foreign for scope in {"", tenant} for each in by_tenant[scope]):
            if not named or not other.resources or named.keys() & other.resources.keys():
                detail = _(
                    "Budgets '%(one)s' and '%(other)s' can count the same spend in a different currency."
                ) % {"one": budget.id, "other": other.budget.id}
                yield (_BUDGET, budget.id), Fault("currency", detail, ((_BUDGET, other.budget.id),))
