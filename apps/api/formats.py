"""An answer is JSON, unless its action makes a file."""

from dataclasses import dataclass
from typing import Any

import msgspec
from rest_framework.negotiation import BaseContentNegotiation
from rest_framework.renderers import JSONRenderer


@dataclass(frozen=True)
class File:
    """In place of a Struct, for a body or an answer that is not JSON."""

    content_types: tuple[str, ...]


CSV = File(("text/csv",))


class StructRenderer(JSONRenderer):
    def render(self, data: Any, *_: Any, **__: Any) -> bytes:
        return b"" if data is None else msgspec.json.encode(data)


class OneRenderer(BaseContentNegotiation):
    """No `Accept` is refused, and `format` is a parameter like any other."""

    def select_renderer(self, request: Any, renderers: Any, format_suffix: str | None = None) -> Any:
        return renderers[0], renderers[0].media_type
