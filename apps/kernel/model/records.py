"""What a turn stores beside the admissions: the record of each step, events and audit entries."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from msgspec import Struct, field

from apps.kernel.model.admission import AdmissionState
from apps.kernel.model.requests import Caller
from apps.kernel.model.units import Amounts, added

SYSTEM = "system"
"""The actor of whatever time brings about."""
WHOLE = "*"
"""In place of a resource, among unconfirmed charges: the quantity is of the admission's `requests`."""


class Charge(Struct, frozen=True, omit_defaults=True, gc=False):
    """A change in what one resource was used for. A correction may be negative.

    The ledger stores it under these short names, and without its defaults, so neither ever changes.
    """

    resource: str = field(name="on")
    quantity: int = field(name="times", default=1)
    money: int = field(name="nanos", default=0)
    currency: str = field(name="in", default="")
    amounts: Amounts = field(name="used", default={})


def summed(charges: Iterable[Charge]) -> list[Charge]:
    """One for each resource and currency, unless it comes to nothing."""
    totals: dict[tuple[str, str], Charge] = {}
    for new in charges:
        key = (new.resource, new.currency)
        if old := totals.get(key):
            quantity, money = old.quantity + new.quantity, old.money + new.money
            new = Charge(new.resource, quantity, money, new.currency, added(old.amounts, new.amounts))
        totals[key] = new
    return [each for each in totals.values() if each.quantity or each.money or each.amounts]


class Check(NamedTuple):
    """One limit as it stood just before a decision."""

    limit: str
    amount: int
    ceiling: int
    used: int


class Detail(Struct, omit_defaults=True, gc=False):
    revision: int | None = None
    checks: list[tuple[str, int, int, int]] | None = None
    """Each has the fields of `Check`."""
    limit: str | None = None
    note: str | None = None
    estimated: bool = False
    chosen: tuple[str, ...] = ()
    passed_over: list[tuple[str, str]] | None = None
    """Each is a resource and the reason."""


class Record(Struct, omit_defaults=True, gc=False):
    """One step in an admission's life: audit entry and ledger line at once."""

    number: int
    at: int
    admission_id: str
    tenant: str
    action: str
    state: AdmissionState
    actor: str
    reason: str | None = None
    detail: Detail | None = None
    # The rest is set only on a ledger line.
    charged_at: int | None = None
    user_id: str | None = None
    agent_id: str | None = None
    capability: str | None = None
    requests: int | None = None
    charges: list[Charge] | None = None
    unconfirmed: list[Charge] | None = None
    """The change in how much of its charges shared limits leave out, until an owner confirms them."""


class Event(Struct):
    at: int
    type: str
    tenant: str
    subject: str
    data: dict[str, Any]


class Audit(Struct, kw_only=True):
    """An entry for the audit trail: an operator's order."""

    at: int
    actor_id: str
    actor_name: str
    action: str
    kind: str
    object_id: str
    tenant: str
    owner: str
    reason: str
    before: dict[str, object] | None
    after: dict[str, object] | None

    @classmethod
    def by(
        cls, caller: Caller, at: int, *, owner: str | None = None, reason: str | None, **rest: Any
    ) -> "Audit":
        name = caller.name or caller.actor
        return cls(
            at=at, actor_id=caller.actor, actor_name=name, owner=owner or "", reason=reason or "", **rest
        )
