"""The bodies of the planner's calls, and reading them."""

import json
from collections import Counter
from typing import Annotated, Any, TypeAlias, TypeVar

import msgspec
from msgspec import Meta, Raw

from apps.kernel.model.problems import invalid
from apps.kernel.model.references import check_references
from apps.kernel.model.requests import AdmissionRequest, Report
from apps.kernel.model.schema import Shape
from apps.kernel.model.validation import explain
from apps.kernel.model.values import LABEL_PREFIX, Id, Labels, LeaseMs, Text, WaitMs

MOST_OPERATIONS = 1000

_Body = TypeVar("_Body")


class Ask(AdmissionRequest, frozen=True):
    wait_ms: WaitMs = 0
    """How long to hold the reply while the request is queued."""
    dry_run: bool = False
    """Says what the decision would be, and holds and stores nothing."""

    def __post_init__(self) -> None:
        if self.references:
            check_references(self.references)


class Wait(Shape, frozen=True):
    """Answers as soon as the admission leaves the queue, and collects an offer. Repeat it while the answer is
    QUEUE."""

    wait_ms: WaitMs = 0
    """How long to hold the reply."""


class Renew(Shape, frozen=True):
    lease_ms: LeaseMs | None = None
    """The lease lasts at least this long from now. By default, its first length."""
    job_id: Text | None = None
    """Hands it over to a job that goes on at a provider, such as a batch. It frees its slots and keeps its
    money, by default for 30 days. Until it ends, `job:` and this id name it in POSTs."""


class Cancel(Shape, frozen=True):
    """The work never began. It leaves the queue, or is refunded everything but the rate."""

    reason: Text | None = None
    """Why, in the caller's words."""


class Waits(Shape, frozen=True):
    """The answer has those that have left the queue, as soon as any has; or all of them when the time is
    up."""

    admission_ids: Annotated[list[Text], Meta(min_length=1, max_length=MOST_OPERATIONS)]
    """The admissions to watch."""
    wait_ms: WaitMs = 0
    """How long to hold the reply."""


class AdmitOperation(Ask, frozen=True, tag_field="op", tag="admit"):
    tenant: Id | None = None


class WaitOperation(Wait, frozen=True, kw_only=True, tag_field="op", tag="wait"):
    admission_id: Text
    tenant: Id | None = None


class RenewOperation(Renew, frozen=True, kw_only=True, tag_field="op", tag="renew"):
    admission_id: Text
    tenant: Id | None = None


class CompleteOperation(Report, frozen=True, kw_only=True, tag_field="op", tag="complete"):
    admission_id: Text
    tenant: Id | None = None


class ReconcileOperation(Report, frozen=True, kw_only=True, tag_field="op", tag="reconcile"):
    admission_id: Text
    tenant: Id | None = None


class CancelOperation(Cancel, frozen=True, kw_only=True, tag_field="op", tag="cancel"):
    admission_id: Text
    tenant: Id | None = None


Operation: TypeAlias = (
    AdmitOperation | WaitOperation | RenewOperation | CompleteOperation | ReconcileOperation | CancelOperation
)


class Batch(Shape, frozen=True):
    """Each operation is read by itself, so that a bad one fails alone."""

    operations: Annotated[list[Raw], Meta(max_length=MOST_OPERATIONS)]


class _Tagged(msgspec.Struct):
    op: Any = None


_OPERATIONS = {each.__struct_config__.tag: each for each in Operation.__args__}
_WAITING = (Ask, Wait)
_decode_operation = msgspec.json.Decoder(Operation).decode


def read(body: bytes, shape: type[_Body]) -> _Body:
    """An empty body is an empty object."""
    if not body or body.isspace():
        body = b"{}"
    try:
        value = msgspec.json.decode(body, type=shape)
        if _may_repeat_a_key(body):
            _refuse_duplicate_keys(body.decode())
    except msgspec.ValidationError as error:
        raise explain(error, shape, _as_data(body)) from None
    except (msgspec.DecodeError, ValueError) as error:
        raise invalid(None, f"The body is not valid JSON: {error}") from None
    except RecursionError:
        raise invalid(None, "The body is nested too deeply.") from None
    return value


def read_operation(raw: Raw) -> Operation:
    try:
        operation: Operation = _decode_operation(raw)
    except msgspec.ValidationError as error:
        name = read(bytes(raw), _Tagged).op
        if not isinstance(name, str) or name not in _OPERATIONS:
            raise invalid("op", f"Expected one of {', '.join(map(str, _OPERATIONS))}.") from None
        raise explain(error, _OPERATIONS[name], _as_data(bytes(raw))) from None
    except RecursionError:
        raise invalid(None, "The operation is nested too deeply.") from None
    if isinstance(operation, _WAITING) and operation.wait_ms:
        raise invalid("waitMs", "A batch never waits. Use /api/v1/waits.")
    return operation


def _may_repeat_a_key(body: bytes) -> bool:
    """Far quicker than looking. A key that is lost in reading takes its colon with it."""
    return b"\\u003" in body or msgspec.json.encode(_as_data(body)).count(b":") != body.count(b":")


def _as_data(body: bytes) -> Any:
    """None if there is more wrong with it, beyond the value that was refused."""
    try:
        return msgspec.json.decode(body)
    except (ValueError, msgspec.DecodeError, RecursionError):
        return None


def with_labels(parameters: dict[str, Any], shape: Any) -> dict[str, Any]:
    """A query's `label.project=apollo` becomes `labels: {project: apollo}`, if its shape has labels."""
    if "labels" not in shape.__struct_fields__:
        return parameters
    if "labels" in parameters:
        raise invalid("labels", "Give each label as a parameter of its own, such as `label.project=apollo`.")
    labels: dict[str, str] = {}
    for parameter in [each for each in parameters if each.startswith(LABEL_PREFIX)]:
        try:
            one = {parameter.removeprefix(LABEL_PREFIX): str(parameters.pop(parameter))}
            labels |= msgspec.convert(one, Labels)
        except msgspec.ValidationError as error:
            raise invalid(parameter[:100], explain(error, Labels).detail) from None
    return {**parameters, "labels": labels} if labels else parameters


def refuse_repeats(pairs: list[tuple[str, Any]]) -> None:
    if len(pairs) > 1 and len(dict(pairs)) < len(pairs):
        key, _ = Counter(key for key, _ in pairs).most_common(1)[0]
        raise invalid(key[:100], f"The key `{key[:100]}` is given twice.")


# msgspec keeps the last of two equal keys, and another reader of the same body might keep the first.
_refuse_duplicate_keys = json.JSONDecoder(object_pairs_hook=refuse_repeats).decode
