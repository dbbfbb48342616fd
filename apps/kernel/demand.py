"""What a request needs under the configuration as it stands, and on what terms it may wait."""

from collections.abc import Iterable

from msgspec.structs import replace

from apps.kernel.admission import Admission, Line, Lines
from apps.kernel.catalog import Catalog, ResourceRules
from apps.kernel.durations import Duration, Paces
from apps.kernel.holds import Hold, Meters
from apps.kernel.limits import Selectors
from apps.kernel.money import to_nanos
from apps.kernel.problems import invalid, not_found
from apps.kernel.requests import AdmissionRequest
from apps.kernel.schema import Requirement
from apps.kernel.values import DAY_MS, MINUTE_MS, SECOND_MS

DEFAULT_CURRENCY = "USD"


class Terms:
    """Where resources differ, the shortest time that one of them sets holds; people get longer defaults."""

    __slots__ = ("aging_ms", "calendar", "claim_within_ms", "lease_ms", "max_wait_ms")

    def __init__(self, resources: list[ResourceRules]) -> None:
        queues = [rules.spec.queue for rules in resources]
        is_human = any(rules.spec.type == "HUMAN" for rules in resources)
        self.max_wait_ms = min(
            (queue.max_wait_ms for queue in queues if queue.max_wait_ms is not None),
            default=30 * DAY_MS if is_human else 5 * MINUTE_MS,
        )
        self.claim_within_ms = min(
            (queue.claim_within_ms for queue in queues if queue.claim_within_ms is not None),
            default=DAY_MS if is_human else 10 * SECOND_MS,
        )
        self.aging_ms = min((queue.aging_ms for queue in queues), default=30 * SECOND_MS)
        self.lease_ms = DAY_MS if is_human else MINUTE_MS
        self.calendar = next((rules.calendar for rules in resources if rules.calendar), None)


class Demand:
    """Shared by all requests of one shape."""

    __slots__ = ("duration", "hold", "is_critical", "lane", "optional", "required", "terms", "whose")

    def __init__(
        self,
        whose: Selectors,
        is_critical: bool,
        requirements: tuple[Requirement, ...],
        hold: Hold,
        terms: Terms,
        duration: Duration,
    ) -> None:
        self.whose = whose
        self.is_critical = is_critical
        self.required = [each for each in requirements if each.required]
        self.optional = [each for each in requirements if not each.required]
        self.hold = hold
        self.terms = terms
        self.duration = duration
        self.lane = (whose.tenant, *[(meter, amount * meter.is_timed) for meter, amount in hold.binding])
        """Waiters that have this in common are blocked by the same things, so only the first is looked at."""


class Demands:
    def __init__(self, meters: Meters, paces: Paces) -> None:
        self._meters = meters
        self._paces = paces
        self.known: dict[tuple[object, ...], Demand] = {}

    def of(self, admission: Admission) -> Demand:
        """Raises a problem if the request names something that its tenant cannot use."""
        request = admission.request
        is_critical = admission.priority == "CRITICAL"
        key = (
            admission.tenant,
            admission.user,
            request.agent_id,
            request.capability,
            request.requirements,
            is_critical,
        )
        demand = self.known.get(key)
        if demand is None:
            demand = self.known[key] = self._work_out(whose(admission), request, is_critical)
        return demand

    def hold_for(self, demand: Demand, requirements: Iterable[Requirement]) -> Hold:
        lines = _lines(self._meters.catalog, demand.whose, requirements)
        return self._meters.hold(demand.whose, demand.is_critical, lines)

    def duration_of(self, tenant: str, request: AdmissionRequest) -> Duration:
        """Works too for running work whose capability or resources have since been retired."""
        catalog = self._meters.catalog
        capability = catalog.capabilities.get(request.capability or "")
        requirements = request.requirements or (capability.resources if capability else ())
        longest = _longest(each.estimated_duration_ms for each in requirements if each.required)
        latency = _longest(
            rules.spec.capacity.estimated_latency_ms
            for each in requirements
            if each.required and (rules := catalog.resources.get(each.resource_id))
        )
        if request.capability:
            return self._paces.duration(
                tenant, request.capability, None, latency if longest is None else longest
            )
        work = " ".join(["", *sorted({each.resource_id for each in requirements})])
        return self._paces.duration(tenant, work, longest, latency)

    def _work_out(self, whose: Selectors, request: AdmissionRequest, is_critical: bool) -> Demand:
        catalog = self._meters.catalog
        if whose.tenant not in catalog.weights:
            raise not_found("tenant", str(whose.tenant))
        requirements = requirements_of(catalog, request)
        for index, requirement in enumerate(requirements):
            _check(catalog, whose, request, index, requirement)
        lines = _lines(catalog, whose, [each for each in requirements if each.required])
        return Demand(
            whose,
            is_critical,
            requirements,
            self._meters.hold(whose, is_critical, lines),
            Terms([catalog.resources[line.resource] for line in lines]),
            self.duration_of(whose.tenant, request),
        )


