"""Taking a new configuration: only the open work that an edit concerns is worked out again."""

from msgspec.structs import replace

from apps.kernel.admission import Admission
from apps.kernel.book import Book
from apps.kernel.catalog import Catalog, ResourceRules
from apps.kernel.holds import Asker, Hold
from apps.kernel.meters.gate import Gate
from apps.kernel.meters.meter import Meter
from apps.kernel.schema import Capacity, Published
from apps.kernel.ticket import Ticket


def reconfigure(book: Book, published: Published) -> None:
    previous = book.catalog
    catalog = Catalog(published, book.now, previous)
    edited_meters = book.meters.follow(catalog)
    book.demands.known.clear()
    book.lanes.reweigh(catalog.weights)
    affected = _outdated(book, previous, catalog)
    for meter in edited_meters:
        book.lanes.wake(meter)
        if isinstance(meter, Gate):
            book.note_availability(meter.limit.id)
            book.reviews.set(meter, book.now)
        if contest := meter.contest:
            if contest.largest > meter.ceiling:
                affected += [
                    each for each in contest.tickets() if (each.hold.amount_of(meter) or 0) > meter.ceiling
                ]
            for fence in list(meter.fences):
                book.lower_fence(fence.ticket)
    for resource_id in catalog.resources.keys() - previous.resources.keys():
        if catalog.resources[resource_id].is_closed:
            book.reviews.set(book.meters.gate(resource_id), book.now)
    for admission in [*{ticket: ticket.admission for ticket in affected}.values(), *_stranded(book)]:
        book.restore(admission)
    book.families.may_be_deadlocked = book.plans.is_edited = True


def _stranded(book: Book) -> list[Admission]:
    return [admission for admission, _ in book.stranded.values()]


def _outdated(book: Book, previous: Catalog, catalog: Catalog) -> list[Ticket]:
    """Running work whose meters differ now, and waiting work whose meters, prices or terms do."""
    reshaped = {
        resource_id
        for resource_id, rules in previous.resources.items()
        if (now := catalog.resources.get(resource_id)) is not rules
        and (now is None or _shape(now) != _shape(rules))
    }
    recast = {name for name, each in previous.capabilities.items() if catalog.capabilities.get(name) != each}
    are_options_edited = bool(reshaped) or catalog.pools != previous.pools
    is_anyone_gone = not previous.weights.keys() <= catalog.weights.keys()
    if not (are_options_edited or recast or is_anyone_gone) and _counts_the_same(previous, catalog):
        return []
    is_outdated: dict[tuple[object, bool], bool] = {}
    found = []
    for ticket in book.tickets.values():
        admission, hold = ticket.admission, ticket.hold
        is_waiting = admission.state == "QUEUED"
        key = (hold, is_waiting)
        if key not in is_outdated:
            fresh = book.meters.hold(Asker.of(admission), hold.lines)
            is_outdated[key] = (fresh.needs, fresh.binding, _meters(fresh)) != (
                hold.needs,
                hold.binding,
                _meters(hold),
            ) or (
                is_waiting
                and (
                    admission.tenant not in catalog.weights
                    or admission.request.capability in recast
                    or any(line.resource in reshaped for line in hold.lines)
                    or (are_options_edited and bool(ticket.demand.optional or ticket.demand.choices))
                )
            )
        if is_outdated[key]:
            found.append(ticket)
    return found


def _counts_the_same(previous: Catalog, catalog: Catalog) -> bool:
    """Whether only amounts differ, so that all work needs the meters that it did. No resource has gone."""
    before, after = list(previous.allowances.values()), list(catalog.allowances.values())
    for resource_id, rules in catalog.resources.items():
        if (earlier := previous.resources.get(resource_id)) is None:
            return False  # Running work may hold it from before it was retired.
        if earlier is not rules:
            before += earlier.limits
            after += rules.limits
    return [(each.identity, each.enforced) for each in before] == [
        (each.identity, each.enforced) for each in after
    ]


def _meters(hold: Hold) -> list[Meter]:
    return [tap[0] for tap in hold.taps]


def _shape(rules: ResourceRules) -> tuple[object, ...]:
    """Everything about a resource that a waiter's demand is worked out from, its limits aside."""
    spec = rules.spec
    return (
        replace(spec, capacity=Capacity(estimated_latency_ms=spec.capacity.estimated_latency_ms)),
        rules.source[1],
    )
