"""Why work waits or was refused, which limit that is, and the way out."""

from collections.abc import Sequence

from django.utils.text import capfirst
from django.utils.translation import gettext_lazy as _

from apps.admission.queries.explanation import LimitCheck
from apps.configuration import limits
from apps.configuration.kinds import KINDS
from apps.console import words
from apps.console.blocks import Action, Notice, Tone, url, with_note
from apps.console.cells import to_object
from apps.console.pages.raises import remedy
from apps.console.vocabulary import label, value_name
from apps.kernel.model.admission import Stoppage, Verdict
from apps.kernel.model.answers import Answer, LimitRef
from apps.kernel.model.figures import Figures
from apps.kernel.model.standards import SHORTFALLS
from apps.tenancy import access
from apps.tenancy.actor import Actor

_DECISIONS = {
    "ADMIT": _("Admitted."),
    "QUEUE": _("Queued."),
    "DEFER": _("Deferred."),
    "REJECT": _("Not run."),
}
_REASONS = {
    "RESOURCE_SATURATED": _("The limit is full for now"),
    "RESOURCE_UNAVAILABLE": _("The resource is not taking work"),
    "PAUSED": _("Its tenant or agent is paused"),
    "ALREADY_COMPLETED": _("The attempt that it repeats was completed"),
    "RESOURCE_RETIRED": _("The resource was retired"),
    "TRUST_TOO_LOW": _("The resource is not trusted enough for this work"),
    "RELIABILITY_TOO_LOW": _("The resource has lately failed too often for this work"),
    "STAND_IN_NOT_APPROVED": _("The resource is not an approved stand-in for this capability"),
    "APPROVAL_EXPIRED": _("Its earlier approval has lapsed"),
    "ROUTE_CHANGED": _("The route has changed since it was approved"),
    "QUOTA_HELD": _("Running work holds the rest of the quota"),
    "BUDGET_HELD": _("Running work holds the rest of the budget"),
    "QUOTA_EXCEEDED": _("The quota is used up"),
    "BUDGET_EXCEEDED": _("The budget is used up"),
    "EXCEEDS_CAPACITY": _("It asks for more than the whole limit"),
    "DEADLINE_EXCEEDED": _("It cannot finish by its deadline"),
    "MAX_COST_EXCEEDED": _("It costs more than its caller allows"),
    "SCHEDULED": _("Its time has not come"),
    "OUTSIDE_WINDOW": _("Work of its class runs only at other hours"),
    "CAPACITY_RESERVED": _("It would run into a capacity reservation"),
    "TOO_MANY_SCHEDULED": _("Its tenant has too much work scheduled"),
    "QUEUE_FULL": _("The queue is full"),
    "LOAD_SHED": _("Work of its priority is being shed"),
    "RESERVATION_FAILED": _("It would wait for ever on its own parent"),
    "FAN_OUT_EXCEEDED": _("Its parent has too many children"),
    "OUTCOME_UNKNOWN": _("The attempt that it repeats may have run"),
    "RETRY_BUDGET_EXCEEDED": _("It has been retried too much"),
    "AWAITING_REVIEWER": _("Waiting for a reviewer"),
    "OFFERED": _("Granted, and not yet collected"),
    "OFFER_EXPIRED": _("Granted, and never collected"),
    "SUPERSEDED": _("A later request replaced it"),
    "WITHDRAWN": _("Its plan took it back"),
    "CANCELLED": _("Cancelled"),
    "SUCCESS": _("It succeeded"),
    "DECLINED": _("A reviewer or check said no"),
    "FAILURE": _("The resource failed"),
    "RATE_LIMITED": _("The resource refused it as too frequent"),
    "CALLER_ERROR": _("The caller made an error"),
    "TIMEOUT": _("It timed out"),
    "UNKNOWN": _("It was interrupted"),
}
_STOPPAGES = {
    "CLOSED": _("The resource is closed by a limit of 0"),
    "PAUSED": _("The resource is paused"),
    "DRAINING": _("The resource is draining"),
    "HELD_OPEN": _("The resource's circuit is held open"),
    "SILENT": _("The resource is down, by its heartbeat"),
    "FAILING": _("The resource is down after failures in a row"),
    "CALLER_FAILING": _("This caller's own failures shut it out of the resource"),
    "RESTING": _("The resource asked its callers to rest"),
    "OFF_DUTY": _("The resource is outside its working hours"),
}


def why_held(verdict: Verdict | None) -> str | None:
    return why(verdict.reason, verdict.stoppage) if verdict else None


def why(reason: str | None, stoppage: Stoppage | None = None) -> str | None:
    if stoppage and reason == "RESOURCE_UNAVAILABLE":
        return str(_STOPPAGES[stoppage])
    return reason and str(_REASONS.get(reason) or value_name(reason))


def lacks_room(reason: str | None) -> bool:
    """Whether a higher limit could help."""
    return reason not in ("RESOURCE_UNAVAILABLE", "RESOURCE_RETIRED", "PAUSED", *SHORTFALLS)


def limit_named(kind: str, object_id: str, field: str | None = None) -> str:
    """`kind` is the kernel's, such as RESOURCE, and `field` a key of a resource's capacity."""
    known = KINDS.get(kind.lower())
    what = label(field) if field else capfirst(known.label) if known else value_name(kind)
    return with_note(to_object(kind.lower(), object_id), what)


def verdict(
    actor: Actor,
    answer: Answer,
    checked: Sequence[Figures | LimitCheck] = (),
    stoppage: Stoppage | None = None,
) -> Notice:
    """A decision in a sentence or two, with the remedy for the limit that binds."""
    said = [_DECISIONS[answer.decision], answer.reason and f"{why(answer.reason, stoppage)}."]
    if limit := answer.limited_by:
        said.append(_("Held back by “%(limit)s”.") % {"limit": limit.id})
    if answer.queue_position:
        said.append(_("Place in line: %(place)s.") % {"place": words.number(answer.queue_position)})
    if answer.estimated_start_at:
        said.append(_("Expected start: %(when)s.") % {"when": words.from_now(answer.estimated_start_at)})
    if answer.retry_after_ms:
        said.append(
            _("It may ask again in %(wait)s.") % {"wait": words.rough_duration(answer.retry_after_ms)}
        )
    if mode := answer.reduced_mode:
        said.append(_("Reduced to “%(id)s”: %(minimum)s") % {"id": mode.id, "minimum": mode.minimum})
    if answer.omitted:
        said.append(_("Left out: %(ids)s.") % {"ids": ", ".join(answer.omitted)})
    tones: dict[str, Tone] = {"ADMIT": "good", "REJECT": "bad"}
    full = (each.field for each in checked if LimitRef(each.kind, each.id) == limit and not each.fits)
    actions = remedies(actor, limit, answer.tenant_id, answer.reason, field=next(full, None))
    return Notice(" ".join(map(str, filter(None, said))), tones.get(answer.decision, "busy"), actions)


def remedies(
    actor: Actor, limit: LimitRef | None, tenant: str, reason: str | None, *, field: str | None = None
) -> list[Action]:
    """For a limit that holds back the tenant's work: more of it, if it is full, and its own page."""
    if limit is None or (kind := KINDS.get(limit.kind.lower())) is None:
        return []
    row = access.visible(actor, kind.model).filter(id=limit.id).first()
    if row is None:
        return []
    value = limits.counters_of(row.entity, tenant)
    more = (
        remedy(actor, row, access.may(actor, row), field=field, value=value) if lacks_room(reason) else None
    )
    look = Action(_("Open %(id)s") % {"id": row.id}, url("object", kind, row.id), "small")
    return [more, look] if more else [look]
