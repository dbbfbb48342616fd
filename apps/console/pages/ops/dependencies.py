"""What depends on what, drawn with the bottleneck of each chain marked."""

from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from apps.admission import live
from apps.admission.queries import checkups
from apps.configuration.kinds import KINDS
from apps.configuration.models import Resource
from apps.console import words
from apps.console.blocks import Action, Filters, Live, Notice, Table, Tone, url, with_note
from apps.console.cells import state, state_name, status_of, to_object
from apps.console.forms.inputs import suggesting
from apps.console.forms.plain import FilterForm
from apps.console.page import require, show
from apps.console.pages.ops.drawing import Box, Drawing, draw
from apps.console.pages.ops.health import per_second
from apps.console.paging import PAGE_ROWS
from apps.kernel.queries.health import own_limits
from apps.kernel.queries.resources import ResourceState
from apps.tenancy import access
from apps.tenancy.actor import Actor
from apps.tenancy.governed import SERVING

Graph = dict[str, tuple[str, ...]]

MOST_CHAINS, _MOST_BOXES = 8, 24
"""One chain is always drawn whole, and the configuration keeps that to 100."""
_TONES: dict[str, Tone] = {"AVAILABLE": "good", "UNAVAILABLE": "bad", "OFF_DUTY": "plain"}


class GraphFilters(FilterForm):
    resource = forms.CharField(label=gettext_lazy("Resource"), required=False, widget=suggesting("resources"))


def browse(request: HttpRequest, actor: Actor) -> HttpResponse:
    require(actor, "viewer")
    filters, graph = GraphFilters(request.GET), _visible_graph(actor)
    if focus := filters.given("resource"):
        heads = [each for each, below in graph.items() if focus in below]
        first = [focus] if graph.get(focus) else []
    else:
        needed = {each for below in graph.values() for each in below}
        heads, first = [each for each, below in graph.items() if below and each not in needed], []
    if not (heads or first):
        advice = _(
            "No resource depends on another. Edit a resource to say what each of its requests also takes."
        )
        nothing = _("It has no dependencies or dependants that you can see.") if focus else advice
        resources = Action(_("Resources"), url("objects", KINDS["resource"]), "small")
        return show(request, _("Dependencies"), Filters(filters), Notice(nothing, actions=[resources]))
    ranked = list(dict.fromkeys([*first, *checkups.eventful(actor, heads), *heads]))
    chains = list(checkups.states(actor, ranked[:PAGE_ROWS]).values())
    blocks: list[Any] = [_drawing(actor, graph, chains, len(ranked)), _table(chains, len(ranked))]
    return show(request, _("Dependencies"), Filters(filters), Live(blocks))


def _visible_graph(actor: Actor) -> Graph:
    seen = dict.fromkeys(
        access.visible(actor, Resource).filter(state__in=SERVING).values_list("id", flat=True)
    )
    edges = {id_: each.spec.depends_on for id_, each in live.catalog().resources.items()}
    return {id_: tuple(each for each in edges[id_] if each in seen) for id_ in seen if id_ in edges}


def _below(graph: Graph, head: str) -> Graph:
    found: Graph = {}
    waiting = [head]
    while waiting:
        if (id_ := waiting.pop(0)) not in found:
            found[id_] = graph.get(id_, ())
            waiting += found[id_]
    return found


def _drawing(actor: Actor, graph: Graph, chains: list[ResourceState], total: int) -> Drawing | None:
    drawn: Graph = {}
    heads: list[ResourceState] = []
    for chain in chains[:MOST_CHAINS]:
        larger = drawn | _below(graph, chain.resource_id)
        if drawn and len(larger) > _MOST_BOXES:
            break
        drawn = larger
        heads.append(chain)
    if not drawn:
        return None
    states = checkups.states(actor, drawn)
    own = live.look(own_limits(list(states)))
    bottlenecks = {each.bottleneck for each in heads if _is_limited(each)}
    boxes = [
        Box(
            id_,
            url("object", KINDS["resource"], id_),
            _worded(*own[id_]),
            state_name(status_of(states[id_])),
            _TONES.get(status_of(states[id_]), "busy"),
            id_ in bottlenecks,
        )
        for id_ in own
    ]
    note = _("An arrow points to what each request also takes. A box shows its resource's own limit.")
    if len(heads) < total:
        note += " " + _("%(shown)s of %(all)s chains are drawn.") % {
            "shown": len(heads),
            "all": words.number(total),
        }
    return draw(_("Dependencies"), drawn, boxes, note)


def _worded(rate: float | None, slots: int | None) -> str:
    if rate is not None:
        return per_second(rate)
    return _("No limit") if slots is None else _("%(count)s at once") % {"count": words.number(slots)}


def _is_limited(chain: ResourceState) -> bool:
    return chain.effective_requests_per_second is not None or chain.available is not None


def _table(chains: list[ResourceState], total: int) -> Table:
    rows = [
        [
            to_object("resource", each.resource_id),
            state(status_of(each)),
            with_note(each.bottleneck, _("Itself") * (each.bottleneck == each.resource_id))
            if _is_limited(each)
            else None,
            None if (rate := each.effective_requests_per_second) is None else per_second(rate),
            Action(_("Draw"), url("dependencies", resource=each.resource_id), "small"),
        ]
        for each in chains
    ]
    note = _("The worst %(shown)s of %(all)s. Search to find another.") % {
        "shown": len(rows),
        "all": words.number(total),
    }
    columns = [_("Resource"), _("Status"), _("Bottleneck"), _("The chain allows"), ""]
    return Table(_("Chains"), columns, rows, note=note if total > len(rows) else "")
