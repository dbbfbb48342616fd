"""What a what-if asks, and what it answers."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, field

from apps.configuration.kinds import KINDS
from apps.configuration.steps import ObjectChange, Snapshot
from apps.kernel.model.schema import Shape
from apps.kernel.model.values import DurationMs, Id, PositiveMs, Priority
from apps.kernel.simulation.workload import Columns

Traffic = Annotated[float, Meta(ge=0.1, le=100, description="A multiple of the traffic that was recorded")]


class Unanswerable(Exception):
    """Its argument says why, untranslated."""


class Search(Shape, frozen=True, kw_only=True):
    """For the smallest value of one limit at which 95% of its work starts within `targetWaitMs`."""

    kind: Literal["resource", "quota"] = "resource"
    id: Id
    field: Annotated[
        Id | None, Meta(description="A key of a resource's `capacity`; default maxConcurrency")
    ] = None
    target_wait_ms: DurationMs
    """95% of its work must start within this. Work that is turned away counts as late."""

    @property
    def key(self) -> str:
        return "limit" if self.kind == "quota" else self.field or "maxConcurrency"


class Altered(Struct):
    """One object before and after the change, as `Snapshot.as_data` gives it."""

    kind: str
    id: str
    before: dict[str, Any] | None
    after: dict[str, Any]

    @property
    def step(self) -> ObjectChange:
        kind = KINDS[self.kind]
        before = Snapshot.of_data(kind, self.before) if self.before else None
        return ObjectChange(kind, before, Snapshot.of_data(kind, self.after))


class TraceTerms(Columns, frozen=True, kw_only=True):
    """Whose requests a trace has, and for what. Each lasts `meanMs`, unless `lastsMs` names a column."""

    tenant: Id
    resource: Id
    priority: Priority = "NORMAL"
    mean_ms: PositiveMs = 1000


class PackedTrace(Struct):
    terms: TraceTerms
    csv: bytes
    """Compressed."""
    length_ms: int


class Question(Struct, kw_only=True):
    start: int
    end: int
    traffic: float = 1
    altered: list[Altered] = []
    search: Search | None = None
    trace: PackedTrace | None = None


class Results(Struct, rename="camel", kw_only=True):
    """Each request counts once, by how it ended up. Waits are from its first ask to its grant.

    A plan's step is a request, which waits from when the steps before it ended.
    """

    requests: int
    started: int
    turned_away: int
    turned_away_by: dict[str, int]
    """By the name of the limit, or else by the reason. It leaves out the steps of plans."""
    missed_deadlines: int
    """Requests and plans that were turned away for their deadline, or passed it."""
    wait_p50_ms: int | None = field(name="waitP50Ms")
    wait_p95_ms: int | None = field(name="waitP95Ms")
    plans: int
    plans_finished: int
    longest_plan_ms: int | None
    cost: dict[str, str]


class Comparison(Struct, rename="camel"):
    tenant: str
    before: Results
    after: Results


class Answer(Struct, rename="camel", kw_only=True):
    """`before` is the recorded traffic under today's configuration."""

    before: Results
    after: Results
    tenants: list[Comparison]
    """The most affected first."""
    agreement: float | None
    """The share of the recorded decisions that `before` repeats."""
    guessed_durations: int
    """Requests that never ran, so that a similar one's duration stood in."""
    smallest_limit: int | None = None
    """What a search found; `after` is then under it. Null if no value meets the target."""
