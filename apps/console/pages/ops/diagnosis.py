"""What is wrong with a resource, in a sentence, and the button that answers it."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from django.utils.translation import gettext as _
from django.utils.translation import pgettext_lazy

from apps.admission.queries import checkups
from apps.admission.queries.checkups import Checkup
from apps.audit import clock
from apps.configuration import limits
from apps.configuration.kinds import KINDS
from apps.configuration.models import Resource
from apps.console import cells, words
from apps.console.blocks import Action, Notice, Tone, badge, url
from apps.console.pages.raises import raisable
from apps.kernel.monitoring.reviews import DEGRADED_FROM
from apps.kernel.queries.health import OrderInForce
from apps.tenancy import access
from apps.tenancy.actor import Actor

BANDS: dict[str, tuple[object, Tone]] = {
    "NORMAL": (pgettext_lazy("band", "Normal"), "good"),
    "ATTENTION": (pgettext_lazy("band", "Attention"), "busy"),
    "RESTRICTION": (pgettext_lazy("band", "Restriction"), "busy"),
    "PROTECTION": (pgettext_lazy("band", "Protection"), "bad"),
    "RECOVERY": (pgettext_lazy("band", "Recovery"), "busy"),
}
CIRCUITS: dict[str, tuple[object, Tone]] = {
    "CLOSED": (pgettext_lazy("circuit", "Closed: work flows"), "good"),
    "HALF_OPEN": (pgettext_lazy("circuit", "Half open: probing"), "busy"),
    "OPEN": (pgettext_lazy("circuit", "Open: work is held back"), "bad"),
}


class Trouble(NamedTuple):
    text: str
    tone: Tone
    remedy: Action | None = None
    """For someone who may edit the resource."""
    see: Action | None = None
    """For anyone."""

    def actions(self, edits_it: bool) -> list[Action]:
        return list(filter(None, [self.remedy if edits_it else None, self.see]))


def troubles(checkup: Checkup) -> list[Trouble]:
    """The most telling first."""
    found = [*_stops(checkup), *_circuit(checkup)]
    state = checkup.state
    if state.status != "AVAILABLE" and not found:
        found.append(_other_cause(checkup))
    elif _is_erring(checkup) and not found:
        text = _("%(share)s of recent calls failed or were too slow, too few so far to hold work back.")
        found.append(Trouble(text % {"share": percent(checkup.health.error_rate)}, "busy"))
    return [*found, *_overload(checkup)]


def of_unavailable(actor: Actor, resource_ids: Iterable[str]) -> dict[str, tuple[Checkup, Trouble]]:
    """Those of them that take no work now, each with its cause."""
    rows = access.visible(actor, Resource).filter(id__in=list(resource_ids))
    return {
        each.row.id: (each, troubles(each)[0])
        for each in checkups.of(actor, list(rows))
        if each.state.status == "UNAVAILABLE"
    }


def notices(actor: Actor, resource_ids: Iterable[str]) -> list[Notice]:
    """For a page about work that needs them: why each takes no work now, with the remedy."""
    return [
        Notice(f"{id_}: {trouble.text}", trouble.tone, trouble.actions(access.may(actor, checkup.row)))
        for id_, (checkup, trouble) in of_unavailable(actor, resource_ids).items()
    ]


def status(checkup: Checkup) -> str:
    if _is_erring(checkup):
        return badge(_("Available, with errors"), "busy")
    return cells.state(cells.status_of(checkup.state))


def _is_erring(checkup: Checkup) -> bool:
    """It takes several failures to be degraded, however large their share."""
    return checkup.state.status == "AVAILABLE" and checkup.health.error_rate >= DEGRADED_FROM


def band(name: str) -> str:
    return badge(*BANDS[name])


def percent(share: float) -> str:
    return f"{share:.0%}"


def ending(order: OrderInForce) -> str:
    if order.until is None:
        return _("It has no set end.")
    return _("Ends: %(when)s.") % {"when": words.from_now(order.until)}


def _button(label: str, route: str, checkup: Checkup) -> Action:
    return Action(label, url(route, checkup.row.id), "small")


def _ordered(what: str, order: OrderInForce) -> str:
    who = ": ".join(filter(None, [order.actor, order.reason and f"“{order.reason}”"]))
    return " ".join(filter(None, [what, ending(order), who and f"({who})"]))


def _stops(checkup: Checkup) -> Iterator[Trouble]:
    health, resume = checkup.health, _button(_("Resume"), "resource_resume", checkup)
    meanings = {
        "PAUSE": (_("It is paused."), resume),
        "DRAIN": (_("It is draining, and takes no new work."), resume),
        "OPEN": (
            _("Its circuit is held open."),
            _button(_("Close the circuit"), "resource_close_circuit", checkup),
        ),
    }
    for order in health.orders:
        if order.order in meanings:
            text, remedy = meanings[order.order]
            yield Trouble(_ordered(text, order), "bad", remedy)
    if health.heartbeat_due_at and health.heartbeat_due_at <= clock.now():
        text = _("Its heartbeat is %(time)s overdue.") % {"time": words.ago(health.heartbeat_due_at)}
        yield Trouble(text, "bad", resume)
    elif health.heartbeat == "UNAVAILABLE":
        yield Trouble(_("Its heartbeat says that it is unavailable."), "bad", resume)
    entity = checkup.row.entity
    if 0 in limits.of_resource(entity).values() and checkup.state.status == "UNAVAILABLE":
        edit = Action(_("Edit"), url("object_edit", KINDS["resource"], checkup.row.id), "small")
        yield Trouble(_("A limit of 0 closes it."), "bad", edit)


def _circuit(checkup: Checkup) -> Iterator[Trouble]:
    health, close = checkup.health, _button(_("Close the circuit"), "resource_close_circuit", checkup)
    if any(order.order == "OPEN" for order in health.orders):
        return
    # While it is stopped for another reason, `reopens_at` speaks of that.
    reopens_at = None if any(_stops(checkup)) else health.reopens_at
    again = _("Next try: %(when)s.") % {"when": words.from_now(reopens_at)} if reopens_at else ""
    if health.circuit == "OPEN" or (health.circuit == "HALF_OPEN" and reopens_at):
        yield Trouble(f"{_('Failures in a row opened its circuit.')} {again}", "bad", close)
    elif health.circuit == "HALF_OPEN":
        yield Trouble(_("Its circuit is half open: the next request tests it."), "busy", close)
    elif reopens_at:
        rest = _button(_("End the rest"), "resource_close_circuit", checkup)
        yield Trouble(f"{_('It asked its callers to rest.')} {again}", "bad", rest)
    elif health.tenants_held_back or health.users_held_back:
        users = [f"{tenant}/{each}" for tenant, own in health.users_held_back.items() for each in own]
        text = _("Held back by their own failures: %(tenants)s.")
        yield Trouble(
            text % {"tenants": words.some_of([*health.tenants_held_back, *users], 5)}, "busy", close
        )


def _other_cause(checkup: Checkup) -> Trouble:
    row, state, health, _is_whole = checkup
    graph = Action(_("Dependencies"), url("dependencies", resource=row.id), "small")
    has_dependencies = bool(getattr(row.entity, "depends_on", ()))
    if cells.status_of(state) == "UNAVAILABLE" and state.bottleneck != row.id:
        return Trouble(
            _("It depends on %(id)s, which is unavailable.") % {"id": state.bottleneck}, "bad", see=graph
        )
    see = graph if has_dependencies else None
    if state.status == "UNAVAILABLE" and not has_dependencies:
        return Trouble(_("It is outside its working hours."), "plain")
    if state.status == "UNAVAILABLE":
        return Trouble(
            _("It, or something that it depends on, is outside its working hours."), "plain", see=see
        )
    if state.status == "SATURATED":
        queue = Action(_("Queue"), url("queue", resource=row.id), "small")
        is_own_limit = state.bottleneck == row.id and raisable(row.entity)
        more = Action(_("Raise"), url("raise", KINDS["resource"], row.id), "small") if is_own_limit else None
        return Trouble(_("A limit is full, so new work waits."), "busy", more, see or queue)
    if state.status == "RECOVERING":
        return Trouble(_("After an outage, work returns a little at a time."), "busy", see=see)
    drain = _button(_("Drain"), "resource_drain", checkup)
    if health.heartbeat == "DEGRADED":
        return Trouble(_("Its heartbeat says that it is degraded."), "busy", drain)
    if health.error_rate >= 0.01:
        text = _("%(share)s of recent calls failed or were too slow.") % {"share": percent(health.error_rate)}
        return Trouble(text, "busy", drain)
    return Trouble(_("Recent failures, here or in a dependency, have slowed it down."), "busy", see=see)


def _overload(checkup: Checkup) -> Iterator[Trouble]:
    health = checkup.health
    override = _button(_("Override the band"), "resource_band", checkup)
    name, tone = BANDS[health.band]
    held = next((order for order in health.orders if order.order in BANDS), None)
    if held:
        text = _("Its band is held at %(band)s.") % {"band": name}
        yield Trouble(
            _ordered(text, held), "busy", _button(_("Change the override"), "resource_band", checkup)
        )
    elif health.band != "NORMAL":
        yield Trouble(_("Its queue is long, so it is in the %(band)s band.") % {"band": name}, tone, override)
