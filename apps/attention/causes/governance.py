"""Changes that wait for a second person, and requests for more that wait for an answer."""

from collections.abc import Iterator

from django.contrib.postgres.aggregates import ArrayAgg
from django.db.models import Count, Min
from django.utils.translation import gettext_noop

from apps.attention.findings import Finding
from apps.configuration.kinds import KINDS
from apps.configuration.models import Change, RaiseRequest

PREFIX = "governance/"
EVENTS = ("CHANGE_", "RAISE_")
"""Nothing here changes without an event that starts with one of these."""


def findings() -> list[Finding]:
    return [*_approvals(), *_requests()]


def _approvals() -> Iterator[Finding]:
    pending = Change.objects.filter(status=Change.Status.PENDING).annotate(
        count=Count("items"),
        kind=Min("items__kind"),
        object_id=Min("items__object_id"),
        tenants=ArrayAgg("items__tenant", distinct=True),
        owners=ArrayAgg("items__owner", distinct=True),
    )
    for change in pending:
        is_single = change.count == 1
        # Like the change itself, its item is for those who may see all of it.
        yield Finding(
            cause=f"{PREFIX}change/{change.pk}",
            alert="APPROVAL_PENDING",
            severity="INFO",
            title=gettext_noop("A change to %(id)s waits for approval")
            if is_single
            else gettext_noop("A change to %(count)s objects waits for approval"),
            summary=gettext_noop("Proposed by %(author)s. Reason: %(reason)s"),
            policy=gettext_noop("Its classification needs a second person's approval"),
            evidence={
                "changeId": change.pk,
                "id": change.object_id,
                "count": change.count,
                "author": change.author_name,
                "reason": change.reason or None,
            },
            kind=change.kind if is_single else "",
            object_id=change.object_id if is_single else "",
            tenant=change.tenants[0] if len(change.tenants) == 1 else "",
            owner=change.owners[0] if len(change.owners) == 1 else "",
            resource_id=change.object_id if is_single and change.kind == "resource" else "",
            since=change.created_at,
        )


def _requests() -> Iterator[Finding]:
    requests = list(RaiseRequest.objects.filter(status=RaiseRequest.Status.OPEN))
    rows = {
        kind: KINDS[kind].model.objects.in_bulk({each.object_id for each in requests if each.kind == kind})
        for kind in {each.kind for each in requests}
    }
    for asked in requests:
        row = rows[asked.kind][asked.object_id]
        yield Finding(
            cause=f"{PREFIX}request/{asked.pk}",
            alert="RAISE_REQUESTED",
            severity="INFO",
            title=gettext_noop("%(tenant)s asks for more of %(id)s"),
            summary=gettext_noop("%(author)s asks for a limit of %(askedAmount)s. Reason: %(reason)s"),
            policy=gettext_noop("Only whoever governs a limit may raise it"),
            evidence={
                "requestId": asked.pk,
                "id": asked.object_id,
                "tenant": asked.tenant,
                "author": asked.requester_name,
                "askedAmount": asked.limit,
                "currency": getattr(row, "currency", None),
                "reason": asked.reason,
                "isShared": not row.tenant,
            },
            kind=asked.kind,
            object_id=asked.object_id,
            tenant=asked.tenant,
            owner=row.owner,
            resource_id=asked.object_id if asked.kind == "resource" else "",
            since=asked.created_at,
        )
