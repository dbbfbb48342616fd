"""JSON Schemas of many types, sharing one set of named components."""

from collections.abc import Iterator
from types import UnionType
from typing import Any, Union, get_args, get_origin

import msgspec

from apps.api import examples
from apps.api.descriptions import describe

Schema = dict[str, Any]

_PLACEHOLDER = "x-wanted"


class Schemas:
    def __init__(self) -> None:
        self._wanted: list[Any] = []

    def of(self, type_: Any) -> Schema:
        """A placeholder until `fill` is called: only then can two types of one name be told apart."""
        try:
            msgspec.json.Decoder(type_)
        except TypeError:
            return self._by_parts(type_)
        self._wanted.append(type_)
        return {_PLACEHOLDER: len(self._wanted) - 1}

    def fill(self, document: object) -> dict[str, Schema]:
        """Replaces its placeholders, and gives the components that they refer to."""
        made, components = msgspec.json.schema_components(
            self._wanted, ref_template="#/components/schemas/{name}"
        )
        describe(components, self._wanted)
        for node in _objects_in([*made, components]):
            _mend_pattern(node)
        for node in _objects_in(document):
            if _PLACEHOLDER in node:
                node |= made[node.pop(_PLACEHOLDER)]
        return dict(sorted(components.items()))

    def _by_parts(self, type_: Any) -> Schema:
        """msgspec describes only what it can decode, and an answer may be one of two untagged Structs."""
        if get_origin(type_) in (Union, UnionType):
            return {"anyOf": [self.of(each) for each in get_args(type_)]}
        if get_origin(type_) is list:
            return {"type": "array", "items": self.of(get_args(type_)[0])}
        fields = msgspec.structs.fields(type_)
        return {
            "title": type_.__name__,
            "type": "object",
            "properties": {each.encode_name: self.of(each.type) for each in fields},
            "required": [each.encode_name for each in fields if each.required],
        }


def fit_to_parameter(schema: Schema) -> None:
    """A parameter is left out, never null."""
    if {"type": "null"} in schema.get("anyOf", ()):
        schema.update(schema.pop("anyOf")[0] | schema)
    schema.pop("examples", None)  # Swagger UI would send them


def _mend_pattern(node: Schema) -> None:
    r"""JSON Schema writes Python's `\Z` as `$`, and a pattern needs an example to be readable."""
    if isinstance(node.get("pattern"), str):
        if example := examples.BY_PATTERN.get(node["pattern"]):
            node["examples"] = [example]
        node["pattern"] = node["pattern"].replace(r"\Z", "$")


def _objects_in(node: object) -> Iterator[Schema]:
    for inner in node.values() if isinstance(node, dict) else node if isinstance(node, list) else ():
        yield from _objects_in(inner)
    if isinstance(node, dict):
        yield node
