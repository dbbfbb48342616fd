"""Admissions as they are stored: JSON arrays, without the defaults at their ends.

A row is written again at each step, and those defaults would be a fifth of it.
"""

from collections.abc import Iterable

import msgspec

from apps.kernel.model.admission import Admission

_encode = msgspec.json.Encoder().encode
_RARE = msgspec.structs.fields(Admission)[Admission.__struct_fields__.index("reconciliation") :]
"""Most admissions have only defaults here. None of those is text, so no text can be taken for one."""
_DEFAULTS = [
    b",%b" % _encode(each.default if each.default_factory is msgspec.NODEFAULT else each.default_factory())
    for each in _RARE
]
_ENDINGS = [b"".join(_DEFAULTS[first:]) + b"]" for first in range(len(_DEFAULTS))]
"""The longest first."""
_USUAL, _USUAL_AT = _ENDINGS[0], -len(_ENDINGS[0])


def of(admissions: Iterable[Admission]) -> bytes:
    """A line for each."""
    unclosed = [
        body[:_USUAL_AT] if body.endswith(_USUAL) else _unclosed(body) for body in map(_encode, admissions)
    ]
    return b"]\n".join(unclosed) + b"]"


def _unclosed(body: bytes) -> bytes:
    for ending in _ENDINGS:
        if body.endswith(ending):
            return body[: -len(ending)]
    return body[:-1]
