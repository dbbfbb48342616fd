"""Charging ended work to its counters and to the ledger, in one step, so that the two cannot differ."""

from apps.kernel.charging import excess
from apps.kernel.charging.learning import learn
from apps.kernel.limits.holds import Asker, Hold
from apps.kernel.limits.quotas_and_budgets import Counter
from apps.kernel.limits.rates import Window
from apps.kernel.limits.readers import requests_in
from apps.kernel.model.admission import GATEWAY, Admission, Lines
from apps.kernel.model.periods import to_datetime
from apps.kernel.model.records import Detail, Event
from apps.kernel.model.runs import RUN_LIMIT
from apps.kernel.model.settlement import charges_between
from apps.kernel.state.figures import figures_of
from apps.kernel.state.state import State


def charge(
    state: State,
    admission: Admission,
    hold: Hold,
    before: Lines | None,
    used: Lines,
    action: str,
    actor: str,
    note: str | None,
    *,
    is_estimated: bool = False,
    is_correction: bool = False,
    is_unconfirmed: bool | None = None,
) -> None:
    """`before` is what it was charged already. The admission has its final state and its report.

    Unless `is_unconfirmed` says, that follows from how far the charge is beyond the grant.
    """
    report = admission.reconciliation or admission.report
    is_estimate, has_usage = used is admission.lines, bool(report.usage) if report else False
    spared = None
    if is_estimate and before is None and not (hold.is_presuming or admission.is_booking):
        for counter, amount in hold.counters:
            _consume(state, counter, amount, admission)
    else:
        if is_unconfirmed is None and admission.holder == GATEWAY:  # It has measured the call itself.
            is_unconfirmed = False
        entries, spared = excess.counted(state, admission, hold, before, used, is_unconfirmed)
        for meter, granted, earlier, amount in entries:
            if not isinstance(meter, Window):
                _consume(state, meter, amount - earlier, admission)  # type: ignore[arg-type]
            elif is_correction:
                _amend_rate(state, admission, meter, granted, earlier, amount)
            elif has_usage or spared:
                _correct_rate(state, admission, meter, granted, earlier, amount)
        admission.is_measured = admission.is_measured or has_usage
    is_sample = has_usage or (before is None and admission.state == "COMPLETED" and not admission.is_booking)
    if is_sample and not (admission.is_unconfirmed or is_correction):
        learn(state, admission, hold, used)
    admission.charged = None if is_estimate else used
    if admission.ancestors or admission.first_attempt:
        state.families.pledge(admission, admission.money)

    if (admission.state in ("UNKNOWN", "LEASE_EXPIRED") and not admission.is_measured) or (
        report and report.estimated and not is_correction
    ):
        is_estimated = True
    note = note or (report.reason if report else None)
    detail = Detail(note=note, estimated=is_estimated) if note or is_estimated else None
    record = state.journal.record(admission, action, actor, state.now, detail)
    record.reason = report.outcome if report else None
    record.charged_at = admission.granted_at
    record.user_id = admission.user
    record.agent_id = admission.request.agent_id
    record.capability = admission.request.capability
    record.requests = requests_in(used) - (requests_in(before) if before else 0)
    record.charges = charges_between(before, used)
    record.unconfirmed = spared or None


def confirm(state: State, admission: Admission, actor: str, note: str | None) -> None:
    """Let an unconfirmed charge count in shared limits too."""
    hold, used = state.meters.hold(Asker.of(admission, state.catalog), admission.lines), admission.used
    charge(state, admission, hold, used, used, "confirm", actor, note, is_unconfirmed=False)


def warn(state: State, counter: Counter, *, is_refusing: bool = False) -> None:
    """Announce each threshold of a quota or budget once a period."""
    if counter.limit.kind == "RESOURCE" or counter.limit is RUN_LIMIT:
        return
    for percent in counter.thresholds_passed(is_refusing=is_refusing):
        figures = figures_of(state, counter)
        data = {
            f"{figures.kind.lower()}Id": figures.id,
            "selectors": figures.whose.named(),
            "percent": percent,
            "limit": figures.shown(figures.limit),
            "consumed": figures.shown(figures.consumed),
            "currency": figures.currency or None,
            "resetsAt": to_datetime(figures.resets_at) if figures.resets_at else None,
        }
        event = f"{figures.kind}_{'EXCEEDED' if percent == 100 else 'WARNING'}"
        state.journal.events.append(Event(state.now, event, figures.whose.tenant or "", figures.id, data))


def _correct_rate(
    state: State, admission: Admission, rate: Window, recorded: int, earlier: int, amount: int
) -> None:
    if admission.is_measured:  # A rate takes back amounts, but never a request.
        recorded = earlier if rate.limit.unit else max(recorded, earlier)
    if admission.started_at and amount != recorded:
        rate.correct(amount - recorded, admission, state.now)
        state.lanes.wake(rate)


def _amend_rate(
    state: State, admission: Admission, rate: Window, granted: int, earlier: int, amount: int
) -> None:
    """Unlike a report, an owner's correction gives requests back too. No rate has counted a booking."""
    if not admission.started_at:
        return
    if amount >= earlier:
        rate.correct(amount - earlier, admission, state.now)
    else:
        above = min(earlier - amount, earlier - granted)
        rate.take_back(earlier - amount, above, admission, state.now)
        state.give_room(rate)


def _consume(state: State, counter: Counter, change: int, admission: Admission) -> None:
    if change:
        counter.consume(change, admission.granted_at, state.now)
        if change < 0:
            state.give_room(counter)
        elif state.queues:
            state.lanes.wake(counter)
        lowest = counter.limit.first_warning_percent
        if 100 * counter.consumed >= counter.ceiling * lowest or not counter.has_fixed_ceiling:
            warn(state, counter)
