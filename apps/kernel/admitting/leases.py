"""Leases: how one starts, is renewed within its limits, runs past a timeout, and outlasts an outage."""

from msgspec.structs import replace

from apps.kernel.limits.holds import Asker, Hold
from apps.kernel.limits.long_leases import TERMS_MS
from apps.kernel.model.admission import Admission
from apps.kernel.model.records import SYSTEM
from apps.kernel.model.values import SECOND_MS
from apps.kernel.monitoring.outcomes import note_overdue
from apps.kernel.scheduler import deadlines
from apps.kernel.scheduler.open_work import OpenWork
from apps.kernel.state.state import State

MOST_GRACE_MS = 10 * SECOND_MS


def start(state: State, work: OpenWork) -> None:
    """Call while it holds nothing. Its rates count it from this moment."""
    admission, now = work.admission, state.now
    admission.state = "ADMITTED"
    admission.started_at = now
    admission.expires_at, work.hold = _allow(state, work, now + admission.lease_ms)
    for window, amount in work.hold.windows:
        window.start(amount, now)


def renew(state: State, work: OpenWork, lease_ms: int | None, actor: str) -> None:
    """A renewal never shortens it."""
    admission = work.admission
    until, hold = _allow(state, work, state.now + (lease_ms or admission.lease_ms))
    admission.expires_at = max(admission.expires_at, until)
    if hold is not work.hold:
        state.release(work)
        work.hold = hold
        state.hold(work)
    state.time_holder(work)
    state.journal.record(admission, "renew", actor, state.now)


def note_if_overdue(state: State, work: OpenWork) -> None:
    admission, gate = work.admission, work.hold.timed_by
    timeout_ms = gate.rules.spec.health.timeout_ms if gate else None
    if gate and timeout_ms and state.now > admission.started_at + timeout_ms:
        admission.is_overdue = True
        state.journal.record(admission, "overdue", SYSTEM, state.now)
        note_overdue(state, gate, admission)
    state.time_holder(work)


def extend_after_outage(state: State, since: int) -> None:
    """Nobody could renew or collect while the service was away, so what fell due gets a little more."""
    now = state.now
    for work in state.open.values():
        admission = work.admission
        if admission.state == "QUEUED" or not since < admission.expires_at < now + MOST_GRACE_MS:
            continue
        if admission.started_at:
            until = now + min(admission.lease_ms, MOST_GRACE_MS)
        else:
            claim_ms = admission.expires_at - admission.granted_at
            until = deadlines.no_later_than(admission, now + min(claim_ms, MOST_GRACE_MS))
        if until > admission.expires_at:
            admission.expires_at = until
            state.time_holder(work)
            state.journal.record(admission, "grace", SYSTEM, now)


def _allow(state: State, work: OpenWork, until: int) -> tuple[int, Hold]:
    """As much of that as its limits allow, and what it must hold for it.

    Lengths count from its start, so renewals get round no limit. It notes which one cut it short.
    """
    admission, hold = work.admission, work.hold
    length_ms, admission.lease_limit = until - admission.started_at, None
    for gate in hold.gates:
        longest_ms = gate.rules.spec.max_lease_ms
        if longest_ms and length_ms > longest_ms and gate.limit.enforced and not admission.job:
            length_ms, admission.lease_limit = longest_ms, f"{gate.limit.name}/maxLeaseMs"
    if length_ms > TERMS_MS[0]:
        length_ms, hold = _allow_long(state, admission, hold, length_ms)
    return admission.started_at + length_ms, hold


def _allow_long(state: State, admission: Admission, hold: Hold, length_ms: int) -> tuple[int, Hold]:
    for term_ms in TERMS_MS:
        if admission.outlasts_ms < term_ms < length_ms:
            asker = replace(Asker.of(admission, state.catalog), outlasts_ms=term_ms)
            longer = state.meters.hold(asker, admission.lines)
            added = (need for need in longer.binding if need not in hold.binding)
            if full := next((meter for meter, amount in added if meter.room(state.now) < amount), None):
                length_ms, admission.lease_limit = term_ms, full.limit.name
            else:
                admission.outlasts_ms, hold = term_ms, longer
    return length_ms, hold
