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

OwnerId = Annotated[Id | None, Meta(description="The team that answers for it and edits it.")]
ClassificationId = Annotated[Id | None, Meta(description="The id of its classification.")]
TenantEditable = Annotated[bool, Meta(description="Its tenant's owners may edit it.")]
Enforced = Annotated[Enforcement, Meta(description="With `OBSERVE` it counts, and never holds work back.")]
OwnZone = Annotated[Zone | None, Meta(description="Where its days begin. By default, the platform's zone.")]

MEASURES = ("REQUESTS", "TOKENS", "CONCURRENCY")
"""What a limit may count, other than one unit."""
MAX_REQUIREMENTS = 50
MAX_POOL_MEMBERS = 200


class Shape(Struct, frozen=True, rename="camel", forbid_unknown_fields=True, omit_defaults=True, gc=False):
    """Anything that people write: camelCase, and an unknown key is an error."""


class Entity(Shape, frozen=True, kw_only=True):
    id: Id
    """Up to 100 letters, digits and `. _ : @ -`. It is unique within its kind, across all tenants."""
    name: Text | None = None
    """What the admin shows beside the id."""


class Tenant(Entity, frozen=True, kw_only=True):
    """A customer or a team, whose use is counted apart and who sees only its own."""

    weight: Annotated[float, Meta(ge=0.001, le=1_000_000)] = 1
    """Its share of a busy resource, relative to the other tenants that are waiting for it."""


class Owner(Entity, frozen=True, kw_only=True):
    """A team that answers for objects, and edits them."""


class Classification(Entity, frozen=True, kw_only=True):
    """A label for objects that need more care."""

    requires_approval: bool = False
    """A second person must approve each change to an object that has this classification."""
    critical: bool = False
    """Its resources need an `owner`, a `securityLevel`, an `sla`, a `fallback` and a limit in `capacity`."""


class Unit(Entity, frozen=True, kw_only=True):
    """Something of one's own to count, limit and price, such as pages."""


class Rate(Shape, frozen=True, kw_only=True):
    """A limit on any unit, over a sliding window. Answers, raises and sheets name it like
    `pagesPerMinute`."""

    unit: UnitId
    """A unit, `REQUESTS`, or `TOKENS` for input and output together."""
    per: Literal["SECOND", "MINUTE", "HOUR", "DAY"]
    """The length of the window."""
    limit: Count
    """The most that is granted in any window of that length."""


class Capacity(Shape, frozen=True, kw_only=True):
    """Each limit is optional, and 0 means closed."""

    max_concurrency: Count | None = None
    """Its slots: how much work may run at once."""
    requests_per_second: Count | None = None
    """The most requests in any second."""
    requests_per_minute: Count | None = None
    """The most requests in any minute."""
    requests_per_hour: Count | None = None
    """The most requests in any hour."""
    tokens_per_minute: Count | None = None
    """The most tokens in any minute, input and output together."""
    input_tokens_per_minute: Count | None = None
    """The most input tokens in any minute."""
    output_tokens_per_minute: Count | None = None
    """The most output tokens in any minute."""
    daily_limit: Count | None = None
    """The most requests in a calendar day."""
    monthly_limit: Count | None = None
    """The most requests in a calendar month."""
    compute_units: Count | None = None
    """The most compute units that running work may hold."""
    memory_mb: Count | None = None
    """The most memory that running work may hold."""
    estimated_latency_ms: DurationMs | None = None
    """How long a call takes, for estimates until that has been measured. It limits nothing."""
    rates: Annotated[tuple[Rate, ...], Meta(max_length=MOST_UNITS)] | None = None
    """Rates of any unit."""


class Counting(Shape, frozen=True, kw_only=True):
    """How a provider counts tokens against its rates. Quotas always count what was really used."""

    cached_input: bool | None = None
    """Whether tokens read from a cache count. By default they do in a rate of all tokens, and not in one of
    input tokens. Those that do not count are given back with the report, or never taken if `cachedTokens` is
    estimated."""
    max_output: bool = False
    """A call counts as the most output that it allowed, whatever it used: that of its `worstCase`, or else
    its estimate. With `fitToBudget: OUTPUT`, where the caller set no maximum, it counts as its estimate."""


