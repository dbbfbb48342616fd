"""Whether a resource is fit for work that has a `Standard`. Trust is the operator's word, and no outcome
changes it. Reliability is measured: the share of recent outcomes that neither failed nor timed out.

As with a circuit, one caller's word does not shut others out. Bad outcomes count for a caller only while it
has had one in the last minute, or two users of its tenant have, or two tenants. After that it tries again.
"""

from math import ceil, log2

from apps.kernel.health.agreement import Who
from apps.kernel.health.condition import Condition
from apps.kernel.health.measures import HALF_LIFE_MS
from apps.kernel.limits.gates import Gate
from apps.kernel.limits.holds import Hold
from apps.kernel.limits.requirements import Choice
from apps.kernel.model.admission import Verdict
from apps.kernel.model.standards import Standard
from apps.kernel.model.values import DEGREE, MINUTE_MS, NEVER
from apps.kernel.scheduler.open_work import OpenWork
from apps.kernel.state.state import State

_TROUBLE_COUNTS_FOR_MS = MINUTE_MS
_ROUNDING = 1e-9


def shortfall(gate: Gate, standard: Standard, who: Who, now: int) -> Verdict | None:
    """Why the resource will not do."""
    spec, name = gate.rules.spec, gate.limit.name
    if DEGREE[spec.trust] < standard.trust:
        return Verdict("REJECTED", "TRUST_TOO_LOW", name)
    if standard.approved is not None and spec.id not in standard.approved:
        return Verdict("REJECTED", "STAND_IN_NOT_APPROVED", name)
    if standard.reliability_percent:
        until = _unreliable_until(gate.condition, standard.reliability_percent, who, now)
        if now < until:
            return Verdict("DEFERRED", "RELIABILITY_TOO_LOW", name, until)
    return None


def unfit_refusal(state: State, work: OpenWork, hold: Hold) -> Verdict | None:
    """Of the resources that it asks for. What those depend on is covered by their own trust."""
    standard, who = work.demand.standard, work.admission.who
    if standard is None:
        return None
    found = (
        shortfall(state.meters.gate(each.resource), standard, who, state.now)
        for each in hold.lines
        if each.asked
    )
    return max(filter(None, found), key=_lasts_until, default=None)


def shortfalls(state: State, choice: Choice, who: Who) -> dict[str, Verdict]:
    """By resource, of those that will not do."""
    if (standard := choice.standard) is None:
        return {}
    found = (
        (each, shortfall(state.meters.gate(each), standard, who, state.now)) for each in choice.resources
    )
    return {name: verdict for name, verdict in found if verdict}


def narrowed(state: State, choice: Choice, who: Who) -> Choice:
    """To the resources that will do. If none will, to the one that will soonest, whose refusal is told."""
    unfit = shortfalls(state, choice, who)
    if not unfit:
        return choice
    members = tuple(each for each in choice.members if each not in unfit)
    if choice.primary and choice.primary not in unfit:
        return choice._replace(members=members)
    return choice._replace(
        primary=None, members=members or (min(unfit, key=lambda each: _lasts_until(unfit[each])),)
    )


def _lasts_until(verdict: Verdict) -> int:
    return verdict.retry_at or NEVER


def _unreliable_until(condition: Condition, least_percent: float, who: Who, now: int) -> int:
    """If nothing more is reported. 0 if it is reliable enough."""
    measures = condition.measures.faded(now)
    bad, allowed = measures.failures + measures.timeouts, 1 - least_percent / 100
    if measures.share(bad) <= allowed + _ROUNDING:
        return 0
    faded_at = now + ceil(HALF_LIFE_MS * log2(bad / allowed)) if allowed else NEVER
    return min(faded_at, _last_agreed_trouble_at(condition, who) + _TROUBLE_COUNTS_FOR_MS)


def _last_agreed_trouble_at(condition: Condition, who: Who) -> int:
    own, tenant = condition.party(who), condition.party(who[:1])
    times = [own.last_bad_at if own else 0]
    for parties in (condition.tenants, tenant.users if tenant else {}):
        times += sorted(each.last_bad_at for each in parties.values())[-2:-1]
    return max(times)
