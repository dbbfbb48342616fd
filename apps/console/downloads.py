"""A spreadsheet as a reply."""

from django.http import HttpResponse
from django.utils.http import content_disposition_header

from apps.audit.spreadsheets import CONTENT_TYPES


def download(content: bytes, name: str, extension: str) -> HttpResponse:
    disposition = content_disposition_header(as_attachment=True, filename=f"{name}.{extension}")
    return HttpResponse(content, CONTENT_TYPES[extension], headers={"Content-Disposition": disposition})
