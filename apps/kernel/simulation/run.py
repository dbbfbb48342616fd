"""Running a workload against a configuration."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise
from random import Random
from typing import TypeAlias

from msgspec.structs import replace

from apps.kernel.kernel import Setting
from apps.kernel.model.admission import NEVER_RAN, OUTSIDE_WINDOW, SCHEDULED, Admission
from apps.kernel.model.answers import Answer
from apps.kernel.model.periods import to_datetime, to_ms
from apps.kernel.model.requests import AdmissionRequest, Report
from apps.kernel.model.schema import Configuration, Published
from apps.kernel.model.values import DAY_MS, HOUR_MS, NEVER
from apps.kernel.queries.overview import has_open_work
from apps.kernel.simulation import baseline, later, tally
from apps.kernel.simulation.workload import Edit, Incident, Lasts, Row, Stream, Workload
from apps.kernel.simulation.world import SIMULATOR, Client, World

_ROUND_TRIP_MS = 20
"""How soon a resource answers with a failure."""
_TOP_UP_MS = 500
"""How soon a backlog is topped up after a refusal. Each of its jobs may be refused that often."""
_SUCCESS = Report()


RowsOf: TypeAlias = Callable[[Stream], Iterator[Row]]
_LONGEST_MS = 3 * 366 * DAY_MS


def simulate(
    configuration: Configuration,
    workload: Workload,
    *,
    first_come: bool = False,
    rows_of: RowsOf = lambda stream: iter(()),
) -> tally.SimulationReport:
    """`first_come` gives the baseline: the same limits behind one queue that accepts everything, in order.
    `rows_of` reads a stream's trace."""
    return Run(configuration, workload, first_come, rows_of).report()


class Run:
    def __init__(
        self, configuration: Configuration, workload: Workload, first_come: bool, rows_of: RowsOf
    ) -> None:
        self.workload = workload
        self.first_come = first_come
        self.rows_of = rows_of
        self.start = to_ms(workload.starts_at)
        self.end = self.start + (workload.duration_ms or _LONGEST_MS)
        self.configuration = baseline.accepting_everything(configuration) if first_come else configuration
        self.world = World(Published(1, self.configuration), self.start, Setting(workload.seed))
        self.tally = tally.Tally((self.start + workload.measure_from_ms, self.end))
        is_forecast = not first_come and any(each.start == "PROPOSED" for each in workload.streams)
        self.history = later.History(self.world.kernel) if is_forecast else None
        self._slots = {each.id: each.capacity.max_concurrency for each in configuration.resources}

    def report(self) -> tally.SimulationReport:
        workload, counts = self.workload, self.tally
        for reservation in () if self.first_come else workload.reservations:
            later.reserve(self.world.kernel, reservation)
        for stream in workload.streams:
            for each in later.repeats(stream, workload.duration_ms):
                self.world.at(self.start + each.from_ms, Source(self, each).begin)
        for edit in workload.edits:
            self.world.at(self.start + edit.at_ms, partial(self._edit, edit))
        self.world.run_until(self.end, None if workload.duration_ms else self._is_over)
        tenants = {
            name: stream.tenant for stream in workload.streams for name in (stream.id, _children_of(stream))
        }
        return tally.SimulationReport(
            workload.seed,
            [
                counts.streams[name].report(name, tenant)
                for name, tenant in tenants.items()
                if name in counts.streams
            ],
            counts.total(),
            [each.report(name, self._possible_ms(name)) for name, each in sorted(counts.resources.items())],
            counts.median_estimate_error(),
            [(event.at - self.start, event.type, event.subject) for event in self.world.events],
        )

    def incidents(self, resource_id: str, at_ms: int) -> list[Incident]:
        return [
            each
            for each in self.workload.incidents
            if each.resource == resource_id and each.from_ms <= at_ms < (each.until_ms or NEVER)
        ]

    def _is_over(self) -> bool:
        return not (self.world.has_agenda or self.world.kernel.look(has_open_work()))

    def _edit(self, edit: Edit) -> None:
        resources = tuple(
            replace(each, capacity=replace(each.capacity, max_concurrency=edit.max_concurrency))
            if each.id == edit.resource
            else each
            for each in self.configuration.resources
        )
        self.configuration = replace(self.configuration, resources=resources)
        self.world.edit(Published(self.world.kernel.catalog.revision + 1, self.configuration))

    def _possible_ms(self, resource_id: str) -> float | None:
        """The slot time that the resource could have given, with what was edited and what went wrong."""
        workload = self.workload
        edits = sorted(
            (each.at_ms, each.max_concurrency) for each in workload.edits if each.resource == resource_id
        )
        first, last = workload.measure_from_ms, self.world.now - self.start
        changes = {at for each in workload.incidents for at in (each.from_ms, each.until_ms or last)}
        possible_ms = 0.0
        for start, end in pairwise(
            sorted(at for at in {first, last, *changes, *dict(edits)} if first <= at <= last)
        ):
            slots = next((slots for at, slots in reversed(edits) if at <= start), self._slots[resource_id])
            if slots is None:
                return None
            for incident in self.incidents(resource_id, start):
                slots = min(slots, NEVER if incident.hidden_capacity is None else incident.hidden_capacity)
                slots = min(slots, incident.slows_above or NEVER)
                slots *= incident.failure_rate < 1
            possible_ms += slots * (end - start)
        return possible_ms


