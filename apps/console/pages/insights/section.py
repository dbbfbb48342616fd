from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from apps.configuration.kinds import kind_of
from apps.configuration.models import Budget, Quota, Resource
from apps.console.blocks import Action, url
from apps.console.pages.insights import booking, forecasts, overload, statements, usage, what_ifs
from apps.console.sections import Entry, Section
from apps.tenancy.actor import Actor
from apps.tenancy.governed import Governed
from apps.tenancy.models import Tenant


def _object_actions(actor: Actor, row: Governed) -> list[Action]:
    if isinstance(row, Tenant):
        return [Action(_("Usage"), url("usage", tenant=row.id))]
    actions = [Action(_("Usage"), url("usage", resource=row.id, by="tenant"))] * isinstance(row, Resource)
    if isinstance(row, Resource | Quota | Budget) and row.serves:
        actions.append(Action(_("Forecast"), url("forecast", kind_of(row), row.id)))
    return actions


SECTION = Section(
    pages={
        "overload": ("overload/", overload.read),
        "usage": ("usage/", usage.read),
        "usage_export": ("usage/_export/", usage.export),
        "usage_charges": ("usage/charges/", usage.charges),
        "usage_book": ("usage/_book/", booking.book),
        "statements": ("usage/statements/", statements.browse),
        "statement": ("usage/statements/<id:tenant>/", statements.read),
        "forecasts": ("forecasts/", forecasts.browse),
        "forecast": ("<kind:kind>/<id:object_id>/forecast/", forecasts.read),
        "what_ifs": ("what-ifs/", what_ifs.WhatIfs.view),
        "what_if_add": ("what-ifs/_add/", what_ifs.ask),
        "what_if": ("what-ifs/<id:what_if_id>/", what_ifs.read),
    },
    entries=[
        Entry("operations", gettext_lazy("Overload"), "waves", "overload"),
        Entry("insights", gettext_lazy("Usage"), "bar_chart", "usage"),
        Entry("insights", gettext_lazy("Statements"), "receipt", "statements"),
        Entry("insights", gettext_lazy("Forecasts"), "query_stats", "forecasts"),
        Entry("insights", gettext_lazy("What-if"), "replay", "what_ifs"),
    ],
    object_actions=_object_actions,
    change_blocks=what_ifs.offer,
)
