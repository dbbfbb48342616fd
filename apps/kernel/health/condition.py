"""All that is stored of one resource's condition, and whose word counts.

What a user reports binds that user at once. It binds the user's tenant only once that tenant's users agree,
and everyone only once tenants do: see `agreement`. Callers who name no user count as one user.
"""

from collections.abc import Iterator
from typing import Literal, NamedTuple, TypeAlias

from msgspec import Struct, field

from apps.kernel.health import witnesses
from apps.kernel.health.agreement import Who, is_within
from apps.kernel.health.aimd import Aimd
from apps.kernel.health.bands import Band, BandName
from apps.kernel.health.batch_size import BatchSize
from apps.kernel.health.knee import Knee
from apps.kernel.health.measures import Measures
from apps.kernel.health.parties import Party
from apps.kernel.model.values import HOUR_MS, MINUTE_MS, NEVER

Status: TypeAlias = Literal["AVAILABLE", "DEGRADED", "SATURATED", "UNAVAILABLE", "RECOVERING"]
Pulse: TypeAlias = Literal["HEALTHY", "DEGRADED", "UNAVAILABLE"]

_LONGEST_REST_MS = HOUR_MS
_WITNESS_FOR_MS = MINUTE_MS
_TENANT_IS_PRESENT_FOR_MS = 10 * MINUTE_MS


class Control(Struct, frozen=True, omit_defaults=True):
    """An operator's order."""

    action: Literal["PAUSE", "DRAIN", "OPEN", "BAND"]
    actor: str
    reason: str
    since: int
    until: int = NEVER
    band: BandName | None = None
    is_imposed: bool = False
    """On a tenant by the platform, so not the tenant's to lift."""


class Spread(NamedTuple):
    """How far one bad outcome reaches."""

    reaches: Who
    """Whose adaptive limit it counts against: its user's, its tenant's or everyone's."""
    has_company: bool
    """Whether others are present."""

    @property
    def is_heard(self) -> bool:
        """Whether it counts against the resource itself."""
        return not self.reaches


class Condition(Struct, omit_defaults=True):
    measures: Measures = field(default_factory=Measures)
    circuit: Party = field(default_factory=Party)
    """Everyone's."""
    tenants: dict[str, Party] = {}
    """Only of those with recent trouble."""
    succeeded: witnesses.Witnesses = {}
    unanswered: Who = ()
    """Who gave the last bad news, until someone else succeeds."""
    aimd: Aimd = field(default_factory=Aimd)
    knee: Knee | None = None
    agreed_limit: int = 0
    agreed_until: int = 0
    """Several callers have found it overloaded above that limit, so until then one's word is enough."""
    batch: BatchSize = field(default_factory=BatchSize)
    band: Band = field(default_factory=Band)
    pulse: Pulse = "HEALTHY"
    silent_at: int = NEVER
    """When its last heartbeat runs out."""
    controls: dict[str, Control] = {}
    """By what they govern: "flow", "circuit" or "band"."""
    is_degraded: bool = False
    is_saturated: bool = False
    busy_at: int = 0
    """When waiters were last seen blocked by its own limits."""
    announced: Status = "AVAILABLE"
    announced_at: int = 0
    announced_band: BandName = "NORMAL"
    escalated_at: int = 0
    review_at: int = NEVER

    def control(self, governs: str, now: int) -> Control | None:
        control = self.controls.get(governs)
        return control if control and now < control.until else None

    def adapted_slots(self, maximum: int, now: int) -> int:
        """Of an adaptive resource: by its outcomes or by its latency, whichever allows fewer."""
        return self.aimd.value(self.knee.value(maximum, now) if self.knee else maximum)

    def party(self, who: Who) -> Party | None:
        if not who:
            return self.circuit
        tenant = self.tenants.get(who[0])
        return tenant.users.get(who[1]) if tenant and len(who) > 1 else tenant

    def parties_of(self, who: Who) -> Iterator[tuple[Who, Party]]:
        """Those that stand before a caller, from everyone inwards."""
        for group in ((), who[:1], who):
            if party := self.party(group):
                yield group, party

    def troubled(self) -> Iterator[tuple[Who, Party]]:
        """The tenants and the users."""
        for tenant, party in self.tenants.items():
            yield (tenant,), party
            yield from (((tenant, user), each) for user, each in party.users.items())

    def circuits(self, tenant: str | None, now: int, user: str | None = None) -> list[Party]:
        """Those that stand before a caller; with no tenant, those that speak of the resource itself."""
        if tenant is not None:
            return [party for _, party in self.parties_of((tenant, user or ""))]
        shut = ((who, each) for who, each in self.troubled() if not each.is_calm(now))
        return [self.circuit, *(each for who, each in shut if not self._is_refuted(who, each, now))]

    def note_trouble(self, who: Who, now: int) -> Party:
        """Call first, for any bad news. Gives the user's own record."""
        own = self.tenants.setdefault(who[0], Party()).troubled_user(who[1], now)
        for _, party in self.parties_of(who):
            if now > party.last_bad_at + _TENANT_IS_PRESENT_FOR_MS:
                party.agreement.failures = {}
            party.last_bad_at = now
        self.unanswered = who
        return own

    def spread(self, who: Who, now: int) -> Spread:
        """Where others are present, a bad outcome goes beyond its sender only if the last one came from
        someone else. So nobody weighs more than all the others together."""
        has_company = False
        for group, member in ((who[:1], who), ((), who[:1])):
            party = self.party(group)
            assert party
            is_repeat, party.agreement.last_bad_by = party.agreement.last_bad_by == member[-1], member[-1]
            if any(is_within(each, group) for each, _ in self._present_beside(member, now)):
                has_company = True
                if is_repeat:
                    return Spread(member, has_company)
        return Spread((), has_company)

    def rest(self, who: Who, rest_ms: int, number: int, now: int) -> None:
        """`number` is that of the record which tells of it."""
        until = now + min(rest_ms, _LONGEST_REST_MS)
        self.note_trouble(who, now)
        for group, party in self.parties_of(who):
            agreed = until
            if group != who:
                party.agreement.note_rest(who[len(group)], until, number, now)
                agreed = party.agreement.rest_until(self.witnesses_in(group, now))
            party.rest_until = max(party.rest_until, agreed)

    def witnesses_in(self, group: Who, now: int) -> int:
        """How many of its callers have lately succeeded, and had no trouble since."""
        lately = witnesses.since(self.succeeded, now - _WITNESS_FOR_MS)
        return sum(is_within(who, group) and self._is_well(who, at) for who, at in lately)

    def _is_well(self, who: Who, succeeded_at: int) -> bool:
        own = self.party(who)
        return own is None or own.last_bad_at < succeeded_at

    def _present_beside(self, group: Who, now: int) -> Iterator[tuple[Who, int]]:
        for who, at in witnesses.since(self.succeeded, now - _TENANT_IS_PRESENT_FOR_MS):
            if not is_within(who, group) and (who[0] != group[0] or at >= now - _WITNESS_FOR_MS):
                yield who, at

    def _is_refuted(self, group: Who, party: Party, now: int) -> bool:
        """Whether others' outcomes say that its trouble is its own."""
        others = witnesses.since(self.succeeded, party.last_bad_at)
        return any(not is_within(who, group) for who, _ in others) or any(
            self._is_well(who, at) for who, at in self._present_beside(group, now)
        )
