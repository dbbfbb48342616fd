"""Resources that are down, failing, or holding work up for too long.

Trouble is reported where it starts, not on everything that depends on it. A resource that is merely full,
off duty or paused raises nothing until work has waited too long for it.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec
from django.utils.translation import gettext_noop

from apps.admission import live
from apps.attention.cause import Cause, News
from apps.attention.evidence import Evidence, FullLimit, Remedy
from apps.attention.findings import Finding, SeverityName
from apps.attention.models import Item
from apps.configuration import limits
from apps.kernel.model.alerts import Alerts
from apps.kernel.model.catalog import Catalog
from apps.kernel.model.configured_limits import RATE_NAME
from apps.kernel.model.periods import to_datetime, to_ms
from apps.kernel.model.schema import Resource
from apps.kernel.model.values import LAST_TIME, MINUTE_MS, RANK
from apps.kernel.queries.overview import moment
from apps.kernel.queries.trouble import CONDITION_KEYS, Signs, signs

_HEALTH = "resource/health/"
_FEWEST_BAD_OUTCOMES = 4.5
_MOST_DEPENDANTS_NAMED = 10
_RECOVERY_TO_MS = 10_000

_CIRCUIT = gettext_noop("Its circuit opens after %(failureThreshold)s failures in a row, for %(openMs)s")
_WORDS = {
    "circuit": (
        gettext_noop("%(id)s is unavailable"),
        gettext_noop(
            "Calls to it kept failing. Work waits or goes to a stand-in until a trial call succeeds."
        ),
        _CIRCUIT,
    ),
    "tenant": (
        gettext_noop("%(id)s is unavailable to %(tenant)s"),
        gettext_noop("This tenant's calls kept failing while others' succeed. Check its credentials."),
        _CIRCUIT,
    ),
    "heartbeat": (
        gettext_noop("%(id)s is unavailable"),
        gettext_noop("It has reported itself down, or its heartbeats have stopped."),
        gettext_noop("A resource that sends heartbeats is taken at its word"),
    ),
    "order": (
        gettext_noop("%(id)s is still out of service"),
        gettext_noop("Someone stopped it while it was failing. It takes no new work until that is undone."),
        gettext_noop("A failing resource's item stays open while an order stops it"),
    ),
    "pulse": (
        gettext_noop("%(id)s is degraded"),
        gettext_noop("It has reported itself degraded."),
        gettext_noop("A resource that sends heartbeats is taken at its word"),
    ),
    "errors": (
        gettext_noop("Calls to %(id)s are failing"),
        gettext_noop("%(errorPercent)s%% of recent calls failed, timed out or were rate limited."),
        gettext_noop("Alert at an error rate of %(threshold)s%%"),
    ),
    "band": (
        gettext_noop("%(id)s is overloaded"),
        gettext_noop("Its queue is too long or too slow, so less urgent work is being put off."),
        gettext_noop("Shedding policy %(sheddingPolicy)s"),
    ),
    "overflow": (
        gettext_noop("The queue of %(id)s is full"),
        gettext_noop("New work is being turned away."),
        gettext_noop("Its queue holds %(maxDepth)s, and escalates when it is full"),
    ),
    "length": (
        gettext_noop("The queue of %(id)s is long"),
        gettext_noop("More work is waiting than the alert allows."),
        gettext_noop("Alert at %(threshold)s waiting"),
    ),
    "wait": (
        gettext_noop("Work has waited too long for %(id)s"),
        gettext_noop("It is full or paused, and waiting work will soon be turned away."),
        gettext_noop("Alert when work has waited %(threshold)s%% of the longest that it may"),
    ),
}


class ResourceTrouble(Evidence, frozen=True, kw_only=True):
    """`why` is a key of `_WORDS`. `field` and `limit` are of the limit at which work waits."""

    id: str
    why: str
    tenant: str | None = None
    waiting: int | None = None
    is_paused: bool | None = None
    is_held_open: bool = False
    dependants: list[str] | None = None
    failure_threshold: int | None = None
    open_ms: int | None = None
    error_percent: int | None = None
    threshold: int | float | None = None
    field: str | None = None
    limit: int | None = None
    drain_ms: int | float | None = None
    max_depth: int | None = None
    band: str | None = None
    shedding_policy: str | None = None
    deferred_priorities: list[str] | None = None

    @property
    def has_open_circuit(self) -> bool:
        return self.why in ("circuit", "tenant")

    def remedies(self, item: Item) -> list[Remedy]:
        fits: dict[Remedy, object] = {
            "raise": self.full_limit(),
            "failOver": self.why != "tenant",
            "pause": self.why in ("circuit", "errors", "pulse") and not self.is_paused,
            "closeCircuit": self.has_open_circuit or self.is_held_open,
            "resume": self.why == "heartbeat" or self.is_paused,
        }
        return [remedy for remedy in fits if fits[remedy]]

    def full_limit(self) -> FullLimit | None:
        is_raisable = self.field and (self.field in limits.CAPACITY_LIMITS or RATE_NAME.fullmatch(self.field))
        return FullLimit(self.field or "", limit=self.limit or 0) if is_raisable else None


class _Suspect(NamedTuple):
    catalog: Catalog
    signs: Signs
    now: int

    @property
    def spec(self) -> Resource:
        return self.catalog.resources[self.signs.resource_id].spec


class Resources(Cause):
    """Remembers which are uneasy, and since when, so that a look passes over all the calm ones."""

    prefix = "resource/"
    evidence = ResourceTrouble

    def __init__(self) -> None:
        self._uneasy: set[str] = set()
        self._first_seen: dict[str, int] = {}

    def findings(self, news: News) -> list[Finding] | None:
        if not (news.may_have_moved or self._uneasy):
            return None
        if news.last_turn is None:
            failing = Item.objects.filter(is_live=True, cause__startswith=_HEALTH, closes_at=None)
            self._first_seen = {each.cause: to_ms(each.since) for each in failing}
            self._uneasy = {each.resource_id for each in failing}
        changed = news.changed_cells.filter(key__startswith=CONDITION_KEYS).values_list("key", flat=True)
        suspects = live.look(signs(self._uneasy | {key.removeprefix(CONDITION_KEYS) for key in changed}))
        catalog, now = live.look(moment())
        alerts = catalog.published.configuration.alerts
        serving = [_Suspect(catalog, each, now) for each in suspects if each.resource_id in catalog.resources]
        found = [each for suspect in serving for each in self._about(suspect, alerts)]
        self._uneasy = {each.resource_id for each in found}
        self._uneasy |= {each.resource_id for each in suspects if each.waiting or each.sends_heartbeats}
        self._first_seen = {each.cause: self._first_seen.get(each.cause, now) for each in found}
        return [
            msgspec.structs.replace(
                each,
                since=to_datetime(self._first_seen[each.cause]),
                is_confirmed=each.is_confirmed
                or now >= self._first_seen[each.cause] + alerts.sustained_for_ms,
                linger_ms=alerts.calm_for_ms,
            )
            for each in found
        ]

    def _about(self, suspect: _Suspect, alerts: Alerts) -> Iterator[Finding]:
        seen = suspect.signs
        if seen.is_silent:
            yield _finding(suspect, "health", "RESOURCE_UNAVAILABLE", "CRITICAL", "heartbeat")
        elif seen.shut_until:
            yield _broken(suspect, seen.shut_until, None)
        else:
            yield from (_broken(suspect, until, tenant) for tenant, until in seen.tenants_shut_until.items())
            was_failing = f"{_HEALTH}{seen.resource_id}" in self._first_seen
            health = _errors(suspect, alerts, was_failing) or (_stopped(suspect) if was_failing else None)
            yield from filter(None, (health, _with_recovery(suspect, _load(suspect, alerts))))


def _stopped(suspect: _Suspect) -> Finding | None:
    """A resource that gets no calls has no failures, which does not show that it has recovered."""
    if suspect.signs.is_paused or suspect.signs.is_held_open:
        return _finding(suspect, "health", "RESOURCE_UNAVAILABLE", "WARNING", "order")
    return None


def _broken(suspect: _Suspect, shut_until: int, tenant: str | None) -> Finding:
    policy = suspect.spec.health
    figures: dict[str, Any] = {"failure_threshold": policy.failure_threshold, "open_ms": policy.open_ms}
    finding = _finding(suspect, "health", "RESOURCE_UNAVAILABLE", "CRITICAL", "circuit", **figures)
    finding = msgspec.structs.replace(finding, recovers_at=to_datetime(shut_until))
    if tenant is None:
        return finding
    title, summary, _policy = _WORDS["tenant"]
    # The tenant reads this one, so it holds nothing of others' use.
    evidence = ResourceTrouble(id=suspect.spec.id, why="tenant", tenant=tenant, is_shared=True, **figures)
    cause = f"{finding.cause}/{tenant}"
    return msgspec.structs.replace(
        finding, cause=cause, title=title, summary=summary, tenant=tenant, evidence=evidence
    )


def _errors(suspect: _Suspect, alerts: Alerts, was_failing: bool) -> Finding | None:
    percent, threshold = suspect.signs.error_percent, alerts.error_rate_percent
    if suspect.signs.bad_outcomes >= _FEWEST_BAD_OUTCOMES and percent >= (
        threshold / 2 if was_failing else threshold
    ):
        figures = {"error_percent": round(percent), "threshold": threshold}
        return _finding(suspect, "health", "RESOURCE_DEGRADED", "WARNING", "errors", **figures)
    if suspect.signs.pulse == "DEGRADED":
        return _finding(suspect, "health", "RESOURCE_DEGRADED", "WARNING", "pulse")
    return None


def _load(suspect: _Suspect, alerts: Alerts) -> Finding | None:
    seen, spec, blocker = suspect.signs, suspect.spec, suspect.signs.blocker
    is_overflowing = suspect.now < seen.escalated_at + 2 * MINUTE_MS
    if not (seen.waiting or is_overflowing or seen.band != "NORMAL"):
        return None
    if blocker is None and seen.is_held_upstream:
        return None
    if blocker and blocker.has_period and not is_overflowing:
        return None  # The used-up limit has an item of its own.
    figures: dict[str, Any] = (
        {"field": blocker.field, "limit": blocker.limit} if blocker and blocker.field else {}
    )
    if drain_ms := seen.drain_ms:
        figures["drain_ms"] = min(round(drain_ms, -3), 10**12)
    alert = "QUEUE_THRESHOLD_EXCEEDED"
    if is_overflowing:
        return _finding(
            suspect, "load", alert, "CRITICAL", "overflow", max_depth=spec.queue.max_depth, **figures
        )
    if seen.band != "NORMAL":
        severity: SeverityName = "CRITICAL" if seen.band == "PROTECTION" else "WARNING"
        policy = suspect.catalog.shedding_policy(spec).id
        figures["band"] = seen.band
        figures["deferred_priorities"] = [name for name in RANK if RANK[name] > seen.lowest_rank]
        return _finding(suspect, "load", alert, severity, "band", shedding_policy=policy, **figures)
    if blocker is None or seen.is_off_duty:
        return None
    if seen.waiting >= alerts.queue_length:
        return _finding(suspect, "load", alert, "WARNING", "length", threshold=alerts.queue_length, **figures)
    is_full = not blocker.field or 100 * seen.pressure >= alerts.capacity_used_percent
    if is_full and seen.wait_used_percent >= alerts.wait_used_percent:
        threshold = alerts.wait_used_percent
        return _finding(
            suspect, "load", "RESOURCE_SATURATED", "WARNING", "wait", threshold=threshold, **figures
        )
    return None


def _with_recovery(suspect: _Suspect, finding: Finding | None) -> Finding | None:
    """When the present queue will have drained and the classes have reopened, unless more work comes."""
    seen = suspect.signs
    if finding is None or (seen.waiting and not (seen.blocker and seen.blocker.field and seen.drain_ms)):
        return finding
    stages = max(1, RANK["BACKGROUND"] - seen.lowest_rank) * (seen.band != "NORMAL")
    at = suspect.now + seen.drain_ms + stages * suspect.catalog.shedding_policy(suspect.spec).dwell_ms
    return msgspec.structs.replace(
        finding, recovers_at=to_datetime(min(at - at % -_RECOVERY_TO_MS, LAST_TIME))
    )


def _finding(
    suspect: _Suspect, aspect: str, alert: str, severity: SeverityName, why: str, **figures: Any
) -> Finding:
    spec = suspect.spec
    title, summary, policy = _WORDS[why]
    dependants = suspect.catalog.dependants(spec.id)
    if spec.tenant:
        dependants = [
            each for each in dependants if suspect.catalog.resources[each].spec.tenant in (None, spec.tenant)
        ]
    return Finding(
        cause=f"{Resources.prefix}{aspect}/{spec.id}",
        alert=alert,
        severity=severity,
        title=title,
        summary=summary,
        policy=policy,
        evidence=ResourceTrouble(
            id=spec.id,
            why=why,
            waiting=suspect.signs.waiting,
            is_paused=suspect.signs.is_paused,
            is_shared=bool(spec.tenant) and not spec.tenant_editable,
            is_held_open=suspect.signs.is_held_open,
            dependants=dependants[:_MOST_DEPENDANTS_NAMED],
            **figures,
        ),
        kind="resource",
        object_id=spec.id,
        tenant=spec.tenant or "",
        owner=spec.owner or "",
        resource_id=spec.id,
        is_confirmed=severity == "CRITICAL",
    )
