"""What planners send."""

from collections.abc import Sequence
from datetime import datetime
from typing import Annotated, Any, Literal, TypeAlias

from msgspec import Meta, Struct

from apps.kernel.model.bound_keys import Binding
from apps.kernel.model.schema import (
    MAX_POOL_MEMBERS,
    MAX_REQUIREMENTS,
    BatchSize,
    Requirements,
    RetryBudget,
    Shape,
)
from apps.kernel.model.values import (
    Count,
    Currency,
    DurationMs,
    Id,
    Labels,
    LeaseMs,
    LeastReliability,
    LeastTrust,
    Money,
    NotBefore,
    PositiveMs,
    Priority,
    StatedAmounts,
    Text,
)

Outcome: TypeAlias = Literal[
    "SUCCESS", "DECLINED", "FAILURE", "RATE_LIMITED", "CALLER_ERROR", "TIMEOUT", "UNKNOWN"
]


class Run(Shape, frozen=True):
    """All of a tenant's requests with the same `runId` and `maxCost` share that much money."""

    run_id: Text
    """The run's id."""
    max_cost: Money
    """The most that the run may cost."""


class AdmissionRequest(Shape, frozen=True):
    """A request to run work. It needs `requirements` or a `capability`, and nothing else."""

    idempotency_key: Text | None = None
    """Makes the call safe to repeat. The header `Idempotency-Key` does the same."""
    requirements: Requirements | None = None
    """What the work needs. It gets all of them or none."""
    capability: Id | None = None
    """The id of a capability, which gives the requirements."""
    execution_id: Text | None = None
    """The run that it belongs to. Limits, searches and reports select by it."""
    user_id: Text | None = None
    """The end user. Limits and reports select by it, and a bound key supplies its own."""
    agent_id: Text | None = None
    """The agent. Limits and reports select by it, and a bound key supplies its own."""
    workflow_id: Text | None = None
    """The workflow. Limits and reports select by it."""
    labels: Labels | None = None
    """Up to 16 of your own names and values, for limits and reports. A name is up to 63 letters, digits and
    `._-`, and a value is up to 255 characters on one line."""
    priority: Priority | None = None
    """By default the capability's, else the resource's, else `NORMAL`. Above the key's or the capability's
    `maxPriority`, it is a 403."""
    deadline: Annotated[datetime, Meta(tz=True)] | None = None
    """When the work must have finished."""
    lease_ms: LeaseMs | None = None
    """The length of its lease, from 100 ms to 30 days. By default a minute, or a day for people."""
    max_wait_ms: DurationMs | None = None
    """The longest that it may queue, if that is less than its resources allow. With 0 it never queues."""
    max_latency_ms: PositiveMs | None = None
    """A deadline that is counted from the first request."""
    max_cost: Money | None = None
    """The most that its estimate may come to, together with its children's cost."""
    parent_id: Text | None = None
    """The admission that it is part of. It takes that one's user, agent, workflow, execution and each of its
    labels, unless it names its own."""
    supersedes: Text | None = None
    """An admission to cancel, if that has yet to start."""
    references: dict[str, Any] | None = None
    """Your own JSON object, up to 4 KiB, which each answer echoes."""
    retry_of: Text | None = None
    """The last attempt that ran."""
    idempotent: bool = False
    """It is safe to retry after an unknown outcome."""
    retry_budget: RetryBudget | None = None
    """What the first attempt and all its retries may use together. A retry cannot widen it."""
    runs: Annotated[tuple[Run, ...], Meta(max_length=10)] = ()
    """Caps that it shares with other requests."""
    fit_to_budget: Literal["HOLD", "OUTPUT"] | None = None
    """For a request with one `worstCase` that cannot be paid for. With `HOLD` it runs on its estimate. With
    `OUTPUT` its output may be cut too, to the answer's `maxOutputTokens`."""
    default_user_id: Text | None = None
    """The user, if neither `userId`, the key nor a parent names one."""
    among: (
        Annotated[tuple[Id, ...], Meta(min_length=1, max_length=MAX_POOL_MEMBERS + MAX_REQUIREMENTS)] | None
    ) = None
    """The only resources that may be chosen from a pool, or for a resource that has a fallback. Leave that
    resource out to get a stand-in at once."""
    trace_id: Annotated[str, Meta(pattern=r"^[0-9a-f]{32}$", max_length=32)] | None = None
    """The 32 hexadecimal digits of the caller's trace; by default, from `traceparent`. A repeat may have
    another."""
    min_trust: LeastTrust = None
    min_reliability_percent: LeastReliability = None
    not_before: NotBefore = None
    batch_size: BatchSize | None = None
    """With a `capability`: how many items this is for. Its requests, amounts and cost are multiplied."""

    @property
    def named_ids(self) -> Sequence[str]:
        if not (self.parent_id or self.supersedes or self.retry_of):
            return ()
        return [each for each in (self.parent_id, self.supersedes, self.retry_of) if each]


