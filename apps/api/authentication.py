"""Who a call is from. Only a key counts, never a session, so no other site can make a browser call."""

from dataclasses import replace

from rest_framework.authentication import BaseAuthentication, get_authorization_header
from rest_framework.request import Request

from apps.api.long_poll import SCOPE_KEY
from apps.api.planner.http import bearer_token
from apps.api.protection.call_rate import count_call
from apps.kernel.model.problems import not_found, unauthenticated
from apps.tenancy import access, identities, keys
from apps.tenancy.actor import ALL, Actor
from apps.tenancy.models import Tenant


class KeyAuthentication(BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[None, Actor]:
        actor = identities.of_key(token_of(request))
        if actor is None:
            raise unauthenticated()
        if actor.calls_per_second and not _is_second_look(request):
            count_call(actor.id, actor.calls_per_second)
        keys.note_use([actor.id])
        tenant = request.headers.get("Capacity-Tenant")
        return None, _narrowed(actor, tenant) if tenant else actor


def token_of(request: Request) -> str:
    return bearer_token(get_authorization_header(request))


def _is_second_look(request: Request) -> bool:
    """A reader that waits for events runs its view twice in one call."""
    exchange = getattr(request, "scope", {}).get(SCOPE_KEY)
    return exchange is not None and exchange.after is not None


def _narrowed(actor: Actor, tenant: str) -> Actor:
    """As if the key had been issued for that tenant alone."""
    if not (actor.holds("planner", tenant) and access.visible(actor, Tenant, "planner").filter(id=tenant)):
        raise not_found("tenant", tenant[:100])
    return replace(actor, roles={tenant: actor.roles.get(tenant) or actor.roles[ALL]})
