"""The commands by which owners and operators step in."""

from collections.abc import Callable

from apps.kernel.admitting.answering import answer_for
from apps.kernel.admitting.auditing import audit, standing
from apps.kernel.admitting.classes import check_within_class
from apps.kernel.admitting.lifecycle import Lifecycle
from apps.kernel.admitting.priorities import checked_priority
from apps.kernel.charging import corrections
from apps.kernel.charging.charges import confirm
from apps.kernel.finding import visible
from apps.kernel.model.answers import Answer
from apps.kernel.model.corrections import Correction
from apps.kernel.model.problems import conflict, forbidden
from apps.kernel.model.records import Detail
from apps.kernel.model.requests import Caller
from apps.kernel.model.values import Priority
from apps.kernel.monitoring.controls import Controls
from apps.kernel.state.state import State
from apps.kernel.turn import Turn


class Interventions:
    def __init__(self, state: State, lifecycle: Lifecycle, turn: Turn, dispatch: Callable[[], None]) -> None:
        self._state = state
        self._lifecycle = lifecycle
        self._turn = turn
        self._dispatch = dispatch

    def confirm(self, caller: Caller, admission_id: str, note: str | None) -> Answer:
        """Let a charge that was far beyond its grant count in shared limits. Again, it changes nothing."""
        admission = visible(self._state, caller, admission_id)
        if not caller.speaks_for_all:
            raise forbidden("Only an owner of the whole platform can confirm a charge.")
        if admission.is_unconfirmed:
            confirm(self._state, admission, caller.actor, note)
            audit(self._state, caller, "confirm", admission, note, after=standing(admission))
            self._dispatch()
        return answer_for(self._state, admission)

    def correct(self, caller: Caller, admission_id: str, correction: Correction) -> Answer:
        """Whoever calls this has checked that the caller may."""
        admission = visible(self._state, caller, admission_id)
        before = standing(admission)
        if corrections.correct(self._state, admission, correction, caller):
            audit(self._state, caller, "correct", admission, correction.reason, before, standing(admission))
            self._dispatch()
        return answer_for(self._state, admission)

    def dequeue(self, caller: Caller, admission_id: str, note: str | None) -> Answer:
        """An owner's. Only of work yet to start: the slot of running work is its holder's to give back."""
        admission = visible(self._state, caller, admission_id)
        if admission.state not in ("QUEUED", "OFFERED"):
            raise conflict("NOT_QUEUED", "It is no longer waiting.")
        audit(self._state, caller, "cancel", admission, note)
        self._lifecycle.withdraw(admission, "CANCELLED", caller.actor, note)
        self._dispatch()
        return answer_for(self._state, admission)

    def end_leases(self, caller: Caller, admission_ids: list[str], note: str) -> int:
        """An owner's: they end as if they had expired. Gives how many were still running."""
        found = filter(None, map(self._state.open.get, admission_ids))
        running = [work for work in found if work.admission.state == "ADMITTED"]
        for work in running:
            audit(self._state, caller, "endLease", work.admission, note)
            self._lifecycle.finish(
                work, "LEASE_EXPIRED", work.admission.lines, "endLease", caller.actor, note
            )
        self._dispatch()
        return len(running)

    def reprioritise(self, caller: Caller, admission_id: str, priority: Priority, note: str | None) -> Answer:
        state, admission = self._state, visible(self._state, caller, admission_id)
        if admission.state != "QUEUED":
            raise conflict("NOT_QUEUED", "Only waiting work can be given another priority.")
        checked_priority(state.catalog, caller, admission.request.capability, priority)
        check_within_class(state.catalog, caller, admission, priority)
        change = f"{admission.priority} → {priority}"
        audit(
            state,
            caller,
            "reprioritise",
            admission,
            note,
            {"priority": admission.priority},
            {"priority": priority},
        )
        state.forget(admission_id)
        admission.priority = priority
        state.restore(admission)
        detail = Detail(note=f"{change}: {note}" if note else change)
        state.journal.record(admission, "reprioritise", caller.actor, state.now, detail)
        self._turn.pass_time(state.now)
        return answer_for(self._state, admission)

    def govern(self, actor_id: str, actor_name: str, give: Callable[[Controls], None]) -> None:
        """Carry out an operator's order, or take a heartbeat."""
        give(Controls(self._state, actor_id, actor_name))
        self._dispatch()
