"""JSON Schemas as tables of fields."""

import json
import re
from collections.abc import Iterator
from typing import Any

from apps.api.json_schemas import Schema, Schemas
from scripts.reference.markdown import anchor, joined, table

_WORDS = {"string": "text", "integer": "whole number", "boolean": "true or false", "date-time": "time"}


def of_file(root: type) -> str:
    """The tables of a Struct and of all that it holds."""
    schemas = Schemas()
    top = schemas.of(root)
    components = schemas.fill(top)
    return sections(components, reached(top, components))


def sections(components: dict[str, Schema], names: list[str]) -> str:
    return joined(*(_section(name, components[name]) for name in names))


def reached(node: Any, components: dict[str, Schema]) -> list[str]:
    """The components that it refers to, each before those that it refers to in turn."""
    found: list[str] = []

    def visit(node: Any) -> None:
        for name in _references(node):
            if name not in found:
                found.append(name)
                visit(components[name])

    visit(node)
    return found


def type_of(schema: Schema, page: str = "") -> str:
    """`page` is where the components are."""
    if "$ref" in schema:
        title = _title(_name(schema["$ref"]))
        return f"[{title}]({page}#{anchor(title)})"
    if choices := schema.get("anyOf"):
        return " or ".join(dict.fromkeys(type_of(each, page) for each in choices if each != {"type": "null"}))
    if "enum" in schema:
        return ", ".join(f"`{each}`" for each in schema["enum"])
    if isinstance(schema.get("items"), dict):
        most = f" (at most {schema['maxItems']:,})" if "maxItems" in schema else ""
        return f"list of {type_of(schema['items'], page)}{most}"
    if isinstance(schema.get("additionalProperties"), dict):
        return f"map of {type_of(schema['additionalProperties'], page)}"
    if "properties" in schema:
        inner = (f"`{name}`: {type_of(each, page)}" for name, each in schema["properties"].items())
        return f"object with {'; '.join(inner)}"
    kind = schema.get("format") or schema.get("type", "any value")
    return _WORDS.get(kind, kind) + _range(schema)


def meaning_of(schema: Schema) -> str:
    """The description beside a pattern only spells the pattern out."""
    text = schema.get("description", "").partition("\n\n")[0]
    return "" if text[:1].islower() and "pattern" in schema else text


def _section(name: str, schema: Schema) -> str:
    required = schema.get("required", ())
    rows = (
        (f"`{key}`", type_of(each), "required" if key in required else _default(each), meaning_of(each))
        for key, each in schema.get("properties", {}).items()
    )
    fields = table(["Field", "Type", "Default", "Meaning"], rows)
    return joined(f"## {_title(name)}", schema.get("description", ""), fields)


def _default(schema: Schema) -> str:
    value = schema.get("default")
    if value is None or value in ("", [], {}, ()):
        return ""
    return f"`{value if isinstance(value, str) else json.dumps(value)}`"


def _range(schema: Schema) -> str:
    """Bounds that no real value comes near are left to the page of limits."""
    least, most = schema.get("minimum"), schema.get("maximum", float("inf"))
    return f" from {least:,} to {most:,}" if least is not None and most <= 1_000_000 else ""


def _references(node: Any) -> Iterator[str]:
    return map(_name, re.findall(r'"\$ref": "(#/components/schemas/[^"]+)"', json.dumps(node)))


def _name(reference: str) -> str:
    return reference.rpartition("/")[2]


def _title(name: str) -> str:
    """msgspec writes `Page[Key]` as `Page_Key_`, and gives two types of one name their modules."""
    if page := re.fullmatch(r"Page_(.+)_", name):
        return f"Page of {_title(page[1])}"
    *module, last = name.split(".")
    return f"{last} ({' '.join(module[1:]).replace('_', ' ')})" if module else last
