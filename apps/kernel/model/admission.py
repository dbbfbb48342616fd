"""The admission as it is stored.

These Structs are stored as JSON arrays: a new field goes at the end, with a default. Defaults at the end
are not stored, so a default never changes.
"""

from typing import Literal, TypeAlias

from msgspec import Struct

from apps.kernel.model.prices import Price
from apps.kernel.model.requests import AdmissionRequest, Caller, Report
from apps.kernel.model.schema import Requirement
from apps.kernel.model.units import Amounts
from apps.kernel.model.values import Priority

AdmissionState: TypeAlias = Literal[
    "QUEUED",
    "OFFERED",
    "ADMITTED",
    "DEFERRED",
    "SHED",
    "REJECTED",
    "COMPLETED",
    "FAILED",
    "UNKNOWN",
    "CANCELLED",
    "EXPIRED",
    "LEASE_EXPIRED",
]
Stoppage: TypeAlias = Literal[
    "CLOSED", "PAUSED", "DRAINING", "HELD_OPEN", "SILENT", "FAILING", "CALLER_FAILING", "RESTING", "OFF_DUTY"
]
OPEN: frozenset[AdmissionState] = frozenset({"QUEUED", "OFFERED", "ADMITTED"})
NEVER_RAN: frozenset[AdmissionState] = frozenset({"DEFERRED", "SHED", "EXPIRED"})
"""Asked again with the same idempotency key, these are decided afresh."""
GATEWAY = "gateway"
"""The holder of the calls that the gateway makes."""
SCHEDULED, OUTSIDE_WINDOW = "SCHEDULED", "OUTSIDE_WINDOW"
"""Why work waits for its time: its own `notBefore`, or the window of its class."""


class Line(Struct, frozen=True, array_like=True, gc=False):
    """What an admission takes, or in the end took, of one resource."""

    resource: str
    quantity: int
    asked: int
    """The largest quantity that one requirement asked of it; 0 if it is only depended on."""
    slots: int
    money: int = 0
    currency: str = ""
    price: Price | None = None
    """As it stood at the grant."""
    amounts: Amounts = {}
    compute_units: int = 0
    memory_mb: int = 0
    most_output: int = 0
    """The output that stays counted against its rates, if it is a resource that counts the maximum."""
    fed_by: dict[str, int] | None = None
    """The resources whose amounts pass to this one, and by how many paths."""
    presumed: Amounts | None = None
    """What is held in place of its estimate, and never charged. Money is added: see `limits.recent_use`."""


Lines: TypeAlias = tuple[Line, ...]


class Verdict(Struct, frozen=True, array_like=True, gc=False):
    """Why work does not start now."""

    state: AdmissionState
    reason: str
    limit: str | None = None
    """The name of the limit that binds, such as `RESOURCE/llm/tokensPerMinute` or `BUDGET/ai-cap`."""
    retry_at: int | None = None
    """With QUEUED: the time until which the work is kept outside the queue."""
    stoppage: Stoppage | None = None
    """With RESOURCE_UNAVAILABLE: why the resource takes no work."""


class Mode(Struct, frozen=True, array_like=True, gc=False):
    """A reduced mode of a capability, as it stood when it was chosen."""

    id: str
    minimum: str


class StepRef(Struct, frozen=True, array_like=True, omit_defaults=True, gc=False):
    """Which step of which item of a plan an admission is."""

    plan_id: str
    step_id: str
    item: int
    item_id: str
    submitter: str
    attempt: int
    is_review: bool
    others: tuple[tuple[int, str], ...] = ()
    """The numbers and ids of the further items of its batch."""

    @property
    def items(self) -> tuple[tuple[int, str], ...]:
        return ((self.item, self.item_id), *self.others)


