"""The configuration: one set of frozen Structs behind the file, the API, the admin and the kernel.

Rules that span fields or objects are checked by `apps.configuration` before anything is stored.
"""

from datetime import date, datetime
from typing import Annotated, Literal, TypeAlias

from msgspec import Meta, Struct, field

from apps.kernel.model.alerts import Alerts
from apps.kernel.model.values import (
    MOST_UNITS,
    ClockTime,
    Count,
    Currency,
    DayOfMonth,
    Degree,
    DurationMs,
    Id,
    IdOrEach,
    Labels,
    LeaseMs,
    LeastReliability,
    LeastTrust,
    Money,
    PositiveCount,
    PositiveMs,
    Priority,
    StatedAmounts,
    Text,
    UnitId,
    UnitPrices,
    Zone,
)

ResourceType: TypeAlias = Literal[
    "AGENT",
    "WORKER",
    "API",
    "DATABASE",
    "QUEUE",
    "LLM",
    "VECTOR_STORE",
    "HUMAN",
    "EXTERNAL_SERVICE",
    "COMPUTE",
    "BUDGET",
]
Enforcement: TypeAlias = Literal["ENFORCE", "OBSERVE"]
Period: TypeAlias = Literal["MINUTE", "HOUR", "DAY", "WEEK", "MONTH", "QUARTER", "YEAR", "TOTAL"]
BudgetPeriod: TypeAlias = Literal[Period, "PREPAID"]
Weekday: TypeAlias = Literal["MON", "TUE", "WED", "THU", "FRI", "SAT", "SUN"]

MEASURES = ("REQUESTS", "TOKENS", "CONCURRENCY")
"""What a limit may count, other than one unit."""
MAX_REQUIREMENTS = 50
MAX_POOL_MEMBERS = 200


class Shape(Struct, frozen=True, rename="camel", forbid_unknown_fields=True, omit_defaults=True, gc=False):
    """Anything that people write: camelCase, and an unknown key is an error."""


class Entity(Shape, frozen=True, kw_only=True):
    id: Id
    name: Text | None = None


class Tenant(Entity, frozen=True, kw_only=True):
    weight: Annotated[float, Meta(ge=0.001, le=1_000_000)] = 1


class Owner(Entity, frozen=True, kw_only=True):
    pass


class Classification(Entity, frozen=True, kw_only=True):
    requires_approval: bool = False
    critical: bool = False


class Unit(Entity, frozen=True, kw_only=True):
    """Something of one's own to count, limit and price, such as pages."""


class Rate(Shape, frozen=True, kw_only=True):
    """`unit` may also be REQUESTS or TOKENS."""

    unit: UnitId
    per: Literal["SECOND", "MINUTE", "HOUR", "DAY"]
    limit: Count


class Capacity(Shape, frozen=True, kw_only=True):
    """Each limit is optional, and 0 means closed."""

    max_concurrency: Count | None = None
    requests_per_second: Count | None = None
    requests_per_minute: Count | None = None
    requests_per_hour: Count | None = None
    tokens_per_minute: Count | None = None
    input_tokens_per_minute: Count | None = None
    output_tokens_per_minute: Count | None = None
    daily_limit: Count | None = None
    monthly_limit: Count | None = None
    compute_units: Count | None = None
    memory_mb: Count | None = None
    estimated_latency_ms: DurationMs | None = None
    rates: Annotated[tuple[Rate, ...], Meta(max_length=MOST_UNITS)] | None = None


class Counting(Shape, frozen=True, kw_only=True):
    """How a provider counts tokens against its rates.

    Unless `cachedInput` is set, tokens read from a cache count in a rate of all tokens, and not in one of
    input tokens. With `maxOutput`, a call counts as the most output that it allowed, whatever it used.
    """

    cached_input: bool | None = None
    max_output: bool = False


class LongPrompt(Shape, frozen=True, kw_only=True):
    """The prices of all of a request's tokens once its input passes `aboveTokens`."""

    above_tokens: PositiveCount
    per_million_input_tokens: Money
    per_million_output_tokens: Money
    per_million_cached_tokens: Money | None = None
    per_million_cache_write_tokens: Money | None = None
    per_million_long_cache_write_tokens: Money | None = None


