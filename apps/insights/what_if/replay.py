"""One run of a recording under one configuration."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from random import Random
from typing import NamedTuple

from msgspec.structs import replace

from apps.insights.what_if.callers import Caller, Stage, Worker
from apps.insights.what_if.plans import PlanRun
from apps.insights.what_if.recording import Opening, Recording
from apps.kernel.kernel import Setting
from apps.kernel.model.admission import Admission
from apps.kernel.model.bookings import Booking
from apps.kernel.model.problems import Problem
from apps.kernel.model.schema import Published
from apps.kernel.model.values import DAY_MS, HOUR_MS, MINUTE_MS
from apps.kernel.queries.overview import has_open_work
from apps.kernel.simulation.world import SIMULATOR, World

_DRAINS_WITHIN_DAYS = 62
_PLANS_GO_ON_FOR_MS = 7 * DAY_MS
"""After the period. One that is still under way then is counted as unfinished."""
_MOST_SHIFT_MS = MINUTE_MS
_STEPS_OF_PROGRESS = 50


class Played(NamedTuple):
    """What was first asked for within the period. `workers` include the steps of `plans`."""

    workers: list[Worker]
    plans: list[PlanRun]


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
        # A plan that is stuck is played for days.
        world = self._world = World(published, recording.begins_at, Setting(plan_review_ms=HOUR_MS))
        world.kernel.turn.count(opening.totals(world.kernel.catalog))
        stage = self._stage = Stage(world)
        for limit in (each for each in world.kernel.catalog.allowances.values() if each.is_prepaid):
            wallets, top_ups = opening.prepaid(limit, recording.span.end)
            world.kernel.top_ups.open(limit, wallets)
            for each in top_ups:
                stage.at(each.at, each.after_number, partial(world.kernel.top_ups.repeat, each))
        repeat = world.kernel.reservations.repeat
        for reservation in recording.reservations:
            stage.at(reservation.created_at, 0, partial(repeat, replace(reservation, cancelled_at=0)))
            if reservation.cancelled_at:
                stage.at(reservation.cancelled_at, 0, partial(repeat, reservation))
        self._span, self._traffic, self._tenants = recording.span, traffic, tenants
        self._played = Played([], [])
        self._runs: dict[str, PlanRun] = {}
        for request in recording.requests:
            was = request.admission
            if booking := Booking.of(was):
                stage.at(*request.asks[0][:2], partial(self._book, was, booking))
                continue
            for copy, shift_ms in self._copies(was.tenant, was.ancestors[0] if was.ancestors else was.id):
                caller = stage.cast[was.id, copy] = Caller(stage, request, copy, shift_ms)
                if was.created_at >= self._span.start:
                    self._played.workers.append(caller)
        for plan in recording.plans:
            world.on_change = self._notice
            for copy, shift_ms in self._copies(plan.terms.tenant, plan.id):
                run = PlanRun(stage, plan, copy, shift_ms)
                stage.at(plan.terms.created_at + shift_ms, plan.number, partial(run.submit, self._runs))
                world.at(self._span.end + _PLANS_GO_ON_FOR_MS, run.stop)
                if plan.terms.created_at >= self._span.start:
                    self._played.plans.append(run)
        self._times = sorted(each.admission.created_at for each in recording.everything())

    def run(self, on_progress: Callable[[float], None]) -> Played:
        world, times, (workers, plans) = self._world, self._times, self._played
        for step in range(1, _STEPS_OF_PROGRESS + 1) if times else ():
            world.run_until(times[(len(times) - 1) * step // _STEPS_OF_PROGRESS])
            on_progress(step / _STEPS_OF_PROGRESS)
        for _day in range(_DRAINS_WITHIN_DAYS):
            world.run_until(world.now + DAY_MS, self._is_over)
            on_progress(1)
        return Played([*workers, *(worker for each in plans for worker in each.workers)], plans)

    def _is_over(self) -> bool:
        return not (bool(self._stage.agenda) or self._world.kernel.look(has_open_work()))

    def _notice(self, admission: Admission) -> None:
        if admission.step and admission.state == "OFFERED":
            self._runs[admission.step.plan_id].offered(admission)

    def _copies(self, tenant: str, family: str) -> Iterator[tuple[int, int]]:
        """A copy comes up to a minute off, so that peaks stay where they were. A family's move together."""
        if self._traffic == 1 or not (self._tenants is None or tenant in self._tenants):
            yield 0, 0
            return
        random = Random(family)
        most_ms = min(_MOST_SHIFT_MS, (self._span.end - self._span.start) // 20)
        for copy in range(int(self._traffic + random.random())):
            yield copy, random.randint(-most_ms, most_ms) if copy else 0

    def _book(self, admission: Admission, booking: Booking) -> None:
        with suppress(Problem):  # what it names has been retired
            self._world.kernel.book_usage(
                SIMULATOR, admission.tenant, booking, admission.id, is_unconfirmed=admission.is_unconfirmed
            )
