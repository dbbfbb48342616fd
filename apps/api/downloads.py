"""Spreadsheets as answers."""

from collections.abc import AsyncIterator, Iterator
from itertools import islice

from asgiref.sync import sync_to_async
from django.db import connections
from django.http import HttpResponse, StreamingHttpResponse

from apps.api.routing import File
from apps.audit import spreadsheets

CSV = File(("text/csv",))
SHEET = File(("text/csv", spreadsheets.CONTENT_TYPES["xlsx"]))

_LINES_A_CHUNK = 2000


def download(content: bytes, name: str, extension: str) -> HttpResponse:
    return HttpResponse(content, headers=_headers(name, extension))


def streamed_csv(rows: spreadsheets.Rows, name: str) -> StreamingHttpResponse:
    return StreamingHttpResponse(_chunks(spreadsheets.csv_lines(rows)), headers=_headers(name, "csv"))


async def _chunks(lines: Iterator[str]) -> AsyncIterator[str]:
    """Under ASGI, Django would read a plain iterator to its end before it sent the first byte."""
    while chunk := await _next_chunk(lines):
        yield chunk


@sync_to_async
def _next_chunk(lines: Iterator[str]) -> str:
    try:
        return "".join(islice(lines, _LINES_A_CHUNK))
    finally:
        connections.close_all()  # a slow reader must not keep one of the pool's few


def _headers(name: str, extension: str) -> dict[str, str]:
    return {
        "Content-Type": spreadsheets.CONTENT_TYPES[extension],
        "Content-Disposition": f'attachment; filename="{name}.{extension}"',
    }