class LongPrompt(Shape, frozen=True, kw_only=True):
    """The prices of all of a request's tokens once its input passes `aboveTokens`."""

    above_tokens: PositiveCount
    """The input above which these prices apply."""
    per_million_input_tokens: Money
    """The price of plain input."""
    per_million_output_tokens: Money
    """The price of output."""
    per_million_cached_tokens: Money | None = None
    """The price of input read from a cache."""
    per_million_cache_write_tokens: Money | None = None
    """The price of input written to a cache."""
    per_million_long_cache_write_tokens: Money | None = None
    """The price of input written to a cache for its long lifetime."""


class Cost(Shape, frozen=True, kw_only=True):
    """A resource's prices. A part, such as cached input, costs what its whole does unless it has a price."""

    currency: Currency = "USD"
    """The currency of every price here."""
    per_request: Money | None = None
    """The price of one request."""
    per_million_input_tokens: Money | None = None
    """The price of plain input."""
    per_million_output_tokens: Money | None = None
    """The price of output, with its reasoning."""
    per_million_cached_tokens: Money | None = None
    """The price of input read from the provider's cache. By default, that of input."""
    per_million_cache_write_tokens: Money | None = None
    """The price of input written to the cache. By default, that of input."""
    per_million_long_cache_write_tokens: Money | None = None
    """The price of a write for the long lifetime: Anthropic's 1 hour, OpenAI's 12. By default, that of a
    write."""
    per_search: Money | None = None
    """The price of one web search."""
    per_unit: UnitPrices | None = None
    """By unit, the price of one: `{pages: "0.0015"}`."""
    per_million: UnitPrices | None = None
    """By unit, the price of a million."""
    long_prompt: LongPrompt | None = None
    """Other prices for every token of a call with a long input."""


class QueuePolicy(Shape, frozen=True, kw_only=True):
    """How work waits for a resource."""

    max_depth: Annotated[int, Meta(ge=0, le=1_000_000)] = 10_000
    """The most requests that may wait."""
    max_wait_ms: DurationMs | None = None
    """The longest wait: by default 5 minutes, or 30 days for a `HUMAN` resource."""
    overflow_strategy: Literal["DEFER", "REJECT", "LOWER_PRIORITY", "ESCALATE"] = "DEFER"
    """What a newcomer gets when the queue is full. `DEFER` says when to ask again, and `REJECT` says not to.
    `LOWER_PRIORITY` gives it the place of less urgent work, or else defers it. `ESCALATE` defers it and opens
    an attention item."""
    aging_ms: PositiveMs = 30_000
    """A waiter rises one priority each time this passes, as far as `HIGH`."""
    claim_within_ms: LeaseMs | None = None
    """How long an offer waits to be collected: by default 10 s, or a day for a `HUMAN` resource. If it is
    set, no offer is taken back sooner."""


class WorkingHours(Shape, frozen=True, kw_only=True):
    """When a resource takes work, in its time zone."""

    days: Annotated[tuple[Weekday, ...], Meta(min_length=1, max_length=7)] = (
        "MON",
        "TUE",
        "WED",
        "THU",
        "FRI",
        "SAT",
        "SUN",
    )
    """The days of the week."""
    start: ClockTime = field(name="from", default="00:00")
    """When it opens."""
    end: ClockTime = field(name="to", default="24:00")
    """When it closes, up to `24:00`. Working hours must close after they open."""
    days_off: Annotated[tuple[date, ...], Meta(max_length=1000)] = ()
    """Dates on which it stays closed."""


class ClassWindow(WorkingHours, frozen=True, kw_only=True):
    """When work of one `priority`, or of one `workClass`, may start. It may run past midnight."""

    priority: Priority | None = None
    """The priority that it applies to."""
    work_class: Id | None = None
    """The class that it applies to."""


Windows = Annotated[
    tuple[ClassWindow, ...],
    Meta(max_length=50, description="Work that one of these names starts only within one that does."),
]


class Fallback(Shape, frozen=True, kw_only=True):
    """What stands in for a resource. It is followed one step only."""

    pool: Id
    """A pool with at least one member other than this resource."""
    when: Literal["UNAVAILABLE", "SATURATED"] = "UNAVAILABLE"
    """The pool stands in while the resource is unavailable or recovering; with `SATURATED`, also while it is
    full."""


