"""A Struct as a tree of labelled parts: what forms, summaries and differences are all made from."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import msgspec
from msgspec import inspect

from apps.configuration import references
from apps.configuration.kinds import Kind
from apps.configuration.shapes import as_data, bare, joined, type_of
from apps.console.vocabulary import label_and_help


@dataclass(frozen=True)
class Part:
    """One key. With `children` it is a group, with `item` a list of rows, and otherwise one input."""

    key: str
    within: str
    type: inspect.Type
    required: bool = False
    nullable: bool = False
    default: Any = None
    names: Kind | None = None
    """The kind of object whose id it holds."""
    children: tuple["Part", ...] | None = None
    item: "Part | None" = None

    @property
    def label(self) -> str:
        return label_and_help(self.key, self.within)[0]

    @property
    def help(self) -> str:
        return label_and_help(self.key, self.within)[1]

    @property
    def is_mapping(self) -> bool:
        return isinstance(self.type, inspect.DictType)

    def only(self, *keys: str) -> "Part":
        return replace(self, children=tuple(child for child in self.children or () if child.key in keys))

    def requiring(self, key: str) -> "Part":
        children = (replace(each, required=True) if each.key == key else each for each in self.children or ())
        return replace(self, children=tuple(children))

    def rows_of(self, value: Any) -> list[Any]:
        """A mapping's entries are rows too."""
        if self.is_mapping:
            return [{"key": key, "value": each} for key, each in (value or {}).items()]
        return list(value or ())

    def inputs(self, path: str = "") -> Iterator[tuple[str, str, "Part"]]:
        """The path, full label and part of every input outside rows."""
        for child in self.children or ():
            if child.children is not None:
                for inner_path, label, inner in child.inputs(joined(path, child.key)):
                    yield inner_path, f"{child.label} › {label}", inner
            elif child.item is None:
                yield joined(path, child.key), child.label, child


@cache
def outline(struct: type[msgspec.Struct]) -> Part:
    return _filled(Part("", "", type_of(struct), required=True))


def _filled(part: Part) -> Part:
    """With the parts inside it."""
    type_ = part.type
    if isinstance(type_, inspect.StructType):
        return replace(part, children=tuple(_child(field, type_) for field in type_.fields))
    if isinstance(type_, inspect.DictType):
        entry = (("key", type_.key_type), ("value", type_.value_type))
        children = tuple(_filled(Part(key, part.key, bare(each), required=True)) for key, each in entry)
        return replace(part, item=Part(part.key, part.within, type_, required=True, children=children))
    if isinstance(type_, inspect.CollectionType) and not isinstance(type_.item_type, inspect.LiteralType):
        item = Part(part.key, part.within, bare(type_.item_type), required=True, names=part.names)
        return replace(part, item=_filled(item))
    return part


def _child(field: inspect.Field, struct: inspect.StructType) -> Part:
    default = field.default if field.default_factory is msgspec.NODEFAULT else field.default_factory()
    part = Part(
        field.encode_name,
        struct.cls.__name__,
        bare(field.type),
        required=field.required,
        nullable=isinstance(field.type, inspect.UnionType) and field.type.includes_none,
        default=None if default is msgspec.NODEFAULT else as_data(default),
        names=next(
            (each.kind for each in references.links(struct.cls) if each.attribute == field.name), None
        ),
    )
    return _filled(part)
