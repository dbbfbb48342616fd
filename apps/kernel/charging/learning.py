"""Learning from a charge what such work uses beyond its estimate."""

from apps.kernel.limits.accuracy import has_overrun
from apps.kernel.limits.holds import Hold
from apps.kernel.limits.recent_use import leaves_out
from apps.kernel.model.admission import Admission, Lines
from apps.kernel.scheduler.open_work import OpenWork
from apps.kernel.state.state import State


def learn(state: State, admission: Admission, hold: Hold, used: Lines) -> None:
    is_contended = bool(state.queues) and not state.queues.keys().isdisjoint(hold.gates)
    for index, line in enumerate(used):
        recent, estimate = hold.recent.get(line.resource), admission.lines[index]
        if recent is None:
            continue
        if estimate is not line and (is_contended or recent.accuracy.sums or has_overrun(estimate, line)):
            recent.accuracy.learn(estimate, line, admission.priority)
            if not is_contended:  # That estimates are too high matters only to shares and start estimates.
                recent.accuracy.keep_only_overruns()
            recent.note_change(state.now)
        if not (recent.means or recent in hold.guards or leaves_out(estimate, line)):
            continue
        if recent.learn(estimate, line, state.now, was_guarded=recent in hold.guards):
            state.note_recent_use(recent)
            for holder in recent.first_comers():
                _hold_more(state, state.open[holder.admission.id])


def _hold_more(state: State, work: OpenWork) -> None:
    """It was granted before anything was known, and would otherwise be left out of what is reserved."""
    admission, before = work.admission, work.hold
    if before.is_presuming or not (hold := before.presuming(admission.priority)).is_presuming:
        return
    state.release(work)
    work.hold, admission.lines = hold, hold.lines
    state.hold(work)
    for window, amount in hold.windows if admission.started_at else ():
        window.correct(amount - (before.amount_of(window) or 0), admission, state.now)
    state.journal.change(admission)