class HealthPolicy(Shape, frozen=True, kw_only=True):
    """When a resource counts as failing."""

    timeout_ms: PositiveMs | None = None
    """How long it may take to answer, and to send its next heartbeat once it has sent one."""
    failure_threshold: Annotated[int, Meta(ge=1, le=1_000_000)] = 5
    """This many bad outcomes in a row open its circuit."""
    open_ms: PositiveMs = 30_000
    """How long the circuit stays open."""
    half_open_probes: Annotated[int, Meta(ge=1, le=1000)] = 1
    """How many requests then try the resource."""


class BatchPolicy(Shape, frozen=True, kw_only=True):
    """A batch is a requirement's `quantity`. Its size adapts within these if the resource is `adaptive`."""

    max_batch_size: PositiveCount
    """A larger `quantity` is rejected."""
    min_batch_size: PositiveCount = 1
    """The least that the size adapts to."""
    initial_batch_size: PositiveCount | None = None
    """The size to start from, between the other two."""


Percent = Annotated[int, Meta(ge=1, le=100)]


class SheddingPolicy(Entity, frozen=True, kw_only=True):
    """At what load each band begins. The policy whose id is `default` covers the resources that name none."""

    owner: OwnerId = None
    classification: ClassificationId = None
    attention_at_percent: Percent = 50
    """The load at which `ATTENTION` begins."""
    restriction_at_percent: Percent = 70
    """The higher load at which `RESTRICTION` begins."""
    protection_at_percent: Percent = 90
    """The still higher load at which `PROTECTION` begins."""
    hysteresis_percent: Percent = 20
    """How many points the load must fall to leave a band. It is below `attentionAtPercent`."""
    dwell_ms: PositiveMs = 5000
    """The wait before each step of recovery."""
    restricted_quota_percent: Percent = 50
    """Under RESTRICTION, the part of its short quotas within which ordinary work may still wait."""


class UpstreamRef(Shape, frozen=True, kw_only=True):
    """Where the gateway sends a resource's calls."""

    id: Id
    """An upstream in the operator's upstreams file."""
    model: Text | None = None
    """The provider's name for the model. By default, the resource's id without its tier."""
    tool: Text | None = None
    """The tool of an MCP server that this resource prices and limits."""


class Resource(Entity, frozen=True, kw_only=True):
    """Anything with finite capacity. Work can use only the resources that are registered."""

    type: ResourceType
    """What it is. `LLM` and `HUMAN` have defaults and rules of their own."""
    tenant_scope: Literal["GLOBAL", "TENANT", "USER"] = "GLOBAL"
    """Who may use it. `TENANT` needs `tenant`, and `USER` needs `tenant` and `user`."""
    tenant: Id | None = None
    """The one tenant that may use it."""
    user: Text | None = None
    """The one user who may use it."""
    owner: OwnerId = None
    classification: ClassificationId = None
    tenant_editable: TenantEditable = False
    security_level: Text | None = None
    """Your own note of its security level."""
    sla: Text | None = None
    """Your own note of its service level."""
    enforcement: Enforced = "ENFORCE"
    time_zone: OwnZone = None
    capacity: Capacity = Capacity()
    """Its limits. By default it has none."""
    counting: Counting = Counting()
    """How its rates count tokens."""
    cost: Cost | None = None
    """Its prices. Without them it is free, unless its callers report a cost."""
    queue: QueuePolicy = QueuePolicy()
    """How work waits for it."""
    priority: Priority | None = None
    """For requests that name neither a priority nor a capability. Of several resources' the highest holds, up
    to the key's highest."""
    reserved_for_critical: Count = 0
    """Slots that only `CRITICAL` work takes, even while they are idle, with the same part of each rate. It is
    at most `maxConcurrency`. With no slots it counts requests of the shortest request rate, or else units of
    the shortest rate."""
    burst_percent: Annotated[int, Meta(ge=0, le=100)] | None = None
    """How much of each rate can start at once, while the rest is paced. By default it is 60, or a second's
    worth for a model."""
    floor_percent: dict[Id, Percent] = {}
    """By tenant, the part of its slots and rates that is guaranteed: `{acme: 30}`. At most 100 in all."""
    max_lease_ms: LeaseMs | None = None
    """The longest lease, from its start and with all renewals."""
    working_hours: WorkingHours | None = None
    """When it takes work. By default, always."""
    windows: Windows = ()
    max_reserved_percent: Annotated[
        Annotated[int, Meta(ge=0, le=100)] | None,
        Meta(description="The most of each limit that one tenant may reserve. Half, if tenants share it."),
    ] = None
    depends_on: Annotated[tuple[Id, ...], Meta(max_length=MAX_REQUIREMENTS)] = ()
    """Resources that every request also takes: shared ones, or its own tenant's. There may be no cycle, and
    at most 10 levels and 100 resources in all."""
    fallback: Fallback | None = None
    """The pool that stands in for it."""
    health: HealthPolicy = HealthPolicy()
    """When its circuit opens."""
    adaptive: bool = False
    """Its slots and batch size move under their maximums as it fails or slows. It needs `maxConcurrency` or
    `limits`."""
    limits: BatchPolicy | None = None
    """The sizes of its batches."""
    shedding_policy: Id | None = None
    """The id of its shedding policy, if that is not `default`."""
    credential_ref: Text | None = None
    """A note of where its secret is kept. Never write the secret itself."""
    upstream: UpstreamRef | None = None
    """Where the gateway sends its calls. Only a platform-wide owner sets it."""
    trust: Annotated[
        Degree | None,
        Meta(description="The operator's rating. Unrated is below LOW, and its dependencies count too."),
    ] = None


