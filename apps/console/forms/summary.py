"""An object's settings in words, and what differs between two versions of it."""

from collections.abc import Iterator
from typing import Any

from django.utils.translation import gettext as _

from apps.configuration.shapes import joined
from apps.console.forms.inputs import worded
from apps.console.forms.outline import Part


def settings(part: Part, value: dict[str, Any]) -> list[tuple[str, str]]:
    """Label and value of all that is set, defaults included."""
    return [(label, text) for _path, label, text in _lines(part, value)]


def differences(
    part: Part, before: dict[str, Any] | None, after: dict[str, Any] | None
) -> list[tuple[str, str | None, str | None]]:
    """Label, before and after. For a new or removed object, only what is not a default."""
    old = {path: (label, text) for path, label, text in _lines(part, before or {})}
    new = {path: (label, text) for path, label, text in _lines(part, after or {})}
    return [
        (
            label,
            old[path][1] if before is not None and path in old else None,
            new[path][1] if after is not None and path in new else None,
        )
        for path, (label, _text) in (old | new).items()
        if old.get(path) != new.get(path)
    ]


def _lines(
    part: Part, value: dict[str, Any], path: str = "", lead: str = ""
) -> Iterator[tuple[str, str, str]]:
    for child in part.children or ():
        inner, label = value.get(child.key, child.default), lead + child.label
        inner_path = joined(path, child.key)
        if inner is None:
            continue
        if child.children is not None:
            lines = list(_lines(child, inner, inner_path, f"{label} › "))
            yield from lines or [(inner_path, label, _("Yes"))] * child.nullable
        elif child.item is None:
            yield inner_path, label, worded(child, inner)
        elif child.is_mapping:
            assert child.item.children
            for key, each in inner.items():
                yield f"{inner_path}[{key}]", f"{label} › {key}", _one_line(child.item.children[1], each)
        elif child.item.children is not None:
            for number, row in enumerate(inner, 1):
                yield f"{inner_path}[{number}]", f"{label} › {number}", _one_line(child.item, row)
        elif inner:
            yield inner_path, label, ", ".join(worded(child.item, each) for each in inner)


def _one_line(part: Part, value: Any) -> str:
    if part.children is None:
        return worded(part, value)
    return "; ".join(f"{label}: {text}" for label, _before, text in differences(part, None, value))