class Cost(Shape, frozen=True, kw_only=True):
    """Reading and writing a cache cost as input does, and a long write as a write, unless they are set."""

    currency: Currency = "USD"
    per_request: Money | None = None
    per_million_input_tokens: Money | None = None
    per_million_output_tokens: Money | None = None
    per_million_cached_tokens: Money | None = None
    per_million_cache_write_tokens: Money | None = None
    per_million_long_cache_write_tokens: Money | None = None
    per_search: Money | None = None
    per_unit: UnitPrices | None = None
    per_million: UnitPrices | None = None
    long_prompt: LongPrompt | None = None


class QueuePolicy(Shape, frozen=True, kw_only=True):
    """The two times left as None have defaults that depend on the resource's type."""

    max_depth: Annotated[int, Meta(ge=0, le=1_000_000)] = 10_000
    max_wait_ms: DurationMs | None = None
    overflow_strategy: Literal["DEFER", "REJECT", "LOWER_PRIORITY", "ESCALATE"] = "DEFER"
    aging_ms: PositiveMs = 30_000
    claim_within_ms: LeaseMs | None = None


class WorkingHours(Shape, frozen=True, kw_only=True):
    days: Annotated[tuple[Weekday, ...], Meta(min_length=1, max_length=7)] = (
        "MON",
        "TUE",
        "WED",
        "THU",
        "FRI",
        "SAT",
        "SUN",
    )
    start: ClockTime = field(name="from", default="00:00")
    end: ClockTime = field(name="to", default="24:00")
    days_off: Annotated[tuple[date, ...], Meta(max_length=1000)] = ()


class ClassWindow(WorkingHours, frozen=True, kw_only=True):
    """When work of one `priority`, or of one `workClass`, may start. It may run past midnight."""

    priority: Priority | None = None
    work_class: Id | None = None


Windows = Annotated[
    tuple[ClassWindow, ...],
    Meta(max_length=50, description="Work that one of these names starts only within one that does."),
]


class Fallback(Shape, frozen=True, kw_only=True):
    """The pool that stands in while the resource is unavailable or, with SATURATED, also while it is full."""

    pool: Id
    when: Literal["UNAVAILABLE", "SATURATED"] = "UNAVAILABLE"


class HealthPolicy(Shape, frozen=True, kw_only=True):
    """`timeoutMs` is how long it may take to answer, and to send its next heartbeat once it has sent one."""

    timeout_ms: PositiveMs | None = None
    failure_threshold: Annotated[int, Meta(ge=1, le=1_000_000)] = 5
    open_ms: PositiveMs = 30_000
    half_open_probes: Annotated[int, Meta(ge=1, le=1000)] = 1


class BatchPolicy(Shape, frozen=True, kw_only=True):
    """A batch is a requirement's `quantity`. Its size adapts within these if the resource is `adaptive`."""

    max_batch_size: PositiveCount
    min_batch_size: PositiveCount = 1
    initial_batch_size: PositiveCount | None = None


Percent = Annotated[int, Meta(ge=1, le=100)]


class SheddingPolicy(Entity, frozen=True, kw_only=True):
    """At what load each band begins. Load follows a queue's depth, time to drain and age, and the tail of
    latency. The policy whose id is `default` covers the resources that name none."""

    owner: Id | None = None
    classification: Id | None = None
    attention_at_percent: Percent = 50
    restriction_at_percent: Percent = 70
    protection_at_percent: Percent = 90
    hysteresis_percent: Percent = 20
    dwell_ms: PositiveMs = 5000
    restricted_quota_percent: Percent = 50
    """Under RESTRICTION, the part of its short quotas within which ordinary work may still wait."""


class UpstreamRef(Shape, frozen=True, kw_only=True):
    """Where the gateway sends calls: an `id` in the operator's upstreams file, and its name there."""

    id: Id
    model: Text | None = None
    tool: Text | None = None


class Resource(Entity, frozen=True, kw_only=True):
    type: ResourceType
    tenant_scope: Literal["GLOBAL", "TENANT", "USER"] = "GLOBAL"
    tenant: Id | None = None
    user: Text | None = None
    owner: Id | None = None
    classification: Id | None = None
    tenant_editable: bool = False
    security_level: Text | None = None
    sla: Text | None = None
    enforcement: Enforcement = "ENFORCE"
    time_zone: Zone | None = None
    capacity: Capacity = Capacity()
    counting: Counting = Counting()
    cost: Cost | None = None
    queue: QueuePolicy = QueuePolicy()
    priority: Priority | None = None
    reserved_for_critical: Count = 0
    burst_percent: Annotated[int, Meta(ge=0, le=100)] | None = None
    floor_percent: dict[Id, Percent] = {}
    max_lease_ms: LeaseMs | None = None
    working_hours: WorkingHours | None = None
    windows: Windows = ()
    max_reserved_percent: Annotated[
        Annotated[int, Meta(ge=0, le=100)] | None,
        Meta(description="The most of each limit that one tenant may reserve. Half, if tenants share it."),
    ] = None
    depends_on: Annotated[tuple[Id, ...], Meta(max_length=MAX_REQUIREMENTS)] = ()
    fallback: Fallback | None = None
    health: HealthPolicy = HealthPolicy()
    adaptive: bool = False
    limits: BatchPolicy | None = None
    shedding_policy: Id | None = None
    credential_ref: Text | None = None
    upstream: UpstreamRef | None = None
    trust: Annotated[
        Degree | None,
        Meta(description="How far the operator trusts it, whatever its health. Unrated is below LOW."),
    ] = None