class Pool(Entity, frozen=True, kw_only=True):
    """Resources that can stand in for one another."""

    resources: Annotated[tuple[Id, ...], Meta(min_length=1, max_length=MAX_POOL_MEMBERS)]
    """Its members: shared resources, and at most one tenant's."""
    strategy: Literal[
        "PRIMARY_FIRST", "ROUND_ROBIN", "LEAST_LOADED", "LOWEST_LATENCY", "WEIGHTED", "LOWEST_COST"
    ] = "PRIMARY_FIRST"
    """Which member is tried first. `PRIMARY_FIRST` goes by the list, `ROUND_ROBIN` in turn, and `WEIGHTED` by
    `weights`. `LEAST_LOADED` goes by the share of slots in use, `LOWEST_LATENCY` by each one's last use, and
    `LOWEST_COST` by the price of this request."""
    weights: dict[Text, Annotated[int, Meta(ge=0, le=1_000_000)]] = {}
    """By member, for `WEIGHTED` only. An unnamed member weighs 1, and they may not all be 0."""
    avoid_above_percent: Percent | None = None
    """A member whose fullest limit is above this is tried after the others."""
    health_policy: Annotated[
        Literal["PREFER_HEALTHY", "HEALTHY_ONLY", "IGNORE_DEGRADED"],
        Meta(description="A degraded member is tried last, is unused while another is well, or stays put."),
    ] = "PREFER_HEALTHY"
    owner: OwnerId = None
    classification: ClassificationId = None
    tenant_editable: TenantEditable = False


class RetryBudget(Shape, frozen=True, kw_only=True):
    """Over the first attempt and all its retries."""

    max_attempts: Annotated[int, Meta(ge=1, le=1_000_000)] | None = None
    """The most attempts."""
    max_duration_ms: PositiveMs | None = None
    """The most time."""
    max_cost: Money | None = None
    """The most money."""


class WorstCase(Shape, frozen=True, kw_only=True):
    """The most that a model's call can use. Money is held for it; token limits count only the estimate."""

    input_tokens: Count = 0
    """The most input."""
    output_tokens: Count = 0
    """The most output."""
    cache_write_tokens: Count = 0
    """The most input written to a cache."""
    long_cache_write_tokens: Count = 0
    """The most input written to a cache for its long lifetime."""
    searches: Count = 0
    """The most web searches."""
    amounts: StatedAmounts | None = None
    """The most of any other unit."""


