"""Causes that are known only from the events that announce them."""

from datetime import timedelta

from django.utils.translation import gettext_noop

from apps.attention import items
from apps.attention.findings import Finding
from apps.audit.models import Event


def react(event: Event) -> None:
    if event.type == "PLAN_DEADLINE_AT_RISK":
        items.report(_plan_at_risk(event))
    elif event.type in ("PLAN_ON_TRACK", "PLAN_ENDED"):
        items.end(f"plan/{event.subject}")
    elif event.type == "CLOCK_STEPPED_BACK":
        items.report(_clock(event))


def _plan_at_risk(event: Event) -> Finding:
    bottleneck = event.data.get("bottleneck")
    return Finding(
        cause=f"plan/{event.subject}",
        alert="PLAN_DEADLINE_FORECAST",
        severity="WARNING",
        title=gettext_noop("A plan of %(tenant)s is expected to miss its deadline"),
        summary=gettext_noop("It is due at %(dueAt)s, and expected to finish at %(estimatedCompletionAt)s."),
        policy=gettext_noop("Alert when a plan's estimate passes its deadline"),
        evidence={
            "planId": event.subject,
            "tenant": event.tenant,
            "dueAt": event.data.get("deadline"),
            "estimatedCompletionAt": event.data.get("estimatedCompletionAt"),
        },
        tenant=event.tenant,
        resource_id=bottleneck if isinstance(bottleneck, str) else "",
        since=event.at,
    )


def _clock(event: Event) -> Finding:
    return Finding(
        cause="clock",
        alert="CLOCK_STEPPED_BACK",
        severity="WARNING",
        title=gettext_noop("The database's clock went back"),
        summary=gettext_noop("It went back by %(byMs)s. Open leases and waits were moved with it."),
        policy=gettext_noop("Time never runs backwards for a decision"),
        evidence=event.data,
        since=event.at,
        expires_at=event.at + timedelta(days=1),
    )
