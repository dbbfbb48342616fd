"""Order within a tenant: priority, then turns between users and agents, deadline, risk, and arrival.

No priority starves, and none is overrun by an old batch. While a priority waits, it earns a twelfth of
whatever more urgent work is granted, and goes first when that pays for its next request. A request that has
aged past the other need not wait to be paid for: it goes at once, unless its priority is in debt.
CRITICAL work gives way to nothing.
"""

from collections.abc import Callable, Iterator
from typing import Any

from apps.kernel.model.values import NEVER, RANK
from apps.kernel.scheduler.open_work import OpenWork, Place
from apps.kernel.scheduler.turns import Turns

EARNED = 1 / 12
ABSENT = len(RANK)
"""The rank of a waiter whose caller is away. It earns nothing."""
_CRITICAL = RANK["CRITICAL"]


def place_of(work: OpenWork) -> Place:
    admission = work.admission
    rank = ABSENT if admission.absent_since else RANK[admission.priority]
    return (rank, (admission.deadline or NEVER) - admission.risk, admission.since, admission.arrival, work)


def caller_of(work: OpenWork) -> tuple[str | None, str | None]:
    return work.admission.user, work.admission.request.agent_id


class Heads:
    """The first waiter of each of a tenant's lanes that one meter blocks."""

    __slots__ = ("_cost_of", "_earned", "_turns", "count", "ranks")

    def __init__(self, cost_of: Callable[[OpenWork], float]) -> None:
        self.count = 0
        self.ranks: list[int] = []
        """Those that have a head, most urgent first."""
        self._cost_of = cost_of
        self._turns: dict[int, Turns] = {}
        self._earned = [0.0] * (ABSENT + 1)

    def replace(self, old: Place | None, new: Place | None) -> None:
        """Both are of one lane."""
        either = old or new
        assert either
        rank = either[0]
        turns = self._turns.get(rank) or self._turns.setdefault(rank, Turns())
        turns.replace(old, new)
        if not (old and new):
            self.count += 1 if new else -1
            self.ranks = sorted(rank for rank, turns in self._turns.items() if turns.heads)

    def most_urgent(self) -> Place:
        return self._turns[self.ranks[0]].heads[0]

    def in_order(self, now: int) -> Iterator[Place]:
        ranks = self.ranks
        if len(ranks) > 1 and ranks[0] != _CRITICAL:
            ranks = sorted(ranks, key=lambda rank: not self._is_due(rank, now))
        for rank in ranks:
            yield from self._turns[rank]

    def aged_past(self, place: Place, now: int) -> int:
        """How many less urgent heads would go before that waiter by their age."""
        lower = (rank for rank in self.ranks if place[0] < rank < ABSENT and self._earned[rank] >= 0)
        return sum(_aged(self._turns[rank].heads[0], now) < _aged(place, now) for rank in lower)

    def note_served(self, place: Place, number: int) -> None:
        """Call while it still waits, here or at another meter."""
        rank = place[0]
        if rank <= self.ranks[0]:
            self._earned[rank] = 0
        self.charge(rank, self._cost_of(place[4]))
        if turns := self._turns.get(rank):
            turns.note_served(place, number)

    def charge(self, rank: int, cost: float) -> None:
        earned = self._earned
        earned[rank] -= cost
        for other in self.ranks if rank != _CRITICAL else ():
            if rank < other < ABSENT:
                earned[other] += EARNED * cost

    def dump(self) -> list[Any]:
        turns = ((rank, each.dump()) for rank, each in self._turns.items())
        return [self._earned, [each for each in turns if each[1]]]

    def load(self, value: list[Any]) -> None:
        self._earned, stored = list(value[0]), dict(value[1])
        for rank in {*stored, *self._turns}:
            self._turns.setdefault(rank, Turns()).load(stored.get(rank))

    def _is_due(self, rank: int, now: int) -> bool:
        earned = self._earned[rank]
        if rank in (self.ranks[0], ABSENT) or earned < -1e-6:
            return False
        work = next(iter(self._turns[rank]))[4]
        return earned >= self._cost_of(work) - 1e-6 or _aged(work.place, now) < _aged(self.most_urgent(), now)


def _aged(place: Place, now: int) -> tuple[int, int, int]:
    """A level up for each `agingMs` that it has waited, as far as HIGH; and then the older first."""
    rank, _, since, arrival, work = place
    return max(RANK["HIGH"], rank - (now - since) // work.demand.terms.aging_ms), since, arrival