def whose(admission: Admission) -> Selectors:
    request = admission.request
    return Selectors(admission.tenant, admission.user, request.agent_id, request.capability)


def requirements_of(catalog: Catalog, request: AdmissionRequest) -> tuple[Requirement, ...]:
    if request.capability is None:
        if request.requirements is None:
            raise invalid("requirements", "Give `requirements` or a `capability`.")
        return request.requirements
    if request.requirements is not None:
        raise invalid("requirements", "Give `requirements` or a `capability`, not both.")
    if request.capability not in catalog.capabilities:
        raise not_found("capability", request.capability, "capability")
    return catalog.capabilities[request.capability].resources


def _check(
    catalog: Catalog, whose: Selectors, request: AdmissionRequest, index: int, requirement: Requirement
) -> None:
    rules = catalog.resources.get(requirement.resource_id)
    if (
        rules is None
        or not rules.serves(whose.tenant or "")
        or (rules.spec.tenant_scope == "USER" and rules.spec.user != whose.user)
    ):
        if request.capability:
            raise not_found("capability", request.capability, "capability")
        raise not_found("resource", requirement.resource_id, f"requirements[{index}].resourceId")
    if requirement.resource_type not in (None, rules.spec.type):
        raise invalid(
            f"requirements[{index}].resourceType", f"{requirement.resource_id} is of type {rules.spec.type}."
        )


def _lines(catalog: Catalog, whose: Selectors, requirements: Iterable[Requirement]) -> Lines:
    """One line a resource. What a resource depends on takes the same requests and slots as it does."""
    lines: dict[str, Line] = {}

    def add(resource_id: str, asked: Requirement, is_direct: bool) -> None:
        rules = catalog.resources[resource_id]
        priced = rules.price.of(asked.quantity, asked.input_tokens, asked.output_tokens) if rules.price else 0
        money = max(priced, to_nanos(asked.cost or "0"))
        before = lines.get(resource_id) or Line(
            resource_id, 0, 0, 0, 0, _currency(catalog, whose, rules, money), rules.price
        )
        lines[resource_id] = replace(
            before,
            quantity=before.quantity + asked.quantity,
            asked=max(before.asked, asked.quantity * is_direct),
            slots=before.slots + asked.concurrency,
            money=before.money + money,
            input_tokens=before.input_tokens + asked.input_tokens,
            output_tokens=before.output_tokens + asked.output_tokens,
            compute_units=before.compute_units + asked.compute_units,
            memory_mb=before.memory_mb + asked.memory_mb,
        )

    for each in requirements:
        add(each.resource_id, each, is_direct=True)
        for dependency, paths in catalog.reach(each.resource_id).items():
            passed_on = Requirement(
                resource_id=dependency, quantity=each.quantity * paths, concurrency=each.concurrency * paths
            )
            add(dependency, passed_on, is_direct=False)
    return tuple(lines.values())


def _currency(catalog: Catalog, whose: Selectors, rules: ResourceRules, money: int) -> str:
    """Money spent on a resource with no price is in the currency of the budgets that cover it."""
    if rules.spec.cost:
        return rules.spec.cost.currency
    on_resource = whose._replace(resource=rules.spec.id)
    currencies = {
        limit.currency
        for limit in catalog.allowances_for(whose.tenant or "")
        if limit.currency and limit.scope_of(on_resource) is not None
    }
    if money and len(currencies) > 1:
        raise invalid(
            "requirements",
            f"{rules.spec.id} has no `cost.currency`, and budgets in {' and '.join(sorted(currencies))} "
            "cover it, so the currency of `cost` is unclear.",
        )
    return min(currencies, default=DEFAULT_CURRENCY)


def _longest(durations_ms: Iterable[int | None]) -> int | None:
    return max((each for each in durations_ms if each is not None), default=None)