class Requirement(Shape, frozen=True, kw_only=True):
    """What work needs of one resource. A resource that is reached twice, by name or as a dependency, is
    charged the sum."""

    resource_id: Id | None = None
    """The resource."""
    pool_id: Id | None = None
    """In place of a resource, a pool, of which one member serves it."""
    resource_type: ResourceType | None = None
    """Alone, it asks for the least loaded of up to 200 resources of that type. Beside an id, it must
    agree."""
    quantity: PositiveCount = 1
    """The requests that it counts as, against rates, quotas and prices."""
    concurrency: PositiveCount = 1
    """The slots that it holds."""
    input_tokens: Count = 0
    """An estimate of its input."""
    output_tokens: Count = 0
    """An estimate of its output."""
    cached_tokens: Count = 0
    """An estimate of the part of its input that is read from a cache."""
    amounts: StatedAmounts | None = None
    """Estimates of any unit: `{pages: 40}`."""
    compute_units: Count = 0
    """The compute units that it holds."""
    memory_mb: Count = 0
    """The memory that it holds."""
    cost: Money | None = None
    """The money reserved is the greater of this and the resource's price."""
    worst_case: WorstCase | None = None
    """The most that it could use. Money is reserved for this, while token limits hold the estimate."""
    estimated_duration_ms: DurationMs | None = None
    """How long it will hold its slots. By default that is learned from similar work."""
    required: bool = True
    """If false, it is left out when it does not fit. A `HUMAN` resource never is."""


Requirements = Annotated[tuple[Requirement, ...], Meta(min_length=1, max_length=MAX_REQUIREMENTS)]


BatchSize = Annotated[int, Meta(ge=1, le=1000)]


class ReducedMode(Shape, frozen=True, kw_only=True):
    """A cheaper way to do a capability's work under overload."""

    id: Id
    """Its name in grants and reports."""
    resources: Requirements
    """What the work needs in this mode."""
    minimum: Text
    """What the work must still deliver in this mode. The grant repeats it."""


class Capability(Entity, frozen=True, kw_only=True):
    """A named kind of work and what it needs, so that callers need not know."""

    resources: Requirements
    """What it needs."""
    owner: OwnerId = None
    classification: ClassificationId = None
    tenant_editable: TenantEditable = False
    priority: Priority = "NORMAL"
    """For requests that name none."""
    max_priority: Priority = "CRITICAL"
    """The highest priority that a request may name."""
    idempotent: bool = False
    """It is safe to retry after an unknown outcome."""
    protected: bool = False
    """It is never shed. Only a platform-wide owner sets this, and then its resources and stand-ins."""
    retry_budget: RetryBudget | None = None
    """What its first attempt and all its retries may use together."""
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
    """The tenant that asks."""
    capability: IdOrEach | None = None
    """The capability asked for."""
    user: Text | None = None
    """The request's `userId`."""
    agent: Text | None = None
    """The request's `agentId`."""
    workflow: Text | None = None
    """The request's `workflowId`."""
    labels: Labels = {}
    """Labels that the request has."""


class WorkClass(Entity, frozen=True, kw_only=True):
    """Terms for the requests that match one of its `rules`. No request can name its own class."""

    rules: Annotated[tuple[ClassRule, ...], Meta(min_length=1, max_length=100)]
    """Work is in the class if it matches any of these."""
    priority: Annotated[
        Priority | None, Meta(description="What its work runs at, unless the request or its key says less.")
    ] = None
    protected: bool = False
    """Its work is never shed."""
    risk: Annotated[
        Degree | None, Meta(description="Of delay. Where deadlines do not decide, riskier work goes first.")
    ] = None
    default_deadline_ms: Annotated[
        PositiveMs | None, Meta(description="From its arrival, for a request that has no deadline.")
    ] = None
    requires_deadline: bool = False
    """A request or a plan with no deadline gets a 400."""
    min_trust: LeastTrust = None
    min_reliability_percent: LeastReliability = None
    precedence: Annotated[
        int, Meta(ge=0, le=1_000_000, description="Of the classes that a request matches, the lowest wins.")
    ] = 100
    classification: ClassificationId = None


