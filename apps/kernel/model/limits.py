"""A limit: one rule of the configuration, in the one form that the meters understand."""

from hashlib import blake2s
from typing import Literal, Protocol, TypeAlias

from msgspec import Struct

from apps.kernel.model import counter_names
from apps.kernel.model.periods import bounds
from apps.kernel.model.schema import (
    BudgetPeriod,
    Counting,
)
from apps.kernel.model.selectors import CONFIGURED, PLAIN, UNMARKED
from apps.kernel.model.selectors import EACH as EACH
from apps.kernel.model.selectors import Selectors as Selectors
from apps.kernel.model.units import (
    CACHED,
    INPUT,
    TOKENS,
    Amounts,
    Weights,
    counted,
    weights_with_passed,
)
from apps.kernel.model.values import SECOND_MS

Kind: TypeAlias = Literal["RESOURCE", "TENANT", "QUOTA", "BUDGET"]
Measure: TypeAlias = Literal["slots", "quantity", "amounts", "money", "compute_units", "memory_mb", "entry"]
Scope: TypeAlias = tuple[str, ...]

BUCKETS = 64
"""The parts of its window in which a rate counts starts."""
UNESTIMATED = "unestimated"
"""The field of the limit that lets few run at a time of work whose use is not known."""
RETRIES = "concurrentRetries"
GENERAL_SLOTS = "reservedForCritical"
"""The field of the limit that keeps all other work out of what is reserved for CRITICAL."""
ABRIDGED = "…"
_MOST_SCOPE_BYTES = 2400


class Use(Protocol):
    """A line, a charge or a sum of charges."""

    @property
    def amounts(self) -> Amounts: ...


