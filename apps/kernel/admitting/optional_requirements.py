"""Choosing which optional requirements a grant includes."""

from msgspec.structs import replace

from apps.kernel.admitting.fitting import widened
from apps.kernel.charging.max_cost import cost_refusal
from apps.kernel.health.agreement import Who
from apps.kernel.limits.holds import Hold
from apps.kernel.limits.requirements import Choice
from apps.kernel.model.schema import Requirement
from apps.kernel.routing.binding import candidates, is_out_of_reach
from apps.kernel.routing.fitness import unfit_refusal
from apps.kernel.scheduler.fit import blocker_of
from apps.kernel.scheduler.open_work import OpenWork
from apps.kernel.scheduler.shedding import strained
from apps.kernel.state.state import State


def complete_hold(state: State, work: OpenWork) -> tuple[Hold, tuple[str, ...]]:
    """Add each optional requirement that fits now. Gives the hold, and the ids of those left out."""
    demand, hold, admission = work.demand, work.demand.hold, work.admission
    if not demand.optional:
        return widened(state, work) if admission.fitted else hold, ()
    is_vital = demand.is_critical or admission.is_protected
    chosen, omitted = demand.required, []
    for wanted in demand.optional:
        for requirement in _ways_to_serve(state, wanted, admission.who):
            wider = state.demands.hold_for(demand, [*chosen, requirement])
            if not (
                blocker_of(state.fences, work, wider.binding, state.now)
                or cost_refusal(state, work, wider)
                or unfit_refusal(state, work, wider)
                or (not is_vital and strained(wider.gates))
            ):
                chosen, hold = [*chosen, requirement], wider
                break
        else:
            asked = wanted.requirement if isinstance(wanted, Choice) else wanted
            omitted.append(asked.resource_id or asked.pool_id or asked.resource_type or "")
    return hold, tuple(omitted)


def _ways_to_serve(state: State, wanted: Requirement | Choice, who: Who) -> list[Requirement]:
    if isinstance(wanted, Choice):
        gates, asked = candidates(state, wanted, who), wanted.requirement
    else:
        gates, asked = [state.meters.gate(wanted.resource_id or "")], wanted
    return [
        replace(asked, resource_id=gate.limit.id) for gate in gates if not is_out_of_reach(state, gate, who)
    ]
