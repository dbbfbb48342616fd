"""Each planner command as a job for a turn. A route and a batch operation build the same job."""

from collections.abc import Callable
from typing import Any, TypeVar

import msgspec
from msgspec.structs import astuple, replace

from apps.admission.turn.jobs import Job, keyed_job
from apps.api.planner import bodies
from apps.api.planner.http import Call
from apps.kernel.kernel import Kernel
from apps.kernel.model.answers import Answer
from apps.kernel.model.capacity_reservations import ReservationRequest
from apps.kernel.model.plan_requests import Claim, PlanRequest
from apps.kernel.model.problems import invalid
from apps.kernel.model.requests import AdmissionRequest, Caller, Report
from apps.kernel.model.values import Text

PLANNING = ("planner", "admin")
WORKING = (*PLANNING, "reviewer", "owner")
"""Of these, a reviewer or an owner may work only on the HUMAN steps of plans."""
_Keyed = TypeVar("_Keyed", AdmissionRequest, PlanRequest, Claim, ReservationRequest)
_REQUEST_FIELDS = len(AdmissionRequest.__struct_fields__)
_REPORT_FIELDS = len(Report.__struct_fields__)


def admit(call: Call, ask: bodies.Ask, tenant: str | None = None, header_key: str | None = None) -> Job:
    call.require_role(*PLANNING)
    tenant = call.tenant(tenant)
    request = AdmissionRequest(*astuple(ask)[:_REQUEST_FIELDS])
    request, key = request if header_key is None else with_header_key(request, header_key), call.key
    if key.caller.binding:  # The turn reads ahead the counters that the request names.
        request = key.caller.binding.applied(request)
    if ask.dry_run:
        return Job(
            lambda replica: replica.kernel.dry_run(key.caller, tenant, request)[0],
            key,
            request.named_ids,
            only_reads=True,
        )
    return keyed_job(
        lambda kernel, new_id, earlier_id: kernel.admit(key.caller, tenant, request, new_id, earlier_id),
        tenant,
        request,
        key,
    )


def read(call: Call, admission_id: str) -> Job:
    job = _on(call, admission_id, None, Kernel.read)
    job.only_reads = True
    return job


def collect(call: Call, admission_id: str, body: bodies.Wait, tenant: str | None = None) -> Job:
    call.require_role(*PLANNING)
    return _on(call, admission_id, tenant, Kernel.collect)


def renew(call: Call, admission_id: str, body: bodies.Renew, tenant: str | None = None) -> Job:
    call.require_role(*WORKING)
    return _on(call, admission_id, tenant, Kernel.renew, body.lease_ms, body.job_id)


def complete(call: Call, admission_id: str, body: Report, tenant: str | None = None) -> Job:
    call.require_role(*WORKING)
    return _on(call, admission_id, tenant, Kernel.complete, _report(body))


def reconcile(call: Call, admission_id: str, body: Report, tenant: str | None = None) -> Job:
    call.require_role(*WORKING)
    return _on(call, admission_id, tenant, Kernel.reconcile, _report(body))


def cancel(call: Call, admission_id: str, body: bodies.Cancel, tenant: str | None = None) -> Job:
    call.require_role(*WORKING)
    return _on(call, admission_id, tenant, Kernel.cancel, body.reason)


_BY_OPERATION: dict[type, Callable[..., Job]] = {
    bodies.WaitOperation: collect,
    bodies.RenewOperation: renew,
    bodies.CompleteOperation: complete,
    bodies.ReconcileOperation: reconcile,
    bodies.CancelOperation: cancel,
}


def for_operation(call: Call, operation: bodies.Operation) -> Job:
    if isinstance(operation, bodies.AdmitOperation):
        return admit(call, operation, operation.tenant)
    return _BY_OPERATION[type(operation)](call, operation.admission_id, operation, operation.tenant)


def narrowed(call: Call, tenant: str | None = None) -> Caller:
    """A key for several tenants that names one reaches only that one."""
    caller, tenant = call.key.caller, call.named_tenant(tenant)
    if tenant is None or call.key.only_tenant:
        return caller
    return replace(caller, tenants=frozenset([tenant]))


def _on(call: Call, admission_id: str, tenant: str | None, command: Callable[..., Answer], *more: Any) -> Job:
    caller = narrowed(call, tenant)
    return Job(
        lambda replica: command(replica.kernel, caller, replica.kernel.id_named(caller, admission_id), *more),
        call.key,
        (admission_id,),
    )


def _report(body: Report) -> Report:
    return body if type(body) is Report else Report(*astuple(body)[:_REPORT_FIELDS])


def with_header_key(request: _Keyed, header_key: str | None) -> _Keyed:
    if header_key is None:
        return request
    try:
        msgspec.convert(header_key, Text)
    except msgspec.ValidationError:
        raise invalid("Idempotency-Key", "Expected 1 to 255 characters on one line.") from None
    if request.idempotency_key not in (None, header_key):
        raise invalid("idempotencyKey", "It differs from the Idempotency-Key header.")
    return replace(request, idempotency_key=header_key)