class Pool(Entity, frozen=True, kw_only=True):
    """Resources that can stand in for one another. `weights` is for WEIGHTED; an unnamed member weighs 1.

    A member whose pressure is above `avoidAbovePercent` is tried after the others.
    """

    resources: Annotated[tuple[Id, ...], Meta(min_length=1, max_length=MAX_POOL_MEMBERS)]
    strategy: Literal[
        "PRIMARY_FIRST", "ROUND_ROBIN", "LEAST_LOADED", "LOWEST_LATENCY", "WEIGHTED", "LOWEST_COST"
    ] = "PRIMARY_FIRST"
    weights: dict[Text, Annotated[int, Meta(ge=0, le=1_000_000)]] = {}
    avoid_above_percent: Percent | None = None
    health_policy: Annotated[
        Literal["PREFER_HEALTHY", "HEALTHY_ONLY", "IGNORE_DEGRADED"],
        Meta(description="A degraded member is tried last, is unused while another is well, or stays put."),
    ] = "PREFER_HEALTHY"
    owner: Id | None = None
    classification: Id | None = None
    tenant_editable: bool = False


class RetryBudget(Shape, frozen=True, kw_only=True):
    """Over the first attempt and all its retries."""

    max_attempts: Annotated[int, Meta(ge=1, le=1_000_000)] | None = None
    max_duration_ms: PositiveMs | None = None
    max_cost: Money | None = None


class WorstCase(Shape, frozen=True, kw_only=True):
    """The most that a model's call can use. Money is held for it; token limits count only the estimate."""

    input_tokens: Count = 0
    output_tokens: Count = 0
    cache_write_tokens: Count = 0
    long_cache_write_tokens: Count = 0
    searches: Count = 0
    amounts: StatedAmounts | None = None


class Requirement(Shape, frozen=True, kw_only=True):
    """It names a resource or a pool. With only `resourceType`, any resource of that type may serve it."""

    resource_id: Id | None = None
    pool_id: Id | None = None
    resource_type: ResourceType | None = None
    quantity: PositiveCount = 1
    concurrency: PositiveCount = 1
    input_tokens: Count = 0
    output_tokens: Count = 0
    cached_tokens: Count = 0
    amounts: StatedAmounts | None = None
    compute_units: Count = 0
    memory_mb: Count = 0
    cost: Money | None = None
    worst_case: WorstCase | None = None
    estimated_duration_ms: DurationMs | None = None
    required: bool = True


Requirements = Annotated[tuple[Requirement, ...], Meta(min_length=1, max_length=MAX_REQUIREMENTS)]


BatchSize = Annotated[int, Meta(ge=1, le=1000)]


class ReducedMode(Shape, frozen=True, kw_only=True):
    """A cheaper way to do a capability's work under overload."""

    id: Id
    resources: Requirements
    minimum: Text
    """What the work must still deliver in this mode. The grant repeats it."""


class Capability(Entity, frozen=True, kw_only=True):
    resources: Requirements
    owner: Id | None = None
    classification: Id | None = None
    tenant_editable: bool = False
    priority: Priority = "NORMAL"
    max_priority: Priority = "CRITICAL"
    idempotent: bool = False
    protected: bool = False
    retry_budget: RetryBudget | None = None
    reduced_modes: Annotated[tuple[ReducedMode, ...], Meta(max_length=5)] = ()
    """From the richest to the poorest."""
    max_batch_size: BatchSize | None = None
    """The most items that one admission may be for."""
    min_trust: LeastTrust = None
    min_reliability_percent: LeastReliability = None
    approved_stand_ins: Annotated[
        tuple[Id, ...],
        Meta(max_length=MAX_POOL_MEMBERS, description="If any are listed, no other stand-in may serve it."),
    ] = ()
    requires_approved_stand_ins: Annotated[
        bool, Meta(description="Allows only `approvedStandIns`, even while none is listed.")
    ] = False


