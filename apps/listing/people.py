"""The filters of keys, accounts and roles, and of the audit trail of what they did."""

from typing import Any, Literal

from django.db.models import Q, QuerySet
from django.utils.translation import gettext_lazy as _

from apps.audit import trail
from apps.kernel.model.values import Id, IdOrEach
from apps.listing.filters import Filters, Number, Where, any_of, between, of_tenant
from apps.tenancy import access, keys
from apps.tenancy.actor import Role
from apps.tenancy.models import Member

KeyStatus = Literal["LIVE", "EXPIRED", "REVOKED"]


def _with_status(rows: QuerySet[Any], status: KeyStatus) -> QuerySet[Any]:
    is_live, is_revoked = Q(pk__in=keys.live()), Q(revoked_at__isnull=False)
    return rows.filter({"LIVE": is_live, "REVOKED": is_revoked, "EXPIRED": ~is_live & ~is_revoked}[status])


def _search_keys(rows: QuerySet[Any], text: str) -> QuerySet[Any]:
    return rows.filter(Q(name__icontains=text) | Q(id=text) | Q(tenants__contains=[text]))


class KeyFilters(Filters):
    q = Where(_("Name, id or tenant"), by=_search_keys, about="Part of its name, its id, or a tenant of its")
    status = Where(_("State"), KeyStatus, _with_status)
    role = any_of(_("Role"), Role)
    tenant = Where(_("Tenant"), Id, lambda rows, tenant: rows.filter(tenants__contains=[tenant]))


def _search_people(prefix: str) -> Where:
    def narrow(rows: QuerySet[Any], text: str) -> QuerySet[Any]:
        return rows.filter(Q((f"{prefix}username__icontains", text)) | Q((f"{prefix}email__icontains", text)))

    return Where(_("Name or e-mail"), by=narrow, about="Part of the user name or the e-mail address")


class AccountFilters(Filters):
    q = _search_people("")
    username = Where(_("User name"))
    tenant = Where(_("Tenant"), IdOrEach, method="_in_tenant", about="One in which they have a role")

    def _in_tenant(self, rows: QuerySet[Any], _name: str, tenant: str) -> QuerySet[Any]:
        assert self.actor
        return rows.filter(pk__in=access.visible(self.actor, Member).filter(tenant=tenant).values("user"))


class MemberFilters(Filters):
    q = _search_people("user__")
    tenant = Where(_("Tenant"), IdOrEach)
    role = any_of(_("Role"), Role)
    username = Where(_("User name"), by="user__username")


class AuditFilters(Filters):
    q = Where(
        _("Person, object or reason"),
        by=trail.search,
        about="Words in the actor, action, kind, object, tenant or reason, or in a key's name",
    )
    actor_id = Where(_("Who"))
    action = any_of(_("What"), Id)
    kind = any_of(_("Kind"), Id)
    object_id = Where(_("Object"))
    tenant = of_tenant()
    change_id = Where(_("Change"), Number)
    from_, to = between("at")
