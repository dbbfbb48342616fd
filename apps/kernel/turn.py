"""The kernel's part in a turn, in order: catch up, recall, let time pass, (commands run), hand over, end.

A process, the simulator and a rehearsal all take their turns through these steps.
"""

from collections.abc import Iterable

from apps.kernel.limits.meter import Meter
from apps.kernel.limits.quotas_and_budgets import Counter
from apps.kernel.model.admission import OPEN, Admission
from apps.kernel.model.counters import SEPARATOR, StoredCell
from apps.kernel.model.faults import Culprit
from apps.kernel.model.ledger import Totals
from apps.kernel.model.limits import Limit
from apps.kernel.model.plans import StoredPlan
from apps.kernel.model.records import Event
from apps.kernel.model.requests import AdmissionRequest
from apps.kernel.model.schema import Published
from apps.kernel.plans.engine import Engine
from apps.kernel.state.plan import Plan
from apps.kernel.state.reconfiguration import reconfigure
from apps.kernel.state.recounting import Counted
from apps.kernel.state.state import State
from apps.kernel.timekeeping import Timekeeper

CLOCK_STEP_MS = 5000
"""A clock that is further behind the kernel's time than this has been set back."""


class Turn:
    def __init__(self, state: State, engine: Engine, timekeeper: Timekeeper, counted: Counted) -> None:
        self.journal = state.journal
        """What the turn has changed, for its taker to store."""
        self._state = state
        self._engine = engine
        self._timekeeper = timekeeper
        self._counted = counted

    def follow(self, published: Published) -> None:
        reconfigure(self._state, published)

    def review_every_resource(self) -> None:
        """For a new kernel, if no turn has yet announced what the last edit opens or closes."""
        state = self._state
        for resource_id in state.catalog.resources:
            state.reviews.set(state.meters.gate(resource_id), state.now)

    def expect(self, requests: Iterable[tuple[str, AdmissionRequest]]) -> list[str]:
        """Takes each with its tenant. Gives the keys of counters to read with the catching up, which
        spares each request a round trip of its own."""
        state = self._state
        if state.catalog.counts_callers:
            for tenant, request in requests:
                state.meters.expect(state.catalog.whose(tenant, request.user_id, request))
        return list(state.cells.unread)

    def set_aside(self, culprits: Iterable[Culprit]) -> None:
        """Call it before they are restored."""
        self._state.set_aside.update(culprits)

    def announce(self, culprit: Culprit) -> None:
        data = {"kind": culprit.kind, "id": culprit.id.replace(SEPARATOR, " ")}
        self.journal.events.append(Event(self._state.now, "OBJECT_SET_ASIDE", "", "", data))

    def catch_up(
        self,
        admissions: Iterable[Admission],
        cells: Iterable[StoredCell],
        *,
        clock: int,
        number: int,
        written_at: int,
        revision: int,
        expected: Iterable[str] = (),
    ) -> None:
        """Take what other turns stored. The last of them left that record `number`, time and `revision`."""
        state = self._state
        state.now = max(state.now, clock, written_at)
        self.journal.number, self.journal.written_at = number, written_at
        for admission in admissions:
            state.restore(admission)
        state.cells.note_read(expected)
        for key, expires_at, value in cells:
            state.restore_cell(key, value, expires_at)
        self._engine.restored()
        state.plans.is_edited = revision != state.catalog.revision
        if state.plans.is_edited:
            state.look_again_at_later_work()

    def not_open(self, admission_ids: Iterable[str]) -> list[str]:
        """Those that must be recalled before a command can name them."""
        open_work = self._state.open
        return [each for each in admission_ids if each not in open_work]

    def recall(self, admission: Admission) -> None:
        """Keep an admission that has ended at hand, until the turn ends."""
        if admission.state not in OPEN:
            self._state.recalled[admission.id] = admission

    def find(self, admission_id: str) -> Admission | None:
        return self._state.find(admission_id)

    def relatives_to_recall(self, admission_ids: Iterable[str]) -> set[str]:
        find = self._state.find
        related = (
            each for each in map(find, admission_ids) if each and (each.ancestors or each.first_attempt)
        )
        return {
            relative for admission in related for relative in admission.relatives if find(relative) is None
        }

    def plans_to_recall(self, plan_ids: set[str], admission_ids: set[str]) -> set[str]:
        """Of the plans that are named, or whose ended steps are, those that have ended."""
        state = self._state
        steps = (each.step for each in state.recalled.values() if each.step and each.id in admission_ids)
        named = (*plan_ids, *(step.plan_id for step in steps))
        return {each for each in named if each not in state.plans.running}

    def recall_plan(self, stored: StoredPlan) -> None:
        plans = self._state.plans
        if stored.id not in plans.running:
            plans.recalled[stored.id] = Plan(stored.id, stored.terms, stored.progress)

    def can_only_read(self) -> bool:
        """Whether a read needs no turn."""
        state = self._state
        return min(self.next_due_at(), state.upkeep.next_at()) > state.now

    def follow_clock(self, clock: int) -> int:
        """Gives how far the open timers were moved back, if the clock was set back."""
        behind_ms = self._state.now - clock
        if behind_ms <= CLOCK_STEP_MS:
            return 0
        self._timekeeper.step_back(clock)
        return behind_ms

    def forgive_outage(self, since: int) -> None:
        self._timekeeper.forgive_outage(since)

    @property
    def is_recount_due(self) -> bool:
        return self._counted.is_refill_due or bool(self._state.cells.unreadable)

    def uncounted(self) -> list[Limit]:
        """The limits that must be started from the ledger before anything is decided."""
        for cell in self._state.cells.unreadable:
            if isinstance(cell, Meter):
                self._counted.forget(cell.limit.identity)
        return self._counted.missing()

    def count(self, totals: Totals) -> None:
        cells = self._state.cells
        for cell in cells.unreadable:
            self.announce(Culprit("cell", cell.key))
            if not isinstance(cell, Counter):
                cells.changed[cell.key] = cell
        cells.unreadable.clear()
        self._counted.fill(totals)

    def pass_time(self, now: int) -> None:
        self._timekeeper.advance(now)

    def next_due_at(self) -> int:
        """When time alone next calls for a turn."""
        return self._state.now if self._state.cells.unreadable else self._timekeeper.next_due_at()

    def end(self, *, is_stored: bool = False) -> None:
        """Forget what was changed and recalled."""
        state = self._state
        if is_stored:
            self.journal.written_at = state.now
        self.journal.clear()
        state.recalled.clear()
        state.plans.recalled.clear()
        state.tidy()
