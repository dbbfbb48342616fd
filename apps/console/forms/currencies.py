"""What the amounts of a form are in, when the form has no input for their currency."""

from collections.abc import Iterable

from apps.admission import live
from apps.configuration.models import Budget, Resource
from apps.kernel.model import schema
from apps.tenancy import access
from apps.tenancy.actor import Actor
from apps.tenancy.governed import SERVING


def of(actor: Actor, entities: Iterable[schema.Entity]) -> set[str]:
    """Those that the objects state, or else those in use wherever the actor can see."""
    return _stated(entities) or _in_use(actor) or {schema.Cost().currency}


def _stated(entities: Iterable[schema.Entity]) -> set[str]:
    priced = (getattr(each, "cost", each) for each in entities)
    return {each.currency for each in priced if isinstance(each, schema.Cost | schema.Budget)}


def _in_use(actor: Actor) -> set[str]:
    serving = live.catalog().resources
    seen = access.visible(actor, Resource).values_list("id", flat=True)
    budgets = access.visible(actor, Budget).filter(state__in=SERVING)
    return _stated(serving[id_].spec for id_ in seen if id_ in serving) or _stated(
        row.entity for row in budgets
    )
