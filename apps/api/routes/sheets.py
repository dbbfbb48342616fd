"""Resources, quotas and budgets as CSV and XLSX. An import's body is the file itself."""

from typing import Annotated, Literal

from django.http import HttpResponse
from rest_framework.request import Request
from rest_framework.response import Response

from apps.api.formats import File
from apps.api.proposing import EditOfMany, Proposed, propose
from apps.api.routing import PREFIX, routed
from apps.api.viewsets import KindViewSet, ViewSet
from apps.audit.downloads import download
from apps.audit.spreadsheets import CONTENT_TYPES
from apps.configuration.sheets import exporting, importing
from apps.configuration.sheets.columns import SHEET_KINDS
from apps.kernel.model.schema import Shape

WORKBOOK = File((CONTENT_TYPES["xlsx"],))
SHEET = File(("text/csv", *WORKBOOK.content_types))
UPLOAD = File(("application/octet-stream",))
FileFormat = Literal["csv", "xlsx"]


class Export(Shape, frozen=True, kw_only=True):
    format: FileFormat = "csv"


class Import(EditOfMany, frozen=True, kw_only=True):
    format: FileFormat = "csv"


@routed("/sheets")
class Workbook(ViewSet):
    def list(self, request: Request) -> Annotated[HttpResponse, {200: WORKBOOK}]:
        """Export one workbook, with a tab for each kind."""
        return download(exporting.workbook(self.actor), "configuration", "xlsx")

    def create(self, request: Request, body: Annotated[bytes, UPLOAD], query: EditOfMany) -> Proposed:
        """Import a workbook, all or nothing."""
        return _imported(self, importing.read(self.actor, body, "configuration.xlsx"), query)


class Sheet(KindViewSet):
    def list(self, request: Request, query: Export) -> Annotated[HttpResponse, SHEET]:
        """Export the {self.kind.key} that serve."""
        rows = self.filter_queryset(self.get_queryset())
        return download(
            exporting.export(self.actor, self.kind, rows, query.format), self.kind.key, query.format
        )

    def create(self, request: Request, body: Annotated[bytes, UPLOAD], query: Import) -> Proposed:
        """Import {self.kind.key}, all or nothing."""
        name = f"{self.kind.key}.{query.format}"
        return _imported(self, importing.read(self.actor, body, name, self.kind), query)


Sheet.route(SHEET_KINDS, under=f"{PREFIX}/sheets", filtered=True)


def _imported(view: ViewSet, sheet: importing.Sheet, how: EditOfMany) -> Response:
    with sheet.located():
        return propose(view.actor, sheet.edits, how)
