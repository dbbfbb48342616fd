"""An object's settings in words, and what differs between two versions of it."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from django.utils.translation import gettext as _

from apps.configuration.shapes import joined
from apps.console import words
from apps.console.forms.inputs import worded
from apps.console.forms.outline import Part

MOST_SETTINGS = 100


class _Setting(NamedTuple):
    """Worded only on demand, since a budget may have an exception for each of a thousand tenants."""

    label: str
    part: Part
    value: Any

    @property
    def text(self) -> str:
        if self.part.item is not None:
            return ", ".join(worded(self.part.item, each) for each in self.value)
        if self.part.children is None:
            return worded(self.part, self.value)
        inner = differences(self.part, None, self.value)
        return "; ".join(f"{label}: {text}" for label, _before, text in inner) or _("Yes")


def settings(part: Part, value: dict[str, Any]) -> list[tuple[str, str]]:
    """Label and value of all that is set, defaults included."""
    found = [each for _path, each in _settings(part, value)]
    shown = [(each.label, each.text) for each in found[:MOST_SETTINGS]]
    if more := len(found) - len(shown):
        shown.append((found[MOST_SETTINGS].label, words.and_more(found[MOST_SETTINGS].text, more - 1)))
    return shown


def differences(
    part: Part, before: dict[str, Any] | None, after: dict[str, Any] | None
) -> list[tuple[str, str | None, str | None]]:
    """Label, before and after. For a new or removed object, only what is not a default."""
    old, new = dict(_settings(part, before or {})), dict(_settings(part, after or {}))
    return [
        (
            setting.label,
            old[path].text if before is not None and path in old else None,
            new[path].text if after is not None and path in new else None,
        )
        for path, setting in (old | new).items()
        if path not in old or path not in new or old[path].value != new[path].value
    ]


def _settings(
    part: Part, value: dict[str, Any], path: str = "", lead: str = ""
) -> Iterator[tuple[str, _Setting]]:
    for child in part.children or ():
        inner = value.get(child.key, child.default)
        if inner is None:
            continue
        inner_path, label = joined(path, child.key), lead + child.label
        if child.children is not None:
            within = list(_settings(child, inner, inner_path, f"{label} › "))
            yield from within or [(inner_path, _Setting(label, child, inner))] * child.nullable
        elif child.item and child.item.children:
            item = child.item.children[1] if child.is_mapping else child.item
            for key, each in inner.items() if child.is_mapping else enumerate(inner, 1):
                yield f"{inner_path}[{key}]", _Setting(f"{label} › {key}", item, each)
        elif inner != []:
            yield inner_path, _Setting(label, child, inner)
