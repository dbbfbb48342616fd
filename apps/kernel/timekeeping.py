"""What time and edits bring about with no command: expiry, and grants as capacity returns."""

from apps.kernel.admitting import leases
from apps.kernel.admitting.absence import Absences
from apps.kernel.admitting.coming_due import decide_those_due
from apps.kernel.admitting.decision import deferral, expected_start, waiting_verdict
from apps.kernel.admitting.fitting import narrowed
from apps.kernel.admitting.lifecycle import Lifecycle
from apps.kernel.dispatcher import Dispatcher
from apps.kernel.model.admission import Verdict
from apps.kernel.model.records import SYSTEM, Event
from apps.kernel.model.values import NEVER
from apps.kernel.plans.engine import Engine
from apps.kernel.scheduler import deadlines, shares
from apps.kernel.scheduler.fit import refusal_of, waits_for
from apps.kernel.scheduler.open_work import OpenWork
from apps.kernel.state.reconfiguration import reconfigure, settle_some
from apps.kernel.state.recounting import Counted
from apps.kernel.state.state import State


class Timekeeper:
    def __init__(
        self, state: State, lifecycle: Lifecycle, dispatcher: Dispatcher, counted: Counted, engine: Engine
    ) -> None:
        self._engine = engine
        self._counted = counted
        self._state = state
        self._lifecycle = lifecycle
        self._dispatcher = dispatcher
        self._absences = Absences(state, lifecycle)

    def next_due_at(self) -> int:
        state = self._state
        if (
            state.journal.is_full
            or state.stranded
            or state.to_recheck
            or state.lanes.unparked
            or state.lanes.woken
        ):
            return state.now
        return min(
            state.expiries.next_at(),
            state.reviews.next_at(),
            state.reroute_timers.next_at(),
            state.plans.reviews.next_at(),
            state.scheduled.timers.next_at(),
            state.reservations.timers.next_at(),
            self._dispatcher.timers.next_at(),
            self._absences.next_due_at() if state.offers or state.absent else NEVER,
            state.catalog.valid_until,
            self._counted.next_refill_at(),
        )

    def advance(self, now: int) -> None:
        state = self._state
        now = state.now = max(now, state.now)
        if now >= state.catalog.valid_until:
            reconfigure(state, state.catalog.published)
        if state.reservations.timers.next_at() <= now:
            state.follow_reservations()
        if state.to_recheck:
            settle_some(state)
        for work in state.upkeep.due(now):
            shares.top_up(state.queues, work, state.journal.written_at, now)
            state.time_share(work, now)
        for child, gauge in state.families.deadlocked() if state.families.may_be_deadlocked else ():
            self._lifecycle.end_waiter(child, Verdict("REJECTED", "RESERVATION_FAILED", gauge.limit.name))
        self._dispatcher.end_stranded()
        for meter in self._dispatcher.timers.due(now):
            state.lanes.wake(meter)
        for group in state.reroute_timers.due(now):
            state.to_reroute.setdefault(group, False)
        for work in state.expiries.due(now):
            self._expire(work, now)
            if state.journal.is_full:
                break
        self._dispatcher.run()
        if state.scheduled.by_id:
            decide_those_due(state, self._lifecycle, self._dispatcher.run)
        if (state.offers or state.absent) and self._absences.advance():
            self._dispatcher.run()

    def forgive_outage(self, since: int) -> None:
        """Leases, offers and heartbeats that fell due while the service was away get a little more time."""
        state, grace_until = self._state, self._state.now + leases.MOST_GRACE_MS
        leases.extend_after_outage(state, since)
        for gate in state.meters.gates.values():
            if since < gate.condition.silent_at < grace_until:
                gate.condition.silent_at = grace_until
                state.note_condition(gate)

    def step_back(self, now: int) -> None:
        """The clock was set back a long way. Move the open timers with it, rather than stand still."""
        state = self._state
        shift_ms = state.now - now
        self._counted.refill_until(state.now)
        self._engine.step_back(shift_ms)
        admissions = [work.admission for work in state.open.values()]
        for admission in admissions:
            state.forget(admission.id)
        state.now = state.journal.written_at = now
        for admission in admissions:
            admission.expires_at -= shift_ms
            admission.since -= shift_ms
            admission.queued_until -= shift_ms * bool(admission.queued_until)
            admission.absent_since -= shift_ms * bool(admission.absent_since)
            admission.started_at -= shift_ms * bool(admission.started_at)
            admission.granted_at -= shift_ms * bool(admission.granted_at)
            state.journal.change(admission)
        state.meters.step_back(shift_ms, now)
        for admission in admissions:
            state.restore(admission)
        state.look_again_at_later_work()
        self._engine.restored()
        state.journal.events.append(Event(now, "CLOCK_STEPPED_BACK", "", "", {"byMs": shift_ms}))

    def _expire(self, work: OpenWork, now: int) -> None:
        admission = work.admission
        if admission.state == "ADMITTED" and now < admission.expires_at:
            leases.note_if_overdue(self._state, work)
        elif admission.state == "ADMITTED":
            work = narrowed(self._state, work)
            self._lifecycle.finish(work, "LEASE_EXPIRED", admission.lines, "expire", SYSTEM)
        elif admission.state == "OFFERED":
            verdict = (
                deadlines.missed(is_new=False)
                if deadlines.has_passed(admission, now)
                else Verdict("EXPIRED", "OFFER_EXPIRED", None, now)
            )
            self._lifecycle.end_offer(work, verdict, "expire")
        elif self._dispatcher.settle(work):
            return
        elif ending := self._waiter_ending(work, now):
            self._lifecycle.end_waiter(work, ending, "expire")
        else:
            self._state.time_waiter(work, now)

    def _waiter_ending(self, work: OpenWork, now: int) -> Verdict | None:
        state, admission, needs = self._state, work.admission, work.hold.binding
        expected = expected_start(state, work, work.place)
        verdict = waiting_verdict(state, work, waits_for(state.fences, work, now), expected)
        if deadlines.is_lost_cause(work, expected, now):
            return deadlines.missed(verdict.limit, is_new=False)
        if now >= admission.expires_at:
            return refusal_of(needs, now) or deferral(verdict, expected, now)
        return None
