"""From what work takes of each resource, to how much it takes of each meter."""

from collections.abc import Callable, Iterable
from typing import TypeAlias

from apps.kernel.admission import Lines
from apps.kernel.catalog import Catalog
from apps.kernel.cells import SEPARATOR, Cells
from apps.kernel.limits import GENERAL_SLOTS, Limit, Scope, Selectors
from apps.kernel.meters.counter import Counter
from apps.kernel.meters.gate import Gate
from apps.kernel.meters.gauge import Gauge
from apps.kernel.meters.meter import Meter
from apps.kernel.meters.window import Window

Need: TypeAlias = tuple[Meter, int]
_Tap: TypeAlias = tuple[Meter, Callable[[Lines], int], bool]
"""A meter, how to read its amount off the lines, and whether it binds even when that amount is 0."""


class Hold:
    """Everything that one admission takes, all or nothing."""

    __slots__ = ("binding", "gates", "lines", "needs", "observed", "taps", "windows")

    def __init__(self, lines: Lines, taps: list[_Tap]) -> None:
        self.lines = lines
        self.taps = taps
        self.needs: list[Need] = []
        self.binding: list[Need] = []
        self.observed: list[Need] = []
        self.gates: list[Gate] = []
        self.windows: list[tuple[Window, int]] = []
        for meter, read, binds_at_zero in taps:
            amount = read(lines)
            if amount or binds_at_zero:
                need = (meter, amount)
                self.needs.append(need)
                (self.binding if meter.limit.enforced else self.observed).append(need)
                if isinstance(meter, Gate):
                    self.gates.append(meter)
                elif isinstance(meter, Window):
                    self.windows.append((meter, amount))

    def amount_of(self, meter: Meter) -> int | None:
        for needed, amount in self.needs:
            if needed is meter:
                return amount
        return None

    def amounts(self, lines: Lines) -> list[Need]:
        """What other figures for the same resources, such as the real usage, come to on each meter."""
        return [(meter, read(lines)) for meter, read, _ in self.taps]


