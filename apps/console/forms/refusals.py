"""The write path's refusals name keys and values as a file has them. A form calls them by its own labels."""

import re
from collections.abc import Iterator
from functools import cache

from msgspec import inspect

from apps.configuration.kinds import KINDS
from apps.console.forms.outline import Part, outline
from apps.console.vocabulary import label, value_name
from apps.kernel.model.requests import AdmissionRequest
from apps.kernel.model.schema import MEASURES

_WORD = re.compile(
    r"""(?<!\w)'[^']*'|"[^"]*"|“[^”]*”      # what was typed, which stays
    |(?<![\w@/.-])`?(?:
        (?P<value>[A-Z][A-Z_]+)
        |(?:[a-z]\w*\.)+(?P<last>[a-z]\w*)
        |(?P<key>[a-z]+[A-Z]\w*|(?<=`)\w+|(?<=[:,]\ )[a-z]+(?=,|\.$))
    )`?(?![\w@/-])""",
    re.VERBOSE,
)


def in_labels(detail: str) -> str:
    keys, values = _schema_words()

    def named(word: re.Match[str]) -> str:
        if (key := word["key"] or word["last"]) in keys:
            return f"“{label(key)}”"
        return f"“{value_name(word['value'])}”" if word["value"] in values else word[0]

    return _WORD.sub(named, detail)


def located(field: str | None, detail: str) -> str:
    """For a refusal that no input can stand beside."""
    steps = [step for step in re.findall(r"[^.\[\]]+", field or "") if not step.isdigit()]
    names = [label(step) if step in _schema_words()[0] else step for step in steps]
    return f"{' › '.join(names)}: {detail}" if names else detail


@cache
def _schema_words() -> tuple[set[str], set[str]]:
    shapes = (AdmissionRequest, *(kind.shape for kind in KINDS.values()))
    parts = [part for shape in shapes for part in _within(outline(shape))]
    choices = (part.type.values for part in parts if isinstance(part.type, inspect.LiteralType))
    return {part.key for part in parts}, {str(each) for values in (*choices, MEASURES) for each in values}


def _within(part: Part) -> Iterator[Part]:
    for each in (*(part.children or ()), *filter(None, [part.item])):
        yield each
        yield from _within(each)
