"""Webhooks and channels that have been failing for minutes, so that somebody is not being told."""

from django.utils.translation import gettext_noop

from apps.attention.findings import Finding
from apps.attention.models import Receiver
from apps.kernel.values import MINUTE_MS

PREFIX = "receiver/"
FAILURES = 8
"""In a row. With the rests between them, that is about three minutes."""


def findings(failing_ids: list[int]) -> list[Finding]:
    return [
        Finding(
            cause=f"{PREFIX}{receiver.pk}",
            alert="DELIVERY_FAILING",
            severity="WARNING",
            title=gettext_noop("Messages to %(name)s are not arriving"),
            summary=gettext_noop("They are kept and tried again for three days."),
            policy=gettext_noop("%(failures)s deliveries in a row have failed"),
            evidence={
                "name": receiver.name,
                "failures": FAILURES,
                f"{receiver.medium.lower()}Id": receiver.pk,
            },
            # A channel is a platform admin's, whichever tenant or team it tells of.
            tenant=receiver.tenant if receiver.medium == Receiver.Medium.WEBHOOK else "",
            linger_ms=MINUTE_MS,
        )
        for receiver in Receiver.objects.filter(id__in=failing_ids)
    ]