class Source:
    """One stream's arrivals. Each stream has a generator of its own, so the baseline gets the same ones."""

    def __init__(self, run: Run, stream: Stream) -> None:
        self.run = run
        self.stream = stream
        self.random = Random(
            f"{run.workload.seed}/{stream.id}" + f"/{stream.from_ms}" * bool(stream.every_ms)
        )
        self._proposed_at = 0
        self._until = run.start + stream.until_ms if stream.until_ms else run.end
        self._next_at = float(run.start + stream.from_ms)

    def begin(self) -> None:
        if self.run.history and self.stream.start == "PROPOSED":
            self._proposed_at = self.run.history.proposed_start(self.stream)
        for index in range(self.stream.count + self.stream.backlog):
            self.run.world.at(self.run.world.now, partial(self.send, is_backlog=index >= self.stream.count))
        if self.stream.per_second:
            self._plan_arrival()
        if self.stream.trace:
            self._plan_row(self.run.rows_of(self.stream))

    def send(self, is_backlog: bool = False, row: Row | None = None) -> None:
        stream, now = self.stream, self.run.world.now
        if now < self._until:
            deadline = now + stream.deadline_ms if stream.deadline_ms else None
            request = row.request(stream.request) if row else stream.request
            lasts = Lasts(mean_ms=row.lasts_ms) if row and row.lasts_ms is not None else stream.lasts
            if stream.start is not None:
                not_before = self._proposed_at if stream.start == "PROPOSED" else now + stream.start
                request = replace(request, not_before=to_datetime(not_before))
            assert lasts
            Job(self, stream.id, request, lasts, deadline, is_backlog).ask()

    def _plan_row(self, rows: Iterator[Row]) -> None:
        row = next(rows, None)
        if row and (at := int(self._next_at) + row.at_ms) < self._until:
            self.run.world.at(at, partial(self._send_row, row, rows))

    def _send_row(self, row: Row, rows: Iterator[Row]) -> None:
        assert self.stream.trace
        for _ in range(int(self.stream.trace.traffic + self.random.random())):
            self.run.world.at(self.run.world.now, partial(self.send, row=row))
        self._plan_row(rows)

    def _plan_arrival(self) -> None:
        self._next_at += self.random.expovariate(self.stream.per_second / 1000)
        if self._next_at < self._until:
            self.run.world.at(int(self._next_at), self._arrive)

    def _arrive(self) -> None:
        self.send()
        self._plan_arrival()


