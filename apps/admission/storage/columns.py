"""A turn's rows, sent a column at a time. The server reads these several times faster than it parses JSON."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import msgspec

_encode_lines = msgspec.json.Encoder().encode_lines
_CONTROL = re.compile(rb"\\(?:u....|[bfnrt])")


def arrays(*columns: Sequence[str | int | None]) -> list[bytes]:
    """Each as PostgreSQL's text of an array. That is JSON in braces, but with its control characters bare."""
    lines = _encode_lines(columns)
    found = (b"{%b}" % lines[1:-2].replace(b"]\n[", b"}\n{")).split(b"\n")
    return [_bare(each) if b"\\" in each else each for each in found] if b"\\" in lines else found


def documents(column: Iterable[Any]) -> bytes:
    """JSON that the server only stores, a value a line."""
    return _encode_lines(column)[:-1]


def _bare(text: bytes) -> bytes:
    """No UTF-8 has the byte that stands in for a backslash meanwhile. Every counter's key has a separator."""
    text = text.replace(b"\\\\", b"\xff").replace(b"\\u001f", b"\x1f")
    text = _CONTROL.sub(lambda escape: msgspec.json.decode(b'"%b"' % escape[0]).encode(), text)
    return text.replace(b"\xff", b"\\\\")
