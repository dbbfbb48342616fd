"""Callers who do what the recorded ones did, at the same moments, whatever they are now told."""

from collections.abc import Callable
from datetime import datetime, timedelta
from functools import partial
from heapq import heappop, heappush
from itertools import count

from msgspec.structs import replace

from apps.insights.what_if.recording import Ask, Ending, Request
from apps.kernel.model.admission import NEVER_RAN, Admission
from apps.kernel.model.problems import Problem
from apps.kernel.model.requests import Report
from apps.kernel.simulation.world import SIMULATOR, Client, World

_LINKS = ("parent_id", "supersedes", "retry_of")


class Stage:
    """A world, and its callers by the id of the recorded admission and the number of the copy."""

    def __init__(self, world: World) -> None:
        self.world = world
        self.cast: dict[tuple[str, int], Worker] = {}
        self.agenda: list[tuple[int, int, int, Callable[[], None]]] = []
        self._order = count()

    def at(self, time: int, number: int, action: Callable[[], None]) -> None:
        """Within one millisecond, in the order of the records."""
        heappush(self.agenda, (max(time, self.world.now), number, next(self._order), action))
        self.world.at(time, self._act)

    def _act(self) -> None:
        heappop(self.agenda)[3]()


class Worker(Client):
    """Once started, it holds its grant for as long as the recorded one did, and reports the same."""

    def __init__(self, stage: Stage, recorded: Request) -> None:
        was, end = recorded.admission, recorded.run[0]
        super().__init__(was.tenant, was.request)
        self.recorded = recorded
        self.lease_ms = (
            max(1, end.after_ms) if end.action == "expire" else max(was.lease_ms, end.after_ms + 1)
        )
        self.is_guessed = recorded.is_guessed
        self.ready_at = 0
        """Where its wait counts from."""
        self.decisions = self.same_decisions = 0
        self._stage = stage

    @property
    def wait_ms(self) -> int | None:
        """None unless it started."""
        admission = self.admission
        return admission.granted_at - self.ready_at if admission and admission.started_at else None

    def started(self, admission: Admission) -> None:
        for each in self.recorded.run:
            if each.action != "expire":
                ends_at = admission.granted_at + each.after_ms
                self._stage.at(ends_at, each.number, partial(self._end, admission, each))

    def _end(self, admission: Admission, ending: Ending) -> None:
        world = self._stage.world
        world.kernel.turn.recall(admission)
        if ending.report and ending.action in ("complete", "reconcile"):
            tell = world.kernel.complete if ending.action == "complete" else world.kernel.reconcile
            tell(SIMULATOR, admission.id, self._moved(ending.report, admission))
        elif admission.state == "ADMITTED":
            world.kernel.cancel(SIMULATOR, admission.id)

    def _moved(self, report: Report, admission: Admission) -> Report:
        """What was reported of one resource, said of the one that served in its place this time."""
        if not (report.usage or report.resource_id):
            return report
        held = {line.resource for line in admission.lines}
        moves: dict[str | None, str] = dict(zip(self.recorded.admission.picks, admission.picks, strict=False))
        asked = [line.resource for line in self.recorded.admission.lines or admission.lines if line.asked]

        def moved(resource_id: str | None) -> str | None:
            resource_id = moves.get(resource_id, resource_id)
            return resource_id if resource_id in held else None

        usage = (replace(each, resource_id=moved(each.resource_id or asked[0])) for each in report.usage)
        kept = tuple(each for each in usage if each.resource_id)
        return replace(report, usage=kept, resource_id=moved(report.resource_id))


class Caller(Worker):
    """It asks for itself, and again whenever the recorded one did."""

    def __init__(self, stage: Stage, recorded: Request, copy: int, shift_ms: int) -> None:
        super().__init__(stage, recorded)
        was = recorded.admission
        deadline = shifted(was.request.deadline, shift_ms)
        self.request = replace(
            was.request,
            priority=was.priority,
            lease_ms=self.lease_ms,
            deadline=deadline,
            not_before=shifted(was.request.not_before, shift_ms),
            execution_id=copied(was.request.execution_id, copy),
            runs=tuple(replace(run, run_id=copied(run.run_id, copy) or "") for run in was.request.runs),
        )
        self.collects = recorded.collects
        self.decisions = len(recorded.asks)
        self._copy = copy
        for ask in recorded.asks:
            stage.at(ask.at + shift_ms, ask.number, partial(self._ask, ask))
        if recorded.cancelled:
            stage.at(recorded.cancelled[0] + shift_ms, recorded.cancelled[1], self._withdraw)

    def _ask(self, ask: Ask) -> None:
        if self.admission and self.admission.state not in NEVER_RAN:
            return
        if self.admission and self.admission.verdict:
            # Times to retry are spread at random. What was recorded was no early repeat, so neither is this.
            self.admission.verdict = replace(self.admission.verdict, retry_at=None)
        try:
            self._stage.world.ask(self, self._link() if self.recorded.admission.request.named_ids else ())
        except Problem:
            return  # it names something that this configuration does not have
        assert self.admission
        self.ready_at = self.admission.created_at
        self.same_decisions += self.admission.state == ("ADMITTED" if ask.state == "OFFERED" else ask.state)

    def _link(self) -> tuple[Admission, ...]:
        """To this replay's own admissions. A link to one that is not in it, or never began, is dropped."""
        related = {}
        for name in _LINKS:
            other = self._stage.cast.get((getattr(self.recorded.admission.request, name), self._copy))
            if other and other.admission and (other.admission.started_at or name != "parent_id"):
                related[name] = other.admission
        if self.admission is None:
            ids = {name: related[name].id if name in related else None for name in _LINKS}
            self.request = replace(self.request, **ids)
        return tuple(related.values())

    def _withdraw(self) -> None:
        if self.admission and self.admission.state in ("QUEUED", "OFFERED"):
            self._stage.world.kernel.cancel(SIMULATOR, self.admission.id)


def copied(execution_id: str | None, copy: int) -> str | None:
    """More traffic is more runs, not longer ones, so a copy has a run's budget to itself."""
    return f"{execution_id} ({copy})" if execution_id and copy else execution_id


def shifted(deadline: datetime | None, shift_ms: int) -> datetime | None:
    return deadline + timedelta(milliseconds=shift_ms) if deadline and deadline.year < 9000 else None
