"""What a form asks for at first. Every other optional field is folded away until it has a value."""

from typing import get_args

from apps.configuration.kinds import KINDS
from apps.console.forms.outline import Part
from apps.kernel.model.schema import ResourceType

ANY = frozenset(get_args(ResourceType))

_SHORT_ROW = 4
_USUAL_IN_ROWS = {("Usage", "cost"), ("ClassRule", "labels")}
_MODELS, _PEOPLE, _MACHINES = frozenset({"LLM"}), frozenset({"HUMAN"}), frozenset({"COMPUTE"})
_SERVICES = frozenset({"API", "EXTERNAL_SERVICE", "DATABASE", "VECTOR_STORE", "QUEUE"})


def _always(*keys: str) -> dict[str, frozenset[str]]:
    return dict.fromkeys(keys, ANY)


_USUAL: dict[str, dict[str, frozenset[str]]] = {kind.shape.__name__: {} for kind in KINDS.values()} | {
    "Resource": _always("capacity", "cost") | {"workingHours": _PEOPLE},
    "Capacity": {
        "maxConcurrency": ANY,
        "requestsPerSecond": _SERVICES,
        "requestsPerMinute": _SERVICES | _MODELS,
        "tokensPerMinute": _MODELS,
        "dailyLimit": _PEOPLE,
        "computeUnits": _MACHINES,
        "memoryMb": _MACHINES,
    },
    "Cost": {
        "currency": ANY,
        "perRequest": ANY - _MODELS,
        "perMillionInputTokens": _MODELS,
        "perMillionOutputTokens": _MODELS,
    },
    "Budget": _always("limit", "currency", "period", "tenant"),
    "Quota": _always("unit", "period", "tenant", "user"),
    "Tenant": _always("weight"),
    "Pool": _always("strategy"),
    "WorkClass": _always("priority"),
    "Classification": _always("requiresApproval", "critical"),
    "SheddingPolicy": _always("attentionAtPercent", "restrictionAtPercent", "protectionAtPercent"),
    KINDS["settings"].shape.__name__: _always("timeZone", "alerts"),
    "KeyTerms": _always("role", "tenants", "expiresAt"),
}
"""By Struct and key, the types of resource that it is usual for. A Struct that is not here folds nothing."""


def types_asking_for(part: Part, group: Part, *, is_row: bool) -> frozenset[str]:
    """`part` is one of the group's children."""
    if part.required:
        return ANY
    if is_row and len(group.children or ()) > _SHORT_ROW:
        is_usual = part.key in ("quantity", "concurrency") or (part.within, part.key) in _USUAL_IN_ROWS
        return ANY if is_usual or part.names else frozenset()
    if part.within not in _USUAL or part.key == "name" or len(group.children or ()) == 1:
        return ANY
    return _USUAL[part.within].get(part.key, frozenset())
