"""The one way into the kernel: commands, `look` for queries, and `turn` for the steps around them.

It has no I/O and no clock: state is restored into it, time is passed in, and what changed is left in the
turn's journal for the caller to store.

A command that raises a `Problem` has changed nothing.
"""

from collections.abc import Callable, Collection
from random import Random
from typing import NamedTuple, TypeVar

from msgspec import to_builtins
from msgspec.structs import replace

from apps.kernel.admitting import leases
from apps.kernel.admitting.absence import Absences
from apps.kernel.admitting.answering import add_outlook, answer_for
from apps.kernel.admitting.auditing import audit, audit_review, standing
from apps.kernel.admitting.decision import Grant, Wait, decide
from apps.kernel.admitting.lifecycle import Lifecycle
from apps.kernel.admitting.new_requests import named, receive
from apps.kernel.admitting.reduced_modes import in_its_mode
from apps.kernel.admitting.refusals import alternatives
from apps.kernel.admitting.reserving import Reserving
from apps.kernel.admitting.timing import keep_until
from apps.kernel.charging.bookings import enter
from apps.kernel.charging.served import as_served
from apps.kernel.charging.top_ups import TopUps
from apps.kernel.dispatcher import Dispatcher
from apps.kernel.finding import asked_before, reportable, visible, workable
from apps.kernel.interventions import Interventions
from apps.kernel.model.admission import NEVER_RAN, Admission, Verdict
from apps.kernel.model.answers import Answer, as_stored
from apps.kernel.model.bookings import Booking
from apps.kernel.model.catalog import Catalog
from apps.kernel.model.figures import Figures
from apps.kernel.model.problems import Problem, conflict, invalid
from apps.kernel.model.requests import AdmissionRequest, Caller, Report
from apps.kernel.model.schema import Published
from apps.kernel.model.settlement import STATE_AFTER, lines_used, nothing_used
from apps.kernel.model.values import DAY_MS, MINUTE_MS
from apps.kernel.monitoring.outcomes import learn_from
from apps.kernel.plans.batches import check_items
from apps.kernel.plans.claims import is_review
from apps.kernel.plans.commands import PlanCommands
from apps.kernel.plans.engine import Engine
from apps.kernel.queries.query import Query
from apps.kernel.scheduler.fit import observed_verdict
from apps.kernel.scheduler.open_work import OpenWork
from apps.kernel.state.figures import figures_of
from apps.kernel.state.recounting import Counted
from apps.kernel.state.state import State
from apps.kernel.structures.cells import Fetch
from apps.kernel.timekeeping import Timekeeper
from apps.kernel.turn import Turn

_Result = TypeVar("_Result")
_JOB = "job:"
_JOB_LEASE_MS = 30 * DAY_MS
"""About as long as providers keep a result."""


class Setting(NamedTuple):
    """What a kernel is given by whoever runs it."""

    seed: int = 0
    attended: Collection[str] = ()
    """The admissions for which a caller is waiting at this moment. Any other is granted as an offer."""
    new_id: Callable[[int], str] | None = None
    """For plans and their steps, given the time. Without it they are numbered, and must not be stored."""
    fetch: Fetch | None = None
    """Reads stored counters by key. Without it all are kept in memory."""
    compiled: Catalog | None = None
    """It spares compiling what it has in common with the configuration."""
    plan_review_ms: int | None = MINUTE_MS
    """The longest that a plan goes without a look. None in a rehearsal, where nothing fails."""


_ALONE = Setting()


