"""Drafting resources from one of the gateway's upstreams, or from an OpenAPI document."""

from typing import Any

import msgspec
from django import forms
from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from unfold.widgets import UnfoldAdminFileFieldWidget

from apps.configuration import documents, shapes
from apps.configuration.discovery import openapi, upstreams
from apps.configuration.discovery.found import Found, drafts_of
from apps.configuration.kinds import KINDS
from apps.configuration.steps import Edit
from apps.console.blocks import Notice
from apps.console.forms.plain import posted
from apps.console.navigation import list_of
from apps.console.page import require
from apps.console.proposing import Proposal, propose
from apps.kernel.model.problems import invalid
from apps.kernel.model.values import Id
from apps.tenancy.actor import Actor


class DiscoveryForm(forms.Form):
    """The preview carries what was found, so that what is saved is what was shown."""

    upstream = forms.ChoiceField(label=gettext_lazy("Upstream"), required=False)
    openapi_path = forms.CharField(
        label=gettext_lazy("Path of its OpenAPI document"),
        help_text=gettext_lazy("Only for an HTTP upstream, such as /openapi.json."),
        required=False,
        max_length=255,
    )
    file = forms.FileField(
        label=gettext_lazy("OpenAPI document"),
        required=False,
        widget=UnfoldAdminFileFieldWidget({"accept": ".json,.yaml,.yml"}),
    )
    resource_id = forms.CharField(
        label=gettext_lazy("Id of its resource"),
        help_text=gettext_lazy("By default it is made from the document's title."),
        required=False,
    )

    def __init__(self, actor: Actor, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._actor, self._found = actor, Found()
        if listed := upstreams.listed_for(actor):
            self.fields["upstream"].choices = [("", ""), *zip(listed, listed, strict=True)]  # type: ignore[attr-defined]
        else:
            del self.fields["upstream"], self.fields["openapi_path"]

    def drafts(self) -> list[Edit]:
        given = self.cleaned_data
        if given["file"]:
            resource_id = given["resource_id"] and shapes.read(given["resource_id"], Id, "resourceId")
            self._found = openapi.found_in(given["file"].read(documents.MAX_BYTES + 1), resource_id)
        elif carried := self.data.get("found"):
            self._found = shapes.read(documents.parse(carried).data, Found)
        elif given.get("upstream"):
            self._found = upstreams.ask(self._actor, given["upstream"], given["openapi_path"] or None)
        else:
            raise invalid("file", _("Choose a file."))
        return drafts_of(self._found)

    def to_carry(self) -> list[tuple[str, str]]:
        return [("found", msgspec.json.encode(self._found).decode())]


def discover(request: HttpRequest, actor: Actor) -> HttpResponse:
    require(actor, "owner")
    form = DiscoveryForm(actor, posted(request), request.FILES or None)
    intro = Notice(
        _(
            "Models, tools and operations that are not known yet are added as drafts. "
            "A draft serves nothing until you give it limits and activate it."
        )
    )
    trail = [list_of(KINDS["resource"])]
    return propose(
        request, actor, Proposal(_("Discovery"), trail, form.drafts, [form], intro, carried=form.to_carry)
    )
