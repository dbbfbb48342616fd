"""The list and the page of every kind of configuration."""

import json
from collections.abc import Sequence
from typing import Any
from urllib.parse import urlencode

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import redirect
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from apps.configuration import disclosure, edits, permissions, shapes
from apps.configuration.kinds import Kind
from apps.configuration.models import Change
from apps.configuration.sheets.columns import SHEET_KINDS
from apps.console.blocks import Action, Block, Facts, Live, Notice, link, url, with_note
from apps.console.cells import state, when
from apps.console.forms import summary
from apps.console.forms.outline import outline
from apps.console.lists.base import Column, ListAdmin
from apps.console.navigation import list_of
from apps.console.page import show
from apps.console.pages import overviews, raises
from apps.console.pages.audit import history
from apps.console.pages.editing import MOVES
from apps.console.sections import sections
from apps.listing.configuration import filters_of
from apps.tenancy import access
from apps.tenancy.actor import Actor
from apps.tenancy.governed import Governed, State

_PURPOSES = {
    "resource": gettext_lazy("A resource is anything with limited capacity: an API, a model, a team."),
    "capability": gettext_lazy("A capability names a kind of work, and the resources that it needs."),
    "quota": gettext_lazy("A quota limits the requests, tokens or other use of a tenant, user or agent."),
    "budget": gettext_lazy("A budget limits what may be spent in a period."),
    "pool": gettext_lazy("A pool holds resources that can stand in for one another."),
    "workclass": gettext_lazy("A class sets the priority and the terms of work that matches your rules."),
    "unit": gettext_lazy("A unit is something of your own to count, limit and price, such as pages."),
    "sheddingpolicy": gettext_lazy("A shedding policy says at what load less urgent work is turned away."),
    "tenant": gettext_lazy("A tenant is a customer or team, with its own keys and a fair share of capacity."),
    "owner": gettext_lazy("An owner is a team that governs resources, quotas and budgets."),
    "classification": gettext_lazy("A classification can make changes need a second person's approval."),
}


class Objects(ListAdmin[Governed]):
    ordering, sortable_by = ("id",), ("id", "state", "type", "tenant", "updated_at")
    actions = ("edit",)
    exported = ("id", "name", "state", "version", "updated_at", "settings")

    def __init__(self, actor: Actor, kind: Kind) -> None:
        self.kind, self.model, self.filterset_class = kind, kind.model, filters_of(kind)
        self.title, self.list_filter = list_of(kind).label, list(self.filterset_class.base_filters)
        self.creates = permissions.may_create(actor, kind)
        advice = (
            _("Add the first with the button above.")
            if self.creates
            else _("There are none that you can see.")
        )
        self.advice = f"{_PURPOSES.get(kind.name, '')} {advice}"
        super().__init__(actor)

    def columns(self, rows: Sequence[Governed]) -> list[Column[Governed]]:
        headings, cells = overviews.columns(self.actor, self.kind, list(rows))
        sorts = {_("Type"): "type", _("Open to"): "tenant", _("Last changed"): "updated_at"}
        return [
            Column(
                _("Id"), lambda row: with_note(link(row.id, url("object", self.kind, row.id)), row.name), "id"
            ),
            *(
                Column(
                    heading,
                    {row: each[index] for row, each in zip(rows, cells, strict=True)}.get,
                    sorts.get(heading, ""),
                    is_money=heading == _("Limit"),
                )
                for index, heading in enumerate(headings)
            ),
            Column(_("State"), lambda row: state(row.state), "state"),
        ]

    def order(self, query: QueryDict) -> Sequence[str]:
        order = super().order(query)
        return order if hasattr(self.model, order[0].removeprefix("-")) else self.ordering

    def buttons(self, request: HttpRequest) -> list[Action | None]:
        kind, imports = self.kind, self.kind in SHEET_KINDS and self.actor.holds_anywhere("owner")
        return [
            Action(_("Edit all that match"), self._edit_all(request)) if self.tickable else None,
            Action(_("Import"), url("objects_import", kind)) if imports else None,
            Action(_("Add %(kind)s") % {"kind": kind.label}, url("object_add", kind), "primary")
            if self.creates
            else None,
        ]

    def exports(self, query: str) -> list[Action]:
        """A kind that can be imported is exported as the sheet that its import reads."""
        if self.kind not in SHEET_KINDS:
            return super().exports(query)
        return [
            Action(
                _("Export %(format)s") % {"format": each.upper()},
                url("objects_export", self.kind, each) + query,
                "small",
            )
            for each in ("csv", "xlsx")
        ]

    def records(self, rows: Sequence[Governed]) -> list[list[Any]]:
        return [
            [
                row.id,
                row.name,
                row.state,
                row.version,
                row.updated_at,
                json.dumps(settings, ensure_ascii=False),
            ]
            for row in rows
            for settings in [shapes.as_data(disclosure.shown(self.actor, row))]
        ]

    @admin.action(description=gettext_lazy("Edit"))
    def edit(self, request: HttpRequest, ticked: QuerySet[Governed]) -> HttpResponse:
        if request.POST.get("select_across"):
            return redirect(self._edit_all(request))
        return redirect(url("objects_edit", self.kind) + "?" + urlencode([("id", row.id) for row in ticked]))

    def _edit_all(self, request: HttpRequest) -> str:
        filters = {name: request.GET.getlist(name) for name in self.list_filter}
        return f"{url('objects_edit', self.kind)}?{urlencode({'all': 1, **filters}, doseq=True)}"


