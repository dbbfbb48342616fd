"""The little that counting needs of a stored admission, read several times faster than the whole."""

from functools import cached_property
from typing import TYPE_CHECKING

import msgspec
from msgspec import Raw, Struct
from msgspec.structs import replace

from apps.insights.compiled import current_catalog
from apps.kernel.model.admission import Admission, Mode
from apps.kernel.model.capabilities import needs_of
from apps.kernel.model.catalog import Catalog
from apps.kernel.model.limits import Selectors
from apps.kernel.model.lines import lines_for
from apps.kernel.model.schema import Requirement

_NOTHING = Raw(b"[]")


class Request(Struct, rename="camel", gc=False):
    capability: str = ""
    requirements: Raw = _NOTHING
    batch_size: int | None = None
    execution_id: str | None = None
    workflow_id: str | None = None
    labels: dict[str, str] | None = None
    references: Raw = Raw(b"null")


class Use(Struct, frozen=True, array_like=True, gc=False):
    """The beginning of a `Line`."""

    resource: str
    quantity: int
    asked: int
    slots: int


class Outline(Struct, gc=False):
    id: str
    request: Request
    priority: str
    created_at: int
    deadline: int | None = None
    lines: tuple[Use, ...] = ()
    started_at: int = 0
    ended_at: int = 0
    omitted: tuple[str, ...] = ()
    picks: tuple[str, ...] = ()
    report: Raw = Raw(b"null")
    step: list[object] | None = None
    """Set on a plan's step."""
    decided_at: int = 0
    mode: Mode | None = None


def _stored_outline() -> type[Struct]:
    """An admission is stored as an array, so the fields in between keep their places, unread."""
    wanted = {each.name: each for each in msgspec.structs.fields(Outline)}
    fields = [
        (name, wanted[name].type, None if wanted[name].required else wanted[name].default)
        if name in wanted
        else (name, Raw, _NOTHING)
        for name in Admission.__struct_fields__
    ]
    return msgspec.defstruct("StoredOutline", fields, array_like=True, gc=False)


if TYPE_CHECKING:
    outlines: msgspec.json.Decoder[list[Outline]]
else:
    outlines = msgspec.json.Decoder(list[_stored_outline()])

_uses_in = msgspec.json.Decoder(tuple[Use, ...]).decode


class Uses:
    """What admissions ask of each resource."""

    def __init__(self) -> None:
        self._known: dict[object, tuple[Use, ...]] = {}

    def asked(self, admission: Outline) -> tuple[Use, ...]:
        """By today's configuration, since refused work keeps no lines. Retired resources are left out."""
        request = admission.request
        shape = (
            request.capability,
            bytes(request.requirements),
            admission.picks,
            admission.mode,
            request.batch_size,
        )
        if shape not in self._known:
            lines = lines_for(self._catalog, Selectors(), self._bound(admission))
            self._known[shape] = _uses_in(msgspec.json.encode(lines))
        return self._known[shape]

    def _bound(self, admission: Outline) -> list[Requirement]:
        catalog, picks = self._catalog, iter(admission.picks)
        capability = catalog.capabilities.get(admission.request.capability)
        requirements = msgspec.json.decode(admission.request.requirements, type=tuple[Requirement, ...])
        bound = []
        if capability:
            mode_id = admission.mode.id if admission.mode else None
            requirements = needs_of(capability, mode_id, admission.request.batch_size)
        for each in requirements:
            rules = catalog.resources.get(each.resource_id or "")
            has_choice = each.required and (not each.resource_id or (rules and rules.spec.fallback))
            resource_id = next(picks, each.resource_id) if has_choice else each.resource_id
            if resource_id in catalog.resources:
                bound.append(replace(each, resource_id=resource_id, cost=None))
        return bound

    @cached_property
    def _catalog(self) -> Catalog:
        return current_catalog()
