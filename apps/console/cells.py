"""The small things that many tables show the same way: states, times and links to objects."""

from collections.abc import Mapping
from datetime import datetime

from django.utils.html import format_html, format_html_join
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from apps.configuration.kinds import KINDS, SETTINGS
from apps.console import words
from apps.console.blocks import Tone, badge, code, figure, link, url
from apps.console.vocabulary import value_name
from apps.kernel.model.money import to_decimal
from apps.kernel.model.periods import to_datetime
from apps.kernel.model.runs import RUN_LIMIT
from apps.kernel.queries.resources import ResourceState

_STATES: dict[str, tuple[object, Tone]] = {
    "DRAFT": (gettext_lazy("Draft"), "plain"),
    "VALIDATED": (gettext_lazy("Validated"), "plain"),
    "ACTIVE": (gettext_lazy("Active"), "good"),
    "DEPRECATED": (gettext_lazy("Deprecated"), "busy"),
    "RETIRED": (gettext_lazy("Retired"), "plain"),
    "PENDING": (gettext_lazy("Waiting for approval"), "busy"),
    "APPLIED": (gettext_lazy("Applied"), "good"),
    "REJECTED": (gettext_lazy("Rejected"), "bad"),
    "WITHDRAWN": (gettext_lazy("Withdrawn"), "plain"),
    "OPEN": (gettext_lazy("Open"), "busy"),
    "GRANTED": (gettext_lazy("Granted"), "good"),
    "DECLINED": (gettext_lazy("Declined"), "bad"),
    "LIVE": (gettext_lazy("In use"), "good"),
    "REVOKED": (gettext_lazy("Revoked"), "bad"),
    "EXPIRED": (gettext_lazy("Expired"), "plain"),
    "AVAILABLE": (gettext_lazy("Available"), "good"),
    "SATURATED": (gettext_lazy("Full"), "busy"),
    "UNAVAILABLE": (gettext_lazy("Unavailable"), "bad"),
    "OFF_DUTY": (gettext_lazy("Off duty"), "plain"),
    "DEGRADED": (gettext_lazy("Degraded"), "busy"),
    "RECOVERING": (gettext_lazy("Recovering"), "busy"),
    "SCHEDULED": (gettext_lazy("Scheduled"), "plain"),
    "QUEUED": (gettext_lazy("Waiting"), "busy"),
    "WAITING_RESOURCE": (gettext_lazy("Waiting for a resource"), "busy"),
    "OFFERED": (gettext_lazy("Offered"), "busy"),
    "ADMITTED": (gettext_lazy("Running"), "good"),
    "DEFERRED": (gettext_lazy("Deferred"), "busy"),
    "SHED": (gettext_lazy("Shed"), "busy"),
    "COMPLETED": (gettext_lazy("Completed"), "plain"),
    "FAILED": (gettext_lazy("Failed"), "bad"),
    "UNKNOWN": (gettext_lazy("Outcome unknown"), "busy"),
    "CANCELLED": (gettext_lazy("Cancelled"), "plain"),
    "LEASE_EXPIRED": (gettext_lazy("Lease expired"), "bad"),
}


_ROUTES = {"admission": "admission", "attentionitem": "attention_item", "raiserequest": "request"}


def state_name(value: str) -> str:
    return str(_STATES[value][0]) if value in _STATES else value_name(value)


def state(value: str) -> str:
    return badge(state_name(value), _STATES[value][1] if value in _STATES else "plain")


def status_of(resource: ResourceState) -> str:
    """The state to show: being outside its working hours is no fault."""
    return "OFF_DUTY" if resource.off_duty else resource.status


def when(moment: datetime | int | None) -> str | None:
    """A time, or the kernel's milliseconds, where 0 means "not yet"."""
    if not moment:
        return None
    moment = to_datetime(moment) if isinstance(moment, int) else moment
    return format_html('<time datetime="{}">{}</time>', moment.isoformat(), words.moment(moment))


def money(nanos: int, currency: str) -> str:
    """In cents, with the exact amount on demand."""
    rounded, exact = words.cents(nanos, currency), words.money(nanos, currency)
    return figure(rounded, to_decimal(nanos), exact if exact != rounded else "")


def number(count: int) -> str:
    return figure(words.number(count), count)


def amount(value: int, currency: str | None) -> str:
    """A counter's figure: money when it has a currency, else a count."""
    return money(value, currency) if currency else number(value)


def sums_of_money(amounts: Mapping[str, int]) -> str | None:
    """Side by side, never added."""
    each = ((money(nanos, currency),) for currency, nanos in sorted(amounts.items()) if currency)
    return format_html_join(" + ", "{}", each) or None


def to_object(kind: str, object_id: str) -> str:
    if kind == SETTINGS.name:
        return link(_("Settings"), url("settings"))
    if object_id == RUN_LIMIT.id:
        return object_id
    if kind == "plan":
        return link(code(f"…{object_id[-8:]}"), url("plan", object_id))
    if kind in _ROUTES:
        return link(object_id, url(_ROUTES[kind], object_id))
    return link(object_id, url("object", KINDS[kind], object_id)) if kind in KINDS else object_id


def to_admission(admission_id: str | None) -> str:
    """Ids begin with their time, so it is the end that tells them apart."""
    return link(code(f"…{str(admission_id)[-8:]}"), url("admission", admission_id))
