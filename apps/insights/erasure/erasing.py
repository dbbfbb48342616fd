"""One erasure, in one transaction. History comes first; turns wait only while the counters are renamed."""

import re
import secrets
import uuid

from django.db import connection, transaction
from django.db.models import Q
from django.utils.translation import gettext as _

from apps.admission.ledger import checkpoints, retention
from apps.admission.models import Admission, Head, Plan
from apps.admission.storage.head_lock import LOCK_HEAD
from apps.audit import clock, progress, trail
from apps.insights.erasure import documents, ledger
from apps.insights.erasure.renaming import Renaming
from apps.insights.rollups import users
from apps.kernel.model.admission import OPEN
from apps.kernel.model.limits import ABRIDGED, EACH
from apps.kernel.model.periods import to_datetime
from apps.kernel.model.plans import UNDER_WAY
from apps.kernel.model.problems import Problem, conflict, forbidden, invalid, not_found
from apps.kernel.model.schema import Shape
from apps.kernel.model.values import Id, Text
from apps.tenancy.actor import Actor
from apps.tenancy.governed import State
from apps.tenancy.models import Tenant


class ErasureRequest(Shape, frozen=True, kw_only=True):
    tenant: Id
    user: Text
    reason: str = ""


class Erasure(Shape, frozen=True, kw_only=True):
    """`admissions` counts those that named the user."""

    alias: str
    admissions: int


def require_admin(actor: Actor) -> None:
    """An erasure edits the audit trail, and lets the user's limits start again."""
    if not actor.holds("admin"):
        raise forbidden(_("Only an admin of the whole platform erases a user's id."))


@transaction.atomic
def erase(actor: Actor, request: ErasureRequest) -> Erasure:
    require_admin(actor)
    if not Tenant.objects.filter(id=request.tenant).exists():
        raise not_found("tenant", request.tenant, "tenant")
    if request.user in (EACH, retention.FORGOTTEN):
        raise invalid("user", _("Name one user."))
    renaming = Renaming(request.tenant, request.user, f"erased-{secrets.token_hex(8)}")
    if re.search(rf"(?<!\w){re.escape(request.user)}(?!\w)", trail.checked_reason(request.reason)):
        raise invalid("reason", _("The reason is kept, so leave the user's id out of it."))
    with connection.cursor() as cursor:
        cursor.execute("SET LOCAL capacity.erasure = 'on'; SET LOCAL statement_timeout = 0")
    head = Head.objects.get()
    ended = Q(ended_at__lt=to_datetime(head.written_at))
    if not renaming.is_distinctive:
        renaming = renaming._replace(own_labels=ledger.own_labels(renaming))
    _require_unused(renaming)
    checkpoints.lock()
    progress.begin("Erasing")
    moves = ledger.abridged_moves(renaming)
    admissions = ledger.rename_work(renaming)
    ledger.rename_ended_items(Plan.objects.filter(ended), renaming)
    checkpoints.drop_naming(renaming.user, ABRIDGED)
    documents.rename(renaming)
    users.rename(*renaming[:3])
    users.relabel(renaming.tenant, renaming.traces, renaming.in_label)

    with connection.cursor() as cursor:
        cursor.execute(LOCK_HEAD)
    Head.objects.update(epoch=uuid.uuid4())  # Each process will read all afresh.
    meanwhile = Admission.objects.filter(turn__gt=head.turn)
    if ledger.is_named_in(meanwhile, renaming) or meanwhile.filter(body__contains=renaming.alias).exists():
        raise _at_work()
    ledger.rename_ended_items(Plan.objects.exclude(ended), renaming)
    ledger.rename_reasons_in_cells(renaming)
    ledger.rename_counters(renaming, moves)
    ledger.rename_recent_callers(renaming)
    ledger.rename_top_ups(renaming, moves)
    trail.record(actor, "erase", "user", renaming.alias, reason=request.reason, tenant=request.tenant)
    return Erasure(alias=renaming.alias, admissions=admissions)


def _require_unused(renaming: Renaming) -> None:
    """What is still in force would write the id again, or go on under a name that nobody knows."""
    plans = Plan.objects.filter(tenant=renaming.tenant, state__in=UNDER_WAY).values_list("body", flat=True)
    if ledger.is_named_in(Admission.objects.filter(state__in=OPEN), renaming) or any(
        renaming.in_text(each) != each for each in plans
    ):
        raise _at_work()
    keys = documents.keys_of(renaming).filter(revoked_at=None).exclude(expires_at__lte=clock.now())
    bindings = {each.id: {"user": each.user, "labels": each.labels} for each in keys}
    names = [f"key {id_}" for id_, bound in bindings.items() if renaming.in_document(bound) != bound]
    for model in documents.NAMING_USERS:
        rows = model.objects.filter(tenant__in=["", EACH, renaming.tenant]).exclude(state=State.RETIRED)
        for row in documents.that_may_name(rows, renaming, "data", "raises"):
            stored = [row.data, row.raises]
            if {"user", "labels"} & row.data.keys() and renaming.in_document(stored) != stored:
                names.append(f"{model._meta.model_name} {row.id}")
    if names:
        detail = _("These still name the user: %s. Revoke, retire or edit them first.")
        raise conflict("USER_IN_USE", detail % ", ".join(names))


def _at_work() -> Problem:
    return conflict("USER_IN_USE", _("This user still has work under way. End it, or try again later."))