def read(request: HttpRequest, actor: Actor, kind: Kind, object_id: str) -> HttpResponse:
    row = access.get(actor, kind.model, object_id)
    edits_it = access.may(actor, row)
    moves = [
        Action(str(MOVES[each][0]), url("object_move", kind, row.id, each.lower()), "small")
        for each in edits.NEXT_STATES[row.state]
    ]
    actions: list[Action | None] = [*overviews.actions(actor, row)]
    actions += (action for section in sections() for action in section.object_actions(actor, row))
    if edits_it and (row.tenants_edit or kind.name == "owner"):
        actions.append(
            Action(_("Team") if kind.name == "owner" else _("Access"), url("grants", kind, row.id))
        )
    if edits_it and row.state != State.RETIRED:
        actions.append(Action(_("Edit"), url("object_edit", kind, row.id), "primary"))
    blocks: list[Block | None] = [
        _standing(row, moves if edits_it else []),
        _pending(actor, kind, row),
        Live(live) if row.serves and (live := overviews.figures(request, actor, row, edits_it)) else None,
        raises.running(actor, row, edits_it),
        Facts(_("Settings"), _settings(actor, kind, row), moves if edits_it and row.serves else []),
        history(actor, kind.name, row.id) if disclosure.sees_all_of(actor, row) else None,
    ]
    return show(request, row.id, *blocks, trail=[list_of(kind)], actions=actions)


def _settings(actor: Actor, kind: Kind, row: Governed) -> list[tuple[str, object]]:
    author = row.updated_by if disclosure.sees_all_of(actor, row) else ""
    return [
        *summary.settings(outline(kind.shape), shapes.as_data(disclosure.shown(actor, row))),
        (_("State"), state(row.state)),
        (_("Version"), row.version),
        (_("Last changed"), with_note(when(row.updated_at), author)),
    ]


def _standing(row: Governed, moves: list[Action]) -> Notice | None:
    if row.serves:
        return None
    if row.state == State.RETIRED:
        return Notice(_("This is retired, and serves nothing."), "plain", moves)
    return Notice(_("This serves nothing until it is activated."), "busy", moves)


def _pending(actor: Actor, kind: Kind, row: Governed) -> Notice | None:
    waiting = access.visible(actor, Change).filter(
        status="PENDING", items__kind=kind.name, items__object_id=row.id
    )
    links = [Action(str(change), url("change", change.pk), "small") for change in waiting[:5]]
    return Notice(_("A change to this is waiting for approval."), "busy", links) if links else None
