"""What people do to an admission goes into the audit trail in the turn that does it."""

from typing import Any

from apps.kernel.model.admission import Admission
from apps.kernel.model.money import to_decimal
from apps.kernel.model.records import Audit
from apps.kernel.model.requests import Caller, Report
from apps.kernel.state.state import State

_Side = dict[str, Any] | None
_ANSWERS = {"SUCCESS": "approve", "DECLINED": "reject"}


def audit(
    state: State,
    caller: Caller,
    action: str,
    admission: Admission,
    reason: str | None,
    before: _Side = None,
    after: _Side = None,
) -> None:
    state.journal.audits.append(
        Audit.by(
            caller,
            state.now,
            action=action,
            kind="admission",
            object_id=admission.id,
            tenant=admission.tenant,
            reason=reason,
            before=before,
            after=after,
        )
    )


def audit_review(
    state: State, caller: Caller, review: Admission, report: Report | None, note: str | None
) -> None:
    """With no report, it was handed back."""
    assert review.step
    action = _ANSWERS.get(report.outcome, "complete") if report else "handBack"
    about = {"planId": review.step.plan_id, "itemId": review.step.item_id, "stepId": review.step.step_id}
    audit(state, caller, action, review, note, after=about)


def standing(admission: Admission) -> dict[str, Any]:
    """Its state and its charge, for the two sides of an entry."""
    charged = {
        line.resource or "none": {
            "requests": line.quantity,
            **line.amounts,
            "cost": f"{to_decimal(line.money)} {line.currency}".strip(),
        }
        for line in admission.used
    }
    return {"state": admission.state, "charged": charged}
