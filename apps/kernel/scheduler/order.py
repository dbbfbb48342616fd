"""Order within a tenant: priority raised by aging, then the earliest deadline, then arrival."""

from bisect import bisect_left
from typing import TypeVar

from apps.kernel.ticket import Place, Ticket
from apps.kernel.values import NEVER, RANK

_HIGH = RANK["HIGH"]
_Item = TypeVar("_Item")


def place_of(ticket: Ticket, now: int) -> Place:
    admission, terms = ticket.admission, ticket.demand.terms
    rank = asked_rank = RANK[admission.priority]
    deadline = admission.deadline or NEVER
    if rank > _HIGH:
        rank = max(_HIGH, rank - (now - admission.since) // terms.aging_ms)
    if rank == _HIGH != asked_rank and deadline == NEVER:
        # Aging has nothing left to give, and endless HIGH work with deadlines would still pass it for ever.
        deadline = admission.since + terms.max_wait_ms // 2
    return (rank, deadline, admission.since, admission.arrival, ticket)


def next_promotion_at(ticket: Ticket) -> int | None:
    rank = ticket.place[0]
    if rank <= _HIGH:
        return None
    steps = RANK[ticket.admission.priority] - rank + 1
    return ticket.admission.since + steps * ticket.demand.terms.aging_ms


def take_out(ordered: list[_Item], item: _Item) -> None:
    del ordered[bisect_left(ordered, item)]  # type: ignore[call-overload]
