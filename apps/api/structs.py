"""What the bodies and answers of the governance routes are built on."""

from functools import cache
from types import NoneType
from typing import Annotated, Any, Self, get_args

from msgspec import Meta, Struct, structs

from apps.audit.trail import MAX_REASON_CHARACTERS
from apps.kernel.model.schema import Shape

Reason = Annotated[str, Meta(max_length=MAX_REASON_CHARACTERS, description="Why; kept in the audit trail")]


class Reasoned(Shape, frozen=True, kw_only=True):
    reason: Reason = ""


class View(Struct, rename="camel", kw_only=True):
    """Anything that the API answers with."""

    @classmethod
    def copied(cls, source: object, **given: Any) -> Self:
        """Fields that are not given are `source`'s of the same names. Empty text is null where it may be."""
        for name, is_optional in _fields_of(cls):
            if name not in given:
                value = getattr(source, name)
                given[name] = None if is_optional and value == "" else value
        return cls(**given)


@cache
def _fields_of(view: type[View]) -> list[tuple[str, bool]]:
    return [(each.name, NoneType in get_args(each.type)) for each in structs.fields(view)]
