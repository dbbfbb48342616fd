"""The admin site. No model admin is registered with it: see `lists/base.py`."""

from typing import Any

from django.http import HttpRequest
from django.utils.translation import gettext as _
from unfold.sites import UnfoldAdminSite

from apps.console.blocks import url
from apps.console.navigation import sidebar
from apps.tenancy import identities
from apps.tenancy.actor import Actor


def actor_of(request: HttpRequest) -> Actor:
    if "actor" not in vars(request):
        vars(request)["actor"] = identities.of_user(request.user)
    actor: Actor = vars(request)["actor"]
    return actor


class ConsoleSite(UnfoldAdminSite):  # type: ignore[misc]
    def has_permission(self, request: HttpRequest) -> bool:
        """Anyone active may come in. What they see there follows from their roles."""
        return request.user.is_active

    def get_sidebar_list(self, request: HttpRequest) -> list[dict[str, Any]]:
        return sidebar(actor_of(request), request.path)

    def extra_context(self, context: dict[str, Any], request: HttpRequest) -> dict[str, Any]:
        links = [{"title": _("Language and time zone"), "link": url("preferences")}]
        if request.user.is_authenticated and request.user.has_usable_password():
            links.append({"title": _("Change password"), "link": url("password_change")})
        return context | {"account_links": links}


site = ConsoleSite()
