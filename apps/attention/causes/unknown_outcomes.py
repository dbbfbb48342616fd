"""Work that began, and of which nobody knows the end. It is charged by its estimate until reconciled.

There is one item a tenant. Resolving it accepts the estimates so far; later ones open another.
"""

from django.db.models import QuerySet
from django.utils.translation import gettext_noop

from apps.admission.models import Admission
from apps.attention.findings import Finding
from apps.attention.models import Item

PREFIX = "unknown/"
ALERT = "OUTCOME_UNKNOWN"
STATES = ("UNKNOWN", "LEASE_EXPIRED")
MOST_COUNTED = 1000


def tenants_with_any() -> list[str]:
    return list(
        Admission.objects.filter(state__in=STATES).order_by().values_list("tenant", flat=True).distinct()
    )


def prefix_of(tenant: str) -> str:
    return f"{PREFIX}{tenant}/"


def admissions_of(item: Item) -> QuerySet[Admission]:
    return _after(item.tenant, item.evidence["afterTurn"])


def findings(tenant: str, turn: int) -> list[Finding]:
    """`turn` is one whose admissions are all stored."""
    accepted = Item.objects.filter(cause__startswith=prefix_of(tenant)).exclude(resolved_by="")
    last = accepted.order_by("-id").first()
    after_turn = last.evidence["throughTurn"] if last else 0
    rows = _after(tenant, after_turn).filter(turn__lte=turn)
    count = rows.order_by()[: MOST_COUNTED + 1].count()
    if not count:
        return []
    return [
        Finding(
            cause=f"{prefix_of(tenant)}{after_turn}",
            alert=ALERT,
            severity="WARNING",
            title=gettext_noop("Work of %(tenant)s has an unknown outcome"),
            summary=gettext_noop(
                "Admissions that timed out or lost their lease after the work began: %(count)s."
                " Find out what happened, and reconcile each."
            ),
            policy=gettext_noop("Such work is charged by its estimate, and is not retried unless idempotent"),
            evidence={
                "tenant": tenant,
                "count": count if count <= MOST_COUNTED else f"{MOST_COUNTED}+",
                "afterTurn": after_turn,
                "throughTurn": turn,
            },
            tenant=tenant,
        )
    ]


def _after(tenant: str, turn: int) -> QuerySet[Admission]:
    return Admission.objects.filter(state__in=STATES, tenant=tenant, turn__gt=turn)
