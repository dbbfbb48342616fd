"""The service's answers, read in snake_case. A field that a newer service adds is readable too."""

from datetime import datetime
from decimal import Decimal
from typing import Any, Literal

from capacity_client.wire import OPAQUE_KEYS, Json, camel


class Answer:
    """A view of one JSON object, which is kept as `raw`. Times are read as `datetime`."""

    def __init__(self, raw: Json) -> None:
        self.raw = raw

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "raw":
            raise AttributeError(name)
        key = camel(name)
        if key not in self.raw and name not in type(self).__annotations__:
            raise AttributeError(f"{type(self).__name__} has no field {name!r}")
        return self._read(key, self.raw.get(key))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.raw!r})"

    def _read(self, key: str, value: Any) -> Any:
        if key in OPAQUE_KEYS:
            return value
        if isinstance(value, list):
            return [self._read(key, item) for item in value]
        if isinstance(value, dict):
            return _NESTED.get(key, Answer)(value)
        if isinstance(value, str) and (key.endswith("At") or key in ("at", "deadline", "timestamp")):
            return datetime.fromisoformat(value)
        return value


class Limit(Answer):
    kind: str
    id: str


class Grant(Answer):
    reservation_id: str
    resource_id: str
    quantity: int


class ReducedMode(Answer):
    id: str
    minimum: str


class Admission(Answer):
    admission_id: str
    decision: Literal["ADMIT", "QUEUE", "DEFER", "REJECT"]
    state: str
    reason: str | None
    limited_by: Limit | None
    grants: list[Grant]
    expires_at: datetime | None
    mode: str
    omitted: list[str]
    reduced_mode: ReducedMode | None
    queue_position: int | None
    estimated_start_at: datetime | None
    estimated_completion_at: datetime | None
    retryable: bool
    retry_after_ms: int | None
    replayed: bool
    execution_id: str | None
    tenant_id: str
    priority: str
    deadline: datetime | None
    references: Json | None
    observed: Answer | None
    max_output_tokens: int | None
    job_id: str | None
    trace_id: str | None
    work_class: str | None


class ResourceStatus(Answer):
    resource_id: str
    status: str
    in_use: int
    available: int | None
    queue_depth: int
    trust: str | None
    resource_version: int | None
    policy_version: int | None


class Snapshot(Answer):
    timestamp: datetime
    version: str
    ttl_ms: int
    resources: list[ResourceStatus]
    configuration_version: int


class Balance(Answer):
    """Amounts are `Decimal` for a budget and `int` for a quota."""

    limit: Decimal | int
    consumed: Decimal | int
    reserved: Decimal | int
    available: Decimal | int
    resets_at: datetime | None
    expiring: Decimal | None
    expires_at: datetime | None

    def _read(self, key: str, value: Any) -> Any:
        if isinstance(value, str) and key in ("limit", "consumed", "reserved", "available", "expiring"):
            return Decimal(value)
        return super()._read(key, value)


class TopUp(Answer):
    id: str
    amount: Decimal
    at: datetime
    expires_at: datetime | None
    lapsed: Decimal | None
    available: Decimal | None
    selectors: dict[str, str]

    def _read(self, key: str, value: Any) -> Any:
        if isinstance(value, str) and key in ("amount", "lapsed", "available"):
            return Decimal(value)
        return value if key == "selectors" else super()._read(key, value)


_NESTED: dict[str, type[Answer]] = {
    "reducedMode": ReducedMode,
    "limitedBy": Limit,
    "grants": Grant,
    "resources": ResourceStatus,
}
