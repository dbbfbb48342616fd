"""What a change would do to the work that is open now."""

from collections import Counter

from msgspec import Struct

from apps.kernel.admission import Admission, Verdict
from apps.kernel.book import Book
from apps.kernel.catalog import Catalog
from apps.kernel.limits import Limit, Scope
from apps.kernel.usage import Counted, Totals
from apps.kernel.views.figures import Figures, figures_of


class Effect(Struct):
    over: list[Figures]
    """The changed limits that running and consumed work would be above. Nothing running is ended."""
    rejected: Counter[tuple[str, str | None]]
    """Waiters that would be rejected, by tenant and the name of the limit (None: their resource retires)."""


def concerned(book: Book, current: Catalog, proposed: Catalog) -> list[Admission]:
    """The open admissions that reach a resource, or match a quota or budget, that the change alters."""
    resources = proposed.edited_resources(current)
    limits = [each for name, each in proposed.allowances.items() if current.allowances.get(name) is not each]
    tenants = {each.selectors.tenant for each in limits} | (current.weights.keys() - proposed.weights.keys())
    recast = {name for name, each in current.capabilities.items() if proposed.capabilities.get(name) != each}
    if tenants & {None, "*"}:
        return [ticket.admission for ticket in book.tickets.values()]
    return [
        ticket.admission
        for ticket in book.tickets.values()
        if ticket.admission.tenant in tenants
        or ticket.admission.request.capability in recast
        or any(line.resource in resources for line in ticket.hold.lines)
    ]


def consumed_in(limit: Limit, counters: list[Figures]) -> Counter[Scope]:
    return Counter({limit.scope_of(each.whose) or (): each.consumed for each in counters})


def effect(
    current: Catalog, proposed: Catalog, admissions: list[Admission], totals: Totals, now: int
) -> Effect:
    """Restores the admissions into a book of their own, under the proposed configuration."""
    book = Book(proposed, now)
    rejected: Counter[tuple[str, str | None]] = Counter()
    for admission in admissions:
        if admission.state != "QUEUED":
            book.restore(admission)
        elif isinstance(found := book.demand_of_waiter(admission), Verdict):
            rejected[admission.tenant, found.limit] += 1
    Counted(book).fill(totals)
    limits = proposed.changed_from(current)
    scopes = book.meters.scopes(limits)
    figures = (
        figures_of(book.meters.peek(limit, scope), now)
        for limit in limits
        for scope in scopes[limit.identity]
    )
    return Effect([each for each in figures if each.consumed + each.reserved > each.limit], rejected)
