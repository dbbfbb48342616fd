"""The configuration, indexed for deciding. An edit recompiles only what it changed."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable
from functools import cached_property

from apps.kernel.model.class_rules import ClassRules
from apps.kernel.model.class_windows import ClassWindows
from apps.kernel.model.configured_limits import allowance_limit, resource_limits, retry_limit
from apps.kernel.model.limits import EACH, GENERAL_SLOTS, UNESTIMATED, Limit, Selectors
from apps.kernel.model.ownership import tenants_of
from apps.kernel.model.periods import to_ms
from apps.kernel.model.prices import price_of
from apps.kernel.model.requests import AdmissionRequest
from apps.kernel.model.schema import (
    Budget,
    Capability,
    Entity,
    Pool,
    Published,
    Quota,
    Resource,
    ResourceType,
    SheddingPolicy,
    TemporaryRaise,
)
from apps.kernel.model.selectors import CONFIGURED
from apps.kernel.model.sharing import shared_out
from apps.kernel.model.units import BUILT_IN
from apps.kernel.model.values import LABEL_PREFIX, NEVER, Priority
from apps.kernel.model.working_hours import Calendar

Raises = tuple[TemporaryRaise, ...]

_DEFAULT_SHEDDING = SheddingPolicy(id="default")


class ResourceRules:
    def __init__(self, spec: Resource, zone: str, raises: Raises) -> None:
        self.spec = spec
        self.source = (spec, zone, raises)
        self.limits = tuple(resource_limits(spec, zone, raises))
        self.metered = tuple(shared_out(spec, self.limits))
        """Those, and what is left of each rate for work that is not CRITICAL."""
        self.slots = self.limit("maxConcurrency")
        self.is_closed = any(limit.amount == 0 and limit.field != GENERAL_SLOTS for limit in self.limits)
        self.retries = retry_limit(spec, self.slots)
        self.gate = Limit(
            kind="RESOURCE",
            id=spec.id,
            measure="entry",
            amount=NEVER,
            selectors=Selectors(resource=spec.id),
            enforced=spec.enforcement == "ENFORCE",
        )
        self.price = price_of(spec.cost) if spec.cost else None
        self.units = {
            *(limit.unit for limit in self.limits if limit.unit),
            *(self.price.per_million if self.price else ()),
        }
        """Those that it limits or prices."""
        self.calendar = Calendar(spec.working_hours, spec.time_zone or zone) if spec.working_hours else None

    @cached_property
    def recent_use(self) -> Limit:
        selectors = Selectors(tenant=EACH, capability=EACH, resource=self.spec.id)
        return Limit(
            kind="RESOURCE",
            id=self.spec.id,
            field=UNESTIMATED,
            measure="entry",
            amount=NEVER,
            selectors=selectors,
        )

    def limit(self, field: str) -> int | None:
        return next((limit.amount for limit in self.limits if limit.field == field), None)

    def serves(self, whose: Selectors) -> bool:
        spec = self.spec
        return spec.tenant in (None, whose.tenant) and spec.user in (None, whose.user)


class Catalog:
    def __init__(self, published: Published, now: int, previous: "Catalog | None" = None) -> None:
        configuration = published.configuration
        self.published = published
        self.revision = published.revision
        self.weights = {tenant.id: tenant.weight for tenant in configuration.tenants}
        self.capabilities = {capability.id: capability for capability in configuration.capabilities}
        self.pools = {pool.id: pool for pool in configuration.pools}
        self.classes = {each.id: each for each in configuration.work_classes}
        self.units = {*BUILT_IN, *(unit.id for unit in configuration.units)}
        self._shedding = {policy.id: policy for policy in configuration.shedding_policies}
        raises = [each for each in published.raises if to_ms(each.until) > now]
        self.valid_until = min((to_ms(each.until) for each in raises), default=NEVER)
        self._raises: dict[tuple[str, str], Raises] = {}
        for each in raises:
            self._raises[each.kind, each.id] = (*self._raises.get((each.kind, each.id), ()), each)
        self.resources: dict[str, ResourceRules] = self._resources(previous)
        self._remembering_resources: dict[str, Limit] = (
            previous._remembering_resources
            if previous and previous.resources is self.resources
            else _remembering(limit for rules in self.resources.values() for limit in rules.metered)
        )
        self._sources: dict[str, tuple[Quota | Budget, str, Raises]] = {}
        self.allowances: dict[str, Limit] = {}
        self._by_tenant: dict[str | None, list[Limit]] = defaultdict(list)
        for quota in configuration.quotas:
            self._add_allowance("quota", quota, previous)
        for budget in configuration.budgets:
            self._add_allowance("budget", budget, previous)
        self.marks: dict[str | None, set[str]] = {
            tenant: marks
            for tenant, limits in self._by_tenant.items()
            if (marks := {name for limit in limits for name in limit.marks})
        }
        """What limits select by, of workflow, execution and labels: by tenant, and under None for all."""
        self._counting_callers: dict[str, list[Limit]] = {}
        self._reach: dict[str, Counter[str]] = {}

    @cached_property
    def class_rules(self) -> ClassRules:
        return ClassRules(self.classes.values())

    @cached_property
    def by_type(self) -> dict[ResourceType, Pool]:
        """The resources of each type, as a pool that no file can name."""
        found = defaultdict(list)
        for each in self.published.configuration.resources:
            found[each.type].append(each.id)
        return {
            type_: Pool(id=f"*{type_}", resources=tuple(ids), strategy="LEAST_LOADED")
            for type_, ids in found.items()
        }

    @cached_property
    def windows(self) -> ClassWindows | None:
        return ClassWindows(self.published.configuration) or None

    @cached_property
    def priorities(self) -> dict[str, Priority]:
        """Of the resources that set one."""
        return {each.id: each.priority for each in self.published.configuration.resources if each.priority}

    @cached_property
    def remembering(self) -> dict[str, Limit]:
        """By identity, the limits that finished work still counts against."""
        return _remembering(self.allowances.values()) | self._remembering_resources

    @cached_property
    def counts_callers(self) -> bool:
        """Whether some quota or budget has a counter for each of a tenant's users, say."""
        return any(each.period and each.is_by_caller for each in self.allowances.values())

    def edited_resources(self, previous: "Catalog") -> set[str]:
        """Those that are new, changed or gone. This catalog must have been compiled from `previous`."""
        if self.resources is previous.resources:
            return set()
        return {name for name, _ in self.resources.items() ^ previous.resources.items()}

    def changed_from(self, previous: "Catalog") -> list[Limit]:
        """The limits that are new or edited. This catalog must have been compiled from `previous`."""
        changed = [
            each for name, each in self.allowances.items() if previous.allowances.get(name) is not each
        ]
        for resource_id in sorted(self.resources.keys() & self.edited_resources(previous)):
            changed += self.resources[resource_id].metered
        return changed

    def allowances_for(self, tenant: str) -> list[Limit]:
        """Those that can match the tenant's work."""
        return [*self._by_tenant.get(tenant, ()), *self._by_tenant.get(None, ())]

    def whose(self, tenant: str, user: str | None, request: AdmissionRequest) -> Selectors:
        """With only the marks that a limit selects by, so that work which differs in others is one shape."""
        if tenant not in self.marks and None not in self.marks:
            # This is on every call's path, where the class's own constructor would take twice as long.
            return tuple.__new__(
                Selectors, (tenant, user, request.agent_id, request.capability, None, None, None, ())
            )
        marks = {*self.marks.get(tenant, ()), *self.marks.get(None, ())}
        return Selectors(
            tenant,
            user,
            request.agent_id,
            request.capability,
            None,
            request.workflow_id if "workflow" in marks else None,
            request.execution_id if "execution" in marks else None,
            tuple(sorted(each for each in (request.labels or {}).items() if LABEL_PREFIX + each[0] in marks)),
        )

    def kind_of(self, whose: Selectors) -> Hashable:
        """Equal for callers whose work meets the same limits: it leaves out the words that none names."""
        named, execution = self._named_words, whose.execution
        if not (named or execution):
            return whose.tenant, whose.capability
        words = (whose.user, whose.agent, whose.workflow, execution)
        return (
            whose.tenant,
            whose.capability,
            bool(execution),
            *[each if each in named else None for each in words],
            *[each for each in whose.labels if each[1] in named],
        )

    def counting_callers(self, tenant: str) -> list[Limit]:
        """The quotas and budgets that have a counter for each of the tenant's users, say."""
        if tenant not in self._counting_callers and tenant in self.weights:
            limits = self.allowances_for(tenant)
            self._counting_callers[tenant] = [each for each in limits if each.period and each.is_by_caller]
        return self._counting_callers.get(tenant, [])

    def pool_for(self, tenant: str, pool_id: str) -> Pool | None:
        """None also if it is another tenant's."""
        pool = self.pools.get(pool_id)
        return pool if pool and self._is_open_to(tenant, pool) else None

    def capability_for(self, tenant: str, capability_id: str) -> Capability | None:
        """None also if it is another tenant's."""
        capability = self.capabilities.get(capability_id)
        return capability if capability and self._is_open_to(tenant, capability) else None

    def reach(self, resource_id: str) -> Counter[str]:
        """Everything that a resource depends on, and by how many paths."""
        if resource_id not in self._reach:
            reached: Counter[str] = Counter()
            for dependency in self.resources[resource_id].spec.depends_on:
                reached[dependency] += 1
                reached.update(self.reach(dependency))
            self._reach[resource_id] = reached
        return self._reach[resource_id]

    def takes_amounts(self, resource_id: str) -> bool:
        """Whether anything limits or prices a unit of it, so that amounts pass to it as a dependency."""
        return bool(self.resources[resource_id].units) or resource_id in self._under_quotas_of_units

    def dependants(self, resource_id: str) -> list[str]:
        """Everything that reaches a resource."""
        return self._dependants.get(resource_id, [])

    def groups_reaching(self, resource_id: str) -> set[str]:
        """The pools, and the resources with a fallback, whose waiters its condition can move."""
        return {
            group
            for each in (resource_id, *self.dependants(resource_id))
            for group in self._groups.get(each, ())
        }

    def shedding_policy(self, resource: Resource) -> SheddingPolicy:
        return self._shedding.get(resource.shedding_policy or "default", _DEFAULT_SHEDDING)

    def _is_open_to(self, tenant: str, entity: Entity) -> bool:
        return all(each == tenant for each in tenants_of(entity, self._find))

    def _find(self, kind: str, id_: str) -> Entity | None:
        if kind == "resource":
            return self.resources[id_].spec if id_ in self.resources else None
        return self.pools.get(id_) if kind == "pool" else self.capabilities.get(id_)

    @cached_property
    def _named_words(self) -> set[str]:
        """The users, agents, workflows, executions and labels' values that a limit or a resource names."""
        selected = (each for limit in self.allowances.values() for each in limit.selected.items())
        users = (rules.spec.user for rules in self.resources.values())
        return {
            *(value for name, value in selected if name not in CONFIGURED and value != EACH),
            *filter(None, users),
        }

    @cached_property
    def _under_quotas_of_units(self) -> set[str | None]:
        return {limit.selectors.resource for limit in self.allowances.values() if limit.unit}

    @cached_property
    def _dependants(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for resource_id, rules in self.resources.items():
            for dependency in self.reach(resource_id) if rules.spec.depends_on else ():
                found[dependency].append(resource_id)
        return found

    @cached_property
    def _groups(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for pool in (*self.pools.values(), *self.by_type.values()):
            for member in pool.resources:
                found[member].append(group_of(pool.id, None))
        for resource_id, rules in self.resources.items():
            if rules.spec.fallback:
                pool = self.pools[rules.spec.fallback.pool]
                for member in (resource_id, *pool.resources):
                    found[member].append(group_of(pool.id, resource_id))
        return found

    def _resources(self, previous: "Catalog | None") -> dict[str, ResourceRules]:
        now = self.published.configuration
        if previous and self._raises == previous._raises:
            before = previous.published.configuration
            if now.resources is before.resources and now.time_zone == before.time_zone:
                return previous.resources
        return {spec.id: self._resource(spec, previous) for spec in now.resources}

    def _resource(self, spec: Resource, previous: "Catalog | None") -> ResourceRules:
        source = (spec, self.published.configuration.time_zone, self._raises.get(("resource", spec.id), ()))
        before = previous.resources.get(spec.id) if previous else None
        return before if before and before.source == source else ResourceRules(*source)

    def _add_allowance(self, kind: str, allowance: Quota | Budget, previous: "Catalog | None") -> None:
        name = f"{kind.upper()}/{allowance.id}"
        source = (
            allowance,
            self.published.configuration.time_zone,
            self._raises.get((kind, allowance.id), ()),
        )
        unchanged = previous is not None and previous._sources.get(name) == source
        limit = previous.allowances[name] if previous and unchanged else allowance_limit(*source)
        self._sources[name] = source
        self.allowances[name] = limit
        self._by_tenant[None if allowance.tenant == EACH else allowance.tenant].append(limit)


def _remembering(limits: Iterable[Limit]) -> dict[str, Limit]:
    return {limit.identity: limit for limit in limits if limit.remembers}


def group_of(pool_id: str, primary: str | None) -> str:
    return f"{pool_id}/{primary or ''}"
