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
    """The mean duration."""
    shape: Literal["FIXED", "UNIFORM", "EXPONENTIAL", "LOGNORMAL"] = "FIXED"
    """How the durations are spread."""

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
    """How many children."""
    request: AdmissionRequest
    """What each asks for."""
    lasts: Lasts
    """How long each takes."""


class Columns(Shape, frozen=True, kw_only=True):
    """Where a trace has each request's time, its amounts by unit, and perhaps how long it lasted."""

    at: Text
    """The column of the time: such as `2027-03-01 08:00:00.250`, with or without a zone, or a number of
    seconds. Milliseconds, microseconds and nanoseconds since 1970 are known by their size."""
    amounts: Annotated[dict[Text, Text], Meta(max_length=50)] = {}
    """For each unit, its column. They fill in the first requirement, and fractions are rounded up."""
    lasts_ms: Text | None = None
    """The column of each job's duration."""


class Trace(Columns, frozen=True, kw_only=True):
    """A CSV file with a row for each request, in order of time. Its first row is sent at the stream's
    `fromMs`, and it may span a year. It is checked through before it is played, and read a row at a time."""

    file: Annotated[str, Meta(min_length=1, max_length=4096, pattern=r"^[^\x00]*\Z")]
    """UTF-8, with commas and a header row. It is found from the workload file's folder."""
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
    """Its name in the results."""
    tenant: Id
    """The tenant that sends it."""
    request: AdmissionRequest
    """What each job asks for, as in the planner API."""
    lasts: Lasts | None = None
    """Required, unless its trace has a column for it."""
    trace: Trace | None = None
    """A file to replay, in place of `count`, `perSecond` and `backlog`."""
    count: Several = 0
    """Jobs sent at once."""
    per_second: Annotated[float, Meta(ge=0, le=100_000)] = 0
    """Jobs sent at random, at this mean rate."""
    backlog: Several = 0
    """Jobs kept open: each that ends is replaced."""
    from_ms: DurationMs = 0
    """When it starts to send."""
    until_ms: PositiveMs | None = None
    """When it stops."""
    every_ms: PositiveMs | None = None
    """It sends again this much later, and so on to the end of the run or for `times` in all."""
    times: Annotated[int, Meta(ge=1, le=MOST_REPEATS)] | None = None
    """With `everyMs`, how many times it sends in all."""
    start: DurationMs | Literal["PROPOSED"] | None = None
    """Each job's `notBefore`: this long after it is sent, or as proposed for its `count` as a plan."""
    deadline_ms: PositiveMs | None = None
    """From the job's first request."""
    retries: Literal["NEVER", "WHEN_TOLD", "AT_ONCE"] = "NEVER"
    """`WHEN_TOLD` obeys `retryAfterMs`. `AT_ONCE` asks again after any refusal, until the deadline."""
    retry_every_ms: PositiveMs = 20
    """How soon "at once" is."""
    dead: bool = False
    """Its caller never collects a grant."""
    children: Children | None = None
    """What each job asks for once it has started."""


class Incident(Shape, frozen=True, kw_only=True):
    """What is true of a resource for a while, which the configuration does not know."""

    resource: Id
    """The resource that it befalls."""
    from_ms: DurationMs = 0
    """When it begins."""
    until_ms: PositiveMs | None = None
    """When it ends."""
    slowdown: Annotated[float, Meta(ge=0.01, le=1000)] = 1
    """Multiplies the durations of its jobs."""
    failure_rate: Fraction = 0
    """The share of calls that fail."""
    hidden_capacity: Several | None = None
    """Calls beyond this many at once are answered RATE_LIMITED."""
    slows_above: Annotated[int, Meta(ge=1, le=1_000_000)] | None = None
    """With more than this many at once, a call takes longer: in proportion, to the power `steepness`."""
    steepness: Annotated[float, Meta(ge=1, le=4)] = 1
    """At 1 a crowded resource finishes as much as before. Above 1 it finishes less."""

    def crowding(self, running: int) -> float:
        return float(max(1, running / self.slows_above) ** self.steepness) if self.slows_above else 1


class Edit(Shape, frozen=True, kw_only=True):
    """A change of a limit in mid-run."""

    at_ms: DurationMs
    """When it is made."""
    resource: Id
    """The resource to edit."""
    max_concurrency: Several
    """Its new number of slots."""


class Reservation(Shape, frozen=True, kw_only=True):
    """A capacity reservation, made as the run begins."""

    tenant: Id
    """The tenant that it is for."""
    resource: Id
    """The resource that it is on."""
    from_ms: DurationMs = 0
    """When it starts."""
    until_ms: PositiveMs
    """When it ends."""
    capacity: Capacity
    """How much it keeps."""


class Workload(Shape, frozen=True, kw_only=True):
    duration_ms: PositiveMs | None = None
    """How long to simulate. It is required, unless every stream is a trace: then the run lasts until their
    work has ended."""
    streams: Annotated[tuple[Stream, ...], Meta(min_length=1, max_length=10_000)]
    """Who sends what."""
    incidents: tuple[Incident, ...] = ()
    """What goes wrong."""
    edits: tuple[Edit, ...] = ()
    """Limits that change in mid-run."""
    reservations: tuple[Reservation, ...] = ()
    """Capacity reservations, made as the run begins."""
    seed: int = 1
    """The same seed always gives the same result."""
    starts_at: Annotated[datetime, Meta(tz=True)] = datetime(2030, 1, 7, tzinfo=UTC)
    """When the run begins, for working hours and periods. The default is a Monday."""
    measure_from_ms: DurationMs = 0
    """Shares, utilisation and goodput leave out the time before this."""
