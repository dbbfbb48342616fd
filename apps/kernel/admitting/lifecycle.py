"""The steps that change an admission's state. Each leaves one record."""

from random import Random

from msgspec.structs import replace

from apps.kernel.admitting import leases
from apps.kernel.admitting.decision import Grant, Wait, deferral
from apps.kernel.admitting.optional_requirements import complete_hold
from apps.kernel.admitting.refusals import note_refusal
from apps.kernel.admitting.timing import keep_until, put_off
from apps.kernel.charging.charges import charge
from apps.kernel.charging.max_cost import cost_refusal
from apps.kernel.limits.holds import Asker, Hold
from apps.kernel.model.admission import Admission, AdmissionState, Lines, Verdict
from apps.kernel.model.records import SYSTEM, Detail
from apps.kernel.model.values import NEVER, SECOND_MS
from apps.kernel.routing.fitness import unfit_refusal
from apps.kernel.routing.router import rescue
from apps.kernel.scheduler import deadlines, shares
from apps.kernel.scheduler.fit import observed_verdict
from apps.kernel.scheduler.open_work import OpenWork
from apps.kernel.state.state import State

_MOST_JITTER_MS = 30 * SECOND_MS
_REVIEW_OFFERED_FOR_MS = 60 * SECOND_MS
"""To the reviewer who came for it when there was no room."""


