"""Choosing what a grant holds beyond the part of a request that is fixed."""

from apps.kernel.admission import Verdict
from apps.kernel.book import Book
from apps.kernel.holds import Hold, Need
from apps.kernel.money import to_nanos
from apps.kernel.scheduler.fit import blocker_of
from apps.kernel.ticket import Ticket


def complete_hold(book: Book, ticket: Ticket) -> tuple[Hold, tuple[str, ...]]:
    """Add each optional requirement that fits now. Gives the hold, and the ids of those left out."""
    demand, hold = ticket.demand, ticket.demand.hold
    if not demand.optional:
        return hold, ()
    chosen, omitted = demand.required, []
    for requirement in demand.optional:
        wider = book.demands.hold_for(demand, [*chosen, requirement])
        if blocker_of(ticket, wider.binding, book.now) or cost_refusal(book, ticket, wider):
            omitted.append(requirement.resource_id)
        else:
            chosen, hold = [*chosen, requirement], wider
    return hold, tuple(omitted)


def cost_refusal(book: Book, ticket: Ticket, hold: Hold) -> Verdict | None:
    """Whether the hold costs more than the request, or its family, may spend."""
    admission = ticket.admission
    most = admission.request.max_cost
    if most is None and not admission.ancestors:
        return None
    money = sum(line.money for line in hold.lines)
    if most is not None and money > to_nanos(most):
        return Verdict("REJECTED", "MAX_COST_EXCEEDED")
    return book.families.overspend(admission, money)


def checks_of(needs: list[Need], now: int) -> list[tuple[str, int, int, int]]:
    return [
        (meter.limit.name, amount, meter.ceiling, meter.ceiling - meter.room(now))
        for meter, amount in needs
        if meter.precedence
    ]
