"""What a reported outcome teaches about the resources that the work used."""

from apps.kernel.health import witnesses
from apps.kernel.health.agreement import Who
from apps.kernel.health.condition import Condition, Spread
from apps.kernel.health.parties import without_the_calm
from apps.kernel.limits.gates import Gate
from apps.kernel.model.admission import Admission, Line
from apps.kernel.model.requests import Outcome, Report
from apps.kernel.model.values import SECOND_MS
from apps.kernel.monitoring.adapting import follow_latency, lower_limit, raise_limits
from apps.kernel.monitoring.circuits import count_failure, count_success
from apps.kernel.state.state import State

_SAVE_EVERY_MS = SECOND_MS
_BAD: frozenset[Outcome] = frozenset({"FAILURE", "RATE_LIMITED", "TIMEOUT"})


def learn_from(state: State, admission: Admission, report: Report) -> None:
    """A success speaks for all that it reached; bad news for the resource named, else those asked for."""
    is_good = report.outcome in ("SUCCESS", "DECLINED")
    for line in admission.used:
        gate = state.meters.gates.get(line.resource)
        if gate is None:
            continue
        if is_good:
            _note_success(state, gate, admission, line)
        if (report.retry_after_ms or report.outcome in _BAD) and _is_blamed(admission, line, report):
            if report.outcome in _BAD:
                _note_bad(state, gate, admission, line, report)
            if report.retry_after_ms:
                gate.condition.rest(admission.who, report.retry_after_ms, state.journal.number, state.now)
            _note_change(state, gate)


def note_overdue(state: State, gate: Gate, admission: Admission) -> None:
    """It is still running past `timeoutMs`. That is slowness, and no reason to open a circuit."""
    gate.condition.note_trouble(admission.who, state.now)
    _count_against(state, gate, admission, "TIMEOUT", gate.condition.spread(admission.who, state.now))
    _note_change(state, gate)


def _is_blamed(admission: Admission, line: Line, report: Report) -> bool:
    if report.resource_id:
        return line.resource == report.resource_id
    return any(each.asked and each.resource == line.resource for each in admission.lines)


def _note_success(state: State, gate: Gate, admission: Admission, line: Line) -> None:
    condition, now, who = gate.condition, state.now, admission.who
    if admission.is_overdue:
        # It has been counted as a timeout, but how long it took is what shows a slowdown.
        condition.measures.add_latency(now - admission.started_at)
        gate.save()
    else:
        gate.unsaved_successes += 1
        gate.unsaved_ms += now - admission.started_at
    is_wanted = witnesses.is_wanted(condition.succeeded, who)
    if now < gate.quiet_until and not is_wanted:
        return
    spec = gate.rules.spec
    is_adapting = False
    if spec.adaptive:
        follow_latency(state, gate, admission, line.slots)
        is_adapting = bool(spec.limits) or not condition.aimd.is_at_ease
    is_news = is_adapting or _is_news(condition, who, now)
    is_due = now >= condition.measures.at + _SAVE_EVERY_MS
    if not (is_news or is_due or is_wanted):
        if not (spec.adaptive or condition.tenants or condition.unanswered):
            gate.quiet_until = condition.measures.at + _SAVE_EVERY_MS
        return
    _save_measures(gate, now)
    witnesses.remember(condition.succeeded, who, now)
    if condition.unanswered != who:
        condition.unanswered = ()
    count_success(state, gate, admission)
    if spec.adaptive and not admission.is_overdue:
        raise_limits(gate, admission, line.slots)
    if spec.adaptive and spec.limits:
        condition.batch.note_success(_batch_tried(admission, line), spec.limits)
    if is_news or condition.tenants or condition.is_degraded:
        _note_change(state, gate)
    else:
        gate.save()


def _is_news(condition: Condition, who: Who, now: int) -> bool:
    """Whether its success must be stored at once. Another's trouble, long past, does not make it so."""
    if condition.unanswered not in ((), who) or condition.circuit.learns_from_success(now):
        return True
    tenant = condition.tenants.get(who[0])
    return tenant is not None and (who[1] in tenant.users or tenant.learns_from_success(now))


def _note_bad(state: State, gate: Gate, admission: Admission, line: Line, report: Report) -> None:
    condition, now, spec, who = gate.condition, state.now, gate.rules.spec, admission.who
    is_new, outcome = condition.party(who) is None, report.outcome
    own = condition.note_trouble(who, now)
    if is_new:
        own.last_good_at = _last_good_at(condition, who, now)
    spread = condition.spread(who, now)
    has_company, is_heard = spread.has_company, spread.is_heard
    is_explained = False
    if spec.adaptive and spec.limits and outcome == "TIMEOUT":
        size = _batch_tried(admission, line)
        if is_heard and (not has_company or size >= condition.batch.value(spec.limits)):
            condition.batch.note_timeout(who, size)
        is_explained = size > condition.batch.value(spec.limits)
    if not admission.is_overdue:
        _count_against(state, gate, admission, outcome, spread, adapts=not is_explained)
    if spec.adaptive and spec.capacity.max_concurrency:
        # Failures amid successes mean too much at once, which is the adaptive limit's to cure.
        patience_ms = max(SECOND_MS, 3 * (condition.measures.latency_ms or 0), spec.health.timeout_ms or 0)
        is_explained = is_explained or now - own.last_good_at <= patience_ms
        is_explained = is_explained or (outcome != "FAILURE" and is_heard and condition.aimd.limit != 1)
    is_probe = any(party.is_probe(admission.granted_at) for _, party in condition.parties_of(who))
    # A provider that says when to come back is up, and the rest is the whole answer.
    is_rest = outcome == "RATE_LIMITED" and report.retry_after_ms
    if not is_rest and (is_probe or not is_explained):
        count_failure(state, gate, admission)


def _last_good_at(condition: Condition, who: Who, now: int) -> int:
    """A calm resource's successes are saved only now and then, so this errs towards recent."""
    known = condition.succeeded
    return min(now, known.get(witnesses.name_of(who), max(known.values())) + _SAVE_EVERY_MS) if known else 0


def _count_against(
    state: State,
    gate: Gate,
    admission: Admission,
    outcome: Outcome,
    spread: Spread,
    *,
    adapts: bool = True,
) -> None:
    condition, now = gate.condition, state.now
    _save_measures(gate, now)
    if spread.is_heard:
        condition.measures.failures += outcome == "FAILURE"
        condition.measures.timeouts += outcome == "TIMEOUT"
        condition.measures.rate_limited += outcome == "RATE_LIMITED"
    if adapts and gate.rules.spec.adaptive:
        lower_limit(state, gate, admission, outcome, spread)


def _note_change(state: State, gate: Gate) -> None:
    gate.condition.tenants = without_the_calm(gate.condition.tenants, state.now)
    state.note_condition(gate)


def _save_measures(gate: Gate, now: int) -> None:
    measures = gate.condition.measures = gate.condition.measures.faded(now)
    if gate.unsaved_successes:
        measures.add_successes(gate.unsaved_successes, gate.unsaved_ms)
        gate.unsaved_successes = gate.unsaved_ms = 0


def _batch_tried(admission: Admission, line: Line) -> int:
    """What it says it sent; or, if it never said, the size that it was told to."""
    return line.quantity if line.quantity > 1 else admission.batch_sizes.get(line.resource, 1)
