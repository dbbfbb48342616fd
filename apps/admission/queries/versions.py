"""Which version of each object a decision was made under. The history of changes tells, so none is stored."""

from collections.abc import Iterable
from typing import Any

from django.db.models import Q
from msgspec import Struct

from apps.configuration.models import ChangeItem
from apps.kernel.model.admission import Admission
from apps.tenancy.governed import SERVING

_Key = tuple[str, str]


class ObjectVersion(Struct):
    kind: str
    """As in the audit trail: `resource`, `budget`, `sheddingpolicy` and so on."""
    id: str
    version: int


def versions_behind(admission: Admission, limits: Iterable[_Key]) -> list[ObjectVersion]:
    """`limits` are the kind and id of those that were checked."""
    request = admission.request
    named = {
        ("tenant", admission.tenant),
        ("capability", request.capability),
        ("capability", admission.stands_in_for),
        ("workclass", admission.work_class),
        *(("resource", each) for each in (*admission.picks, *(line.resource for line in admission.lines))),
        *(("resource", each.resource_id) for each in request.requirements or ()),
        *(("pool", each.pool_id) for each in request.requirements or ()),
        *((kind.lower(), id_) for kind, id_ in limits),
    }
    found = _as_of(admission.revision, named)
    further = {key for (kind, _), (_, fields) in found.items() for key in _named_by(kind, fields)}
    found |= _as_of(admission.revision, further - found.keys())
    return [ObjectVersion(*key, version) for key, (version, _) in sorted(found.items())]


def _named_by(kind: str, fields: dict[str, Any]) -> Iterable[tuple[str, str | None]]:
    if kind == "resource":
        yield "sheddingpolicy", fields.get("sheddingPolicy", "default")
        yield "pool", fields.get("fallback", {}).get("pool")
    for requirement in fields["resources"] if kind == "capability" else ():
        yield "pool", requirement.get("poolId")
        yield "resource", requirement.get("resourceId")


def _as_of(revision: int, keys: Iterable[tuple[str, str | None]]) -> dict[_Key, tuple[int, dict[str, Any]]]:
    """The version and the fields of each that was in service."""
    any_of = Q(*(Q(kind=kind, object_id=id_) for kind, id_ in keys if id_), _connector=Q.OR)
    latest = (
        ChangeItem.objects.filter(any_of or Q(pk=None), change__revision__lte=revision)
        .order_by("kind", "object_id", "-version")
        .distinct("kind", "object_id")
    )
    return {
        (each.kind, each.object_id): (each.version + 1, each.after)
        for each in latest
        if each.after["state"] in SERVING
    }
