"""For the home page: the resources under most pressure, and their queues."""

from heapq import nlargest

from django.utils.translation import gettext as _

from apps.admission import live
from apps.configuration import disclosure
from apps.configuration.kinds import KINDS
from apps.configuration.models import Resource
from apps.console import words
from apps.console.blocks import Action, Table, Tone, link, meter, together, url
from apps.console.cells import state, status_of, to_object
from apps.kernel.queries import resources as queries
from apps.kernel.queries.resources import Busy
from apps.tenancy import access
from apps.tenancy.actor import Actor

ROWS = 6
_CANDIDATES = 24


def busiest(actor: Actor) -> list[Busy]:
    tenants = actor.tenants()
    rows = access.visible(actor, Resource).only("tenant", "owner")
    seen = None if tenants is None else {row.id: disclosure.sees_all_of(actor, row) for row in rows}
    return live.look(queries.busiest(seen, tenants, ROWS, _CANDIDATES))


def resources(lines: list[Busy]) -> Table:
    def order(line: Busy) -> tuple[bool, float, int]:
        return status_of(line.state) == "UNAVAILABLE", line.pressure or 0, line.waiting

    rows = [
        [to_object("resource", line.state.resource_id), _fullness(line), state(status_of(line.state))]
        for line in sorted(lines, key=order, reverse=True)[:ROWS]
    ]
    everything = Action(_("All"), url("objects", KINDS["resource"]), "small")
    columns = [_("Resource"), _("Fullest limit"), _("Now")]
    return Table(_("Resources by pressure"), columns, rows, _("No resources yet."), [everything])


def queues(lines: list[Busy]) -> Table:
    longest = nlargest(ROWS, (each for each in lines if each.waiting), key=lambda each: each.waiting)
    rows = [
        [
            link(each.state.resource_id, url("queue", resource=each.state.resource_id)),
            together(meter(each.waiting, longest[0].waiting), words.number(each.waiting)),
            words.rough_duration(each.waited_ms),
        ]
        for each in longest
    ]
    columns = [_("Resource"), _("Waiting"), _("The first has waited")]
    return Table(
        _("Queues"), columns, rows, _("Nothing is waiting."), [Action(_("All"), url("queue"), "small")]
    )


def _fullness(line: Busy) -> str | None:
    if line.pressure is None:
        return None
    percent = round(100 * line.pressure)
    tone: Tone = "bad" if status_of(line.state) == "UNAVAILABLE" else "busy" if percent >= 90 else "plain"
    return together(meter(percent, 100, tone), f"{percent}%")
