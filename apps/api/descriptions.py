"""A field's description is the docstring on the line below it. Python keeps none, so the source is read."""

import ast
import inspect
import sys
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import pairwise
from typing import Any, get_origin

import msgspec


def describe(components: dict[str, dict[str, Any]], types: Iterable[Any]) -> None:
    """Adds the descriptions to the JSON Schemas that msgspec made of these types."""
    structs: set[type[msgspec.Struct]] = set()
    for each in msgspec.inspect.multi_type_info(list(types)):
        _collect(each, structs)
    plain = [each for each in structs if get_origin(each) is None]  # and not `Page[Key]`
    by_shape = {(each.__name__, frozenset(each.__struct_encode_fields__)): each for each in plain}
    for schema in components.values():
        properties = schema.get("properties", {})
        if struct := by_shape.get((schema["title"], frozenset(properties) - {"op"})):
            written = descriptions_of(struct)
            for name, key in zip(struct.__struct_fields__, struct.__struct_encode_fields__, strict=True):
                if name in written:
                    properties[key]["description"] = written[name]


def _collect(node: Any, found: set[type[msgspec.Struct]]) -> None:
    if isinstance(node, msgspec.inspect.StructType):
        if node.cls in found:
            return
        found.add(node.cls)
    if isinstance(node, msgspec.inspect.Type | msgspec.inspect.Field):
        node = msgspec.structs.astuple(node)
    for each in node if isinstance(node, tuple) else ():
        _collect(each, found)


def descriptions_of(struct: type) -> dict[str, str]:
    """By field. A Struct that was put together from others' fields names those in `made_of`."""
    found: dict[str, str] = {}
    for each in getattr(struct, "made_of", ()):
        found |= descriptions_of(each)
    for each in reversed(struct.__mro__):
        if each.__module__.startswith("apps."):
            found |= _in_module(each.__module__).get(each.__name__, {})
    return found


@cache
def _in_module(name: str) -> dict[str, dict[str, str]]:
    tree = ast.parse(inspect.getsource(sys.modules[name]))
    return {each.name: dict(_in_class(each)) for each in tree.body if isinstance(each, ast.ClassDef)}


def _in_class(node: ast.ClassDef) -> Iterator[tuple[str, str]]:
    for pair in pairwise(node.body):
        match pair:
            case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(value=ast.Constant(value=str(text))):
                yield name, " ".join(text.split())
