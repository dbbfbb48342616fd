"""An admission whose detail has gone, as far as its lines tell of it: see `ledger.compacting`."""

from typing import Any, get_args
from uuid import UUID

import msgspec
from msgspec import Struct

from apps.admission.ledger import charges
from apps.admission.models import Admission, Record
from apps.admission.storage.ids import is_id, time_in
from apps.kernel.model import admission as kernel
from apps.kernel.model.periods import to_datetime, to_ms
from apps.kernel.model.problems import Problem
from apps.kernel.model.records import summed
from apps.kernel.model.requests import AdmissionRequest, Outcome, Report
from apps.kernel.model.schema import Requirement
from apps.kernel.model.values import Priority
from apps.tenancy import access
from apps.tenancy.actor import Actor


class _Kept(Struct, rename="camel"):
    limit: str | None = None
    note: str | None = None
    priority: Priority = "NORMAL"
    workflow_id: str | None = None
    labels: dict[str, str] | None = None
    references: dict[str, Any] | None = None
    """Only a booking has any: its kind."""
    resources: tuple[str, ...] = ()
    """Those that the line does not charge."""


def find(admission_id: str) -> Admission | None:
    """A row that is not stored, and must not be. Whoever shows it checks the tenant."""
    if not is_id(admission_id):
        return None
    lines = list(Record.objects.filter(tier=Record.Tier.LINE, admission_id=admission_id))
    if not lines:
        return None
    admission = _told_by(lines)
    return Admission(
        id=UUID(admission_id),
        created_at=to_datetime(admission.created_at),
        tenant=admission.tenant,
        state=admission.state,
        execution_id=admission.request.execution_id,
        user_id=admission.user,
        body=msgspec.json.encode(admission).decode(),
    )


def stored_or_found(actor: Actor, admission_id: str) -> tuple[Admission, bool]:
    """For a viewer. Also gives whether it is compact."""
    try:
        return access.get(actor, Admission, admission_id), False
    except Problem:
        if (row := find(admission_id)) and actor.holds("viewer", row.tenant):
            return row, True
        raise


def any_between(start: int, end: int) -> bool:
    lines = Record.objects.filter(tier=Record.Tier.LINE)
    return lines.filter(at__gte=to_datetime(start), at__lt=to_datetime(end)).exists()


def _kept_in(line: Record) -> _Kept:
    return msgspec.json.decode(line.detail or "{}", type=_Kept)


def _told_by(lines: list[Record]) -> kernel.Admission:
    last = lines[-1]
    id_, kept = str(last.admission_id), _kept_in(last)
    booking = {"kind": "SPEND", "reason": _kept_in(lines[0]).note}
    charged = summed(charge for each in lines for charge in charges.decode(each.charges))
    resources = dict.fromkeys([*(each.resource for each in charged), *kept.resources])
    request = AdmissionRequest(
        requirements=tuple(Requirement(resource_id=each) for each in resources if each) or None,
        capability=last.capability,
        execution_id=last.execution_id,
        user_id=last.user_id,
        agent_id=last.agent_id,
        workflow_id=kept.workflow_id,
        labels=kept.labels,
        references=kept.references and {"booking": booking | kept.references["booking"]},
    )
    at = time_in(id_)
    admission = kernel.Admission(id_, last.tenant, request, kept.priority, at, at, at, 0, 0, last.user_id)
    admission.state = msgspec.convert(last.state, kernel.AdmissionState)
    admission.ended_at, admission.is_booking = to_ms(last.at), bool(kept.references)
    admission.granted_at = next((to_ms(each.charged_at) for each in lines if each.charged_at), 0)
    admission.lines = tuple(
        kernel.Line(
            each.resource, each.quantity, each.quantity, 0, each.money, each.currency, None, each.amounts
        )
        for each in charged
    )
    outcomes = (each.reason for each in reversed(lines) if each.reason in get_args(Outcome))
    if admission.granted_at and (outcome := next(outcomes, None)):
        admission.report = Report(msgspec.convert(outcome, Outcome))
    elif last.reason:
        admission.verdict = kernel.Verdict(admission.state, last.reason, kept.limit)
    return admission
