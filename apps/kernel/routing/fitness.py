"""Whether a resource is fit for work that has a `Standard`. Trust is the operator's word, and no outcome
changes it. Reliability is measured: the share of recent outcomes that neither failed nor timed out.
Work reaches all that a resource depends on, so each of those must be as trusted and as reliable.

As with a circuit, one caller's word does not shut others out. Bad outcomes count for a caller only while it
has had one in the last minute, or two users of its tenant have, or two tenants. After that it tries again.
"""

from math import ceil, log2

from apps.kernel.health.agreement import Who
from apps.kernel.health.condition import Condition
from apps.kernel.health.measures import HALF_LIFE_MS
from apps.kernel.limits.holds import Hold
from apps.kernel.limits.requirements import Choice
from apps.kernel.model.admission import Verdict
from apps.kernel.model.standards import Standard
from apps.kernel.model.values import DEGREE, MINUTE_MS, NEVER
from apps.kernel.scheduler.open_work import OpenWork
from apps.kernel.state.state import State

_TROUBLE_COUNTS_FOR_MS = MINUTE_MS
_ROUNDING = 1e-9


def shortfall(state: State, resource_id: str, standard: Standard, who: Who) -> Verdict | None:
    """Why the resource will not do. It names the link of the chain that falls short."""
    chain = [state.meters.gate(each) for each in (resource_id, *state.catalog.reach(resource_id))]
    for gate in chain:
        if DEGREE[gate.rules.spec.trust] < standard.trust:
            return Verdict("REJECTED", "TRUST_TOO_LOW", gate.limit.name)
    if standard.approved is not None and resource_id not in standard.approved:
        return Verdict("REJECTED", "STAND_IN_NOT_APPROVED", chain[0].limit.name)
    if least := standard.reliability_percent:
        until, name = max(
            (_unreliable_until(gate.condition, least, who, state.now), gate.limit.name) for gate in chain
        )
        if state.now < until:
            return Verdict("DEFERRED", "RELIABILITY_TOO_LOW", name, until)
    return None


def unfit_refusal(state: State, work: OpenWork, hold: Hold) -> Verdict | None:
    standard, who = work.demand.standard, work.admission.who
    if standard is None:
        return None
    found = (shortfall(state, each.resource, standard, who) for each in hold.lines if each.asked)
    return max(filter(None, found), key=_lasts_until, default=None)


def is_unfit_for_good(state: State, work: OpenWork) -> bool:
    """Unless the configuration changes."""
    verdict = unfit_refusal(state, work, work.hold)
    return verdict is not None and verdict.retry_at is None


def shortfalls(state: State, choice: Choice, who: Who) -> dict[str, Verdict]:
    """By resource, of those that will not do."""
    if (standard := choice.standard) is None:
        return {}
    found = ((each, shortfall(state, each, standard, who)) for each in choice.resources)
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
