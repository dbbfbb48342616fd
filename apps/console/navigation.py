"""The sidebar: only what the viewer's roles can use."""

from typing import Any

from django.utils.text import capfirst
from django.utils.translation import gettext as _

from apps.configuration.kinds import LISTED, Kind, kind_of
from apps.configuration.models import Change, RaiseRequest
from apps.console.blocks import Action, url
from apps.console.paging import few
from apps.tenancy import access
from apps.tenancy.actor import Actor
from apps.tenancy.governed import Governed

_ICONS = {
    "resource": "dns",
    "capability": "bolt",
    "quota": "data_usage",
    "budget": "payments",
    "tenant": "apartment",
    "owner": "groups",
    "classification": "label",
}


def list_of(kind: Kind) -> Action:
    return Action(capfirst(str(kind.model._meta.verbose_name_plural)), url("objects", kind))


def trail_to(row: Governed) -> list[Action]:
    kind = kind_of(row)
    return [list_of(kind), Action(row.id, url("object", kind, row.id))]


def sidebar(actor: Actor, path: str) -> list[dict[str, Any]]:
    def item(title: str, icon: str, link: str, *, shown: bool = True, badge: str = "") -> dict[str, Any]:
        active = path == link or (link != url("index") and path.startswith(link))
        place = {"title": title, "icon": icon, "link": link, "active": active, "has_permission": shown}
        return place | {"badge": badge, "badge_variant": "warning"}

    def of_kind(kind: Kind) -> dict[str, Any]:
        return item(list_of(kind).label, _ICONS.get(kind.name, "category"), list_of(kind).href)

    home = item(_("Home"), "home", url("index"))
    if not actor.holds_anywhere("viewer"):
        return [{"items": [home]}]
    owns = actor.holds_anywhere("owner")
    pending = few(access.visible(actor, Change, "owner").filter(status="PENDING"))
    asked = few(access.visible(actor, RaiseRequest, "owner").filter(status="OPEN"))
    groups = {
        "": [
            home,
            item(_("Queue"), "hourglass_top", url("queue")),
            item(_("Admissions"), "receipt_long", url("admissions")),
            item(_("Try a request"), "science", url("try")),
        ],
        _("Capacity"): [of_kind(kind) for kind in LISTED if kind.model.tenants_edit],
        _("Governance"): [
            item(_("Changes"), "difference", url("changes"), badge=pending),
            item(_("Raise requests"), "trending_up", url("requests"), badge=asked),
            item(_("Audit"), "history", url("audit")),
        ],
        _("Organisation"): [
            *(of_kind(kind) for kind in reversed(LISTED) if not kind.model.tenants_edit),
            item(_("People"), "person", url("people"), shown=owns),
            item(_("Keys"), "key", url("keys"), shown=owns),
            item(_("Settings"), "settings", url("settings"), shown=actor.holds("admin")),
        ],
    }
    return [{"title": title, "items": items} for title, items in groups.items()]
