"""Spreadsheets as answers."""

from django.http import HttpResponse, StreamingHttpResponse

from apps.api.routing import File
from apps.audit import spreadsheets, streaming

CSV = File(("text/csv",))
SHEET = File(("text/csv", spreadsheets.CONTENT_TYPES["xlsx"]))


def download(content: bytes, name: str, extension: str) -> HttpResponse:
    disposition = f'attachment; filename="{name}.{extension}"'
    return HttpResponse(
        content, spreadsheets.CONTENT_TYPES[extension], headers={"Content-Disposition": disposition}
    )


def streamed_csv(rows: spreadsheets.Rows, name: str) -> StreamingHttpResponse:
    """For a program to read, so with no byte order mark."""
    return streaming.streamed_csv(rows, name, start="")
