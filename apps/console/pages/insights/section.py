from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from apps.configuration.models import Resource
from apps.console.blocks import Action, url
from apps.console.pages.insights import overload, statements, usage
from apps.console.sections import Entry, Section
from apps.tenancy.actor import Actor
from apps.tenancy.governed import Governed
from apps.tenancy.models import Tenant


def _object_actions(actor: Actor, row: Governed) -> list[Action]:
    if isinstance(row, Tenant):
        return [Action(_("Usage"), url("usage", tenant=row.id))]
    if isinstance(row, Resource):
        return [Action(_("Usage"), url("usage", resource=row.id, by="tenant"))]
    return []


SECTION = Section(
    pages={
        "overload": ("overload/", overload.read),
        "usage": ("usage/", usage.read),
        "usage_export": ("usage/_export/", usage.export),
        "usage_charges": ("usage/charges/", usage.charges),
        "usage_book": ("usage/_book/", statements.book),
        "statement": ("usage/statements/<id:tenant>/", statements.read),
    },
    entries=[
        Entry("now", gettext_lazy("Overload"), "waves", "overload"),
        Entry("insights", gettext_lazy("Usage"), "bar_chart", "usage"),
    ],
    object_actions=_object_actions,
)
