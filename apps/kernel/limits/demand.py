"""What a request needs under the configuration as it stands, and on what terms it may wait."""

from collections.abc import Callable, Iterable
from operator import attrgetter

from msgspec.structs import replace

from apps.kernel.health.durations import Duration, LearnedDurations
from apps.kernel.limits.holds import Asker, Hold
from apps.kernel.limits.meters import Meters
from apps.kernel.limits.requirements import Choice, check_amounts, is_required, requirements_of, resolve
from apps.kernel.model.admission import Admission
from apps.kernel.model.capabilities import needs_of
from apps.kernel.model.catalog import Catalog, ResourceRules, group_of
from apps.kernel.model.lines import lines_for
from apps.kernel.model.problems import Problem, not_found
from apps.kernel.model.schema import Requirement
from apps.kernel.model.standards import Standard, standard_of
from apps.kernel.model.values import DAY_MS, MINUTE_MS, SECOND_MS

_SIZES = {"quantity", "input_tokens", "output_tokens", "cached_tokens", "amounts", "cost", "worst_case"}
_shape_of: Callable[[Requirement], object] = attrgetter(
    *(each for each in Requirement.__struct_fields__ if each not in _SIZES)
)
"""A requirement without how much it asks, in which no two calls to a model are alike."""


class WaitingTerms:
    """Where resources differ, the shortest time that one of them sets holds; people get longer defaults."""

    __slots__ = ("aging_ms", "calendar", "claim_within_ms", "is_human", "lease_ms", "max_wait_ms")

    def __init__(self, resources: list[ResourceRules]) -> None:
        queues = [rules.spec.queue for rules in resources]
        is_human = self.is_human = any(rules.spec.type == "HUMAN" for rules in resources)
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
    """It holds the fixed requirements, and the first few choices as `picks` binds them.

    What follows from a request's shape is worked out once, and `recast` for each one's caller and amounts.
    """

    __slots__ = (
        "_is_open_ended",
        "_lane",
        "_wanted",
        "asker",
        "choices",
        "duration",
        "groups",
        "hold",
        "is_critical",
        "optional",
        "picks",
        "required",
        "standard",
        "stated",
        "terms",
    )

    def __init__(
        self,
        meters: Meters,
        asker: Asker,
        stated: tuple[Requirement, ...],
        wanted: list[Requirement | Choice],
        picks: tuple[str, ...],
        duration: Duration,
        *,
        is_open_ended: bool,
        standard: Standard | None,
    ) -> None:
        catalog = meters.catalog
        self.asker = asker
        self.stated = stated
        self.standard = standard
        self.is_critical = asker.is_critical
        self.picks = picks
        self.duration = duration
        self._wanted = wanted
        self._is_open_ended = is_open_ended
        self._lane: tuple[object, ...] | None = None
        self._sort(catalog, wanted)
        self.groups = {group_of(choice.pool.id, choice.primary) for choice in self.choices}
        self.hold = meters.hold(
            asker, lines_for(catalog, asker.whose, self.required, is_open_ended=is_open_ended)
        )
        self.terms = WaitingTerms([catalog.resources[line.resource] for line in self.hold.lines])

    def recast(self, catalog: Catalog, asker: Asker, stated: tuple[Requirement, ...]) -> "Demand":
        """For an asker of the same kind, and requirements that differ only in how much they ask."""
        other = Demand.__new__(Demand)
        other.asker, other.is_critical, other.picks = asker, self.is_critical, self.picks
        other.duration, other.groups, other.terms = self.duration, self.groups, self.terms
        other.stated, other._wanted, other._lane = stated, self._wanted, None
        other.standard = self.standard
        if self.choices or self.optional:
            pairs = zip(self._wanted, stated, strict=True)
            other._sort(
                catalog,
                [old._replace(requirement=new) if isinstance(old, Choice) else new for old, new in pairs],
            )
        else:
            other.required, other.choices, other.optional = list(stated), self.choices, self.optional
        other._is_open_ended = self._is_open_ended
        lines, meterings = self.hold.lines, self.hold.meterings
        if stated != self.stated:
            lines = lines_for(catalog, asker.whose, other.required, is_open_ended=self._is_open_ended)
        other.hold = Hold(lines, meterings, meterings.meters_of(asker.whose))
        return other

    def _sort(self, catalog: Catalog, wanted: list[Requirement | Choice]) -> None:
        self.optional: list[Requirement | Choice] = [
            each for each in wanted if not is_required(catalog, each)
        ]
        needed = [each for each in wanted if is_required(catalog, each)]
        self.choices: list[Choice] = [each for each in needed if isinstance(each, Choice)]
        self.required: list[Requirement] = [each for each in needed if isinstance(each, Requirement)]
        self.required += [
            replace(each.requirement, resource_id=pick)
            for each, pick in zip(self.choices, self.picks, strict=False)
        ]

    @property
    def lane(self) -> tuple[object, ...]:
        """Waiters that have this in common are blocked by the same things, so only the first is looked at."""
        if self._lane is None:
            needs = [(meter, meter.size_class(amount)) for meter, amount in self.hold.binding]
            self._lane = (
                *needs,
                *sorted(self.groups),
                *((each.resources, each.standard) for each in self.choices),
            )
        return self._lane

    @property
    def named_resources(self) -> set[str]:
        """Those that the caller asked for, by name or by pool. A fallback is its owner's choice."""
        named: set[str] = set()
        for each in (*self.required, *self.choices, *self.optional):
            if isinstance(each, Requirement):
                named.add(each.resource_id or "")
            else:
                named.update([each.requirement.resource_id] if each.requirement.resource_id else each.members)
        return named


