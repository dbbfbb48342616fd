"""Which objects an object names. A field refers to a kind by being named after it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

from msgspec import inspect

from apps.configuration import limits
from apps.configuration.kinds import KINDS, LISTED, Kind, snake_case
from apps.configuration.shapes import bare, joined, type_of
from apps.kernel.model.capabilities import every_need_of
from apps.kernel.model.schema import MEASURES, Budget, Capability, Entity, Quota, Resource
from apps.kernel.model.units import BUILT_IN

UNIT = KINDS["unit"]
_NAMED = [kind for kind in LISTED if kind is not UNIT]
"""Units may be built in, or be keys: see `in_units`."""
_KIND_OF_FIELD = {
    "depends_on": KINDS["resource"],
    "approved_stand_ins": KINDS["resource"],
    **{snake_case(kind.model.__name__) + ending: kind for kind in _NAMED for ending in ("", "_id")},
    **{kind.attribute: kind for kind in LISTED},
}


class Reference(NamedTuple):
    kind: Kind
    id: str
    field: str


@dataclass(frozen=True)
class Link:
    """A field that holds ids of `kind`, or Structs whose own `inner` links do."""

    attribute: str
    key: str
    kind: Kind | None
    inner: tuple["Link", ...] = ()

    @property
    def targets(self) -> set[Kind]:
        return {self.kind} if self.kind else {kind for link in self.inner for kind in link.targets}


@cache
def links(shape: type[Any]) -> tuple[Link, ...]:
    struct = type_of(shape)
    assert isinstance(struct, inspect.StructType)
    found = []
    for field in struct.fields:
        held = bare(field.type)
        held = bare(held.item_type) if isinstance(held, inspect.CollectionType) else held
        if isinstance(held, inspect.StructType) and (inner := links(held.cls)):
            found.append(Link(field.name, field.encode_name, None, inner))
        elif isinstance(held, inspect.StrType) and field.name in _KIND_OF_FIELD:
            found.append(Link(field.name, field.encode_name, _KIND_OF_FIELD[field.name]))
    return tuple(found)


def follow(struct: Any, through: tuple[Link, ...], path: str = "") -> Iterator[Reference]:
    for link in through:
        held = getattr(struct, link.attribute)
        if not held or held == limits.EACH:
            continue
        field = joined(path, link.key)
        values = (
            [(f"{field}[{i}]", each) for i, each in enumerate(held)]
            if type(held) is tuple
            else [(field, held)]
        )
        for place, value in values:
            if link.kind:
                yield Reference(link.kind, value, place)
            else:
                yield from follow(value, link.inner, place)


def in_fields(entity: Entity) -> Iterator[Reference]:
    return follow(entity, links(type(entity)))


def in_overrides(entity: Entity) -> Iterator[Reference]:
    """Those for whom a shared object has a figure of their own."""
    if isinstance(entity, Resource):
        yield from (Reference(KINDS["tenant"], id_, f"floorPercent.{id_}") for id_ in entity.floor_percent)
    if isinstance(entity, Quota | Budget) and entity.overrides:
        starred = limits.starred(entity)
        if len(starred) == 1 and starred[0] in KINDS:
            yield from (Reference(KINDS[starred[0]], id_, f"overrides.{id_}") for id_ in entity.overrides)


def units_named(entity: Entity) -> Iterator[tuple[str, str]]:
    """Each with its field."""
    keyed: list[tuple[str, Iterable[str] | None]] = []
    if isinstance(entity, Quota):
        yield entity.unit, "unit"
    if isinstance(entity, Resource):
        yield from (
            (rate.unit, f"capacity.rates[{i}].unit") for i, rate in enumerate(entity.capacity.rates or ())
        )
        if entity.cost:
            keyed = [("cost.perUnit", entity.cost.per_unit), ("cost.perMillion", entity.cost.per_million)]
    for field, each in every_need_of(entity) if isinstance(entity, Capability) else ():
        worst = each.worst_case.amounts if each.worst_case else None
        keyed += [
            (f"{field}.amounts", each.amounts),
            (f"{field}.worstCase.amounts", worst),
        ]
    yield from ((unit, f"{field}.{unit}") for field, units in keyed for unit in units or ())


def in_units(entity: Entity) -> Iterator[Reference]:
    """Those that have to be declared."""
    for unit, field in units_named(entity):
        if unit not in BUILT_IN and unit not in MEASURES:
            yield Reference(UNIT, unit, field)


def references(entity: Entity) -> list[Reference]:
    return [*in_fields(entity), *in_overrides(entity), *in_units(entity)]
