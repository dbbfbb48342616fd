"""Admissions as they are stored: JSON arrays, without the defaults at their ends.

A row is written again at each step, and those defaults would be a quarter of it.
"""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import astuple

from apps.kernel.model.admission import Admission, Line, Lines

_LINES = Admission.__struct_fields__.index("lines")
_RARE_OF_A_LINE = Line.__struct_fields__.index("compute_units")
_CHARGED = Admission.__struct_fields__.index("charged")
_RARE = Admission.__struct_fields__.index("reconciliation")
"""From here on, most admissions have only defaults."""


def of(admissions: Iterable[Admission]) -> list[list[Any]]:
    bodies = []
    for admission in admissions:
        fields = list(astuple(admission))
        fields[_LINES] = _stored_lines(admission.lines)
        if admission.charged:
            fields[_CHARGED] = _stored_lines(admission.charged)
        bodies.append(fields[:_RARE] if fields[_RARE:] == _NOTHING_RARE else _without_end(fields, Admission))
    return bodies


def _stored_lines(lines: Lines) -> list[tuple[Any, ...]]:
    return [
        fields[:_RARE_OF_A_LINE] if fields[_RARE_OF_A_LINE:] == _NO_RARE_LINE else fields
        for fields in map(astuple, lines)
    ]


def _without_end(fields: list[Any], kind: type[Struct]) -> list[Any]:
    for default in _defaults_backwards(kind):
        if fields[-1] != default:
            break
        fields.pop()
    return fields


@lru_cache
def _defaults_backwards(kind: type[Struct]) -> list[Any]:
    optional = [each for each in reversed(msgspec.structs.fields(kind)) if not each.required]
    return [
        each.default if each.default_factory is msgspec.NODEFAULT else each.default_factory()
        for each in optional
    ]


_NOTHING_RARE = _defaults_backwards(Admission)[: len(Admission.__struct_fields__) - _RARE][::-1]
_NO_RARE_LINE = astuple(Line("", 0, 0, 0))[_RARE_OF_A_LINE:]
