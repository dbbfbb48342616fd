"""Causes that are known only from the events that announce them."""

from datetime import timedelta

from django.utils.translation import gettext_noop

from apps.attention import items
from apps.attention.findings import Finding
from apps.audit.models import Event


def react(event: Event) -> None:
    if event.type == "CLOCK_STEPPED_BACK":
        items.report(_clock(event))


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