class Limit(Struct, kw_only=True):
    kind: Kind
    id: str
    field: str = ""
    measure: Measure
    unit: str = ""
    """For a measure of amounts: a unit's id, or TOKENS."""
    counting: Counting = Counting(cached_input=True)
    amount: int
    selectors: Selectors
    enforced: bool = True
    period: BudgetPeriod | None = None
    zone: str = ""
    starts_on_day: int = 1
    window_ms: int = 0
    transit_ms: int = 0
    """Added to the window: a provider counts a call as it arrives, and some take longer to than others."""
    currency: str = ""
    overrides: dict[str, int] = {}
    raised: dict[str, int] = {}
    """Like `overrides`, by the names of counters. Of those that cover one, the highest holds."""
    warn_at_percent: tuple[int, ...] = ()
    adaptive: bool = False
    burst: int | None = None
    """How much of a rate can be taken at once. None if it is never paced."""
    is_by_the_second: bool = False
    reserved: int = 0
    """Of a rate, for CRITICAL work."""
    floors: dict[str, float] = {}
    """By tenant, the part that it is guaranteed."""
    idle_ms: int = 0
    """If set, a counter is forgotten after that long with no charge, and is in no list."""
    is_private: bool = False
    """Whether it is a limit of one tenant's own resource."""
    weights: Weights = ()
    name: str = ""
    identity: str = ""
    """Changes whenever the limit comes to count something else; a new amount keeps it."""

    first_warning_percent: int = 100
    selected: dict[str, str] = {}
    """Its selectors, by name."""
    starred: tuple[str, ...] = ()
    marks: tuple[str, ...] = ()
    """Its selectors among the workflow, the execution and the labels."""
    scope_names: tuple[str, ...] = ()
    """The selectors whose values name a counter. One tenant's words never mean another's counter."""
    is_by_caller: bool = False
    """Whether callers' own words, and not the configuration, decide how many counters it has."""
    is_shared: bool = False
    """Whether tenants meet in its counters."""

    def __post_init__(self) -> None:
        self.name = "/".join(filter(None, (self.kind, self.id, self.field)))
        self.first_warning_percent = min(self.warn_at_percent, default=100)
        selected = self.selected = self.selectors.named()
        self.starred = tuple(name for name, value in selected.items() if value == EACH)
        self.marks = tuple(name for name in selected if name not in UNMARKED)
        self.is_by_caller = any(name not in CONFIGURED for name in self.starred)
        self.is_shared = self.selectors.tenant is None and not self.is_by_caller
        self.scope_names = self.starred + ("tenant",) * self._is_within_each_tenant
        self.weights = self._weights() if self.unit else ()
        # Stored counters are found by this, so what is added later must leave it as it is unless used.
        counts: tuple[object, ...] = (
            {"": self.measure, "TOKENS": "tokens"}.get(self.unit, f"{self.unit} used"),
            self.currency,
            self.period,
            self.zone,
            self.window_ms,
            *(self.selectors if self.marks else self.selectors[: len(UNMARKED)]),
        )
        counts += ("uncached",) * ((CACHED, -1) in self.weights)
        counts += ("private",) * (self.is_private and self.remembers)
        counts += ("adaptive",) * self.adaptive
        counts += (self.starts_on_day,) * (self.starts_on_day != 1)
        self.identity = f"{self.name}#{blake2s(repr(counts).encode(), digest_size=4).hexdigest()}"

    @property
    def remembers(self) -> bool:
        """Whether finished work still counts against it."""
        return self.period is not None or self.window_ms > 0

    @property
    def is_prepaid(self) -> bool:
        return self.period == "PREPAID"

    def period_at(self, at: int) -> tuple[int, int]:
        """The start and end of its period that holds that time."""
        assert self.period
        return bounds(self.period, self.zone, at - at % SECOND_MS, self.starts_on_day)  # for its cache

    @property
    def awaits_confirmation(self) -> bool:
        """Whether a charge far beyond its grant counts in it only once an owner has confirmed that."""
        return self.is_shared and not self.is_private

    def amount_in(self, use: Use) -> int:
        return counted(self.weights, use.amounts) if self.unit else getattr(use, self.measure)

    def scope_of(self, whose: Selectors) -> Scope | None:
        """Which of this limit's counters the work falls in, or None if the limit does not match it.

        Work with no value for a "*" shares one counter, so that silence dodges nothing. But any caller can
        name a new execution, so there it would only make all other work one execution that never ends.
        """
        scope = []
        for name, selector in self.selected.items():
            value = getattr(whose, name) if name in PLAIN else whose.value_of(name)
            if selector == EACH:
                if not value and name == "execution" and not self.is_prepaid:
                    return None
                scope.append(value or "")
            elif selector != value:
                return None
        if len(scope) < len(self.scope_names):
            scope.append(whose.tenant or "")
        return _shortened(tuple(scope)) if self.marks else tuple(scope)

    def scope_named_by(self, whose: Selectors) -> Scope:
        """Whether or not the limit's other selectors match."""
        scope = tuple([counter_names.value_meant(whose.value_of(name)) for name in self.scope_names])
        return _shortened(scope) if self.marks else scope

    def owner_of(self, scope: Scope) -> Selectors:
        """The inverse of `scope_of`."""
        if not self.scope_names:
            return self.selectors
        return Selectors.from_names(self.selected | dict(zip(self.scope_names, scope, strict=False)))

    def tenant_of(self, scope: Scope) -> str:
        """Empty if tenants share the counter."""
        if "tenant" in self.scope_names:
            return scope[self.scope_names.index("tenant")]
        return self.selectors.tenant or ""

    def ceiling(self, scope: Scope) -> int:
        if not (self.overrides or self.raised):
            return self.amount
        names = self.names_covering(self.counter_name(scope))
        configured = next((self.overrides[each] for each in names if each in self.overrides), self.amount)
        return max([configured, *(self.raised.get(each, 0) for each in names)])

    def counter_name(self, scope: Scope) -> str:
        return counter_names.name_of((scope[-1], *scope[:-1]) if self._is_within_each_tenant else scope)

    def names_covering(self, name: str) -> list[str]:
        return counter_names.covering(name, self.width, self.width - self._is_within_each_tenant)

    @property
    def width(self) -> int:
        """How many values tell its counters apart."""
        return len(self.scope_names)

    def _weights(self) -> Weights:
        weights = TOKENS if self.unit == "TOKENS" else ((self.unit, 1),)
        counts_cached = self.counting.cached_input
        if (INPUT, 1) in weights and not (self.unit == "TOKENS" if counts_cached is None else counts_cached):
            weights += ((CACHED, -1),)
        return weights if self.selectors.resource is None else weights_with_passed(weights)

    @property
    def _is_within_each_tenant(self) -> bool:
        return self.selectors.tenant is None and self.is_by_caller


def _shortened(scope: Scope) -> Scope:
    """A scope is a part of an indexed key. If it is too long for that, long values end in a digest."""
    if len("".join(scope).encode()) <= _MOST_SCOPE_BYTES:
        return scope
    return tuple(map(abridged, scope))


def abridged(value: str) -> str:
    whole = value.encode()
    return value if len(whole) <= 100 else f"{value[:15]}{ABRIDGED}{blake2s(whole).hexdigest()[:32]}"
