"""Recorded plans, submitted again. The kernel paces their steps afresh, and each is claimed at once."""

from collections import defaultdict, deque
from functools import partial
from random import Random

from msgspec.structs import replace

from apps.insights.what_if.callers import Stage, Worker, copied, shifted
from apps.insights.what_if.recording import RecordedPlan, Request, unrecorded_step
from apps.kernel.journal import ChangedPlan
from apps.kernel.model.admission import Admission, StepRef
from apps.kernel.model.periods import to_ms
from apps.kernel.model.plans import UNDER_WAY, Terms
from apps.kernel.model.problems import Problem
from apps.kernel.model.requests import Caller
from apps.kernel.queries.plans import limit_holding_up
from apps.kernel.simulation.world import SIMULATOR

_SUBMITTER = Caller("submitter")
"""Not the one who works its steps, since nobody may review their own plan."""


class PlanRun:
    """Of the items that the recorded plan began. A step's attempts end as the recorded ones did, in order."""

    def __init__(self, stage: Stage, recorded: RecordedPlan, copy: int, shift_ms: int) -> None:
        self.terms = recorded.terms
        self._plan_id = ""
        self.workers = [Worker(stage, each) for each in recorded.steps]
        self._refusal: str | None = None
        self._limit: str | None = None
        self._stage = stage
        self._copy = copy
        self._shift_ms = shift_ms
        self._random = Random(0)
        self._attempts: dict[tuple[int, str], deque[Worker]] = defaultdict(deque)
        self._examples: dict[str, list[Request]] = defaultdict(list)
        self._latest: dict[tuple[int, str], Admission] = {}
        for worker in self.workers:
            was, worker.decisions = worker.recorded.admission, 1
            assert was.step
            stage.cast[was.id, copy] = worker
            self._attempts[was.step.item, was.step.step_id].append(worker)
            if was.state == "COMPLETED":
                self._examples[was.step.step_id].append(worker.recorded)

    @property
    def plan(self) -> ChangedPlan | None:
        """None if it was refused."""
        return self._stage.world.plans.get(self._plan_id)

    @property
    def took_ms(self) -> int | None:
        """None unless every item got to its end."""
        plan = self.plan
        if plan and plan.progress.state not in UNDER_WAY and not plan.progress.results.get("CANCELLED"):
            return plan.progress.ended_at - _starts_at(plan.terms)
        return None

    @property
    def is_late(self) -> bool:
        return self._reason == "DEADLINE_EXCEEDED"

    @property
    def stopped_by(self) -> str | None:
        """The limit, or else the reason, for which some of its steps never started."""
        return self._limit or self._reason

    @property
    def _reason(self) -> str | None:
        verdict = self.plan.progress.verdict if self.plan else None
        return verdict.reason if verdict else self._refusal

    def submit(self, runs: dict[str, "PlanRun"]) -> None:
        request, world = self.terms.request, self._stage.world
        steps = (each.recorded.admission.step for each in self.workers)
        size = 1 + max(number for step in steps if step for number, _ in step.items)
        deadline = shifted(request.deadline, self._shift_ms)
        execution_id = copied(request.execution_id, self._copy)
        request = replace(request, items=size, deadline=deadline, execution_id=execution_id)
        try:
            view = world.kernel.plans.submit(_SUBMITTER, self.terms.tenant, request, "")
        except Problem:
            self._refusal = "RESOURCE_RETIRED"  # It names something that this configuration does not have.
            return
        self._refusal, runs[view.plan_id] = view.reason, self
        if view.state not in ("DEFERRED", "REJECTED"):
            self._plan_id = view.plan_id
        elif view.limited_by:
            self._limit = f"{view.limited_by.kind}/{view.limited_by.id}"

    def offered(self, admission: Admission) -> None:
        self._stage.at(self._stage.world.now, 0, partial(self._claim, admission))

    def stop(self) -> None:
        kernel = self._stage.world.kernel
        if kernel.plans.is_under_way(self._plan_id):
            self._limit = kernel.look(limit_holding_up(self._plan_id))
            kernel.plans.cancel(_SUBMITTER, self._plan_id, None)

    def _claim(self, admission: Admission) -> None:
        if admission.state != "OFFERED" or admission.step is None:
            return
        key = (admission.step.item, admission.step.step_id)
        worker = self._attempts[key].popleft() if self._attempts[key] else self._stand_in(admission, key[1])
        worker.admission, worker.same_decisions = admission, worker.decisions
        worker.ready_at = self._ready_at(admission.step)
        admission.lease_ms, self._latest[key] = worker.lease_ms, admission
        self._stage.world.kernel.collect(SIMULATOR, admission.id)
        worker.started(admission)

    def _stand_in(self, admission: Admission, step_id: str) -> Worker:
        like = self._random.choice(self._examples[step_id] or [unrecorded_step(admission)])
        worker = Worker(self._stage, like)
        worker.is_guessed = True
        self.workers.append(worker)
        return worker

    def _ready_at(self, step: StepRef) -> int:
        """A plan holds back what its limits cannot serve yet, and that is waiting too."""
        assert self.plan
        terms = self.plan.terms
        before = next(each.after for each in terms.request.steps if each.id == step.step_id)
        earlier = (self._latest.get((step.item, each)) for each in (step.step_id, *before))
        return max([_starts_at(terms), *(each.ended_at for each in earlier if each)])


def _starts_at(terms: Terms) -> int:
    """The time that it asked to be kept for is no wait."""
    return max(terms.created_at, to_ms(terms.request.not_before) if terms.request.not_before else 0)
