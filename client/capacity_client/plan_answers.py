"""The service's answers about plans. Maps keyed by the caller's own ids are plain dicts."""

from datetime import datetime
from decimal import Decimal
from typing import Any, Literal

from capacity_client.answers import Answer, Limit

_MONEY_KEYS = frozenset({"cost", "estimatedCost", "firstEstimatedCost"})


class _Estimates(Answer):
    def _read(self, key: str, value: Any) -> Any:
        if key in _MONEY_KEYS and value is not None:
            return Decimal(value)
        if key == "costs":
            return {currency: Decimal(amount) for currency, amount in value.items()}
        if key in ("reservedUntil", "notBefore") and value is not None:
            return datetime.fromisoformat(value)
        return value if key == "concurrency" else super()._read(key, value)


class Candidate(_Estimates):
    id: str
    feasible: bool
    reason: str | None
    limited_by: Limit | None
    concurrency: dict[str, int]
    bottleneck: Answer | None
    estimated_completion_at: datetime | None
    estimated_duration_ms: int | None
    estimated_cost: Decimal | None
    score: float
    proposed_start_at: datetime | None
    proposed_completion_at: datetime | None


class Evaluation(Answer):
    selected: str | None
    candidates: list[Candidate]

    def _read(self, key: str, value: Any) -> Any:
        return [Candidate(each) for each in value] if key == "candidates" else super()._read(key, value)


class Plan(_Estimates):
    plan_id: str
    decision: Literal["ADMIT", "QUEUE", "DEFER", "REJECT"]
    state: str
    reason: str | None
    limited_by: Limit | None
    replayed: bool
    items: int
    counts: Answer
    steps: list[Answer]
    concurrency: dict[str, int]
    bottleneck: Answer | None
    is_at_risk: bool
    created_at: datetime
    not_before: datetime | None
    estimated_completion_at: datetime | None
    ended_at: datetime | None
    estimated_cost: Decimal | None
    cost: Decimal | None
    costs: dict[str, Decimal]


class Item(Answer):
    item_id: str
    state: str
    ended_at: datetime | None
    steps: dict[str, Answer]

    def _read(self, key: str, value: Any) -> Any:
        if key == "steps":
            return {step_id: Answer(result) for step_id, result in value.items()}
        return super()._read(key, value)
