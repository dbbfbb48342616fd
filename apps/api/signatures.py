"""The adapter between the Structs and DRF. An action's annotations stand where a serializer would.

`body` and `query` name the Structs that it reads, and its return type the one that it answers with. Where
a type cannot say that, `Annotated` does: `Annotated[Response, {201: IssuedKey}]`. For one that differs
between subclasses, it holds a function of the view.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from inspect import isfunction
from typing import Annotated, Any, get_type_hints

import msgspec
from rest_framework.request import Request

from apps.api import reading
from apps.api.formats import File
from apps.kernel.model.problems import invalid
from apps.kernel.model.schema import Shape
from apps.listing.filters import Filters


@dataclass(frozen=True)
class Signature:
    body: Any
    query: Any
    answers: Mapping[int, Any]
    about: str
    filters: type[Filters] | None = None
    arguments: frozenset[str] = frozenset()

    @property
    def takes_version(self) -> bool:
        return "version" in getattr(self.body, "__struct_fields__", ())

    def read(self, request: Request) -> tuple[Shape, Shape | bytes, dict[str, Any]]:
        """The query, the body, and the body as JSON."""
        given = reading.parameters(request.META["QUERY_STRING"], self.query)
        query = reading.shaped(given, self.query)
        if isinstance(self.body, File):
            return query, request.body, {}
        written = reading.json_object(request.body)
        elsewhere = given if self.query is self.body else {}
        if (if_match := request.headers.get("If-Match")) and request.method not in ("GET", "HEAD"):
            if not self.takes_version:
                raise invalid("If-Match", "This call cannot be made conditional on a version.")
            if (version := reading.version_in(if_match)) is not None:
                _add(elsewhere, "version", version)
        for key, value in elsewhere.items():
            _add(written, key, value)
        return query, reading.shaped(written, self.body or Shape), written


@cache
def signature_of(viewset: type[Any], action: str, method: str, filters: type[Filters] | None) -> Signature:
    handle, hints = getattr(viewset, action), {}
    for name, hint in get_type_hints(handle, include_extras=True).items():
        hint = getattr(hint, "__metadata__", [hint])[-1]
        hints[name] = hint(viewset()) if isfunction(hint) else hint
    body, answers = hints.get("body"), hints["return"]
    # Some clients and proxies drop the body of a DELETE, so its keys may come as parameters.
    query = body if method == "DELETE" and body else _with_filters(hints.get("query", Shape), filters)
    answers = answers if isinstance(answers, dict) else {200: answers}
    return Signature(body, query, answers, handle.__doc__ or "", filters, frozenset(hints))


def _with_filters(query: type[Shape], filters: type[Filters] | None) -> type[msgspec.Struct]:
    fields = [
        (name, Annotated[each.shape | None, msgspec.Meta(description=each.about or None)], None)
        for name, each in (filters.base_filters if filters else {}).items()
    ]
    return msgspec.defstruct("Query", fields, bases=(query,), kw_only=True, frozen=True) if fields else query


def _add(data: dict[str, Any], key: str, value: object) -> None:
    if data.get(key) is not None and str(data[key]).lower() != str(value).lower():
        raise invalid(key, "It is given twice, with different values.")
    data[key] = value
