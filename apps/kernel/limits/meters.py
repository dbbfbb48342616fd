"""The meters in use, and which of them a piece of work needs."""

from collections.abc import Collection, Hashable, Iterable

from apps.kernel.limits import exposure, readers
from apps.kernel.limits.adaptive_slots import AdaptiveGauge
from apps.kernel.limits.exposure import Place
from apps.kernel.limits.gates import CallerGate, Gate
from apps.kernel.limits.holds import Asker, Hold, hold_of
from apps.kernel.limits.long_leases import LongShares
from apps.kernel.limits.meter import Meter
from apps.kernel.limits.meterings import Finder, Metering, Meterings
from apps.kernel.limits.pauses import PauseGate, Pauses
from apps.kernel.limits.prepaid import Prepaid
from apps.kernel.limits.quotas_and_budgets import Counter
from apps.kernel.limits.rates import Window
from apps.kernel.limits.recent_use import Newcomers, RecentUse
from apps.kernel.limits.reviewers import ReviewerGate
from apps.kernel.limits.runs import RunCounter
from apps.kernel.limits.slots import Gauge, RetryGauge
from apps.kernel.model.admission import Lines
from apps.kernel.model.catalog import Catalog
from apps.kernel.model.limits import GENERAL_SLOTS, RETRIES, UNESTIMATED, Limit, Scope, Selectors
from apps.kernel.model.runs import RUN_LIMIT, scopes_of
from apps.kernel.structures.cells import Cells

_MOST_CALLERS = 20_000


