"""How many of its own tenant's waiters go before a waiter: `order` and `turns`, counted without playing."""

from bisect import bisect_left
from collections.abc import Iterator
from math import inf

from apps.kernel.limits.meter import Meter
from apps.kernel.model.values import NEVER, RANK
from apps.kernel.scheduler.contention import pace_of
from apps.kernel.scheduler.draining import sample
from apps.kernel.scheduler.flows import Flow
from apps.kernel.scheduler.open_work import Lane, OpenWork, Place
from apps.kernel.scheduler.order import ABSENT, EARNED, caller_of, place_of

_TRUSTED_TIMES = 3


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


def yet_to_come(flow: Flow, place: Place) -> Iterator[tuple[float, OpenWork]]:
    """Of its tenant's work that has not been asked for: how many will go before it, and one like them."""
    rank, work, meter = place[0], place[4], flow.queue.meter
    lanes = sample(list(flow.backlogs))
    scale = len(flow.backlogs) / max(1, len(lanes))
    own_lanes = flow.by_caller.get(caller_of(work), [])
    kept_full = [each for each in lanes if each.is_kept_full and each.places[0][0] <= rank < ABSENT]
    peers = [each for each in kept_full if each.places[0][0] == rank and each not in own_lanes]
    urgent = [each for each in kept_full if RANK["CRITICAL"] < each.places[0][0] < rank]
    if not (peers or urgent):
        return
    first, last = (bisect_left(flow.places, (each,)) for each in (rank, rank + 1))
    turns = 1 + _peers_before(flow, place, first, last)
    for lane in peers:
        count = scale * _more_than_waiting(lane, _own_before(own_lanes, place) + 0.5)
        turns += count
        yield count, lane.places[0][4]
    for lane in urgent:
        like = lane.places[0][4]
        due = turns * _use_of(work, meter) / EARNED / _use_of(like, meter)
        if turns == 1:  # The first of its priority need not be paid for, once it has aged past them.
            due = min(due, (rank - like.place[0]) * work.demand.terms.aging_ms * pace_of(meter, like, inf))
        yield scale * _more_than_waiting(lane, due / (scale * len(urgent))), like


def _use_of(work: OpenWork, meter: Meter) -> float:
    return meter.cost(work.expected_use(meter), work.typical_ms() or 1)


def _more_than_waiting(lane: Lane, turns: float) -> float:
    return max(0, min(turns - len(lane.places), lane.inflow.during(turns, _TRUSTED_TIMES)))


def _own_before(lanes: list[Lane], place: Place) -> int:
    return sum(bisect_left(lane.places, place) for lane in lanes if lane.places[0][0] == place[0])


def passes_a_backlog(flow: Flow, work: OpenWork, max_depth: int) -> bool:
    """Whether a newcomer goes before some of its tenant's waiters, and behind under 1% of a full queue.

    The turns that it would earn among more urgent work do not count: that work would be shed before it.
    """
    place = (rank := place_of(work)[0], NEVER, NEVER, NEVER, work)
    first, last = bisect_left(flow.places, (rank,)), bisect_left(flow.places, (rank + 1,))
    if max_depth < 100 or _peers_before(flow, place, first, last) >= len(flow.places) - first:
        return False
    return own_before(flow, place) < min(max_depth // 100, len(flow.places))


def _peers_before(flow: Flow, place: Place, first: int, last: int) -> float:
    """Of its priority, from `first` to `last`. Every other caller has a turn for each of its own."""
    index = bisect_left(flow.places, place)
    own_lanes = flow.by_caller.get(caller_of(place[4]), [])
    if own_lanes and len(flow.by_caller) == 1:
        return index - first
    own = _own_before(own_lanes, place)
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
