"""Rehearsing a plan on the simulator, among the work that is running and waiting on its resources.

A scene is copied from the live state in a moment, and played elsewhere. A long plan is played for its first
items only, and the forecast carries that on from steady state.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from apps.kernel.kernel import Setting
from apps.kernel.limits.meter import Meter
from apps.kernel.model.admission import Admission
from apps.kernel.model.catalog import Catalog
from apps.kernel.model.plan_requests import PlanRequest
from apps.kernel.model.plans import Progress, Tally, Terms
from apps.kernel.model.requests import Caller, Report
from apps.kernel.model.values import LAST_TIME, NEVER
from apps.kernel.plans.feasibility import draft
from apps.kernel.plans.forecast import forecast
from apps.kernel.plans.outlook import outlook_of
from apps.kernel.queries.query import query
from apps.kernel.scheduler.open_work import OpenWork
from apps.kernel.simulation.world import World
from apps.kernel.state.plan import Plan
from apps.kernel.state.state import State
from apps.kernel.structures.cells import Cell

STEPS_PLAYED = 400
"""For all the candidates of one call together. The others' work may take as many again."""
_MOST_COPIED = 200
_SUCCESS = Report()


class Scene(NamedTuple):
    catalog: Catalog
    now: int
    number: int
    copy: bytes


class _Copy(msgspec.Struct, array_like=True):
    terms: Terms
    admissions: list[Admission]
    cells: list[tuple[str, Any]]


class _Everyone:
    def __contains__(self, admission_id: object) -> bool:
        return True

    def __iter__(self) -> Iterator[str]:
        return iter(())

    def __len__(self) -> int:
        return 1


@query
def scenes(state: State, caller: Caller, tenant: str, requests: dict[str, PlanRequest]) -> list[Scene | None]:
    """`requests` are by where each stands in the body."""
    return [
        _scene_for(state, draft(state, caller, tenant, each, "", path)) for path, each in requests.items()
    ]


def _scene_for(state: State, plan: Plan) -> Scene | None:
    """None where the forecast alone must do: among very much other work, across working hours, or later."""
    if plan.is_scheduled(state.now) or state.catalog.windows:
        return None
    outlook = outlook_of(state, plan)
    own = [step.way.work for step in outlook.steps if step.way]
    gates = [state.meters.gate(each) for each in outlook.resources]
    if len(gates) + sum(len(gate.holders) + state.lanes.depth(gate) for gate in gates) > _MOST_COPIED:
        return None
    others: dict[OpenWork, None] = {}
    for gate in gates:
        others.update({state.open[each.admission.id]: None for each in gate.holders})
        others.update(dict.fromkeys(state.queues[gate].waiters() if gate in state.queues else ()))
    steps = filter(None, (work.admission.step for work in others))
    plans = {each for step in steps if (each := state.plans.running.get(step.plan_id))}
    others.update(
        {work: None for each in plans for index in each.order for work in state.plans.open_of(each, index)}
    )
    if len(others) + sum(len(each.items) for each in plans) > _MOST_COPIED:
        return None
    meters: set[Meter] = {
        *gates,
        *(state.meters.meter(limit) for gate in gates for limit in gate.rules.metered),
    }
    meters.update(meter for work in (*own, *others) for meter, _ in work.hold.needs)
    for meter in meters:
        meter.room(state.now)  # A counter is read when it is first looked at.
    durations = {each for work in (*own, *others) for each in (work.duration.own, work.duration.everyone)}
    parts = [part for each in plans for part in state.plans.parts_of(each)]
    shown: list[Cell] = [*meters, *durations, state.meters.pauses, *parts]
    cells = [(cell.key, cell.dump()) for cell in shown]
    admissions = sorted((work.admission for work in others), key=lambda each: each.arrival)
    copy = _Copy(plan.terms, admissions, [cell for cell in cells if cell[1] is not None])
    return Scene(state.catalog, state.now, state.journal.number, msgspec.json.encode(copy))


def rehearse(scene: Scene, most_steps: int) -> int | None:
    """How long the plan takes, or None if that was not reached. It touches nothing but its own copy."""
    copy = msgspec.json.decode(scene.copy, type=_Copy)
    world = _restored(scene, copy)
    state, whole = world.kernel._state, _trial(copy.terms, copy.terms.request.size)
    played = _trial(copy.terms, min(whole.size, max(1, most_steps // len(whole.steps))))
    rest_ms = 0
    if played.size < whole.size:
        ends = [forecast(state, each).ends_at for each in (whole, played)]
        steps = outlook_of(state, whole).steps
        if (
            ends[0] is None
            or ends[1] is None
            or any(each.way and each.way.work.demand.terms.calendar for each in steps)
        ):
            return None
        rest_ms = ends[0] - ends[1]
    _Crew(world)
    world.kernel._engine.start(played)
    turns_left = [8 * most_steps]

    def is_over() -> bool:
        turns_left[0] -= 1
        return (
            not played.is_under_way
            or turns_left[0] < 0
            or state.journal.number > scene.number + 6 * most_steps
        )

    world.run_until(LAST_TIME, is_over)
    return played.progress.ended_at - scene.now + rest_ms if played.progress.state == "COMPLETED" else None


class _Crew:
    """Takes every grant at once, and ends it after its expected duration."""

    def __init__(self, world: World) -> None:
        self._world = world
        self._state = world.kernel._state
        self._taken: set[str] = set()
        world.on_change = self._notice
        for work in list(self._state.open.values()):
            if work.admission.state == "OFFERED":
                world.kernel._lifecycle.collect(work, "simulator")
            self._notice(work.admission)

    def _notice(self, admission: Admission) -> None:
        world = self._world
        if admission.state != "ADMITTED" or admission.id in self._taken:
            return
        self._taken.add(admission.id)
        work = self._state.open[admission.id]
        # Work of unknown length is taken to need as long again as it has had.
        duration_ms = round(work.duration.expected_ms() or 2 * (world.now - admission.started_at))
        calendar = next((gate.rules.calendar for gate in work.hold.gates if gate.rules.calendar), None)
        ends_at = (
            calendar.after(admission.started_at, duration_ms)
            if calendar
            else admission.started_at + duration_ms
        )
        admission.expires_at, admission.is_overdue = NEVER, True
        self._state.expiries.clear(work)
        world.at(ends_at, lambda: world.complete(admission, _SUCCESS))


def _restored(scene: Scene, copy: _Copy) -> World:
    setting = Setting(attended=_Everyone(), compiled=scene.catalog, plan_review_ms=None)
    world = World(scene.catalog.published, scene.now, setting)
    world.kernel.turn.catch_up(
        [replace(each, awaits_reviewer=False) for each in copy.admissions],
        [(key, NEVER, value) for key, value in copy.cells],
        clock=scene.now,
        number=scene.number,
        written_at=scene.now,
        revision=scene.catalog.revision,
    )
    return world


def _trial(terms: Terms, size: int) -> Plan:
    request = replace(terms.request, items=size, deadline=None, max_cost=None, reserve=None)
    return Plan(
        "trial", replace(terms, request=request), Progress([Tally({"PENDING": size}) for _ in terms.routes])
    )
