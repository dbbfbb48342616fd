"""Importing and exporting spreadsheets."""

from base64 import urlsafe_b64decode, urlsafe_b64encode
from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse
from django.template.defaultfilters import filesizeformat
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from unfold.widgets import UnfoldAdminFileFieldWidget

from apps.audit.downloads import download
from apps.audit.spreadsheets import CONTENT_TYPES
from apps.configuration.kinds import Kind
from apps.configuration.sheets import exporting, importing
from apps.configuration.sheets.columns import SHEET_KINDS
from apps.configuration.steps import Edit
from apps.console.blocks import Action, Notice, url
from apps.console.forms.plain import FileForm, posted
from apps.console.navigation import list_of
from apps.console.page import require
from apps.console.pages.objects import Objects
from apps.console.proposing import Proposal, propose
from apps.kernel.model.problems import not_found
from apps.tenancy.actor import Actor

MAX_BYTES = 3 * 2**19
"""So that it fits in the preview's form, which carries it: nothing is stored until it is saved."""


class UploadForm(FileForm):
    file = forms.FileField(
        label=gettext_lazy("CSV or XLSX file"),
        required=False,
        widget=UnfoldAdminFileFieldWidget({"accept": ".csv,.tsv,.txt,.xlsx"}),
    )
    sheet: importing.Sheet

    def clean(self) -> dict[str, Any]:
        if "file" in self.errors:
            return {}
        if upload := self.cleaned_data["file"]:
            name, content = upload.name, upload.read(MAX_BYTES + 1)
        else:
            name, content = self.data.get("carried_name", ""), self._carried()
        if not content:
            raise forms.ValidationError({"file": _("Choose a file.")})
        if len(content) > MAX_BYTES:
            size = filesizeformat(MAX_BYTES)
            raise forms.ValidationError({"file": _("Choose a file of at most %(size)s.") % {"size": size}})
        return {"name": name, "content": content}

    def to_carry(self) -> list[tuple[str, str]]:
        content = urlsafe_b64encode(self.cleaned_data["content"]).decode()
        return [("carried_name", self.cleaned_data["name"]), ("carried", content)]

    def _carried(self) -> bytes:
        try:
            return urlsafe_b64decode(self.data.get("carried", ""))
        except ValueError:
            return b""


def bring_in(request: HttpRequest, actor: Actor, kind: Kind) -> HttpResponse:
    _check(kind)
    require(actor, "owner")
    form = UploadForm(posted(request), request.FILES or None)

    def reading() -> list[Edit]:
        form.sheet = importing.read(actor, form.cleaned_data["content"], form.cleaned_data["name"], kind)
        return form.sheet.edits

    intro = Notice(
        _(
            "One row an object, under a header. A row with a known id edits that object, and a column "
            "that is left out stays as it is. Everything is imported, or nothing."
        ),
        actions=[Action(_("Start from an export"), url("objects_export", kind, "xlsx"), "small")],
    )
    proposal = Proposal(
        _("Import"),
        [list_of(kind)],
        reading,
        [form],
        intro,
        carried=form.to_carry,
        located=lambda: form.sheet.located(),
    )
    return propose(request, actor, proposal)


def export(request: HttpRequest, actor: Actor, kind: Kind, extension: str) -> HttpResponse:
    _check(kind)
    require(actor, "viewer")
    if extension not in CONTENT_TYPES:
        raise not_found("format", extension)
    rows = Objects(actor, kind).matching(request.GET)
    return download(exporting.export(actor, kind, rows, extension), kind.key, extension)


def _check(kind: Kind) -> None:
    if kind not in SHEET_KINDS:
        raise not_found("sheet", kind.key)
