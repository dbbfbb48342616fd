"""What a workload file says: who sends what, and what goes wrong."""

from datetime import UTC, datetime
from math import log
from random import Random
from typing import Annotated, Any, Literal, NamedTuple

from msgspec import Meta
from msgspec.structs import replace

from apps.kernel.model.requests import AdmissionRequest
from apps.kernel.model.schema import Capacity, Requirement, Shape
from apps.kernel.model.units import fields_of
from apps.kernel.model.values import DurationMs, Id, PositiveMs, Text

MOST_REPEATS = 10_000
Fraction = Annotated[float, Meta(ge=0, le=1)]
Several = Annotated[int, Meta(ge=0, le=1_000_000)]


class Lasts(Shape, frozen=True, kw_only=True):
    """How long a job really takes."""

    mean_ms: PositiveMs
    shape: Literal["FIXED", "UNIFORM", "EXPONENTIAL", "LOGNORMAL"] = "FIXED"

    def draw(self, random: Random) -> float:
        if self.shape == "UNIFORM":
            return self.mean_ms * random.uniform(0.5, 1.5)
        if self.shape == "EXPONENTIAL":
            return random.expovariate(1 / self.mean_ms)
        if self.shape == "LOGNORMAL":
            return random.lognormvariate(log(self.mean_ms) - 0.125, 0.5)
        return self.mean_ms


class Children(Shape, frozen=True, kw_only=True):
    """What each job asks for, with `parentId`, once it has started."""

    count: Annotated[int, Meta(ge=1, le=1000)]
    request: AdmissionRequest
    lasts: Lasts


class Columns(Shape, frozen=True, kw_only=True):
    """Where a trace has each request's time, its amounts by unit, and perhaps how long it lasted."""

    at: Text
    amounts: Annotated[dict[Text, Text], Meta(max_length=50)] = {}
    lasts_ms: Text | None = None


class Trace(Columns, frozen=True, kw_only=True):
    file: Annotated[str, Meta(min_length=1, max_length=4096, pattern=r"^[^\x00]*\Z")]
    traffic: Annotated[float, Meta(gt=0, le=1_000_000)] = 1
    """How many requests each row stands for."""


class Row(NamedTuple):
    line: int
    at_ms: int
    """From the first row."""
    amounts: dict[str, int]
    lasts_ms: int | None

    def request(self, template: AdmissionRequest) -> AdmissionRequest:
        """Its amounts go in the first requirement."""
        if not (self.amounts and template.requirements):
            return template
        first, *others = template.requirements
        amounts = dict(self.amounts)
        fields: dict[str, Any] = {
            name: amounts.pop(unit) for unit, name in fields_of(Requirement) if unit in amounts
        }
        if amounts:
            fields["amounts"] = (first.amounts or {}) | amounts
        return replace(template, requirements=(replace(first, **fields), *others))


class Stream(Shape, frozen=True, kw_only=True):
    """Jobs of one kind: `count` at once, `perSecond` at random, and enough to keep `backlog` open.
    Or else those of a `trace`."""

    id: Text
    tenant: Id
    request: AdmissionRequest
    lasts: Lasts | None = None
    """Required, unless its trace has a column for it."""
    trace: Trace | None = None
    count: Several = 0
    per_second: Annotated[float, Meta(ge=0, le=100_000)] = 0
    backlog: Several = 0
    from_ms: DurationMs = 0
    until_ms: PositiveMs | None = None
    every_ms: PositiveMs | None = None
    """It sends again this much later, and so on to the end of the run or for `times` in all."""
    times: Annotated[int, Meta(ge=1, le=MOST_REPEATS)] | None = None
    start: DurationMs | Literal["PROPOSED"] | None = None
    """Each job's `notBefore`: this long after it is sent, or as proposed for its `count` as a plan."""
    deadline_ms: PositiveMs | None = None
    """From the job's first request."""
    retries: Literal["NEVER", "WHEN_TOLD", "AT_ONCE"] = "NEVER"
    """After a DEFER. AT_ONCE also asks again after any other refusal, until the deadline."""
    retry_every_ms: PositiveMs = 20
    """How soon "at once" is."""
    dead: bool = False
    """Its caller never collects a grant."""
    children: Children | None = None


class Incident(Shape, frozen=True, kw_only=True):
    """What is true of a resource for a while, which the configuration does not know."""

    resource: Id
    from_ms: DurationMs = 0
    until_ms: PositiveMs | None = None
    slowdown: Annotated[float, Meta(ge=0.01, le=1000)] = 1
    failure_rate: Fraction = 0
    hidden_capacity: Several | None = None
    """Calls beyond this many at once are answered RATE_LIMITED."""
    slows_above: Annotated[int, Meta(ge=1, le=1_000_000)] | None = None
    """With more than this many at once, a call takes longer: in proportion, to the power `steepness`."""
    steepness: Annotated[float, Meta(ge=1, le=4)] = 1
    """At 1 a crowded resource finishes as much as before. Above 1 it finishes less."""

    def crowding(self, running: int) -> float:
        return float(max(1, running / self.slows_above) ** self.steepness) if self.slows_above else 1


class Edit(Shape, frozen=True, kw_only=True):
    at_ms: DurationMs
    resource: Id
    max_concurrency: Several


class Reservation(Shape, frozen=True, kw_only=True):
    """A capacity reservation, made as the run begins."""

    tenant: Id
    resource: Id
    from_ms: DurationMs = 0
    until_ms: PositiveMs
    capacity: Capacity


class Workload(Shape, frozen=True, kw_only=True):
    duration_ms: PositiveMs | None = None
    """If every stream is a trace, by default until their work has ended."""
    streams: Annotated[tuple[Stream, ...], Meta(min_length=1, max_length=10_000)]
    incidents: tuple[Incident, ...] = ()
    edits: tuple[Edit, ...] = ()
    reservations: tuple[Reservation, ...] = ()
    seed: int = 1
    starts_at: Annotated[datetime, Meta(tz=True)] = datetime(2030, 1, 7, tzinfo=UTC)
    """A Monday."""
    measure_from_ms: DurationMs = 0
    """Shares, utilisation and goodput leave out the time before this."""
