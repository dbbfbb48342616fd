"""Spreadsheets as answers."""

from django.http import StreamingHttpResponse

from apps.api.routing import File
from apps.audit import downloads, spreadsheets

CSV = File(("text/csv",))
SHEET = File(("text/csv", spreadsheets.CONTENT_TYPES["xlsx"]))


def streamed_csv(rows: spreadsheets.Rows, name: str) -> StreamingHttpResponse:
    """For a program to read, so with no byte order mark."""
    return downloads.streamed_csv(rows, name, start="")