class Admission(Struct, array_like=True, gc=False):
    """Times are milliseconds since 1970; 0 means "not yet"."""

    id: str
    tenant: str
    request: AdmissionRequest
    priority: Priority
    created_at: int
    decided_at: int
    """When it was last asked for afresh."""
    since: int
    """Where its age counts from."""
    arrival: int
    """The number of the record that received it: the last word on order."""
    revision: int
    user: str | None = None
    deadline: int | None = None
    state: AdmissionState = "QUEUED"
    verdict: Verdict | None = None
    expires_at: int = 0
    """When it leaves the queue, or its offer or lease ends."""
    lease_ms: int = 0
    lines: Lines = ()
    granted_at: int = 0
    grant_number: int = 0
    expected_ms: int = 0
    """The duration for which its tenant's fair share was charged at the grant."""
    started_at: int = 0
    ended_at: int = 0
    report: Report | None = None
    charged: Lines | None = None
    """None while nothing is settled, and when the estimate in `lines` was charged as it stood."""
    is_measured: bool = False
    """Whether its charge comes from reported usage."""
    reconciliation: Report | None = None
    omitted: tuple[str, ...] = ()
    observed: Verdict | None = None
    """What limits in OBSERVE would have said."""
    ancestors: tuple[str, ...] = ()
    children: int = 0
    descendants: int = 0
    family_money: int = 0
    """What its descendants have spent, or may yet."""
    pledged: int = 0
    """Its own part of its ancestors' `family_money`, and of its first attempt's `retry_money`."""
    picks: tuple[str, ...] = ()
    """The resource chosen for each requirement that has a pool or a fallback."""
    batch_sizes: dict[str, int] = {}
    is_protected: bool = False
    is_overdue: bool = False
    first_attempt: str | None = None
    retries: int = 0
    retry_money: int = 0
    is_nearly_finished: bool = False
    is_booking: bool = False
    is_counted: bool = False
    """Among its relatives' children, descendants or retries."""
    step: StepRef | None = None
    holder: str | None = None
    """Who claimed the step; or GATEWAY."""
    claim_key: str | None = None
    """Set on the first that a claim with an idempotency key took; `claimed_with` are the others."""
    claimed_with: tuple[str, ...] = ()
    fitted: Requirement | None = None
    """What it waits for in place of its one requirement, whose worst case could not be paid for."""
    most_output: int | None = None
    job: str | None = None
    """The provider's id for it, once it goes on there with no caller."""
    inherited: tuple[str, ...] = ()
    """The fields and labels of `request` that its parent gave it."""
    absent_since: int = 0
    """When its caller was found to be away, until it calls again."""
    queued_until: int = 0
    """While it is offered: when it would have left the queue."""
    patience_ms: int = 0
    """How long an offer is safe from callers who are present, once this one has been away and come back."""
    outlasts_ms: int = 0
    """The longest of the terms in `long_leases` that its lease passes."""
    lease_limit: str | None = None
    """The name of the limit that made its lease shorter than was last asked."""
    awaits_reviewer: bool = False
    """A review that nobody has come for."""

    def is_within(self, caller: Caller) -> bool:
        """Whether it is in the caller's tenants, and within its binding."""
        return caller.spans(self.tenant) and (
            caller.binding is None
            or caller.binding.covers(self.user, self.request.agent_id, self.request.labels)
        )

    @property
    def who(self) -> tuple[str, str]:
        """Its tenant and its user. Callers who name no user count as one."""
        return self.tenant, self.user or ""

    is_unconfirmed: bool = False
    """Whether shared limits count only its grant: see `charging.excess`."""

    work_class: str | None = None
    risk: int = 0
    """Its class's, as a `DEGREE`."""
    stands_in_for: str | None = None
    """The capability of its step, if this is another route. What that demands of resources holds here too."""
    start_by: int = 0
    """When an approval that its step waited for lapses."""

    @property
    def scheduled_for(self) -> int:
        """0 unless it waits for its time."""
        return (self.verdict.retry_at or 0) if self.verdict and self.state == "QUEUED" else 0

    mode: Mode | None = None

    @property
    def relatives(self) -> tuple[str, ...]:
        """The admissions whose limits it counts against."""
        return (*self.ancestors, self.first_attempt) if self.first_attempt else self.ancestors

    @property
    def used(self) -> Lines:
        """The estimate while it runs, and the charge once it has ended."""
        return self.lines if self.charged is None else self.charged

    @property
    def money(self) -> int:
        return sum(line.money for line in self.used)