class Meters:
    """Each is made when work first needs it."""

    def __init__(self, catalog: Catalog, cells: Cells) -> None:
        self.catalog = catalog
        self.cells = cells
        self._by_identity: dict[str, dict[Scope, Meter]] = {}
        self.gates: dict[str, Gate] = {}
        self._meterings: dict[Hashable, Meterings] = {}
        self._found: dict[tuple[Meterings, Selectors], tuple[Meter, ...]] = {}
        """The meters of the latest callers."""
        self._expected: set[Selectors] = set()
        self._newcomers: dict[str, Newcomers] = {}
        self.pauses = Pauses(cells)
        self.reviewers = ReviewerGate(cells)
        self._long_shares = LongShares(cells)

    def hold(self, asker: Asker, lines: Lines) -> Hold:
        resources = tuple([line.resource for line in lines])
        meterings = self._meterings.get(key := (asker.kind(self.catalog), resources))
        if meterings is None:
            meterings = self._meterings[key] = self._meterings_for(asker, resources)
        return self.hold_like(meterings, asker.whose, lines)

    def hold_like(self, meterings: Meterings, whose: Selectors, lines: Lines) -> Hold:
        """For a caller who meets the same limits as one that has these meterings."""
        if (meters := self._found.get(key := (meterings, whose))) is None:
            if len(self._found) >= _MOST_CALLERS:
                self._found.clear()
            meters = self._found[key] = meterings.meters_of(whose)
        return hold_of(lines, meterings, meters)

    def has_room(self, gate: Gate, now: int) -> bool:
        """Whether the resource itself could take any work at all."""
        limits = (limit for limit in gate.rules.limits if limit.field != GENERAL_SLOTS)
        return not gate.limit.enforced or (
            gate.room(now) > 0 and all(self.meter(each).room(now) > 0 for each in limits)
        )

    def pressure(self, gate: Gate, now: int) -> float:
        """From 0 to 1: how full the resource's fullest limit is."""
        meters = (self.meter(limit) for limit in gate.rules.limits if limit.field != GENERAL_SLOTS)
        return max((1 - min(max(0, each.room(now)) / (each.ceiling or 1), 1) for each in meters), default=0.0)

    def meter(self, limit: Limit, scope: Scope = ()) -> Meter:
        try:
            return self._by_identity[limit.identity][scope]
        except KeyError:
            pass
        meter = self._by_identity.setdefault(limit.identity, {})[scope] = self._make(limit, scope)
        self.cells.attach(meter)
        return meter

    def peek(self, limit: Limit, scope: Scope = ()) -> Meter:
        """For reading: a meter that no work has needed is not kept."""
        meter = self._by_identity.get(limit.identity, {}).get(scope)
        if meter is None:
            meter = self._make(limit, scope)
            self.cells.peek(meter)
        return meter

    def gate(self, resource_id: str) -> Gate:
        if resource_id not in self.gates:
            self.gates[resource_id] = Gate(self.catalog.resources[resource_id], self.cells)
            self.cells.attach(self.gates[resource_id])
        return self.gates[resource_id]

    def in_use(self, identity: str) -> Collection[Meter]:
        """A limit's meters that work has needed lately."""
        return self._by_identity.get(identity, {}).values()

    def expect(self, whose: Selectors) -> None:
        """Make this caller's own counters, so that they are read together."""
        if whose in self._expected:
            return
        if len(self._expected) >= _MOST_CALLERS:
            self._expected.clear()
        self._expected.add(whose)
        for limit in self.catalog.counting_callers(whose.tenant or ""):
            if (scope := limit.scope_of(whose)) is not None:
                self.meter(limit, scope)

    def follow(self, catalog: Catalog) -> list[Meter]:
        """Take a new configuration. Gives the meters whose limit changed."""
        previous, self.catalog = self.catalog, catalog
        self._forget_callers()
        changed: list[Meter] = []
        for resource_id, gate in self.gates.items():
            if (rules := catalog.resources.get(resource_id)) and rules is not gate.rules:
                gate.follow(rules)
                changed += (gate, *gate.found_shut)
                if retries := self._by_identity.get(rules.retries.identity):
                    retries[()].obey(rules.retries)
                    changed.append(retries[()])
        for limit in catalog.changed_from(previous):
            for meter in self._by_identity.get(limit.identity, {}).values():
                meter.obey(limit)
                changed.append(meter)
        return [*changed, *self._long_shares.follow(catalog)]

    def step_back(self, shift_ms: int, now: int) -> None:
        """Call with nothing held. Counters that are in another period then must be counted afresh."""
        for scopes in self._by_identity.values():
            for meter in scopes.values():
                if isinstance(meter, Counter):
                    meter.step_back(now)
        for rules in self.catalog.resources.values():
            for limit in rules.metered:
                if isinstance(meter := self.meter(limit), Window | Gauge):
                    meter.step_back(shift_ms)
        for gate in self.gates.values():
            gate.follow(gate.rules)

    def keep_only(self, holds: Iterable[Hold], now: int) -> None:
        """Put every meter that these holds do not use to sleep, so that memory stays bounded."""
        used = {meter for hold in set(holds) for meter in hold.meters}
        self._forget_callers()
        for scopes in self._by_identity.values():
            for meter in [meter for meter in scopes.values() if meter not in used]:
                self.cells.detach(scopes.pop(meter.scope), now)
        for gate in self.gates.values():
            gate.keep_only(used)
        self.pauses.gates = {caller: each for caller, each in self.pauses.gates.items() if each in used}
        self._long_shares.keep_only(used)
        self.cells.forget_expired(now)

    def _forget_callers(self) -> None:
        self._meterings.clear()
        self._found.clear()
        self._expected.clear()

    def _make(self, limit: Limit, scope: Scope) -> Meter:
        if limit.adaptive:
            return AdaptiveGauge(limit, self.gate(limit.id), self.cells)
        if limit.field == UNESTIMATED:
            return RecentUse(limit, scope, self.cells, self._newcomers.setdefault(limit.id, Newcomers()))
        if limit.field == RETRIES:
            return RetryGauge(limit, scope, self.cells)
        if limit is RUN_LIMIT:
            return RunCounter(limit, scope, self.cells)
        if limit.is_prepaid:
            return Prepaid(limit, scope, self.cells)
        kind = Counter if limit.period else Window if limit.window_ms else Gauge
        return kind(limit, scope, self.cells)

    def _meterings_for(self, asker: Asker, resources: tuple[str, ...]) -> Meterings:
        found = self._find_meterings(asker, resources)
        if asker.awaits_reviewer:
            found.insert(0, (self.reviewers, readers.once, True))
        if asker.outlasts_ms:
            found += list(self._long_shares.meterings(self.catalog, asker, resources, found))
        return Meterings(found, [self._finder_of(meter) for meter, _, _ in found])

    def _finder_of(self, meter: Meter) -> Finder | None:
        """None if it is the same meter for every caller who meets it."""
        limit = meter.limit
        if isinstance(meter, PauseGate):
            return lambda whose: self.pauses.gate(whose.tenant or "", whose.agent)
        if isinstance(meter, CallerGate) and len(meter.scope) > 1:
            gate = self.gate(limit.id)
            return lambda whose: gate.for_caller((whose.tenant or "", whose.user or ""))
        if not limit.is_by_caller:
            return None
        if resource := limit.owner_of(meter.scope).resource:
            return lambda whose: self.meter(limit, limit.scope_of(whose._replace(resource=resource)) or ())
        return lambda whose: self.meter(limit, limit.scope_of(whose) or ())

    def _find_meterings(self, asker: Asker, resources: tuple[str, ...]) -> list[Metering]:
        """In the order in which a refusal names them: gates, quotas and budgets, then capacity."""
        tenant = asker.whose.tenant or ""
        gates: list[Metering] = [(self.pauses.gate(tenant, asker.whose.agent), readers.once, True)]
        capacity: list[Metering] = []
        places: dict[str, Place] = {}
        for index, resource_id in enumerate(resources):
            if rules := self.catalog.resources.get(resource_id):
                recent = self.meter(rules.recent_use, (tenant, asker.whose.capability or ""))
                assert isinstance(recent, RecentUse)
                place = places[resource_id] = Place(index, rules, recent)
                gate = self.gate(resource_id)
                own = map(gate.for_caller, ((tenant,), (tenant, asker.whose.user or "")))
                gates += [(each, readers.slots(index), True) for each in (gate, *own)]
                if asker.is_retry:
                    capacity.append((self.meter(rules.retries), readers.once, True))
                capacity += [
                    (self.meter(limit), readers.of_line(limit, index), exposure.binds(limit, [place]))
                    for limit in rules.metered
                    if not (asker.is_critical and limit.field == GENERAL_SLOTS)
                ]
        everywhere = list(places.values())
        counting = list(self._allowance_meterings(asker.whose, resources, places))
        for scope in scopes_of(tenant, asker.runs):
            run = (self.meter(RUN_LIMIT, scope), readers.all_money, exposure.binds(RUN_LIMIT, everywhere))
            counting.append((run, everywhere))
        guards = [
            _guard(place, [each[0].limit for each, on in counting if place in on]) for place in everywhere
        ]
        return [*gates, *(metering for metering, _ in counting), *guards, *capacity]

    def _allowance_meterings(
        self, whose: Selectors, resources: tuple[str, ...], places: dict[str, Place]
    ) -> Iterable[tuple[Metering, list[Place]]]:
        """Each with the resources on which it counts."""
        assert whose.tenant
        for limit in self.catalog.allowances_for(whose.tenant):
            if limit.selectors.resource is None:
                if (scope := limit.scope_of(whose)) is not None:
                    on = list(places.values())
                    yield (
                        (self.meter(limit, scope), readers.of_all_lines(limit), exposure.binds(limit, on)),
                        on,
                    )
                continue
            for index, resource in enumerate(resources):
                if (scope := limit.scope_of(whose._replace(resource=resource))) is not None:
                    on = [places[resource]] if resource in places else []
                    yield (
                        (self.meter(limit, scope), readers.of_line(limit, index), exposure.binds(limit, on)),
                        on,
                    )


def _guard(place: Place, limits: list[Limit]) -> Metering:
    """Of work with no estimate for these limits, few run at a time until its use is known."""
    exposed = exposure.exposed(limits, place.rules)
    if not exposed:
        return place.recent, readers.nothing, False
    place.recent.guarded = max(exposed, key=lambda each: (bool(each.period), each.is_shared))
    return place.recent, exposure.unestimated(exposed, place.line), False
