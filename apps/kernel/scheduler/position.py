"""How many of its own tenant's waiters go before a waiter: `order` and `turns`, counted without playing."""

from bisect import bisect_left

from apps.kernel.model.values import NEVER, RANK
from apps.kernel.scheduler.draining import sample
from apps.kernel.scheduler.flows import Flow
from apps.kernel.scheduler.open_work import OpenWork, Place
from apps.kernel.scheduler.order import ABSENT, EARNED, caller_of, place_of


def own_before(flow: Flow, place: Place, aged: int = 0) -> float:
    """`aged` less urgent waiters go first by their age."""
    places, rank = flow.places, place[0]
    critical, first, last, present = (
        bisect_left(places, (each,)) for each in (RANK["CRITICAL"] + 1, rank, rank + 1, ABSENT)
    )
    peers = _peers_before(flow, place, first, last)
    if rank == RANK["CRITICAL"]:
        return peers
    more_urgent = first - critical if rank == ABSENT else min(first - critical, (peers + 1) / EARNED)
    less_urgent = min(max(0, present - last), aged + int((more_urgent + peers) * EARNED))
    return critical + more_urgent + peers + less_urgent


def passes_a_backlog(flow: Flow, work: OpenWork, max_depth: int) -> bool:
    """Whether a newcomer goes before some of its tenant's waiters, and behind under 1% of a full queue.

    The turns that it would earn among more urgent work do not count: that work would be shed before it.
    """
    place = (rank := place_of(work)[0], NEVER, NEVER, NEVER, work)
    if max_depth < 100 or own_before(flow, place) >= min(max_depth // 100, len(flow.places)):
        return False
    first, last = (bisect_left(flow.places, (each,)) for each in (rank, rank + 1))
    return _peers_before(flow, place, first, last) < len(flow.places) - first


def _peers_before(flow: Flow, place: Place, first: int, last: int) -> float:
    """Of its priority, from `first` to `last`. Every other caller has a turn for each of its own."""
    index = bisect_left(flow.places, place)
    own_lanes = flow.by_caller.get(caller_of(place[4]), [])
    if own_lanes and len(flow.by_caller) == 1:
        return index - first
    own = sum(bisect_left(lane.places, place) for lane in own_lanes if lane.places[0][0] == place[0])
    lanes = sample(list(flow.backlogs))
    scale = len(flow.backlogs) / max(1, len(lanes))
    count: float = index - first
    single_after: float = last - index
    for lane in lanes:
        if lane.places[0][0] == place[0]:
            before, size = bisect_left(lane.places, place), len(lane.places)
            single_after -= scale * (size - before)
            if lane not in own_lanes:
                count += scale * (min(size, own + bool(before)) - before)
    return max(own, count + max(0, single_after) * bool(own))
