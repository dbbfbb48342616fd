"""The sidebar: only what the viewer's roles can use."""

from typing import Any

from django.db.models import QuerySet
from django.utils.text import capfirst
from django.utils.translation import gettext_lazy as _

from apps.configuration.kinds import LISTED, Kind, kind_of
from apps.configuration.models import Change, RaiseRequest
from apps.console.blocks import Action, url
from apps.console.paging import MOST_COUNTED, few
from apps.console.sections import Entry, Group, sections
from apps.tenancy import access
from apps.tenancy.actor import Actor
from apps.tenancy.governed import Governed

_GROUPS: dict[Group, object] = {
    "now": "",
    "operations": _("Watch the work"),
    "insights": _("Follow the money"),
    "capacity": _("Set limits"),
    "governance": _("Approve and audit"),
    "organisation": _("Give access"),
}
_ICONS = {
    "resource": "dns",
    "pool": "hub",
    "capability": "bolt",
    "workclass": "rule",
    "quota": "data_usage",
    "budget": "payments",
    "unit": "straighten",
    "sheddingpolicy": "low_priority",
    "tenant": "apartment",
    "owner": "groups",
    "classification": "label",
}
_GROUP_OF: dict[str, Group] = {
    "budget": "insights",
    "classification": "governance",
    "tenant": "organisation",
    "owner": "organisation",
}
"""Any other kind sets limits."""
_ENTRIES = (
    Entry("operations", _("Queue"), "hourglass_top", "queue"),
    Entry("operations", _("Admissions"), "receipt_long", "admissions"),
    Entry("capacity", _("Try a request"), "science", "try"),
    Entry("governance", _("Changes"), "difference", "changes", badge=lambda actor: few(to_approve(actor))),
    Entry(
        "governance",
        _("Raise requests"),
        "trending_up",
        "requests",
        badge=lambda actor: few(to_answer(actor)),
    ),
    Entry("governance", _("Audit"), "history", "audit"),
    Entry("organisation", _("People"), "person", "people", "owner"),
    Entry("organisation", _("Keys"), "key", "keys", "owner"),
)


def to_approve(actor: Actor) -> QuerySet[Change]:
    return access.visible(actor, Change, "owner").filter(status=Change.Status.PENDING)


def to_answer(actor: Actor) -> QuerySet[RaiseRequest]:
    return access.visible(actor, RaiseRequest, "owner").filter(status=RaiseRequest.Status.OPEN)


def list_of(kind: Kind) -> Action:
    return Action(capfirst(str(kind.model._meta.verbose_name_plural)), url("objects", kind))


def trail_to(row: Governed) -> list[Action]:
    kind = kind_of(row)
    return [list_of(kind), Action(row.id, url("object", kind, row.id))]


def sidebar(actor: Actor, path: str) -> list[dict[str, Any]]:
    def item(title: object, icon: str, link: str, badge: str = "") -> dict[str, Any]:
        return {"title": title, "icon": icon, "link": link, "badge": badge}

    items: dict[Group, list[dict[str, Any]]] = {group: [] for group in _GROUPS}
    items["now"].append(item(_("Home"), "home", url("index")))
    for kind in sorted(LISTED, key=_rank) if actor.holds_anywhere("viewer") else ():
        place = item(list_of(kind).label, _ICONS.get(kind.name, "category"), list_of(kind).href)
        items[_GROUP_OF.get(kind.name, "capacity")].append(place)
    for entry in (*_ENTRIES, *(entry for section in sections() for entry in section.entries)):
        if actor.holds_anywhere(entry.role):
            items[entry.group].append(item(entry.title, entry.icon, url(entry.route), entry.badge(actor)))
    if actor.holds("admin"):
        items["organisation"].append(item(_("Settings"), "settings", url("settings")))
    return _grouped(items, path)


def _grouped(items: dict[Group, list[dict[str, Any]]], path: str) -> list[dict[str, Any]]:
    """One group is open at a time, so that all fit on a small screen. A closed one adds up its counts."""
    above = [(each, group) for group in items for each in items[group] if path.startswith(each["link"])]
    current, opened = max(above, key=lambda each: len(each[0]["link"]), default=({}, "now"))
    current["active"] = current.get("link") != url("index") or path == url("index")
    groups = []
    for group, title in _GROUPS.items():
        counts = [each["badge"] for each in items[group] if each["badge"]]
        badge = capped(sum(int(each.rstrip("+")) + each.endswith("+") for each in counts))
        is_open = group == ("operations" if opened == "now" else opened)
        groups.append(
            {"name": group, "title": title, "items": items[group], "badge": badge, "is_open": is_open}
        )
    return groups


def capped(count: int) -> str:
    return f"{MOST_COUNTED}+" if count > MOST_COUNTED else str(count or "")


def _rank(kind: Kind) -> int:
    return [*_ICONS, kind.name].index(kind.name)
