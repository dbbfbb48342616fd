"""The event feed."""

from typing import Annotated

from msgspec import Meta
from rest_framework.request import Request

from apps.api.long_poll import SCOPE_KEY, Exchange, Wait
from apps.api.pagination import address_at
from apps.api.routing import routed
from apps.api.structs import View
from apps.api.viewsets import ViewSet
from apps.attention import feed
from apps.attention.models import Entry
from apps.kernel.model.problems import invalid
from apps.kernel.model.schema import Shape
from apps.kernel.model.values import Id, WaitMs
from apps.tenancy import access


class FeedQuery(Shape, frozen=True, kw_only=True):
    cursor: Annotated[
        Id | None, Meta(description="An earlier answer's, or `latest`. Without it, from the oldest kept")
    ] = None
    limit: Annotated[int, Meta(ge=1, le=1000, description="The most events in an answer")] = 100
    wait_ms: Annotated[WaitMs, Meta(description="How long to hold the answer while it would be empty")] = 0
    type: Annotated[tuple[Id, ...], Meta(max_length=100, description="Such as BUDGET_WARNING")] = ()
    tenant: Id | None = None


class FeedPage(View):
    """Go on from `cursor`. `next` is that address, or null if this page is empty."""

    results: list[feed.CloudEvent]
    next: str | None
    cursor: str


@routed("/events")
class Events(ViewSet):
    def list(self, request: Request, query: FeedQuery) -> FeedPage:
        """Read events in commit order, or wait for the next."""
        exchange: Exchange = getattr(request, "scope", {}).get(SCOPE_KEY) or Exchange()
        types = {feed.checked_type(each, "type") for each in query.type}
        end = feed.number()
        after = _position(query.cursor, end) if exchange.after is None else exchange.after
        entries = access.visible(self.actor, Entry)
        if types:
            entries = entries.filter(event__type__in=types)
        if query.tenant:
            entries = entries.filter(event__tenant=query.tenant)
        found = list(feed.between(entries, after, end)[: query.limit])
        cursor = str(found[-1].position if len(found) == query.limit else end)
        if found:
            return FeedPage(
                results=[feed.shown(each) for each in found], next=address_at(request, cursor), cursor=cursor
            )

        def wants(tenant: str, name: str) -> bool:
            is_asked = name in (types or [name]) and query.tenant in (None, tenant)
            return is_asked and feed.is_for(self.actor.tenants(), tenant, name)

        if query.wait_ms:
            exchange.wait = Wait(self.actor.id, query.wait_ms / 1000, end, wants)
        return FeedPage(results=[], next=None, cursor=cursor)


def _position(cursor: str | None, end: int) -> int:
    if cursor == "latest":
        return end
    # One from before a restore may be past the end, but not in the future: waiting there would miss events.
    if cursor and not (cursor.isdecimal() and int(cursor) <= max(end, feed.position_of_now())):
        raise invalid("cursor", "This is not a place in this feed. Start again without a cursor.")
    return min(int(cursor or 0), end)