class Meters:
    """The meters in use, made as work first needs them."""

    def __init__(self, catalog: Catalog, cells: Cells) -> None:
        self.catalog = catalog
        self.cells = cells
        self._by_identity: dict[str, dict[Scope, Meter]] = {}
        self._gates: dict[str, Gate] = {}
        self._taps: dict[tuple[Selectors, bool, tuple[str, ...]], list[_Tap]] = {}

    def hold(self, whose: Selectors, is_critical: bool, lines: Lines) -> Hold:
        key = (whose, is_critical, tuple([line.resource for line in lines]))
        taps = self._taps.get(key)
        if taps is None:
            taps = self._taps[key] = self._find_taps(*key)
        return Hold(lines, taps)

    def meter(self, limit: Limit, scope: Scope = ()) -> Meter:
        scopes = self._by_identity.setdefault(limit.identity, {})
        if scope not in scopes:
            scopes[scope] = self._make(limit, scope)
            self.cells.attach(scopes[scope])
        return scopes[scope]

    def peek(self, limit: Limit, scope: Scope = ()) -> Meter:
        """For reading: a meter that no work has needed is not kept."""
        meter = self._by_identity.get(limit.identity, {}).get(scope)
        if meter is None:
            meter = self._make(limit, scope)
            self.cells.peek(meter)
        return meter

    def gate(self, resource_id: str) -> Gate:
        if resource_id not in self._gates:
            self._gates[resource_id] = Gate(self.catalog.resources[resource_id], self.cells)
        return self._gates[resource_id]

    def scopes(self, limits: Iterable[Limit]) -> dict[str, list[Scope]]:
        """By each limit's identity, the scopes that have been counted."""
        found: dict[str, list[Scope]] = {limit.identity: [] for limit in limits}
        for key in self.cells.keys():  # noqa: SIM118
            identity, _, scope = key.partition(SEPARATOR)
            if identity in found:
                found[identity].append(tuple(scope.split(SEPARATOR)) if key != identity else ())
        return found

    def follow(self, catalog: Catalog) -> list[Meter]:
        """Take a new configuration. Gives the meters whose limit changed."""
        previous, self.catalog = self.catalog, catalog
        self._taps.clear()
        changed: list[Meter] = []
        for resource_id, gate in self._gates.items():
            if (rules := catalog.resources.get(resource_id)) and rules is not gate.rules:
                gate.follow(rules)
                changed.append(gate)
        for limit in catalog.changed_from(previous):
            for meter in self._by_identity.get(limit.identity, {}).values():
                meter.obey(limit)
                changed.append(meter)
        return changed

    def step_back(self, shift_ms: int, now: int) -> None:
        """Call with nothing held. The counters must be filled again afterwards."""
        for scopes in self._by_identity.values():
            for meter in scopes.values():
                if isinstance(meter, Counter):
                    meter.recount(0, now)
        for rules in self.catalog.resources.values():
            for limit in rules.limits:
                if isinstance(window := self.meter(limit), Window):
                    window.load([[stamp - shift_ms, started] for stamp, started in window.dump()])
                    self.cells.changed[window.key] = window
        for gate in self._gates.values():
            gate.follow(gate.rules)

    def keep_only(self, holds: Iterable[Hold], now: int) -> None:
        """Put every meter that these holds do not use to sleep, so that memory stays bounded."""
        used = {tap[0] for taps in {id(hold.taps): hold.taps for hold in holds}.values() for tap in taps}
        self._taps.clear()
        for scopes in self._by_identity.values():
            for meter in [meter for meter in scopes.values() if meter not in used]:
                self.cells.detach(scopes.pop(meter.scope), now)
        self.cells.forget_expired(now)

    def _make(self, limit: Limit, scope: Scope) -> Meter:
        kind = Counter if limit.period else Window if limit.window_ms else Gauge
        return kind(limit, scope, self.cells)

    def _find_taps(self, whose: Selectors, is_critical: bool, resources: tuple[str, ...]) -> list[_Tap]:
        """In the order in which a refusal names them: gates, quotas and budgets, then capacity."""
        gates: list[_Tap] = []
        capacity: list[_Tap] = []
        for index, resource_id in enumerate(resources):
            if rules := self.catalog.resources.get(resource_id):
                gates.append((self.gate(resource_id), _reader("slots", "", index), True))
                capacity += [
                    (self.meter(limit), _reader(limit.measure, "", index), limit.measure == "tokens")
                    for limit in rules.limits
                    if not (is_critical and limit.field == GENERAL_SLOTS)
                ]
        return [*gates, *self._allowance_taps(whose, resources), *capacity]

    def _allowance_taps(self, whose: Selectors, resources: tuple[str, ...]) -> Iterable[_Tap]:
        assert whose.tenant
        for limit in self.catalog.allowances_for(whose.tenant):
            if limit.selectors.resource is None:
                if (scope := limit.scope_of(whose)) is not None:
                    may_use = any(self._may_use(limit, resource) for resource in resources)
                    yield self.meter(limit, scope), _whole_reader(limit.measure, limit.currency), may_use
                continue
            for index, resource in enumerate(resources):
                if (scope := limit.scope_of(whose._replace(resource=resource))) is not None:
                    may_use = limit.selectors.resource == resource or self._may_use(limit, resource)
                    yield self.meter(limit, scope), _reader(limit.measure, limit.currency, index), may_use

    def _may_use(self, limit: Limit, resource_id: str) -> bool:
        """Work that gives no estimate must not get past a used-up limit that its real usage will count in."""
        rules = self.catalog.resources.get(resource_id)
        if rules is None:
            return False
        price = rules.price
        if limit.measure == "money":
            return bool(rules.spec.cost and rules.spec.cost.currency == limit.currency) and (
                price is not None and bool(price.request or price.input or price.output)
            )
        return rules.spec.type == "LLM" or (price is not None and bool(price.input or price.output))


def _reader(measure: str, currency: str, index: int) -> Callable[[Lines], int]:
    if measure == "money":
        return lambda lines: lines[index].money if lines[index].currency == currency else 0
    return lambda lines: getattr(lines[index], measure)


def _whole_reader(measure: str, currency: str) -> Callable[[Lines], int]:
    """With no resource selector an admission counts once: its largest quantity, or one slot."""
    if measure == "money":
        return lambda lines: sum([line.money for line in lines if line.currency == currency])
    if measure == "tokens":
        return lambda lines: sum([line.tokens for line in lines])
    return requests_in if measure == "quantity" else lambda lines: 1


def requests_in(lines: Lines) -> int:
    return max([line.asked for line in lines], default=0)
