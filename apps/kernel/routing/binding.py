"""Binding each open choice of a request to one resource: the first with room, else the best to wait for.

From then on the request is like any other on that resource, until the router moves it.
"""

from apps.kernel.charging.max_cost import cost_refusal
from apps.kernel.health.agreement import Who
from apps.kernel.limits.demand import Demand
from apps.kernel.limits.gates import Gate
from apps.kernel.limits.requirements import Choice
from apps.kernel.model.admission import OUTSIDE_WINDOW, Admission
from apps.kernel.monitoring.status import status_through
from apps.kernel.routing.fitness import narrowed, shortfalls
from apps.kernel.routing.strategies import in_order
from apps.kernel.scheduler import deadlines
from apps.kernel.scheduler.fit import blocker_of, refusal_of
from apps.kernel.scheduler.open_work import OpenWork
from apps.kernel.state.state import State

_MOST_EXPLAINED = 20


def bind(state: State, admission: Admission, unbound: Demand, *, to_wait: bool = False) -> OpenWork:
    """Changes nothing. With `to_wait`, the shortest queue is chosen even where there is room."""
    work = OpenWork.asking(admission, unbound)
    passed_over: list[tuple[str, str]] = []
    for choice in unbound.choices:
        work = _choose(state, work, choice, passed_over, to_wait)
    work.passed_over = passed_over[:_MOST_EXPLAINED]
    return work


def candidates(state: State, choice: Choice, who: Who) -> list[Gate]:
    if choice.standard:
        choice = narrowed(state, choice, who)
    if choice.primary is None:
        return _members_in_use(state, choice, who)
    primary = state.meters.gate(choice.primary)
    is_troubled = status_through(state, choice.primary, *who)[0] in ("UNAVAILABLE", "RECOVERING")
    if choice.spills or is_troubled or primary.is_off_duty(state.now):
        return [primary, *_members_in_use(state, choice, who)]
    return [primary]


def is_out_of_reach(state: State, gate: Gate, who: Who) -> bool:
    """Whether it, or something that it depends on, takes no work from the caller just now."""
    now = state.now
    return any(
        each.limit.enforced and (each.is_down_for(who, now) or each.is_off_duty(now) or each.is_draining(now))
        for each in (gate, *map(state.meters.gate, state.catalog.reach(gate.limit.id)))
    )


def _members_in_use(state: State, choice: Choice, who: Who) -> list[Gate]:
    """Under HEALTHY_ONLY, work waits for a member that is well rather than go to one that is not.

    One that has only adapted to fewer slots stays in use, since nothing but successes gives them back.
    """
    if choice.pool.health_policy == "HEALTHY_ONLY":
        gates = map(state.meters.gate, choice.members)
        well = [
            each for each in gates if not each.condition.is_degraded and each.condition.pulse != "DEGRADED"
        ]
        if not all(is_out_of_reach(state, each, who) for each in well):
            choice = choice._replace(members=tuple(each.limit.id for each in well))
    return in_order(state, choice)


def _choose(
    state: State, before: OpenWork, choice: Choice, passed_over: list[tuple[str, str]], to_wait: bool
) -> OpenWork:
    who = before.admission.who
    reasons: dict[str, str] = {}
    if choice.standard:
        reasons = {name: verdict.reason for name, verdict in shortfalls(state, choice, who).items()}
    busy: list[tuple[int, float, int, Gate]] = []
    for gate in candidates(state, choice, who):
        if is_out_of_reach(state, gate, who):
            reasons[gate.limit.id] = "RESOURCE_UNAVAILABLE"
            busy.append((2, 0.0, len(busy), gate))
            continue
        objection = None
        if not to_wait and state.meters.has_room(gate, state.now):
            trial, objection, is_blocked = _try(state, before, gate)
            if not objection and not is_blocked:
                reasons.pop(gate.limit.id, None)
                passed_over += reasons.items()
                return trial
        reasons[gate.limit.id] = objection or "RESOURCE_SATURATED"
        waiting = state.lanes.depth(gate)
        is_full = waiting >= gate.rules.spec.queue.max_depth
        busy.append((is_full, waiting / (gate.rules.slots or 1), len(busy), gate))
    tried: list[tuple[bool, bool, int, OpenWork]] = []
    for *_, gate in sorted(busy):
        trial, objection, _ = _try(state, before, gate)
        tried.append(
            (objection not in (None, "BUDGET_HELD", "QUOTA_HELD"), bool(objection), len(tried), trial)
        )
        if not objection:
            break
        reasons[gate.limit.id] = objection
    chosen = min(tried)[3]
    passed_over += [each for each in reasons.items() if each[0] != chosen.demand.picks[-1]]
    return chosen


def _try(state: State, before: OpenWork, gate: Gate) -> tuple[OpenWork, str | None, bool]:
    """The work with this member added, why the member will not do, and whether it is full."""
    admission, now = before.admission, state.now
    trial = OpenWork.asking(admission, state.demands.of(admission, (*before.demand.picks, gate.limit.id)))
    needs = [need for need in trial.hold.binding if need not in before.hold.binding]
    blocker = blocker_of(state.fences, trial, needs, now)
    verdict = cost_refusal(state, trial, trial.hold) or (blocker and refusal_of(needs, now))
    if verdict:
        return trial, verdict.reason, True
    if (hours := state.catalog.windows and state.catalog.windows.hours_of(admission, [gate.limit.id])) and (
        hours.opening(now).starts_at > now
    ):
        return trial, OUTSIDE_WINDOW, True
    if deadlines.is_late_on_its_route(trial, now):
        return trial, "DEADLINE_EXCEEDED", True
    if blocker and blocker.limit.kind in ("BUDGET", "QUOTA"):
        return trial, f"{blocker.limit.kind}_HELD", True
    return trial, None, blocker is not None
