"""What a request needs under the configuration as it stands, and on what terms it may wait."""

from collections.abc import Callable, Iterable, Sequence
from operator import attrgetter

from msgspec import Struct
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
from apps.kernel.model.requests import AdmissionRequest
from apps.kernel.model.schema import Requirement
from apps.kernel.model.standards import Standard, standard_of
from apps.kernel.model.values import DAY_MS, MINUTE_MS, SECOND_MS

_SIZES = {"quantity", "input_tokens", "output_tokens", "cached_tokens", "amounts", "cost", "worst_case"}
_shape_of: Callable[[Requirement], object] = attrgetter(
    *(each for each in Requirement.__struct_fields__ if each not in _SIZES)
)
"""A requirement without how much it asks, in which no two calls to a model are alike."""
_timing_of: Callable[[Requirement], object] = attrgetter("resource_id", "required", "estimated_duration_ms")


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


class Demand(Struct, eq=False):
    """It holds the fixed requirements, and the first few choices as `picks` binds them.

    What follows from a request's shape is worked out once, and recast for each one's caller and amounts.
    """

    asker: Asker
    stated: tuple[Requirement, ...]
    hold: Hold
    required: Sequence[Requirement]
    choices: list[Choice]
    optional: list[Requirement | Choice]
    wanted: list[Requirement | Choice]
    """One for each that is stated, but with the amounts of the first request of this shape."""
    picks: tuple[str, ...]
    groups: set[str]
    duration: Duration
    terms: WaitingTerms
    standard: Standard | None
    _lane: tuple[object, ...] | None = None

    @property
    def is_critical(self) -> bool:
        return self.asker.is_critical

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
        self._known_durations: dict[tuple[object, ...], Duration] = {}

    def __len__(self) -> int:
        return len(self.known) + len(self._known_durations)

    def forget(self) -> None:
        self.known.clear()
        self._known_durations.clear()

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
            demand = self.known[key] = self._recast(demand, asker, stated or demand.stated, request)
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
        request = admission.request
        stated = tuple(map(_timing_of, request.requirements or ()))
        key = (admission.tenant, request.capability, request.batch_size, admission.mode, stated, picks)
        if (duration := self._known_durations.get(key)) is None:
            duration = self._known_durations[key] = self._find_duration(admission, picks)
        return duration

    def _find_duration(self, admission: Admission, picks: tuple[str, ...]) -> Duration:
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
        required, choices, optional = _sorted(catalog, wanted, picks)
        lines = lines_for(catalog, asker.whose, required, is_open_ended=request.fit_to_budget == "OUTPUT")
        return Demand(
            asker,
            requirements,
            self._meters.hold(asker, lines),
            required,
            choices,
            optional,
            wanted,
            picks,
            {group_of(choice.pool.id, choice.primary) for choice in choices},
            self.duration_of(admission, picks),
            WaitingTerms([catalog.resources[line.resource] for line in lines]),
            standard,
        )

    def _recast(
        self, like: Demand, asker: Asker, stated: tuple[Requirement, ...], request: AdmissionRequest
    ) -> Demand:
        """For an asker of the same kind, and requirements that differ only in how much they ask."""
        catalog, lines = self._meters.catalog, like.hold.lines
        required: Sequence[Requirement] = stated
        choices, optional = like.choices, like.optional
        if choices or optional:
            pairs = zip(like.wanted, stated, strict=True)
            wanted = [old._replace(requirement=new) if isinstance(old, Choice) else new for old, new in pairs]
            required, choices, optional = _sorted(catalog, wanted, like.picks)
        check_amounts(catalog, request)
        if stated != like.stated:
            lines = lines_for(catalog, asker.whose, required, is_open_ended=request.fit_to_budget == "OUTPUT")
        return Demand(
            asker,
            stated,
            self._meters.hold_like(like.hold.meterings, asker.whose, lines),
            required,
            choices,
            optional,
            like.wanted,
            like.picks,
            like.groups,
            like.duration,
            like.terms,
            like.standard,
        )


def _sorted(
    catalog: Catalog, wanted: list[Requirement | Choice], picks: tuple[str, ...]
) -> tuple[list[Requirement], list[Choice], list[Requirement | Choice]]:
    """Those that are held, the choices among those that are needed, and those that are optional."""
    needed = [each for each in wanted if is_required(catalog, each)]
    choices = [each for each in needed if isinstance(each, Choice)]
    required = [each for each in needed if isinstance(each, Requirement)]
    required += [
        replace(each.requirement, resource_id=pick) for each, pick in zip(choices, picks, strict=False)
    ]
    return required, choices, [each for each in wanted if not is_required(catalog, each)]


def _longest(durations_ms: Iterable[int | None]) -> int | None:
    return max((each for each in durations_ms if each is not None), default=None)
