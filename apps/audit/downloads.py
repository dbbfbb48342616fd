"""A spreadsheet as a reply: whole, or a CSV of any length in bounded memory."""

from collections.abc import AsyncIterator, Iterator
from itertools import islice

from asgiref.sync import sync_to_async
from django.db import connections
from django.http import HttpResponse, StreamingHttpResponse

from apps.audit import spreadsheets

_LINES_A_CHUNK = 2000


def download(content: bytes, name: str, extension: str) -> HttpResponse:
    return HttpResponse(content, headers=_headers(name, extension))


def streamed_csv(
    rows: spreadsheets.Rows, name: str, start: str = spreadsheets.FOR_EXCEL
) -> StreamingHttpResponse:
    return StreamingHttpResponse(_chunks(spreadsheets.csv_lines(rows, start)), headers=_headers(name, "csv"))


def _headers(name: str, extension: str) -> dict[str, str]:
    return {
        "Content-Type": spreadsheets.CONTENT_TYPES[extension],
        "Content-Disposition": f'attachment; filename="{name}.{extension}"',
    }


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