class Kernel:
    def __init__(self, published: Published, now: int, setting: Setting = _ALONE) -> None:
        state = self._state = State(Catalog(published, now, setting.compiled), now, setting.fetch)
        state.new_id = setting.new_id or state.new_id
        state.attended = setting.attended
        lifecycle = self._lifecycle = Lifecycle(state, Random(setting.seed))
        self._absences = Absences(state, lifecycle)
        engine = self._engine = Engine(state, lifecycle, setting.plan_review_ms)
        dispatcher = Dispatcher(state, lifecycle, engine)
        self._dispatch = dispatcher.run
        counted = Counted(state)
        self.turn = Turn(state, engine, Timekeeper(state, lifecycle, dispatcher, counted, engine), counted)
        self.interventions = Interventions(state, lifecycle, self.turn, self._dispatch)
        self.top_ups = TopUps(state, self._dispatch)
        self.reservations = Reserving(state, self._dispatch)
        self.plans = PlanCommands(state, lifecycle, engine, self._dispatch)

    @property
    def now(self) -> int:
        return self._state.now

    @property
    def catalog(self) -> Catalog:
        return self._state.catalog

    def look(self, query: Query[_Result]) -> _Result:
        return query.read(self._state)

    def admit(
        self,
        caller: Caller,
        tenant: str,
        request: AdmissionRequest,
        new_id: str,
        earlier_id: str | None = None,
    ) -> Answer:
        """`earlier_id` is the admission that already has the request's idempotency key."""
        state = self._state
        request = caller.binding.applied(request) if caller.binding else request
        earlier = asked_before(state, earlier_id, request) if earlier_id else None
        if earlier and earlier.state not in NEVER_RAN:
            answer = self.collect(caller, earlier.id)
        else:
            work = receive(state, caller, tenant, request, earlier.id if earlier else new_id, earlier)
            work = in_its_mode(state, work) if request.capability else work
            if request.supersedes:
                self._supersede(caller, named(state, tenant, request.supersedes, "supersedes", caller), work)
            if earlier:
                state.families.withdraw(earlier)
            if state.offers:
                self._absences.make_way(work)
            decision = decide(state, work)
            if earlier and _is_early_repeat(earlier, decision, state.now):
                answer = answer_for(self._state, earlier)
            else:
                answer = self._carry_out(caller, work, decision)
            if answer.decision != "ADMIT" and work.demand.choices:
                answer.alternatives = alternatives(state, caller, work)
        answer.replayed = earlier is not None
        return answer

    def book_usage(
        self,
        caller: Caller,
        tenant: str,
        booking: Booking,
        new_id: str,
        earlier_id: str | None = None,
        *,
        is_unconfirmed: bool | None = None,
    ) -> tuple[Admission, bool]:
        """Gives what is stored, and whether it had been booked before. Unless `is_unconfirmed` says whether
        shared limits leave it out, its size and its caller do."""
        booking = caller.binding.applied(booking) if caller.binding else booking
        earlier = asked_before(self._state, earlier_id, booking.as_request())
        admission = earlier or enter(self._state, caller, tenant, booking, new_id, is_unconfirmed)
        if not earlier and (caller.is_owner or booking.kind != "SPEND"):
            audit(self._state, caller, "book", admission, booking.reason, after=to_builtins(booking))
        self._dispatch()
        return admission, earlier is not None

    def dry_run(self, caller: Caller, tenant: str, request: AdmissionRequest) -> tuple[Answer, list[Figures]]:
        """The answer, and each limit that was checked."""
        now = self._state.now
        request = caller.binding.applied(request) if caller.binding else request
        work = in_its_mode(self._state, receive(self._state, caller, tenant, request, "", None))
        if request.supersedes:
            named(self._state, tenant, request.supersedes, "supersedes", caller)
        admission, decision = work.admission, decide(self._state, work)
        if isinstance(decision, Grant):
            work.hold, admission.omitted = decision.hold, decision.omitted
            admission.state, admission.lines = "ADMITTED", work.hold.lines
            admission.observed = observed_verdict(self._state.fences, work, work.hold, now)
        elif isinstance(decision, Verdict) and decision.state == "QUEUED":
            keep_until(work, decision)
        elif isinstance(decision, Verdict):
            self._lifecycle.conclude(admission, decision)
        answer = as_stored(admission, now)
        if not isinstance(decision, Verdict):
            add_outlook(self._state, answer, work, decision.estimate if isinstance(decision, Wait) else None)
        answer.admission_id, answer.expires_at, answer.preserved, answer.reservations = None, None, False, []
        answer.grants = [replace(grant, reservation_id=None) for grant in answer.grants]
        answer.passed_over = dict(work.passed_over) if work.passed_over else None
        return answer, [figures_of(self._state, *need) for need in work.hold.checked]

    def read(self, caller: Caller, admission_id: str) -> Answer:
        admission = visible(self._state, caller, admission_id)
        if admission.id in self._state.absent:
            self._state.heard_from.add(admission.id)
        return answer_for(self._state, admission)

    def collect(self, caller: Caller, admission_id: str) -> Answer:
        """Read it, and start the lease if it has been offered one."""
        admission = workable(self._state, caller, admission_id)
        if admission.id in self._state.absent:
            self._absences.note_return(admission)
            if work := self._state.open.get(admission.id):
                self._absences.make_way(work)
            self._dispatch()
        if admission.state == "OFFERED":
            self._lifecycle.collect(self._state.open[admission_id], caller.actor)
            self._dispatch()
        return answer_for(self._state, admission)

    def renew(
        self, caller: Caller, admission_id: str, lease_ms: int | None, job: str | None = None
    ) -> Answer:
        state, admission = self._state, reportable(self._state, caller, admission_id)
        if admission.state != "ADMITTED":
            raise _not_running(admission)
        work = state.open[admission_id]
        if job and admission.job not in (None, job):
            raise invalid("jobId", f"It has already been handed over to {admission.job!r}.")
        if is_handed_over := bool(job and not admission.job):
            learn_from(
                state, admission, Report()
            )  # The provider has taken it; how long it takes says nothing.
            work = self._lifecycle.hand_over(work, job or "")
        leases.renew(state, work, lease_ms or (_JOB_LEASE_MS if job else None), caller.actor)
        if is_handed_over or state.lanes.woken:
            self._dispatch()
        return answer_for(self._state, admission)

    def complete(self, caller: Caller, admission_id: str, report: Report) -> Answer:
        state = self._state
        admission = reportable(state, caller, admission_id)
        if report.items:
            check_items(admission, report)
        lines, report = as_served(state.catalog, admission, report)
        if (earlier := admission.report or admission.reconciliation) or not admission.started_at:
            if report != earlier:
                raise _not_running(admission)
            return answer_for(state, admission)
        ending, used = STATE_AFTER[report.outcome], lines_used(lines, report, state.catalog.units)
        admission.report = report
        if admission.state == "ADMITTED":
            self._lifecycle.finish(state.open[admission_id], ending, used, "complete", caller.actor)
        else:
            self._lifecycle.correct(admission, ending, used, "complete", caller.actor)
        if admission.step and is_review(state, admission):
            audit_review(state, caller, admission, report, report.reason)
        if not admission.job:
            learn_from(state, admission, report)
        self._dispatch()
        return as_stored(admission, state.now)

    def reconcile(self, caller: Caller, admission_id: str, report: Report, note: str = "") -> Answer:
        # Whoever answers for the whole platform has the provider's bill, and may speak for the gateway.
        caller = replace(caller, only_reviews=False, is_gateway=caller.is_gateway or caller.tenants is None)
        admission = reportable(self._state, caller, admission_id)
        if (
            admission.job
            and admission.state not in ("UNKNOWN", "LEASE_EXPIRED")
            and not admission.reconciliation
        ):
            return self.complete(caller, admission_id, report)
        check_items(admission, report)
        lines, report = as_served(self.catalog, admission, report)
        if report == admission.reconciliation:
            return answer_for(self._state, admission)
        if admission.state not in ("UNKNOWN", "LEASE_EXPIRED"):
            raise conflict(
                "OUTCOME_KNOWN", f"Only an unknown outcome can be reconciled; this one is {admission.state}."
            )
        used = lines_used(lines, report, self.catalog.units)
        if not report.usage and admission.is_measured:
            used = admission.used
        admission.reconciliation, before = report, standing(admission)
        self._lifecycle.correct(admission, STATE_AFTER[report.outcome], used, "reconcile", caller.actor)
        audit(self._state, caller, "reconcile", admission, note or report.reason, before, standing(admission))
        self._dispatch()
        return answer_for(self._state, admission)

    def cancel(self, caller: Caller, admission_id: str, note: str | None = None) -> Answer:
        admission = visible(self._state, caller, admission_id)
        if admission.state == "ADMITTED" or caller.only_reviews:
            reportable(self._state, caller, admission_id)
        if admission.state == "ADMITTED":
            work = self._state.open[admission_id]
            self._lifecycle.finish(
                work, "CANCELLED", nothing_used(admission.lines), "cancel", caller.actor, note
            )
            if is_review(self._state, admission):
                audit_review(self._state, caller, admission, None, note)
            self._dispatch()
        elif admission.started_at and admission.state != "CANCELLED":
            raise _not_running(admission)
        else:
            self._withdraw(admission, "CANCELLED", caller.actor, note)
        return answer_for(self._state, admission)

    def id_named(self, caller: Caller, name: str) -> str:
        """While a job is open, `job:ID` names its admission."""
        if not name.startswith(_JOB):
            return name
        jobs = self._state.jobs.get(name.removeprefix(_JOB), {})
        return next((each.id for each in jobs.values() if each.is_within(caller)), name)

    def visible(self, caller: Caller, admission_id: str) -> Admission:
        return visible(self._state, caller, admission_id)

    def _carry_out(self, caller: Caller, work: OpenWork, decision: Grant | Wait | Verdict) -> Answer:
        self._lifecycle.carry_out(caller.actor, work, decision)
        if isinstance(decision, Wait):
            self._dispatch()
            return answer_for(self._state, work.admission, decision.estimate)
        if self._state.lanes.woken:
            self._dispatch()
        return answer_for(self._state, work.admission)

    def _supersede(self, caller: Caller, old: Admission, work: OpenWork) -> None:
        self._withdraw(old, "SUPERSEDED", caller.actor, f"Superseded by {work.admission.id}.")

    def _withdraw(self, admission: Admission, reason: str, actor: str, note: str | None) -> None:
        if self._lifecycle.withdraw(admission, reason, actor, note):
            self._dispatch()


def _is_early_repeat(earlier: Admission, decision: Grant | Wait | Verdict, now: int) -> bool:
    """Asked again too soon, with the same answer: its record stands, and nothing more is stored."""
    verdict = earlier.verdict
    return (
        isinstance(decision, Verdict)
        and verdict is not None
        and (decision.state, decision.reason, decision.limit)
        == (verdict.state, verdict.reason, verdict.limit)
        and now < (verdict.retry_at or 0)
    )


def _not_running(admission: Admission) -> Problem:
    if admission.state == "LEASE_EXPIRED":
        return conflict(
            "LEASE_EXPIRED", "The lease has expired. Complete or reconcile it to correct its charge."
        )
    if admission.state in ("QUEUED", "OFFERED"):
        return conflict("NOT_ADMITTED", "It is still waiting. Wait for ADMIT, or cancel it.")
    return conflict("ALREADY_FINISHED", f"It has already ended as {admission.state}.")
