"""One call's fields, made ready in the caller's thread so that a bad value fails there, alone."""

import secrets
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from capacity_client.answers import Admission
from capacity_client.errors import LeaseLost
from capacity_client.ungoverned import require_bookable
from capacity_client.wire import Json, encode, to_wire

_DEFAULT_LEASE_MS = 60_000
_DEFAULT_DEFERRAL_S = 300
_DEADLINE_SLACK_S = 2
"""The service ends a request at its deadline, with a reason. This is how long that answer may take."""

_REQUIREMENT_KEYS = (
    "quantity",
    "concurrency",
    "inputTokens",
    "outputTokens",
    "computeUnits",
    "memoryMb",
    "amounts",
    "cost",
    "worstCase",
    "estimatedDurationMs",
)


@dataclass(frozen=True)
class Options:
    """What `admit` takes beside the request's own fields."""

    timeout_s: float | None
    on_queued: Callable[[Admission], object] | None
    on_lost: Callable[[LeaseLost], object] | None
    may_run_ungoverned: bool = False
    is_one_try: bool = False

    @classmethod
    def taken_from(cls, arguments: Json) -> "tuple[Options, Json]":
        """Gives the request's fields too."""
        fields = arguments.copy()
        timeout, if_unreachable = fields.pop("timeout", None), fields.pop("if_unreachable", None)
        if if_unreachable not in (None, "raise", "run"):
            raise ValueError(f'if_unreachable must be "raise" or "run", not {if_unreachable!r}.')
        timeout_s = None if timeout is None else to_seconds("timeout", timeout)
        callbacks = fields.pop("on_queued", None), fields.pop("on_lost", None)
        return cls(timeout_s, *callbacks, if_unreachable == "run", fields.pop("is_one_try", False)), fields


def to_seconds(name: str, value: float | timedelta) -> float:
    seconds = value.total_seconds() if isinstance(value, timedelta) else value
    if not isinstance(seconds, int | float) or not seconds > 0:
        raise ValueError(f"{name} must be seconds above 0, or a timedelta, not {value!r}.")
    return seconds


def admit_operation(fields: Json) -> Json:
    """`resource=` stands for one requirement, and takes along the fields that describe it."""
    for name in ("deadline", "not_before"):
        if isinstance(fields.get(name), timedelta):
            fields = fields | {name: datetime.now(UTC) + fields[name]}
    operation = to_wire(fields)
    operation.pop("waitMs", None)  # The client does the waiting; in a batch it would hold up the others.
    if "resource" in operation:
        if "requirements" in operation or "capability" in operation:
            raise TypeError("Give only one of resource, requirements and capability.")
        described = {key: operation.pop(key) for key in _REQUIREMENT_KEYS if key in operation}
        operation["requirements"] = [{"resourceId": operation.pop("resource"), **described}]
    return operation | {"op": "admit"}


class Request:
    def __init__(self, fields: Json, options: Options) -> None:
        self.options = options
        self.operation = admit_operation(fields)
        if self.operation.get("dryRun"):
            raise TypeError("A dry run grants nothing, so no work may run under it. Use client.dry_run().")
        if options.may_run_ungoverned:
            require_bookable(self.operation)
        self.has_own_key = "idempotencyKey" not in self.operation
        if self.has_own_key:
            self._make_key()
        self.body = encode(self.operation)
        self.lease_ms: int = self.operation.get("leaseMs", _DEFAULT_LEASE_MS)
        self.give_up_after_s, self.defer_within_s = self._time_limits()

    @property
    def counts_tokens(self) -> bool:
        return b'putTokens":' in self.body

    def is_past_deadline(self) -> bool:
        deadline = self.operation.get("deadline")
        return deadline is not None and datetime.fromisoformat(deadline) <= datetime.now(UTC)

    def start_afresh(self) -> None:
        self._make_key()
        self.body = encode(self.operation)

    def follow_up(self, op: str, admission: Admission, fields: Json | None = None) -> bytes:
        operation = {"op": op, "admissionId": admission.raw["admissionId"], **(fields or {})}
        if "tenant" in self.operation:
            operation["tenant"] = self.operation["tenant"]
        return encode(operation)

    def _make_key(self) -> None:
        self.operation["idempotencyKey"] = secrets.token_urlsafe(16)

    def _time_limits(self) -> tuple[float | None, float]:
        """When to stop waiting for anything, and how late a deferred request may still be repeated."""
        timeout_s = self.options.timeout_s
        stops = [] if timeout_s is None else [timeout_s]
        later_s = self._seconds_until("notBefore") if "notBefore" in self.operation else 0
        deferrals = stops.copy()
        if "deadline" in self.operation:
            left_s = self._seconds_until("deadline")
            stops.append(left_s + _DEADLINE_SLACK_S)
            deferrals.append(left_s)
        if (max_wait_ms := self.operation.get("maxWaitMs")) is not None:
            if not isinstance(max_wait_ms, int):
                raise TypeError("max_wait_ms must be whole milliseconds, or a timedelta.")
            deferrals.append(later_s + max_wait_ms / 1000)
        return min(stops, default=None), min(deferrals, default=later_s + _DEFAULT_DEFERRAL_S)

    def _seconds_until(self, key: str) -> float:
        moment = datetime.fromisoformat(self.operation[key])
        if moment.tzinfo is None:
            raise ValueError(f"{key} needs a time zone, as in datetime.now(UTC).")
        return max((moment - datetime.now(UTC)).total_seconds(), 0)