class Demands:
    def __init__(self, meters: Meters, durations: LearnedDurations) -> None:
        self._meters = meters
        self._durations = durations
        self.known: dict[tuple[object, ...], Demand] = {}

    def of(self, admission: Admission, picks: tuple[str, ...] = ()) -> Demand:
        """Raises a problem if the request names something that its tenant cannot use."""
        catalog, request = self._meters.catalog, admission.request
        asker = Asker.of(admission, catalog)
        stated = (admission.fitted,) if admission.fitted else request.requirements
        key = (
            asker.kind(catalog),
            tuple(map(_shape_of, stated or ())),
            request.among,
            request.fit_to_budget,
            request.batch_size,
            admission.mode,
            request.min_trust,
            request.min_reliability_percent,
            admission.work_class,
            admission.stands_in_for,
            picks,
        )
        demand = self.known.get(key)
        if demand is None:
            demand = self.known[key] = self._work_out(admission, asker, picks)
        elif asker != demand.asker or (stated and stated != demand.stated):
            check_amounts(catalog, request)
            demand = self.known[key] = demand.recast(catalog, asker, stated or demand.stated)
        return demand

    def as_bound(self, admission: Admission) -> Demand:
        """With the picks that it was stored with, or where an edit has undone those, the first possible."""
        unbound = self.of(admission)
        if not (choices := unbound.choices):
            return unbound
        stored = [*admission.picks, *[""] * len(choices)]
        picks = (
            pick if pick in each.resources else each.resources[0]
            for each, pick in zip(choices, stored, strict=False)
        )
        return self.of(admission, tuple(picks))

    def hold_for(self, demand: Demand, requirements: Iterable[Requirement]) -> Hold:
        return self._meters.hold(
            demand.asker, lines_for(self._meters.catalog, demand.asker.whose, requirements)
        )

    def duration_of(self, admission: Admission, picks: tuple[str, ...]) -> Duration:
        """Works too for running work whose capability or resources have since been retired."""
        catalog, request = self._meters.catalog, admission.request
        capability = catalog.capabilities.get(request.capability or "")
        mode_id = admission.mode.id if admission.mode else None
        stated = request.requirements or (needs_of(capability, mode_id, None) if capability else ())
        needed = [each for each in stated if each.required]
        resources = {*picks, *(each.resource_id for each in needed if each.resource_id)}
        longest = _longest(each.estimated_duration_ms for each in needed)
        latency = _longest(
            rules.spec.capacity.estimated_latency_ms
            for each in resources
            if (rules := catalog.resources.get(each)) and (each in picks or not rules.spec.fallback)
        )
        if request.capability:
            size = ((request.batch_size or 1) - 1).bit_length()  # Batches of like size take a like time.
            kind = " ".join(filter(None, [request.capability, *picks, mode_id and f"/{mode_id}", "*" * size]))
            return self._durations.duration(
                admission.tenant, kind, None, latency if longest is None else longest
            )
        return self._durations.duration(
            admission.tenant, " ".join(["", *sorted(resources)]), longest, latency
        )

    def _work_out(self, admission: Admission, asker: Asker, picks: tuple[str, ...]) -> Demand:
        catalog, request = self._meters.catalog, admission.request
        if admission.tenant not in catalog.weights:
            raise not_found("tenant", admission.tenant)
        requirements = requirements_of(catalog, admission)
        check_amounts(catalog, request)
        if admission.fitted:
            requirements = (admission.fitted,)
        try:
            wanted = [
                resolve(catalog, asker.whose, f"requirements[{index}]", each, request.among)
                for index, each in enumerate(requirements)
            ]
        except Problem:
            if request.capability:
                raise not_found("capability", request.capability, "capability") from None
            raise
        if standard := standard_of(catalog, admission, requirements):
            wanted = [
                each._replace(standard=standard) if isinstance(each, Choice) else each for each in wanted
            ]
        return Demand(
            self._meters,
            asker,
            requirements,
            wanted,
            picks,
            self.duration_of(admission, picks),
            is_open_ended=request.fit_to_budget == "OUTPUT",
            standard=standard,
        )


def _longest(durations_ms: Iterable[int | None]) -> int | None:
    return max((each for each in durations_ms if each is not None), default=None)