class Job(Client):
    def __init__(
        self,
        source: Source,
        name: str,
        request: AdmissionRequest,
        lasts: Lasts,
        deadline: int | None,
        is_backlog: bool,
    ) -> None:
        run, tenant = source.run, source.stream.tenant
        request = replace(
            request,
            lease_ms=request.lease_ms or HOUR_MS,
            deadline=to_datetime(deadline) if deadline else None,
        )
        super().__init__(*(baseline.anonymous(request) if run.first_come else (tenant, request)))
        self.collects = not source.stream.dead
        self._source = source
        self._tally = run.tally.streams[name]
        self._tally.received += 1
        self._duration_ms = lasts.draw(source.random)
        self._luck = source.random.random()
        self._deadline = deadline
        self._is_backlog = is_backlog
        not_before = self.request.not_before
        self._asked_at = max(run.world.now, to_ms(not_before)) if not_before else run.world.now
        self._promise: tuple[int, int] | None = None

    def ask(self) -> None:
        self._tally.requests += 1
        self._source.run.world.ask(self)

    def queued(self, answer: Answer) -> None:
        start_at = None if answer.reason in (SCHEDULED, OUTSIDE_WINDOW) else answer.estimated_start_at
        self._promise = (self._source.run.world.now, to_ms(start_at)) if start_at else None

    def started(self, admission: Admission) -> None:
        source = self._source
        run, now = source.run, admission.started_at
        self._tally.note_wait(self._asked_at - run.start, now - self._asked_at)
        if self._promise and now > self._promise[0]:
            run.tally.note_estimate(self._promise[1] - self._promise[0], now - self._promise[0])
        duration_ms, crowding, report = self._fate(admission)
        ends_at = now + max(1, round(duration_ms * crowding))
        if run.history:
            run.history.note(admission, duration_ms)
        if ends_at >= admission.expires_at and not source.stream.request.lease_ms:
            run.world.kernel.renew(SIMULATOR, admission.id, ends_at - now + 1)
        is_useful = report is _SUCCESS and ends_at <= (self._deadline or NEVER)
        run.tally.start(admission, source.stream.tenant, ends_at, is_useful / crowding)
        run.world.at(ends_at, partial(self._finish, admission, report, is_useful))
        if (children := source.stream.children) and not admission.ancestors:
            request = replace(children.request, parent_id=admission.id)
            for _ in range(children.count):
                child = Job(
                    source, _children_of(source.stream), request, children.lasts, self._deadline, False
                )
                run.world.at(now, child.ask)

    def refused(self, admission: Admission) -> None:
        world, retries = self._source.run.world, self._source.stream.retries
        retry_at = admission.verdict.retry_at if admission.verdict else None
        if retries == "AT_ONCE":
            retry_at = world.now + self._source.stream.retry_every_ms
            if admission.state not in NEVER_RAN:
                self.admission = None
        if (
            retries == "NEVER"
            or retry_at is None
            or retry_at >= (self._deadline or NEVER)
            or admission.ancestors
        ):
            self._end(admission, world.now + _TOP_UP_MS)
        else:
            world.at(retry_at, self.ask)

    def _fate(self, admission: Admission) -> tuple[float, float, Report]:
        """Its duration, how many times longer crowding makes that, and how it ends."""
        run, duration_ms, crowding = self._source.run, self._duration_ms, 1.0
        for line in admission.lines if run.workload.incidents else ():
            for incident in run.incidents(line.resource, admission.started_at - run.start):
                if self._luck < incident.failure_rate:
                    return _ROUND_TRIP_MS, 1, Report(outcome="FAILURE", resource_id=line.resource)
                running = run.tally.resources[line.resource].running + line.slots
                if incident.hidden_capacity is not None and running > incident.hidden_capacity:
                    return _ROUND_TRIP_MS, 1, Report(outcome="RATE_LIMITED", resource_id=line.resource)
                duration_ms *= incident.slowdown
                crowding *= incident.crowding(running)
        return duration_ms, crowding, _SUCCESS

    def _finish(self, admission: Admission, report: Report, is_useful: bool) -> None:
        run = self._source.run
        run.tally.end(admission)
        run.world.complete(admission, report)
        for line in admission.used:
            self._tally.cost[line.currency] += line.money
        self._tally.on_time += is_useful
        self._tally.last_end_ms = run.world.now - run.start
        self._end(admission, run.world.now)

    def _end(self, admission: Admission, next_at: int) -> None:
        self._tally.outcomes[admission.state] += 1
        if self._is_backlog:
            self._source.run.world.at(next_at, partial(self._source.send, is_backlog=True))


def _children_of(stream: Stream) -> str:
    return f"{stream.id}/children"
