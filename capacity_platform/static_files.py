"""Serves static files from where they are installed, so that there is no `collectstatic` step."""

import mimetypes
from functools import cache
from pathlib import Path

from django.contrib.staticfiles.finders import get_finders
from django.http import Http404, HttpRequest, HttpResponse
from django.views.decorators.cache import cache_control
from django.views.decorators.http import conditional_page, require_safe


@cache
def _files() -> dict[str, Path]:
    files: dict[str, Path] = {}
    for finder in get_finders():
        for name, storage in finder.list([".*"]):
            files.setdefault(name, Path(storage.path(name)))
    return files


@require_safe
@cache_control(public=True, max_age=300)
@conditional_page
def serve(request: HttpRequest, name: str) -> HttpResponse:
    if name not in _files():
        raise Http404
    content_type = mimetypes.guess_type(name)[0] or "application/octet-stream"
    return HttpResponse(_files()[name].read_bytes(), content_type=content_type)
