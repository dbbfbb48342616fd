"""Where these pages join the admin."""

from django.http import HttpRequest
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from apps.admission import reservations
from apps.configuration.models import Resource
from apps.console.blocks import Action, url
from apps.console.pages.later import overview, reserving, timeline
from apps.console.sections import Blocks, Entry, Section
from apps.tenancy.actor import Actor
from apps.tenancy.governed import Governed


def _actions(actor: Actor, row: Governed) -> list[Action]:
    if isinstance(row, Resource) and row.serves and reserving.limits_of(row):
        return [Action(_("Reserve"), url("reserve", row.id))] * reservations.may_reserve(actor, row)
    return []


def _figures(request: HttpRequest, actor: Actor, row: Governed) -> Blocks:
    if not isinstance(row, Resource):
        return []
    booked = [each for each in reservations.seen(actor, row) if each.state in overview.OPEN]
    own: Blocks = (
        [timeline.chart(actor, row, booked), overview.reserved(actor, booked, row)] if booked else []
    )
    return [*own, overview.reaching(actor, row)]


SECTION = Section(
    pages={
        "later": ("later/", overview.browse),
        "reserve": ("resources/<id:resource_id>/reserve/", reserving.add),
        "reservation_cancel": (
            "resources/<id:resource_id>/reservations/<id:reservation_id>/cancel/",
            reserving.cancel,
        ),
    },
    entries=[Entry("operations", gettext_lazy("Later work"), "event_upcoming", "later")],
    object_actions=_actions,
    object_figures=_figures,
)
