"""Taking a new configuration: only the open work that an edit concerns is worked out again.

Running work is done at once, since it holds capacity; and so is a waiter that would now stand in another
line. Where only its price, terms or limits may differ, it is put in doubt, for there may be very many. A few
are settled in each turn, and any one of them before it is served or ended.
"""

from itertools import islice

from msgspec.structs import replace

from apps.kernel.limits.gates import Gate
from apps.kernel.limits.holds import Asker, Hold
from apps.kernel.model.admission import Admission
from apps.kernel.model.catalog import Catalog, ResourceRules
from apps.kernel.model.schema import Capacity, Published
from apps.kernel.scheduler.open_work import OpenWork
from apps.kernel.state.state import State

_REWORKED_A_TURN = 50
_LOOKED_AT_A_TURN = 2000


def reconfigure(state: State, published: Published) -> None:
    previous = state.catalog
    catalog = state.catalog = Catalog(published, state.now, previous)
    edited_meters = state.meters.follow(catalog)
    state.demands.forget()
    state.compared.clear()
    state.lanes.reweigh(catalog.weights)
    edited = catalog.edited_resources(previous)
    affected = _outdated(state, previous, catalog, edited)
    for meter in edited_meters:
        state.lanes.wake(meter)
        if isinstance(meter, Gate):
            state.note_availability(meter.limit.id)
            state.reviews.set(meter, state.now)
        if queue := state.queues.get(meter):
            if queue.largest > meter.ceiling:
                affected += [
                    each for each in queue.waiters() if (each.hold.amount_of(meter) or 0) > meter.ceiling
                ]
            for fence in list(state.fences.at.get(meter, ())):
                state.lower_fence(fence.work)
    for resource_id in sorted(each for each in edited if each not in previous.resources):
        if catalog.resources[resource_id].is_closed:
            state.reviews.set(state.meters.gate(resource_id), state.now)
    for admission in [*{work: work.admission for work in affected}.values(), *_stranded(state)]:
        state.restore(admission)
    state.look_again_at_later_work()
    state.families.may_be_deadlocked = state.plans.is_edited = True


def settle_some(state: State) -> None:
    most_compared, reworked = len(state.compared) + _REWORKED_A_TURN, 0
    for work in list(islice(state.to_recheck, _LOOKED_AT_A_TURN)):
        reworked += settle(state, work)
        if reworked >= _REWORKED_A_TURN or len(state.compared) >= most_compared:
            return
    if not state.to_recheck:
        state.compared.clear()


def settle(state: State, waiter: OpenWork) -> bool:
    """Whether an edit had outdated it. It has then been replaced, or stranded."""
    is_reshaped = state.to_recheck.pop(waiter, None)
    if is_reshaped is None or not (is_reshaped or _needs_other_meters(state, waiter)):
        return False
    state.restore(waiter.admission)
    state.families.may_be_deadlocked = True
    return True


def _stranded(state: State) -> list[Admission]:
    return [admission for admission, _ in state.stranded.values()]


def _outdated(state: State, previous: Catalog, catalog: Catalog, edited: set[str]) -> list[OpenWork]:
    """The open work that cannot be left as it is for a moment. The other waiters are put in doubt."""
    reshaped = {
        resource_id
        for resource_id in edited
        if (rules := previous.resources.get(resource_id))
        and ((now := catalog.resources.get(resource_id)) is None or _shape(now) != _shape(rules))
    }
    recast = {name for name, each in previous.capabilities.items() if catalog.capabilities.get(name) != each}
    reclassed = {name for name, each in previous.classes.items() if catalog.classes.get(name) != each}
    # A new resource is one more option for a requirement that names only its type.
    are_options_edited = (
        bool(reshaped or edited - previous.resources.keys()) or catalog.pools != previous.pools
    )
    is_anyone_gone = not previous.weights.keys() <= catalog.weights.keys()
    before, after = (_limits(each, edited) for each in (previous, catalog))
    if not (are_options_edited or recast or reclassed or is_anyone_gone) and before == after:
        return []
    lifted = {identity for identity, is_enforced in set(before) - set(after) if is_enforced}
    rerouted = {each for each in reshaped if _route(previous, each) != _route(catalog, each)}

    def judge(waiter: OpenWork) -> tuple[bool, bool]:
        """Whether its prices or terms differ now, and whether it cannot wait to be worked out again."""
        admission, demand, blocker = waiter.admission, waiter.demand, waiter.lane.parked_at
        resources = {line.resource for line in waiter.hold.lines}
        has_moved = (
            admission.tenant not in catalog.weights
            or admission.request.capability in recast
            or admission.stands_in_for in recast
            or admission.work_class in reclassed
            or not rerouted.isdisjoint(resources)
        )
        is_reshaped = (
            has_moved
            or not reshaped.isdisjoint(resources)
            or (are_options_edited and bool(demand.optional or demand.choices))
        )
        is_freed = blocker is not None and blocker.limit.identity in lifted
        return is_reshaped, has_moved or is_freed or bool(demand.choices)

    judged: dict[Hold, tuple[bool, bool]] = {}
    found = []
    for work in state.open.values():
        is_reshaped, is_urgent = False, True
        if work.admission.state == "QUEUED":
            if work.hold not in judged:
                judged[work.hold] = judge(work)
            is_reshaped, is_urgent = judged[work.hold]
        if not (is_urgent or work.admission.ancestors):  # A child's needs decide whether it is deadlocked.
            state.to_recheck[work] = is_reshaped or state.to_recheck.get(work, False)
        elif is_reshaped or state.to_recheck.get(work) or _needs_other_meters(state, work):
            found.append(work)
    return found


def _needs_other_meters(state: State, work: OpenWork) -> bool:
    """Work that shares a hold may differ in a label that only the new configuration selects by."""
    hold, asker = key = work.hold, Asker.of(work.admission, state.catalog)
    if key not in state.compared:
        state.compared[key] = _meters(state.meters.hold(asker, hold.lines)) != _meters(hold)
    return state.compared[key]


def _limits(catalog: Catalog, edited: set[str]) -> list[tuple[str, bool]]:
    """Of the quotas, the budgets and those resources: what each counts, and whether it binds."""
    limits = list(catalog.allowances.values())
    for resource_id in sorted(edited):
        if rules := catalog.resources.get(resource_id):
            limits += (rules.gate, *rules.metered)
    return [(each.identity, each.enforced) for each in limits]


def _route(catalog: Catalog, resource_id: str) -> tuple[object, ...] | None:
    """What decides where a resource's waiters stand."""
    rules = catalog.resources.get(resource_id)
    if rules is None:
        return None
    spec = rules.spec
    return spec.depends_on, spec.fallback, spec.enforcement, spec.tenant, spec.user, spec.type


def _meters(hold: Hold) -> tuple[object, ...]:
    return hold.needs, hold.binding, hold.meters


def _shape(rules: ResourceRules) -> tuple[object, ...]:
    """Everything about a resource that a waiter's demand is worked out from, its limits aside."""
    spec = rules.spec
    return (
        replace(spec, capacity=Capacity(estimated_latency_ms=spec.capacity.estimated_latency_ms)),
        rules.source[1],
    )
