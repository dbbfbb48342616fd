"""The bodies and answers of a kind of configuration, derived from its Struct."""

from datetime import datetime
from functools import cache
from typing import Annotated, Any, Literal, cast, get_args, get_origin

import msgspec
from msgspec import Meta, inspect

from apps.api import reading
from apps.api.proposing import EditOfMany, EditOfOne, Proposal
from apps.configuration import disclosure, edits, shapes
from apps.configuration.kinds import SETTINGS, Kind
from apps.kernel.model.schema import Shape, TemporaryRaise
from apps.kernel.model.values import Id
from apps.listing.configuration import StateName
from apps.listing.filters import Moment, Number
from apps.tenancy.actor import Actor
from apps.tenancy.governed import Governed

_READ_ONLY = Meta(extra_json_schema={"readOnly": True})
_Field = tuple[str, Any, Any]


class Standing(Shape, frozen=True, kw_only=True):
    """What an answer has beside the file's keys. `changeId` is there after an edit that changed something."""

    state: StateName
    version: int
    updated_at: datetime
    updated_by: str | None = None
    raises: tuple[TemporaryRaise, ...] = ()
    change_id: int | None = None


class Creation(Proposal, frozen=True, kw_only=True):
    state: Literal["ACTIVE", "DRAFT", "VALIDATED"] = "ACTIVE"


class Patch(EditOfOne, frozen=True, kw_only=True):
    """The read-only keys let an object be sent back as it was read."""

    state: StateName | None = None
    updated_at: Annotated[Moment | None, _READ_ONLY] = None
    updated_by: Annotated[str | None, _READ_ONLY] = None
    raises: Annotated[tuple[TemporaryRaise, ...] | None, _READ_ONLY] = None
    change_id: Annotated[Number | None, _READ_ONLY] = None


class BulkEdit(EditOfMany, frozen=True, kw_only=True):
    ids: Annotated[tuple[Id, ...], Meta(min_length=1, max_length=edits.MAX_BULK)]
    state: StateName | None = None


def shown(actor: Actor, row: Governed, change_id: int | None = None) -> dict[str, Any]:
    """Has the shape of `stored(kind)`, with the defaults spelled out."""
    standing = Standing(
        state=cast(StateName, row.state),
        version=row.version,
        updated_at=row.updated_at,
        updated_by=row.updated_by if disclosure.sees_all_of(actor, row) else None,
        raises=tuple(disclosure.shown_raises(actor, row)),
        change_id=change_id,
    )
    return {**shapes.in_full(disclosure.shown(actor, row)), **shapes.as_data(standing)}


def own_fields(kind: Kind, written: dict[str, Any]) -> dict[str, Any]:
    """The part of a body that is the object's."""
    return {key: value for key, value in written.items() if key in kind.shape.__struct_encode_fields__}


@cache
def stored(kind: Kind) -> type[Shape]:
    return _struct(f"Stored{kind.shape.__name__}", kind.shape, _fields(Standing))


@cache
def creation(kind: Kind) -> type[Shape]:
    return _struct(f"New{kind.shape.__name__}", Creation, _fields(kind.shape), kind.shape)


@cache
def patch(kind: Kind) -> type[Shape]:
    base = EditOfOne if kind is SETTINGS else Patch
    return _struct(f"{kind.shape.__name__}Patch", base, _fields(_optional(kind.shape)), kind.shape)


@cache
def bulk_edit(kind: Kind) -> type[Shape]:
    return _struct(f"{kind.shape.__name__}BulkEdit", BulkEdit, [("set", _optional(kind.shape) | None, None)])


@cache
def _optional(shape: type[Shape]) -> type[Shape]:
    """As JSON Merge Patch has it: any key may be left out or null, in nested objects too."""
    fields: list[_Field] = []
    for field, declared in zip(reading.fields_of(shape), msgspec.structs.fields(shape), strict=True):
        type_, inner = cast(Any, declared.type), shapes.bare(field.type)
        if isinstance(inner, inspect.StructType):
            type_ = _optional(inner.cls)
        elif isinstance(inner, inspect.DictType):
            while get_origin(type_) is not dict:  # It may be bounded, or optional.
                type_ = get_args(type_)[0]
            key, value = get_args(type_)
            type_ = dict[key, value | None]  # type: ignore[valid-type]
        default = msgspec.field(name=field.encode_name, default=msgspec.UNSET)
        fields.append((field.name, type_ | None | msgspec.UnsetType, default))
    return _struct(f"{shape.__name__}Fields", Shape, fields, shape)


def _fields(shape: type[Shape]) -> list[_Field]:
    return [
        (
            each.name,
            each.type,
            msgspec.field(name=each.encode_name, default=each.default, default_factory=each.default_factory),  # type: ignore[call-overload]
        )
        for each in msgspec.structs.fields(shape)
    ]


def _struct(name: str, base: type[Shape], fields: list[_Field], *made_of: type[Shape]) -> type[Shape]:
    taken = {field[0] for field in fields} & set(base.__struct_fields__)
    assert not taken, f"{name}: the API has its own use for {taken}"
    made = msgspec.defstruct(
        name,
        fields,
        bases=(base,),
        kw_only=True,
        frozen=True,
        module=__name__,
        namespace={"made_of": made_of},
    )
    return cast(type[Shape], made)
