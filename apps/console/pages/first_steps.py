"""The way from an empty platform to a first call."""

from django.http import HttpRequest
from django.utils.translation import gettext as _

from apps.configuration import permissions
from apps.configuration.kinds import KINDS
from apps.configuration.models import Budget, Resource
from apps.console.blocks import Action, Block, Table, badge, url, with_note
from apps.console.pages import keys
from apps.tenancy import access
from apps.tenancy import keys as api_keys
from apps.tenancy.actor import Actor
from apps.tenancy.governed import SERVING
from apps.tenancy.models import Tenant


def guide(request: HttpRequest, actor: Actor) -> list[Block | None]:
    def adding(name: str) -> str | None:
        return url("object_add", KINDS[name], first=1) if permissions.may_create(actor, KINDS[name]) else None

    has_key = access.visible(actor, api_keys.live()).filter(role="planner").exists()
    steps = [
        (_("Add a tenant"), _("The customer or team on whose behalf work is done."), adding("tenant")),
        (_("Add a resource"), _("An API, a model or a team, and how much it can take."), adding("resource")),
        (_("Add a budget"), _("The most that may be spent, by the resources' prices."), adding("budget")),
        (_("Create a key"), _("Your program sends it with every call."), url("key_add")),
        (
            _("Make a first call"),
            _("Ask before each piece of work, go on if the answer is ADMIT, and then say that it ended."),
            None,
        ),
    ]
    has_tenant, has_resource, has_budget = (
        access.visible(actor, model).filter(state__in=SERVING).exists()
        for model in (Tenant, Resource, Budget)
    )
    has = [has_tenant, has_resource, has_budget, has_key, False]
    rows = [
        [
            number + 1,
            with_note(title, meaning),
            badge(_("Done"), "good")
            if has[number]
            else Action(title, href, "primary" if number == has.index(False) else "")
            if href
            else "",
        ]
        for number, (title, meaning, href) in enumerate(steps)
    ]
    call = keys.example_call(request, actor, "YOUR_KEY") if has_tenant and has_resource and has_key else None
    return [Table(_("First steps"), [], rows), call]
