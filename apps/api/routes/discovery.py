"""Resources that a scan has found. They arrive as drafts, and serve nothing until they are activated."""

from typing import Annotated

from msgspec import Meta
from rest_framework.request import Request

from apps.api.proposing import Proposal, Proposed, propose
from apps.api.routing import routed
from apps.api.viewsets import ViewSet
from apps.configuration.discovery import openapi, upstreams
from apps.configuration.discovery.found import Found, drafts_of
from apps.configuration.edits import MAX_BULK
from apps.kernel.model.problems import invalid
from apps.kernel.model.schema import Capability, Resource
from apps.kernel.model.values import Id, Text


class Discovery(Proposal, frozen=True, kw_only=True):
    """Give `upstream`, or `openapi`, or what a scan of your own has found."""

    resources: Annotated[tuple[Resource, ...], Meta(max_length=MAX_BULK)] = ()
    capabilities: Annotated[tuple[Capability, ...], Meta(max_length=MAX_BULK)] = ()
    upstream: Annotated[
        Id | None, Meta(description="One of the gateway's, to ask for its models or tools")
    ] = None
    openapi_path: Annotated[
        Text | None, Meta(description="Of an HTTP upstream's document, under its url")
    ] = None
    openapi: Annotated[str | None, Meta(description="The text of an OpenAPI document, JSON or YAML")] = None
    resource_id: Annotated[Id | None, Meta(description="For `openapi`. Default: from its title")] = None


@routed("/discoveries")
class Discoveries(ViewSet):
    tag = "Resources"

    def create(self, request: Request, body: Discovery) -> Proposed:
        """Add as drafts the resources and capabilities that are not known yet."""
        is_scan = not self.written.keys().isdisjoint(("resources", "capabilities"))
        if is_scan + (body.upstream is not None) + (body.openapi is not None) != 1:
            raise invalid("resources", "Give one of `resources`, `upstream` and `openapi`.")
        if body.openapi_path and not body.upstream:
            raise invalid("openapiPath", "It goes with `upstream`.")
        if body.resource_id and body.openapi is None:
            raise invalid("resourceId", "It goes with `openapi`.")
        found = Found(body.resources, body.capabilities)
        if body.upstream:
            found = upstreams.ask(self.actor, body.upstream, body.openapi_path)
        elif body.openapi is not None:
            found = openapi.found_in(body.openapi.encode(), body.resource_id)
        return propose(self.actor, drafts_of(found), body)
