"""The steps that change an admission's state. Each leaves one record."""

from collections.abc import Container
from random import Random

from msgspec.structs import replace

from apps.kernel.admission import Admission, Lines, State, Verdict
from apps.kernel.book import Book
from apps.kernel.demand import whose
from apps.kernel.holds import Hold, requests_in
from apps.kernel.journal import SYSTEM, Detail
from apps.kernel.meters.counter import Counter
from apps.kernel.meters.window import Window
from apps.kernel.requests import Report
from apps.kernel.scheduler.fair_share import UNKNOWN_DURATION_MS, charged_ms
from apps.kernel.scheduler.fit import observed_verdict
from apps.kernel.selection import checks_of, complete_hold
from apps.kernel.settlement import charges_between
from apps.kernel.ticket import Ticket
from apps.kernel.values import NEVER, SECOND_MS

_MOST_JITTER_MS = 30 * SECOND_MS


class Lifecycle:
    def __init__(self, book: Book, random: Random) -> None:
        self.attended: Container[str] = ()
        """The admissions for which a caller is waiting at this moment. Any other is granted as an offer."""
        self._book = book
        self._journal = book.journal
        self._random = random

    def grant_waiter(self, ticket: Ticket) -> None:
        book, admission = self._book, ticket.admission
        if admission.deadline and book.now + ticket.duration.with_margin_ms() > admission.deadline:
            self.end_waiter(ticket, Verdict("EXPIRED", "DEADLINE_EXCEEDED"))
            return
        hold, admission.omitted = complete_hold(book, ticket)
        for meter, _ in ticket.hold.binding:
            assert meter.contest
            meter.contest.raise_floor()
        # The share is charged while the waiter still stands in line, so that its tenant keeps its place.
        self._charge_share(ticket, hold)
        book.dequeue(ticket)
        self._grant(ticket, hold, "grant", SYSTEM, is_collected=admission.id in self.attended)

    def grant_at_once(self, ticket: Ticket, hold: Hold, actor: str) -> None:
        self._charge_share(ticket, hold)
        self._grant(ticket, hold, "admit", actor, is_collected=True)

    def collect(self, ticket: Ticket, actor: str) -> None:
        """Turn an offer into a lease."""
        self._book.release(ticket)
        self._start(ticket)
        self._book.hold(ticket)
        self._journal.record(ticket.admission, "collect", actor, self._book.now)

    def end_waiter(
        self,
        ticket: Ticket,
        verdict: Verdict,
        action: str = "end",
        actor: str = SYSTEM,
        note: str | None = None,
    ) -> None:
        self._book.dequeue(ticket)
        self.end_unstarted(ticket.admission, verdict, action, actor, Detail(note=note))

    def end_offer(
        self,
        ticket: Ticket,
        verdict: Verdict,
        action: str = "end",
        actor: str = SYSTEM,
        note: str | None = None,
    ) -> None:
        self._free(ticket)
        ticket.admission.lines = ()
        self.end_unstarted(ticket.admission, verdict, action, actor, Detail(note=note))

    def end_unstarted(
        self, admission: Admission, verdict: Verdict, action: str, actor: str, detail: Detail
    ) -> None:
        if admission.ancestors:
            self._book.families.count(admission, -1)
            self._book.families.pledge(admission, 0)
        self._journal.has_moved_waiters = True
        self.refuse(admission, verdict, action, actor, detail)

    def refuse(self, admission: Admission, verdict: Verdict, action: str, actor: str, detail: Detail) -> None:
        self.conclude(admission, verdict)
        detail.limit = verdict.limit
        self._journal.record(admission, action, actor, self._book.now, detail)

    def conclude(self, admission: Admission, verdict: Verdict) -> None:
        """Retry times are spread, never earlier. Work that would expire first is told not to retry."""
        now, retry_at = self._book.now, verdict.retry_at
        if retry_at is not None:
            slack_ms = (admission.deadline or NEVER) - retry_at
            if slack_ms <= 0:
                state: State = "REJECTED" if admission.decided_at == now else "EXPIRED"
                verdict = Verdict(state, "DEADLINE_EXCEEDED", verdict.limit)
            else:
                most_ms = min(_MOST_JITTER_MS, max(0, retry_at - now) // 2 + 50, slack_ms // 2)
                verdict = replace(verdict, retry_at=retry_at + self._random.randint(0, most_ms))
        admission.state, admission.verdict, admission.ended_at = verdict.state, verdict, now

    def finish(
        self,
        ticket: Ticket,
        state: State,
        used: Lines,
        action: str,
        actor: str,
        report: Report | None = None,
        note: str | None = None,
    ) -> None:
        """End a lease: free what it held, and charge what it used."""
        book, admission = self._book, ticket.admission
        self._free(ticket)
        if state == "COMPLETED":
            calendar = next((gate.rules.calendar for gate in ticket.hold.gates if gate.rules.calendar), None)
            took_ms = calendar.between(admission.started_at, book.now) if calendar else None
            book.paces.learn(
                ticket.duration, book.now - admission.started_at if took_ms is None else took_ms, book.now
            )
        admission.ended_at = book.now
        self._settle(admission, ticket.hold, None, used, report)
        self._record_charge(admission, state, None, action, actor, report, note)

    def correct(
        self, admission: Admission, state: State, used: Lines, action: str, actor: str, report: Report
    ) -> None:
        """Replace the charge of an admission that has already ended."""
        before = admission.used
        hold = self._book.meters.hold(whose(admission), admission.priority == "CRITICAL", admission.lines)
        self._settle(admission, hold, before, used, report)
        self._record_charge(admission, state, before, action, actor, report, None)

    def top_up_share(self, ticket: Ticket) -> None:
        """Charge for time held beyond what was expected, without waiting for the work to end."""
        admission, now = ticket.admission, self._book.now
        self._correct_share(
            ticket, charged_ms(admission.expected_ms, now - admission.granted_at), self._journal.written_at
        )
        self._book.time_share(ticket, now)

    def _grant(self, ticket: Ticket, hold: Hold, action: str, actor: str, is_collected: bool) -> None:
        book, admission = self._book, ticket.admission
        detail = Detail(book.catalog.revision, checks_of(hold.needs, book.now))
        if hold.observed:
            admission.observed = observed_verdict(ticket, hold, book.now)
        ticket.hold = hold
        admission.lines = hold.lines
        admission.verdict = None
        admission.revision = book.catalog.revision
        admission.granted_at = book.now
        admission.grant_number = self._journal.number + 1
        if is_collected:
            self._start(ticket)
        else:
            admission.state = "OFFERED"
            self._journal.has_moved_waiters = True
            admission.expires_at = book.now + ticket.demand.terms.claim_within_ms
            if admission.deadline:
                admission.expires_at = min(admission.expires_at, admission.deadline)
        book.hold(ticket)
        if admission.ancestors:
            book.families.pledge(admission, admission.money)
        self._journal.record(admission, action, actor, book.now, detail)

    def _start(self, ticket: Ticket) -> None:
        admission, now = ticket.admission, self._book.now
        admission.state = "ADMITTED"
        admission.started_at = now
        admission.expires_at = now + admission.lease_ms
        for window, amount in ticket.hold.windows:
            window.start(amount, now)

    def _charge_share(self, ticket: Ticket, hold: Hold) -> None:
        admission = ticket.admission
        for meter, amount in hold.binding:
            contest = meter.contest
            if contest is not None and contest.since:
                if meter.is_timed:
                    duration = ticket.duration
                    known_ms = max(duration.typical_ms() or UNKNOWN_DURATION_MS, duration.stated_ms or 0)
                    admission.expected_ms = max(1, round(known_ms))
                contest.charge(
                    admission.tenant, amount * admission.expected_ms if meter.is_timed else amount or 1
                )

    def _correct_share(self, ticket: Ticket, held_ms: int, charged_until: int) -> None:
        admission = ticket.admission
        change_ms = held_ms - charged_ms(admission.expected_ms, max(0, charged_until - admission.granted_at))
        for meter, amount in ticket.hold.binding:
            contest = meter.contest
            if change_ms and meter.is_timed and contest and 0 < contest.since < admission.grant_number:
                contest.charge(admission.tenant, amount * change_ms)

    def _free(self, ticket: Ticket) -> None:
        now = self._book.now
        if ticket.admission.expected_ms:
            self._correct_share(ticket, max(1, now - ticket.admission.granted_at), now)
        self._book.release(ticket)

    def _settle(
        self, admission: Admission, hold: Hold, before: Lines | None, used: Lines, report: Report | None
    ) -> None:
        book = self._book
        is_estimate = used is admission.lines
        amounts = hold.needs if is_estimate and before is None else hold.amounts(used)
        earlier = dict(hold.amounts(before)) if before else {}
        for meter, amount in amounts:
            if isinstance(meter, Counter):
                meter.consume(amount - earlier.get(meter, 0), admission.granted_at)
                book.lanes.wake(meter)
            elif isinstance(meter, Window) and report and report.usage and not admission.reconciliation:
                meter.correct(amount - (hold.amount_of(meter) or 0), admission.started_at, book.now)
                book.lanes.wake(meter)
        admission.charged = None if is_estimate else used
        if admission.ancestors:
            book.families.pledge(admission, admission.money)

    def _record_charge(
        self,
        admission: Admission,
        state: State,
        before: Lines | None,
        action: str,
        actor: str,
        report: Report | None,
        note: str | None,
    ) -> None:
        admission.state = state
        is_estimated = state in ("UNKNOWN", "LEASE_EXPIRED") and not (report and report.usage)
        detail = Detail(note=note, estimated=is_estimated) if note or is_estimated else None
        record = self._journal.record(admission, action, actor, self._book.now, detail)
        record.reason = report.outcome if report else None
        record.charged_at = admission.granted_at
        record.user_id = admission.user
        record.agent_id = admission.request.agent_id
        record.capability = admission.request.capability
        record.requests = requests_in(admission.used) - requests_in(before or ())
        record.charges = charges_between(before, admission.used)