class ClassRule(Shape, frozen=True, kw_only=True):
    """A request matches if it has all of these. "*" is any value."""

    tenant: IdOrEach
    capability: IdOrEach | None = None
    user: Text | None = None
    agent: Text | None = None
    workflow: Text | None = None
    labels: Labels = {}


class WorkClass(Entity, frozen=True, kw_only=True):
    """Terms for the requests that match one of its `rules`. No request can name its own class."""

    rules: Annotated[tuple[ClassRule, ...], Meta(min_length=1, max_length=100)]
    priority: Annotated[
        Priority | None, Meta(description="What its work runs at, unless the request or its key says less.")
    ] = None
    protected: bool = False
    risk: Annotated[
        Degree | None, Meta(description="Of delay. Where deadlines do not decide, riskier work goes first.")
    ] = None
    default_deadline_ms: Annotated[
        PositiveMs | None, Meta(description="From its arrival, for a request that has no deadline.")
    ] = None
    requires_deadline: bool = False
    min_trust: LeastTrust = None
    min_reliability_percent: LeastReliability = None
    precedence: Annotated[
        int, Meta(ge=0, le=1_000_000, description="Of the classes that a request matches, the lowest wins.")
    ] = 100
    classification: Id | None = None


class Allowance(Entity, frozen=True, kw_only=True):
    """What quotas and budgets share. An omitted selector pools everything; "*" counts each value apart."""

    owner: Id | None = None
    classification: Id | None = None
    tenant_editable: bool = False
    tenant: IdOrEach | None = None
    user: Text | None = None
    agent: Text | None = None
    capability: IdOrEach | None = None
    resource: IdOrEach | None = None
    workflow: Text | None = None
    execution: Text | None = None
    labels: Labels = {}
    enforcement: Enforcement = "ENFORCE"
    time_zone: Zone | None = None
    starts_on_day: DayOfMonth | None = None
    warn_at_percent: Annotated[tuple[Percent, ...], Meta(max_length=10)] = (80,)


class Quota(Allowance, frozen=True, kw_only=True):
    """`unit` may also be REQUESTS, TOKENS or CONCURRENCY. Only a CONCURRENCY quota has no period."""

    unit: UnitId = "REQUESTS"
    limit: Count
    period: Period | None = None
    overrides: dict[Text, Count] = {}


class Budget(Allowance, frozen=True, kw_only=True):
    """A PREPAID budget has top-ups in place of a `limit`; the others need one."""

    currency: Currency = "USD"
    limit: Money | None = None
    period: BudgetPeriod = "MONTH"
    overrides: dict[Text, Money] = {}


class TemporaryRaise(Shape, frozen=True, kw_only=True):
    """A limit that stands in for the configured one until a set time. It is no part of the file.

    `field` is a key of a resource's `capacity`, or "limit" for a quota or budget, where `value` names
    the counters that it applies to (None: all of them). `limit` is a count, or money for a budget.
    """

    kind: Literal["resource", "quota", "budget"]
    id: Id
    field: str
    value: Text | None = None
    limit: Money
    until: Annotated[datetime, Meta(tz=True)]


class Configuration(Shape, frozen=True, kw_only=True):
    time_zone: Zone = "UTC"
    alerts: Alerts = Alerts()
    windows: Windows | None = None
    owners: tuple[Owner, ...] = ()
    classifications: tuple[Classification, ...] = ()
    tenants: tuple[Tenant, ...] = ()
    units: tuple[Unit, ...] = ()
    shedding_policies: tuple[SheddingPolicy, ...] = ()
    resources: tuple[Resource, ...] = ()
    pools: tuple[Pool, ...] = ()
    capabilities: tuple[Capability, ...] = ()
    work_classes: tuple[WorkClass, ...] = ()
    quotas: tuple[Quota, ...] = ()
    budgets: tuple[Budget, ...] = ()


class Published(Struct, frozen=True):
    """The configuration that serves at one revision: what the write path hands to the kernel."""

    revision: int
    configuration: Configuration
    raises: tuple[TemporaryRaise, ...] = ()
    unreadable: tuple[str, ...] = ()
    """Objects that were left out since the revision before, each as its kind and id."""
    versions: dict[str, int] = {}
    """Of each object, by its kind and id: `resource/crm`."""
