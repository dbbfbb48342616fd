"""Where these pages join the admin."""

from django.http import HttpRequest
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from apps.admission.orders import may_pause
from apps.configuration.models import Pool, Resource
from apps.console.blocks import Action, url
from apps.console.pages.ops import dependencies, health, leases, orders, pauses, pools
from apps.console.sections import Blocks, Entry, Section
from apps.tenancy.actor import Actor
from apps.tenancy.governed import Governed
from apps.tenancy.models import Tenant


def _actions(actor: Actor, row: Governed) -> list[Action]:
    if isinstance(row, Tenant) and row.serves and may_pause(actor, row):
        return [Action(_("Pause"), url("tenant_pause", row.id))]
    if isinstance(row, Resource) and row.serves:
        return [Action(_("Leases"), url("resource_leases", row.id))]
    return []


def _figures(request: HttpRequest, actor: Actor, row: Governed) -> Blocks:
    if isinstance(row, Resource):
        return [*health.blocks(actor, row), pools.stand_ins(actor, row)]
    if isinstance(row, Pool):
        return pools.blocks(actor, row)
    paused = pauses.in_force(actor, row.id) if isinstance(row, Tenant) else None
    return [paused] if paused else []


SECTION = Section(
    pages={
        "health": ("health/", health.browse),
        "dependencies": ("dependencies/", dependencies.browse),
        **orders.pages(),
        "resource_leases": ("resources/<id:resource_id>/leases/", leases.browse),
        "resource_end_leases": ("resources/<id:resource_id>/leases/<id:tenant_id>/end/", leases.end_tenants),
        "admission_end_lease": ("admissions/<id:admission_id>/end-lease/", leases.end),
        "tenant_pause": ("tenants/<id:tenant_id>/pause/", pauses.pause),
        "tenant_resume": ("tenants/<id:tenant_id>/resume/", pauses.resume),
    },
    entries=[
        Entry("operations", gettext_lazy("Health"), "monitor_heart", "health"),
        Entry("operations", gettext_lazy("Dependencies"), "account_tree", "dependencies"),
    ],
    object_actions=_actions,
    object_figures=_figures,
    admission_blocks=pools.routing_of,
)
