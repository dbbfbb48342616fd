"""The way to the gateway's upstreams, in a process that serves the gateway. No other has their secrets."""

from collections.abc import Callable, Mapping

from django.utils.translation import gettext as _

from apps.configuration.discovery.found import Found
from apps.kernel.model.problems import conflict, forbidden, not_found
from apps.tenancy.actor import Actor

_askers: dict[str, Callable[[str | None], Found]] = {}


def offer(askers: Mapping[str, Callable[[str | None], Found]]) -> None:
    """By upstream. Each is given the path of an OpenAPI document, or None."""
    _askers.update(askers)


def listed_for(actor: Actor) -> list[str]:
    return sorted(_askers) if actor.holds("owner") else []


def ask(actor: Actor, upstream_id: str, openapi_path: str | None) -> Found:
    if not actor.holds("owner"):
        raise forbidden(_("Only an owner of the whole platform may ask an upstream what it offers."))
    if not _askers:
        detail = _("This process has no gateway. Ask the gateway's /gateway/discoveries/ID for the list.")
        raise conflict("NO_GATEWAY", detail)
    if upstream_id not in _askers:
        raise not_found("upstream", upstream_id, "upstream")
    return _askers[upstream_id](openapi_path)
