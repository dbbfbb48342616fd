"""The keys at the top of the configuration file, such as `timeZone`."""

from typing import Annotated, Any

import msgspec
from rest_framework.request import Request
from rest_framework.response import Response

from apps.api import object_shapes
from apps.api.permissions import needs
from apps.api.proposing import EditOfOne, Proposed, propose
from apps.api.routing import routed
from apps.api.viewsets import ViewSet
from apps.configuration import edits, previews, published, shapes
from apps.configuration.kinds import SETTINGS
from apps.configuration.models import SETTINGS_FIELDS, Settings
from apps.kernel.model.problems import forbidden

PlatformSettings: Any = msgspec.defstruct(
    "PlatformSettings",
    [("version", int), *((each.name, each.type, each.default) for each in SETTINGS_FIELDS)],
    rename="camel",
)


@routed("/settings")
class SettingsOfThePlatform(ViewSet):
    permission_classes = needs(write="admin")

    def list(self, request: Request) -> Annotated[Response, {200: PlatformSettings}]:
        """Read the platform's settings."""
        version = Settings.objects.values_list("version", flat=True).first() or 0
        serving = published.current().configuration
        settings = PlatformSettings(version, *(getattr(serving, each.name) for each in SETTINGS_FIELDS))
        return Response(shapes.in_full(settings), headers={"ETag": f'"{version}"'})

    def update_list(
        self, request: Request, body: Annotated[EditOfOne, object_shapes.patch(SETTINGS)]
    ) -> Proposed:
        """Edit them."""
        if not self.actor.holds("admin"):
            raise forbidden("Only an admin of the whole platform edits its settings.")
        edit = edits.patch_settings(object_shapes.own_fields(SETTINGS, self.written))
        if body.version not in (None, edit.version):
            raise previews.stale(SETTINGS.name)
        return propose(self.actor, [edit], body)
