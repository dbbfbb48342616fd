"""JSON Schemas of many types, sharing one set of named components."""

from types import UnionType
from typing import Any, Union, get_args, get_origin

import msgspec

from apps.api import examples

Schema = dict[str, Any]


class Schemas:
    def __init__(self) -> None:
        self._wanted: list[tuple[Any, Schema]] = []

    def of(self, type_: Any) -> Schema:
        """Stays empty until `components` is called: only then can two types of one name be told apart."""
        try:
            msgspec.json.Decoder(type_)
        except TypeError:
            return self._by_parts(type_)
        schema: Schema = {}
        self._wanted.append((type_, schema))
        return schema

    def components(self) -> dict[str, Schema]:
        types = [type_ for type_, _schema in self._wanted]
        made, components = msgspec.json.schema_components(types, ref_template="#/components/schemas/{name}")
        _mend_patterns([*made, components])
        for (_type, schema), content in zip(self._wanted, made, strict=True):
            schema.update(content)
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


def _mend_patterns(node: object) -> None:
    r"""JSON Schema writes Python's `\Z` as `$`, and a pattern needs an example to be readable."""
    if isinstance(node, dict) and isinstance(node.get("pattern"), str):
        if example := examples.BY_PATTERN.get(node["pattern"]):
            node["examples"] = [example]
        node["pattern"] = node["pattern"].replace(r"\Z", "$")
    for inner in node.values() if isinstance(node, dict) else node if isinstance(node, list) else ():
        _mend_patterns(inner)
