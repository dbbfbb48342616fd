"""The OpenAPI document and Swagger UI. They hold no data, so they need no key."""

from collections.abc import Callable
from functools import cache, wraps

import msgspec
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.csrf import csrf_exempt

from apps.api.errors import WrongMethod, refusal

_POLICY = "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; base-uri 'none'"

_View = Callable[[HttpRequest], HttpResponse]


def _only_read(view: _View) -> _View:
    @wraps(view)
    def checked(request: HttpRequest) -> HttpResponse:
        return view(request) if request.method in ("GET", "HEAD") else refusal(WrongMethod(["GET"]))

    return csrf_exempt(checked)


@cache
def _document() -> bytes:
    from apps.api import openapi  # drf-spectacular is slow to import, and few processes are asked.

    return msgspec.json.encode(openapi.document())


@_only_read
def schema(request: HttpRequest) -> HttpResponse:
    return HttpResponse(_document(), "application/json")


@_only_read
def swagger_ui(request: HttpRequest) -> HttpResponse:
    response = render(request, "api/docs.html")
    response["Content-Security-Policy"] = _POLICY
    return response
