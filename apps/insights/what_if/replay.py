"""Callers who do what the recorded ones did, at the same moments, whatever they are now told."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import timedelta
from functools import partial
from heapq import heappop, heappush
from itertools import count
from random import Random

import msgspec
from msgspec.structs import replace

from apps.insights.what_if.recording import Ask, Ending, Opening, Recording, Request
from apps.kernel.admission import NEVER_RAN, Admission
from apps.kernel.bookings import Booking
from apps.kernel.problems import Problem
from apps.kernel.requests import Report
from apps.kernel.schema import Published
from apps.kernel.simulation.world import SIMULATOR, Client, World
from apps.kernel.values import DAY_MS, MINUTE_MS

_DRAINS_WITHIN_MS = 62 * DAY_MS
_MOST_SHIFT_MS = MINUTE_MS
_STEPS_OF_PROGRESS = 50
_LINKS = ("parent_id", "supersedes", "retry_of")


class Replay:
    """`traffic` multiplies the work of `tenants` (None is all); the rest stays as it was recorded."""

    def __init__(
        self,
        recording: Recording,
        opening: Opening,
        published: Published,
        traffic: float = 1,
        tenants: frozenset[str] | None = None,
    ) -> None:
        self.world = World(published, recording.begins_at, seed=0)
        self.world.kernel.counted.fill(opening.totals(self.world.book.catalog))
        self.callers: dict[tuple[str, int], Caller] = {}
        self._recording = recording
        self._steps: list[tuple[int, int, int, Callable[[], None]]] = []
        self._order = count()
        for request in recording.requests:
            admission = request.admission
            if admission.is_booking:
                self.at(*request.asks[0][:2], partial(self._book, admission))
                continue
            is_multiplied = tenants is None or admission.tenant in tenants
            for copy, shift_ms in self._copies(admission, traffic if is_multiplied else 1):
                self.callers[admission.id, copy] = Caller(self, request, copy, shift_ms)

    def run(self, on_progress: Callable[[float], None]) -> list["Caller"]:
        """Gives those who first asked within the period."""
        asks = sorted(step[0] for step in self._steps)
        for step in range(1, _STEPS_OF_PROGRESS + 1) if asks else ():
            self.world.run_until(asks[(len(asks) - 1) * step // _STEPS_OF_PROGRESS])
            on_progress(step / _STEPS_OF_PROGRESS)
        tickets = self.world.book.tickets
        self.world.run_until(self.world.now + _DRAINS_WITHIN_MS, lambda: not (tickets or self._steps))
        start = self._recording.span.start
        return [each for each in self.callers.values() if each.recorded.admission.created_at >= start]

    def at(self, time: int, number: int, action: Callable[[], None]) -> None:
        """Within one millisecond, in the order of the records."""
        heappush(self._steps, (max(time, self.world.now), number, next(self._order), action))
        self.world.at(time, self._take_step)

    def _take_step(self) -> None:
        heappop(self._steps)[3]()

    def _copies(self, admission: Admission, traffic: float) -> Iterator[tuple[int, int]]:
        """A copy comes up to a minute off, so that peaks stay where they were. A workflow's move together."""
        if traffic == 1:
            yield 0, 0
            return
        random = Random(admission.ancestors[0] if admission.ancestors else admission.id)
        start, end = self._recording.span
        most_ms = min(_MOST_SHIFT_MS, (end - start) // 20)
        for copy in range(int(traffic + random.random())):
            yield copy, random.randint(-most_ms, most_ms) if copy else 0

    def _book(self, admission: Admission) -> None:
        booking = msgspec.convert((admission.request.references or {})["booking"], Booking)
        with suppress(Problem):  # what it names has been retired
            self.world.kernel.book_usage(SIMULATOR, admission.tenant, booking, admission.id)


class Caller(Client):
    def __init__(self, replay: Replay, recorded: Request, copy: int, shift_ms: int) -> None:
        was, end = recorded.admission, recorded.run[0]
        deadline = was.request.deadline
        request = replace(
            was.request,
            priority=was.priority,
            lease_ms=max(1, end.after_ms) if end.action == "expire" else max(was.lease_ms, end.after_ms + 1),
            deadline=deadline + timedelta(milliseconds=shift_ms)
            if deadline and deadline.year < 9000
            else None,
        )
        super().__init__(was.tenant, request)
        self.collects = recorded.collects
        self.recorded = recorded
        self.same_decisions = 0
        self._replay = replay
        self._copy = copy
        for ask in recorded.asks:
            replay.at(ask.at + shift_ms, ask.number, partial(self._ask, ask))
        if recorded.cancelled:
            replay.at(recorded.cancelled[0] + shift_ms, recorded.cancelled[1], self._withdraw)

    def started(self, admission: Admission) -> None:
        for each in self.recorded.run:
            if each.action != "expire":
                self._replay.at(
                    admission.started_at + each.after_ms, each.number, partial(self._end, admission, each)
                )

    def _ask(self, ask: Ask) -> None:
        if self.admission and self.admission.state not in NEVER_RAN:
            return
        try:
            related = self._link() if self.recorded.admission.request.named_ids else ()
            self._replay.world.ask(self, related)
        except Problem:
            return  # it names something that this configuration does not have
        assert self.admission
        self.same_decisions += self.admission.state == ask.state

    def _link(self) -> tuple[Admission, ...]:
        """To this replay's own admissions. A link to one that is not in it, or never began, is dropped."""
        related = {}
        for name in _LINKS:
            other = self._replay.callers.get((getattr(self.recorded.admission.request, name), self._copy))
            if other and other.admission and (other.admission.started_at or name != "parent_id"):
                related[name] = other.admission
        if self.admission is None:
            ids = {name: related[name].id if name in related else None for name in _LINKS}
            self.request = replace(self.request, **ids)
        return tuple(related.values())

    def _withdraw(self) -> None:
        if self.admission and self.admission.state in ("QUEUED", "OFFERED"):
            self._replay.world.kernel.cancel(SIMULATOR, self.admission.id)

    def _end(self, admission: Admission, ending: Ending) -> None:
        world = self._replay.world
        world.book.recalled[admission.id] = admission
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
