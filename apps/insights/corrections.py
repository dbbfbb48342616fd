"""Who may correct a charge.

A correction gives room back, as raising a limit does, and changes a statement. So a tenant's owners correct
only charges whose resources and limits they could all edit alone. A platform-wide owner corrects any.
"""

from django.utils.translation import gettext as _

from apps.admission import live
from apps.admission.models import Admission as StoredAdmission
from apps.admission.queries import compacted
from apps.configuration.previews import edits_alone
from apps.kernel.model.admission import GATEWAY, Admission
from apps.kernel.model.answers import Answer
from apps.kernel.model.corrections import Correction, is_charged
from apps.kernel.model.problems import Problem, conflict, forbidden
from apps.kernel.queries.balances import limits_charged
from apps.tenancy import access
from apps.tenancy.actor import Actor


def correct(actor: Actor, admission_id: str, correction: Correction) -> Answer:
    admission = to_correct(actor, admission_id)
    if is_charged(admission) and (other := _not_theirs(actor, admission)):
        detail = _(
            "This charge counts against %s, which you cannot edit alone. Ask an owner of the platform."
        )
        raise forbidden(detail % other)
    return live.correct(live.caller_for(actor), admission.id, correction)


def to_correct(actor: Actor, admission_id: str) -> Admission:
    try:
        return access.get(actor, StoredAdmission, admission_id, "owner").decoded()
    except Problem as problem:
        row = compacted.find(admission_id) if problem.status == 404 else None
        if row is None or not actor.holds("viewer", row.tenant):
            raise
    detail = _("Its detail has expired, so it can no longer be corrected. Book a credit or spend instead.")
    raise conflict("WRONG_STATE", detail)


def may_correct(actor: Actor, admission: Admission) -> bool:
    return (
        actor.holds("owner", admission.tenant) and is_charged(admission) and not _not_theirs(actor, admission)
    )


def _not_theirs(actor: Actor, admission: Admission) -> str | None:
    if actor.holds("owner"):
        return None
    if admission.holder == GATEWAY:  # The platform measured it, on the platform's account.
        return admission.lines[0].resource
    objects = [("resource", line.resource) for line in admission.lines if line.resource]
    objects += [(each.kind.lower(), each.id) for each in live.look(limits_charged(admission))]
    return next((id_ for kind, id_ in objects if not edits_alone(actor, kind, id_)), None)