class Allowance(Entity, frozen=True, kw_only=True):
    """What quotas and budgets share. An omitted selector pools everything; "*" counts each value apart."""

    owner: OwnerId = None
    classification: ClassificationId = None
    tenant_editable: TenantEditable = False
    tenant: IdOrEach | None = None
    """A selector. Omit it for one counter that all share, give `"*"` for a counter each, or name the one to
    count."""
    user: Text | None = None
    """Selects by `userId`, in the same way."""
    agent: Text | None = None
    """Selects by `agentId`, in the same way."""
    capability: IdOrEach | None = None
    """Selects by capability, in the same way."""
    resource: IdOrEach | None = None
    """Selects by resource. Without it, an admission counts once against a quota: its largest `quantity`, or
    one slot."""
    workflow: Text | None = None
    """Selects by `workflowId`."""
    execution: Text | None = None
    """Selects by `executionId`. `"*"` counts only work that names one or is a plan's, unless the budget is
    prepaid."""
    labels: Labels = {}
    """A selector for each label: `{project: apollo}` or `{project: "*"}`."""
    enforcement: Enforced = "ENFORCE"
    time_zone: OwnZone = None
    starts_on_day: DayOfMonth | None = None
    """The day on which a month starts, or the first month of a quarter or a year: by default the 1st. A month
    that has no such day starts on its last."""
    warn_at_percent: Annotated[tuple[Percent, ...], Meta(max_length=10)] = (80,)
    """The levels of use that raise a warning."""


class Quota(Allowance, frozen=True, kw_only=True):
    """A limit on requests, tokens, any other unit, or work at once."""

    unit: UnitId = "REQUESTS"
    """A unit, `REQUESTS`, `TOKENS` or `CONCURRENCY`."""
    limit: Count
    """The most that each counter may use."""
    period: Period | None = None
    """A calendar period. Every quota needs one, except that a `CONCURRENCY` quota has none."""
    overrides: dict[Text, Count] = {}
    """Other limits for single counters, by name: `{acme: 500, acme/ana: 80}`."""


class Budget(Allowance, frozen=True, kw_only=True):
    """A limit on money."""

    currency: Currency = "USD"
    """The currency of all that it counts. Nothing is converted."""
    limit: Money | None = None
    """The most that each counter may spend. It is required, except that a `PREPAID` budget has top-ups
    instead."""
    period: BudgetPeriod = "MONTH"
    """A calendar period. Quarters start in January, April, July and October. `TOTAL` never starts again."""
    overrides: dict[Text, Money] = {}
    """Other limits for single counters, by name: `{acme: 500.00, acme/ana: 80.00}`."""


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
    """The keys at the top of the file."""

    time_zone: Zone = "UTC"
    """Where days, weeks and months begin."""
    alerts: Alerts = Alerts()
    """The thresholds at which attention items open."""
    windows: Windows | None = None
    """When work of a priority or a class may start, on every resource."""
    owners: tuple[Owner, ...] = ()
    """Teams."""
    classifications: tuple[Classification, ...] = ()
    """Labels for objects that need approval or more care."""
    tenants: tuple[Tenant, ...] = ()
    """Customers or teams whose use is counted apart."""
    units: tuple[Unit, ...] = ()
    """Your own things to count."""
    shedding_policies: tuple[SheddingPolicy, ...] = ()
    """When overloaded resources turn work away."""
    resources: tuple[Resource, ...] = ()
    """What work uses."""
    pools: tuple[Pool, ...] = ()
    """Resources that can stand in for one another."""
    capabilities: tuple[Capability, ...] = ()
    """Named kinds of work."""
    work_classes: tuple[WorkClass, ...] = ()
    """Rules that give work its priority and other terms."""
    quotas: tuple[Quota, ...] = ()
    """Limits on counts."""
    budgets: tuple[Budget, ...] = ()
    """Limits on money."""


class Published(Struct, frozen=True):
    """The configuration that serves at one revision: what the write path hands to the kernel."""

    revision: int
    configuration: Configuration
    raises: tuple[TemporaryRaise, ...] = ()
    unreadable: tuple[str, ...] = ()
    """Objects that were left out since the revision before, each as its kind and id."""
    versions: dict[str, int] = {}
    """Of each object, by its kind and id: `resource/crm`."""
