"""Erasing an end user's id. It goes in the body, since addresses are logged."""

from rest_framework.request import Request

from apps.api.permissions import needs
from apps.api.routing import routed
from apps.api.viewsets import ViewSet
from apps.insights.erasure.erasing import Erasure, ErasureRequest, erase


@routed("/erasures")
class Erasures(ViewSet):
    tag = "People"
    permission_classes = needs(write="admin")

    def create(self, request: Request, body: ErasureRequest) -> Erasure:
        """Replace one end user's id with an alias, everywhere."""
        return erase(self.actor, body)
