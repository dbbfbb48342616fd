"""Which adaptive limit an outcome moves: the resource's, or the sender's own while others do well."""

from apps.kernel.health.agreement import is_within
from apps.kernel.health.aimd import Aimd
from apps.kernel.health.condition import Condition, Spread
from apps.kernel.health.knee import Knee
from apps.kernel.limits.gates import Gate
from apps.kernel.model.admission import Admission
from apps.kernel.model.requests import Outcome
from apps.kernel.model.values import MINUTE_MS
from apps.kernel.monitoring.load import blocks_waiters
from apps.kernel.state.state import State

_AGREED_FOR_MS = 5 * MINUTE_MS


def raise_limits(gate: Gate, admission: Admission, freed: int) -> None:
    if slots := gate.rules.slots:
        for group, party in gate.condition.parties_of(admission.who):
            aimd, behind = (party.aimd, gate.for_caller(group)) if group else (gate.condition.aimd, gate)
            aimd.note_success(slots, behind.held + freed)


def follow_latency(state: State, gate: Gate, admission: Admission, freed: int) -> None:
    condition, now, slots = gate.condition, state.now, gate.rules.slots
    if not slots or admission.state != "COMPLETED":
        return
    before, in_use = condition.adapted_slots(slots, now), max(1, gate.held + freed)
    if condition.knee is None or condition.knee.has_lapsed(now):
        condition.knee = Knee(to_skip=3 * in_use // 2)  # The first to end are the shortest.
    took_ms = max(0, now - admission.started_at)
    condition.knee.note(admission.who, took_ms, in_use, now, has_waiters=blocks_waiters(state, gate))
    condition.knee.judge(slots, is_found_by_outcomes=_is_found_by_outcomes(condition, slots))
    if condition.adapted_slots(slots, now) == before:
        gate.save()
    else:
        state.note_condition(gate)


def lower_limit(state: State, gate: Gate, admission: Admission, outcome: Outcome, spread: Spread) -> None:
    condition, now, slots = gate.condition, state.now, gate.rules.slots
    if not slots:
        return
    shared, before = condition.aimd, condition.aimd.value(slots)
    is_agreed = now < condition.agreed_until and before > condition.agreed_limit
    own = None if spread.is_heard or is_agreed or before == 1 else condition.party(spread.reaches)
    aimd = own.aimd if own else shared
    is_overloaded = aimd.is_holding_back(slots) or shared.is_holding_back(slots)
    most = min(before, gate.for_caller(spread.reaches).held + 1) if own and is_overloaded else slots
    if not own and outcome == "RATE_LIMITED" and _is_another_held_back(gate, admission, slots):
        # That one's own limit has kept the resource's from learning, so it starts from what is in use.
        is_overloaded, most = True, min(before, max(gate.held + 1, before // 2))
    is_all_bad = not (spread.has_company or condition.measures.successes >= 0.5)
    is_plain = is_all_bad or (outcome == "RATE_LIMITED" and is_overloaded)
    aimd.note_bad(admission.who, most, admission.grant_number, state.journal.number, is_plain=is_plain)
    if shared.value(slots) < before or (spread.is_heard and shared.is_holding_back(slots)):
        for _, party in condition.troubled():
            if 2 * party.aimd.value(slots) >= shared.value(slots):  # The resource's limit takes its place.
                party.aimd = Aimd(cut_number=shared.cut_number)
    if spread.is_heard and spread.has_company and outcome != "FAILURE" and shared.is_holding_back(slots):
        condition.agreed_limit, condition.agreed_until = shared.value(slots), now + _AGREED_FOR_MS


def _is_found_by_outcomes(condition: Condition, slots: int) -> bool:
    """The resource says itself when it is full, by rate limiting; or the limit is on its way back up."""
    if not (condition.aimd.limit or condition.tenants):
        return False
    limits = (condition.aimd, *(party.aimd for _, party in condition.troubled()))
    is_told = condition.measures.rate_limited >= 0.1
    return any(each.is_holding_back(slots) and (is_told or each.is_told or each.run > 0) for each in limits)


def _is_another_held_back(gate: Gate, admission: Admission, slots: int) -> bool:
    return any(
        not is_within(admission.who, who) and party.aimd.is_holding_back(slots)
        for who, party in gate.condition.troubled()
    )
