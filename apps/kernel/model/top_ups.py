"""Adding money to a counter of a prepaid budget: what is asked, and what is stored."""

from datetime import datetime
from typing import Annotated, Any, NamedTuple

from msgspec import Meta, Struct
from msgspec.structs import asdict

from apps.kernel.model.figures import Figures
from apps.kernel.model.limits import Limit, Scope, Selectors
from apps.kernel.model.problems import invalid
from apps.kernel.model.schema import Shape
from apps.kernel.model.values import LABEL_PREFIX, Id, Labels, Money, Text


class Funds(Shape, frozen=True, kw_only=True):
    amount: Money
    """Above 0, and in the budget's currency."""
    reason: Text | None = None
    expires_at: Annotated[datetime, Meta(tz=True)] | None = None
    """When whatever is left of it lapses. By default, never."""
    idempotency_key: Text | None = None
    """A repeat with this key adds nothing, however late. The header `Idempotency-Key` does the same."""


class TopUpRequest(Funds, frozen=True, kw_only=True):
    """The selectors name the counter: give each one that the budget has as "*"."""

    tenant: Id | None = None
    user: Text | None = None
    agent: Text | None = None
    capability: Id | None = None
    resource: Id | None = None
    workflow: Text | None = None
    execution: Text | None = None
    labels: Labels = {}

    @classmethod
    def of(cls, funds: Funds, whose: Selectors) -> "TopUpRequest":
        selectors: dict[str, Any] = whose._asdict() | {"labels": dict(whose.labels)}
        return cls(**asdict(funds), **selectors)

    def scope_in(self, limit: Limit) -> Scope:
        """Money must not go astray, so a selector that is missing, or that the budget lacks, is an error."""
        given, fixed = Selectors.of(self).named(), limit.selectors.named()
        for name in [*limit.scope_names, *given]:
            field = name.replace(LABEL_PREFIX, "labels.", 1)
            if name in limit.scope_names:
                if given.get(name, "*") == "*":
                    raise invalid(field, f"{limit.id} has a balance for each {name}. Name one.")
            elif name not in fixed:
                raise invalid(field, f"{limit.id} has no balance for each {name}. Leave it out.")
            elif given[name] != fixed[name]:
                raise invalid(field, f"{limit.id} is only for {fixed[name]}.")
        return limit.scope_named_by(Selectors.of(self))


class TopUp(Struct, kw_only=True):
    """A row of the history. Amounts are in nanos, and times in milliseconds."""

    id: str
    budget: str
    identity: str
    scope: Scope
    tenant: str
    """Empty if tenants share the counter."""
    selectors: dict[str, str]
    amount: int
    currency: str
    at: int
    after_number: int
    """Of the last record before it."""
    expires_at: int | None
    actor: str
    reason: str
    idempotency_key: str | None
    lapsed: int | None = None
    """What was neither spent nor reserved when it expired."""

    @property
    def terms(self) -> tuple[object, ...]:
        """What makes two with one idempotency key the same."""
        return self.identity, self.scope, self.amount, self.expires_at, self.reason


class ToppedUp(NamedTuple):
    top_up: TopUp
    is_repeat: bool
    figures: Figures
