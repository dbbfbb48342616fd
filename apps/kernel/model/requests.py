"""What planners send."""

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
    max_cost: Money


class AdmissionRequest(Shape, frozen=True):
    """Everything that makes two requests with one idempotency key the same request."""

    idempotency_key: Text | None = None
    requirements: Requirements | None = None
    capability: Id | None = None
    execution_id: Text | None = None
    user_id: Text | None = None
    agent_id: Text | None = None
    workflow_id: Text | None = None
    labels: Labels | None = None
    priority: Priority | None = None
    deadline: Annotated[datetime, Meta(tz=True)] | None = None
    lease_ms: LeaseMs | None = None
    max_wait_ms: DurationMs | None = None
    max_latency_ms: PositiveMs | None = None
    max_cost: Money | None = None
    parent_id: Text | None = None
    supersedes: Text | None = None
    references: dict[str, Any] | None = None
    retry_of: Text | None = None
    idempotent: bool = False
    retry_budget: RetryBudget | None = None
    runs: Annotated[tuple[Run, ...], Meta(max_length=10)] = ()
    fit_to_budget: Literal["HOLD", "OUTPUT"] | None = None
    """If its worst case cannot be paid for, hold what can be. With OUTPUT, the output may be cut too."""
    default_user_id: Text | None = None
    """The user, if neither `userId`, the key nor a parent names one."""
    among: (
        Annotated[tuple[Id, ...], Meta(min_length=1, max_length=MAX_POOL_MEMBERS + MAX_REQUIREMENTS)] | None
    ) = None
    """The only resources that may be chosen from a pool, or for a resource that has a fallback."""
    trace_id: Annotated[str, Meta(pattern=r"^[0-9a-f]{32}$", max_length=32)] | None = None
    """The caller's trace. A repeat may come from another, so this alone does not make it another request."""
    min_trust: LeastTrust = None
    min_reliability_percent: LeastReliability = None
    not_before: NotBefore = None
    batch_size: BatchSize | None = None
    """With a `capability`: how many items this is for. Its requests, amounts and cost are multiplied."""

    @property
    def named_ids(self) -> list[str]:
        return [each for each in (self.parent_id, self.supersedes, self.retry_of) if each]


class Usage(Shape, frozen=True, kw_only=True):
    """What was really used of one resource. A unit that is left out keeps its estimate.

    `cachedTokens` is the part of `inputTokens` read from a cache. `cacheWriteTokens` and
    `longCacheWriteTokens` are the parts written to one, for its short and its long lifetime.
    """

    resource_id: Id | None = None
    quantity: Count | None = None
    input_tokens: Count | None = None
    output_tokens: Count | None = None
    cached_tokens: Count | None = None
    cache_write_tokens: Count | None = None
    long_cache_write_tokens: Count | None = None
    searches: Count | None = None
    amounts: StatedAmounts | None = None
    cost: Money | None = None
    cost_currency: Currency | None = None
    """If it is not the resource's, `cost` is left aside and the resource's prices apply."""
    priced_as: Id | None = None
    """Another resource, whose prices apply: that of the tier that was served."""


class ItemReport(Shape, frozen=True, kw_only=True):
    """How one item of a plan's batch ended, where that differs from the batch."""

    item_id: Text
    outcome: Literal["DECLINED", "FAILURE"]
    reason: Text | None = None


class Report(Shape, frozen=True):
    """How the work ended."""

    outcome: Outcome = "SUCCESS"
    usage: Annotated[tuple[Usage, ...], Meta(max_length=200)] = ()
    resource_id: Id | None = None
    """The one that failed, or that asked for `retryAfterMs`."""
    retry_after_ms: DurationMs | None = None
    estimated: bool = False
    """Marks the charge as an estimate, although `usage` is given."""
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