class Lifecycle:
    def __init__(self, state: State, random: Random) -> None:
        self._attended = state.attended
        self._state = state
        self._journal = state.journal
        self._random = random

    def is_attended(self, admission: Admission) -> bool:
        return admission.id in self._attended

    def carry_out(self, actor: str, work: OpenWork, decision: Grant | Wait | Verdict) -> None:
        """Of a new request. The caller runs the dispatcher afterwards."""
        if isinstance(decision, Grant):
            self._grant_at_once(actor, work, decision)
        elif isinstance(decision, Wait):
            self._queue(actor, work, decision)
        elif decision.state == "QUEUED":
            self._schedule(actor, work, decision)
        else:
            state, admission = self._state, work.admission
            detail = Detail(admission.revision, work.hold.checks(state.now), passed_over=work.passed_over)
            self.refuse(admission, decision, "admit", actor, detail)
            note_refusal(state, work, decision)

    def grant_waiter(self, work: OpenWork) -> None:
        state, admission = self._state, work.admission
        if deadlines.is_late_from(work, state.now):
            self.end_waiter(work, deadlines.missed(is_new=False))
            return
        if work.demand.standard and (unfit := unfit_refusal(state, work, work.hold)):
            state.dequeue(work)
            if not rescue(state, admission):
                self.end_unstarted(admission, unfit, "end", SYSTEM, Detail(state.catalog.revision))
            return
        if state.catalog.windows and (later := put_off(state, work)):  # Its window has closed meanwhile.
            if later.state == "QUEUED":
                state.dequeue(work)
                self._schedule(SYSTEM, work, later)
            else:
                self.end_waiter(work, later)
            return
        if too_dear := cost_refusal(state, work, work.hold):  # Prices and spend move while it waits.
            self.end_waiter(work, too_dear)
            return
        hold, admission.omitted = complete_hold(state, work)
        for meter, _ in work.hold.binding:
            state.queues[meter].note_served(work, self._journal.number, state.now)
        # The share is charged while the waiter still stands in line, so that its tenant keeps its place.
        shares.charge(state.queues, work, hold, state.now)
        state.dequeue(work)
        self._grant(work, hold, "grant", SYSTEM, is_collected=admission.id in self._attended)

    def collect(self, work: OpenWork, actor: str) -> None:
        """Turn an offer into a lease."""
        self._state.release(work)
        leases.start(self._state, work)
        self._state.hold(work)
        self._journal.record(work.admission, "collect", actor, self._state.now)

    def hand_over(self, work: OpenWork, job: str) -> OpenWork:
        """It goes on at the provider with no caller. It keeps its money, and gives up its slots."""
        admission = work.admission
        self.free(work)
        admission.job, admission.expected_ms = job, 0
        admission.lines = tuple(replace(line, slots=0) for line in admission.lines)
        work = self._state.holder_for(admission)
        self._state.hold(work)
        return work

    def withdraw(self, admission: Admission, reason: str, actor: str, note: str | None) -> bool:
        """End it if it has yet to start. Gives whether it did."""
        verdict = Verdict("CANCELLED", reason)
        if self._state.stranded.pop(admission.id, None) or self._state.scheduled.remove(admission.id):
            self.end_unstarted(admission, verdict, "cancel", actor, Detail(note=note))
        elif admission.state in ("QUEUED", "OFFERED"):
            end = self.end_waiter if admission.state == "QUEUED" else self.end_offer
            end(self._state.open[admission.id], verdict, "cancel", actor, note)
        else:
            return False
        return True

    def end_waiter(
        self,
        work: OpenWork,
        verdict: Verdict,
        action: str = "end",
        actor: str = SYSTEM,
        note: str | None = None,
    ) -> None:
        self._state.dequeue(work)
        self.end_unstarted(work.admission, verdict, action, actor, Detail(note=note))

    def end_offer(
        self,
        work: OpenWork,
        verdict: Verdict,
        action: str = "end",
        actor: str = SYSTEM,
        note: str | None = None,
    ) -> None:
        self.free(work)
        work.admission.lines = ()
        self.end_unstarted(work.admission, verdict, action, actor, Detail(note=note))

    def end_unstarted(
        self, admission: Admission, verdict: Verdict, action: str, actor: str, detail: Detail
    ) -> None:
        if admission.relatives:
            self._state.families.withdraw(admission)
        self._journal.has_moved_waiters = True
        self.refuse(admission, verdict, action, actor, detail)

    def refuse(self, admission: Admission, verdict: Verdict, action: str, actor: str, detail: Detail) -> None:
        self.conclude(admission, verdict)
        detail.limit = verdict.limit
        self._journal.record(admission, action, actor, self._state.now, detail)

    def conclude(self, admission: Admission, verdict: Verdict) -> None:
        now = self._state.now
        verdict = self.spread(verdict, admission.deadline, is_new=admission.decided_at == now)
        admission.state, admission.verdict, admission.ended_at = verdict.state, verdict, now

    def spread(self, verdict: Verdict, deadline: int | None, *, is_new: bool) -> Verdict:
        """Retry times are spread, never earlier. Work that would expire first is told not to retry."""
        if verdict.retry_at is None:
            return verdict
        slack_ms = (deadline or NEVER) - verdict.retry_at
        if slack_ms <= 0:
            return deadlines.missed(verdict.limit, is_new=is_new)
        most_ms = min(_MOST_JITTER_MS, max(0, verdict.retry_at - self._state.now) // 2 + 50, slack_ms // 2)
        return replace(verdict, retry_at=verdict.retry_at + self._random.randint(0, most_ms))

    def finish(
        self,
        work: OpenWork,
        ending: AdmissionState,
        used: Lines,
        action: str,
        actor: str,
        note: str | None = None,
    ) -> None:
        """End a lease: free what it held, and charge what it used."""
        state, admission = self._state, work.admission
        admission.ended_at = state.now
        self.free(work)
        if ending == "COMPLETED" and not admission.job:
            took_ms = state.now - admission.started_at
            for gate in work.hold.gates:
                if gate.rules.calendar:
                    took_ms = gate.rules.calendar.between(admission.started_at, state.now)
            state.durations.learn(work.duration, admission, took_ms, state.now)
        for meter, amount in work.hold.binding:
            if meter.is_timed:
                meter.note_end(admission, amount, state.now)
        admission.state = ending
        charge(state, admission, work.hold, None, used, action, actor, note)

    def correct(
        self, admission: Admission, ending: AdmissionState, used: Lines, action: str, actor: str
    ) -> None:
        """Replace the charge of an admission that has already ended."""
        admission.state = ending
        hold = self._state.meters.hold(Asker.of(admission, self._state.catalog), admission.lines)
        charge(self._state, admission, hold, admission.used, used, action, actor, None)

    def _schedule(self, actor: str, work: OpenWork, verdict: Verdict) -> None:
        state, admission = self._state, work.admission
        if admission.relatives:
            state.families.count(admission, True)
            state.families.pledge(admission, sum(line.money for line in work.hold.lines))
        is_news = verdict != admission.verdict
        keep_until(work, verdict)
        if is_news:
            detail = Detail(state.catalog.revision, limit=verdict.limit)
            state.journal.record(admission, "schedule", actor, state.now, detail)
        state.scheduled.add(admission)

    def _queue(self, actor: str, work: OpenWork, wait: Wait) -> None:
        state, admission = self._state, work.admission
        if admission.relatives:
            state.families.count(admission, True)
        for other, gate in wait.displaced:
            if other.admission.state == "QUEUED":
                later = deferral(Verdict("SHED", "QUEUE_FULL", gate.limit.name), wait.estimate, state.now)
                self.end_waiter(other, replace(later, state="SHED"), "shed", SYSTEM)
        admission.verdict = wait.verdict
        if admission.relatives:
            state.families.pledge(admission, sum(line.money for line in work.hold.lines))
        detail = Detail(admission.revision, work.hold.checks(state.now), wait.verdict.limit)
        detail.chosen, detail.passed_over, work.passed_over = admission.picks, work.passed_over, None
        state.journal.record(admission, "admit", actor, state.now, detail)
        state.enqueue(work)

    def _grant_at_once(self, actor: str, work: OpenWork, grant: Grant) -> None:
        """A plan's step has no caller, nor has work whose time has just come, so they are offered."""
        state, admission, hold = self._state, work.admission, grant.hold
        if admission.relatives:
            state.families.count(admission, True)
        admission.omitted = grant.omitted
        if state.queues:
            shares.charge(state.queues, work, hold, state.now)
        has_a_caller = not admission.step and actor != SYSTEM
        self._grant(work, hold, "admit", actor, is_collected=has_a_caller or admission.id in self._attended)

    def _grant(self, work: OpenWork, hold: Hold, action: str, actor: str, is_collected: bool) -> None:
        state, admission = self._state, work.admission
        detail = Detail(state.catalog.revision, hold.checks(state.now))
        if hold.observed:
            admission.observed = observed_verdict(state.fences, work, hold, state.now)
        for gate in hold.gates:
            if gate.rules.spec.limits:
                admission.batch_sizes[gate.limit.id] = gate.batch_size(admission.who) or 1
        if work.demand.choices:
            self._note_choices(work, detail)
        hold = hold.presuming(admission.priority)
        admission.granted_at = state.now
        for window, amount in hold.windows:
            if window.note_grant(admission, amount, state.now):
                granted = [(admission, amount), *state.latest_grants(window)]
                window.note_burst(granted, work.duration.expected_ms(), state.now)
        work.hold = hold
        admission.lines = hold.lines
        admission.verdict = None
        admission.revision = state.catalog.revision
        admission.grant_number = self._journal.number + 1
        if is_collected:
            leases.start(self._state, work)
        else:
            admission.state = "OFFERED"
            self._journal.has_moved_waiters = True
            claim_by = state.now + work.demand.terms.claim_within_ms
            if admission.step and work.demand.terms.is_human:
                claim_by = min(claim_by, state.now + _REVIEW_OFFERED_FOR_MS)
            admission.queued_until = admission.expires_at
            admission.expires_at = deadlines.no_later_than(
                admission, min(claim_by, admission.start_by or NEVER)
            )
        state.hold(work)
        if admission.relatives:
            state.families.pledge(admission, admission.money)
        self._journal.record(admission, action, actor, state.now, detail)

    def free(self, work: OpenWork) -> None:
        """Give back what a grant holds."""
        if work.admission.expected_ms:
            shares.settle(self._state.queues, work, self._state.now)
        self._state.release(work)

    def _note_choices(self, work: OpenWork, detail: Detail) -> None:
        picks = work.admission.picks = detail.chosen = work.demand.picks
        detail.passed_over = work.passed_over
        for choice, pick in zip(work.demand.choices, picks, strict=True):
            if pick != choice.primary and choice.pool.strategy in ("ROUND_ROBIN", "WEIGHTED"):
                self._state.rotation.advance(choice.pool.id)