class Usage(Shape, frozen=True, kw_only=True):
    """What was really used of one resource. A unit that is left out keeps its estimate, and entries for one
    resource add up."""

    resource_id: Id | None = None
    """It may be left out if only one resource was asked for."""
    quantity: Count | None = None
    """The requests made."""
    input_tokens: Count | None = None
    """All the input, cached or not."""
    output_tokens: Count | None = None
    """All the output."""
    cached_tokens: Count | None = None
    """The part of the input that was read from a cache."""
    cache_write_tokens: Count | None = None
    """The part of the input that was written to a cache."""
    long_cache_write_tokens: Count | None = None
    """The part of the input that was written to a cache for its long lifetime."""
    searches: Count | None = None
    """The web searches made."""
    amounts: StatedAmounts | None = None
    """The amounts of any unit: `{pages: 40}`."""
    cost: Money | None = None
    """What it cost. Without this, the prices at the time of the grant apply."""
    cost_currency: Currency | None = None
    """If it is not the resource's, `cost` is left aside, and the charge is marked as an estimate."""
    priced_as: Id | None = None
    """Another resource whose prices apply, such as the tier that was served. If they cannot, the charge is
    marked as an estimate."""


class ItemReport(Shape, frozen=True, kw_only=True):
    """How one item of a plan's batch ended, where that differs from the batch."""

    item_id: Text
    """An item of the batch."""
    outcome: Literal["DECLINED", "FAILURE"]
    """How it ended, unlike the rest of the batch."""
    reason: Text | None = None
    """Why, in the caller's words."""


class Report(Shape, frozen=True):
    """How the work ended."""

    outcome: Outcome = "SUCCESS"
    """`SUCCESS`: it worked. `DECLINED`: a reviewer or a check said no. `FAILURE`, `RATE_LIMITED`: the
    resource failed, or turned it away. `CALLER_ERROR`: the fault was yours. `TIMEOUT`: no answer came, and it
    may have happened. `UNKNOWN`: it was interrupted after it began."""
    usage: Annotated[tuple[Usage, ...], Meta(max_length=200)] = ()
    """What it really used."""
    resource_id: Id | None = None
    """The one that failed, or that asked for `retryAfterMs`."""
    retry_after_ms: DurationMs | None = None
    """The provider's `Retry-After`. The user who reports it rests for that long, up to an hour."""
    estimated: bool = False
    """Marks the charge as an estimate. With `CALLER_ERROR` it says that your code crashed, so the estimate is
    charged."""
    reason: Text | None = None
    """Why, in the caller's words: a reviewer's for declining, say."""
    items: Annotated[tuple[ItemReport, ...], Meta(max_length=1000)] = ()
    """Of a plan's batch: the items that were declined, or that failed and are to be retried."""

    @property
    def is_crash(self) -> bool:
        """The caller's own code went wrong, perhaps after the paid call: the estimate is charged."""
        return self.outcome == "CALLER_ERROR" and self.estimated


class Caller(Struct, frozen=True):
    """Who gives a command, and what they may ask for. None means no restriction."""

    actor: str
    tenants: frozenset[str] | None = None
    max_priority: Priority = "CRITICAL"
    resources: frozenset[str] | None = None
    capabilities: frozenset[str] | None = None
    name: str = ""
    """For the audit trail."""
    only_reviews: bool = False
    people: frozenset[str] = frozenset()
    """Callers that have one of these in common are the same party."""
    is_gateway: bool = False
    """It makes the calls that it asks for, so its reports are measurements and not a tenant's word."""
    is_owner: bool = False
    """Even the plain spend that it books is audited."""
    binding: Binding | None = None
    """What it asks for carries these values, and it reaches no work that does not."""

    @property
    def is_limited(self) -> bool:
        return self.resources is not None or self.capabilities is not None

    def reaches(self, capability: str | None, resources: set[str]) -> bool:
        """For a limited key: whether work for this capability, or else on these resources, is its to do."""
        return capability in (self.capabilities or ()) or (
            self.resources is not None and resources <= self.resources
        )

    @property
    def speaks_for_all(self) -> bool:
        """An owner of the whole platform, whose word needs no confirming."""
        return self.is_owner and self.tenants is None

    def spans(self, tenant: str) -> bool:
        return self.tenants is None or tenant in self.tenants
