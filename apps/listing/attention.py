"""The filters of attention items, and of webhooks, channels and their deliveries."""

from typing import Any, Literal

from django.db.models import QuerySet
from django.utils.translation import gettext_lazy as _

from apps.attention import working
from apps.attention.findings import SeverityName
from apps.attention.models import Severity
from apps.kernel.model.values import Id
from apps.listing.filters import Filters, Where, any_of, between, of_tenant, search

ItemStatus = Literal["OPEN", "ACKNOWLEDGED", "SNOOZED", "RESOLVED"]
DeliveryStatus = Literal["PENDING", "DELIVERED", "FAILED"]


def _with_severity(rows: QuerySet[Any], names: tuple[str, ...]) -> QuerySet[Any]:
    return rows.filter(severity__in=[Severity[each] for each in names])


class ItemFilters(Filters):
    q = search(_("Object or tenant"), "Part of its object's or its tenant's id", "object_id", "tenant")
    status = any_of(_("State"), ItemStatus)
    kind = any_of(_("Kind"), Id, "alert")
    severity = Where(_("Severity"), tuple[SeverityName, ...], _with_severity)
    resource_id = Where(_("Resource"), Id)
    object_id = Where(_("Object"), Id)
    tenant = of_tenant()
    owner = Where(_("Owner"), Id)
    assignee = Where(_("Assignee"), by="assignee__username")
    whose = Where(_("With"), Literal["mine"], method="_mine", about="The caller's own, or its team's")
    from_, to = between("since")

    def _mine(self, rows: QuerySet[Any], _name: str, _value: str) -> QuerySet[Any]:
        assert self.actor
        return rows.filter(working.routed_to(self.actor))


class ReceiverFilters(Filters):
    q = search(_("Name"), "Part of its name", "name")
    tenant = of_tenant()


class DeliveryFilters(Filters):
    q = Where(_("Message id"), by="message_id", about="Its message's id")
    status = any_of(_("State"), DeliveryStatus)
    type = any_of(_("Type"), Id)
    from_, to = between("created_at")
