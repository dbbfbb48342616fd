"""Resources that a scan has found. They arrive as drafts, and serve nothing until they are activated."""

from dataclasses import replace
from typing import Annotated

from msgspec import Meta
from rest_framework.request import Request

from apps.api.proposing import Proposal, Proposed, propose
from apps.api.routing import routed
from apps.api.viewsets import ViewSet
from apps.configuration import edits
from apps.kernel.model.schema import Resource


class Discovery(Proposal, frozen=True, kw_only=True):
    resources: Annotated[tuple[Resource, ...], Meta(max_length=edits.MAX_BULK)]


@routed("/discoveries")
class Discoveries(ViewSet):
    tag = "Resources"

    def create(self, request: Request, body: Discovery) -> Proposed:
        """Add as drafts the resources that are not known yet."""
        drafts = edits.discover(self.written["resources"])
        return propose(self.actor, [replace(each, path=f"resources{each.path}") for each in drafts], body)
