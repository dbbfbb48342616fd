"""What each kind adds to its list and its page."""

from typing import Any

from django.http import HttpRequest
from django.utils.translation import gettext as _

from apps.configuration import disclosure, references, shapes
from apps.configuration.kinds import KINDS, Kind, kind_of
from apps.configuration.models import Allowance, Resource
from apps.console import words
from apps.console.blocks import Action, Block, url
from apps.console.cells import when
from apps.console.forms.inputs import worded
from apps.console.forms.outline import outline
from apps.console.navigation import list_of
from apps.console.pages import allowances, resources
from apps.console.sections import sections
from apps.tenancy.actor import Actor
from apps.tenancy.governed import Governed

SETTINGS_LISTED = 3


def columns(actor: Actor, kind: Kind, rows: list[Any]) -> tuple[list[str], list[list[object]]]:
    """Headings, and each row's cells."""
    if kind.model is Resource:
        return resources.columns(actor, rows)
    if issubclass(kind.model, Allowance):
        return allowances.columns(actor, rows)
    inputs = [
        each for each in outline(kind.shape).children or () if each.children is None and each.item is None
    ]
    shown = [each for each in inputs if each.key not in ("id", "name")][:SETTINGS_LISTED]
    names_resources = any(KINDS["resource"] in link.targets for link in references.links(kind.shape))
    cells: list[list[object]] = []
    for row in rows:
        entity = disclosure.shown(actor, row)
        data = shapes.in_full(entity)
        used = [each.id for each in references.in_fields(entity) if each.kind.model.tenants_edit]
        settings = [worded(each, data[each.key]) if each.key in data else None for each in shown]
        cells.append([*[words.some_of(used, 3)] * names_resources, *settings, when(row.updated_at)])
    return [*[_("Resources")] * names_resources, *(each.label for each in shown), _("Last changed")], cells


def figures(request: HttpRequest, actor: Actor, row: Governed, edits_it: bool) -> list[Block | None]:
    """The live figures of an object that serves."""
    own: list[Block | None] = []
    if isinstance(row, Resource):
        own = resources.blocks(actor, row, edits_it)
    elif isinstance(row, Allowance):
        own = allowances.blocks(request, actor, row, edits_it)
    return [*own, *(block for section in sections() for block in section.object_figures(request, actor, row))]


def actions(actor: Actor, row: Governed) -> list[Action]:
    """Where else to go from it."""
    kind = kind_of(row).name
    if kind in ("resource", "capability") and row.serves and actor.tenants() != frozenset():
        return [Action(_("Try a request"), url("try", tenant=row.tenant, **{kind: row.id}))]
    if kind == "tenant":
        people = [Action(_("People"), url("people", tenant=row.id)), Action(_("Keys"), url("keys", q=row.id))]
        return [
            *(
                Action(list_of(KINDS[each]).label, url("objects", KINDS[each], tenant=row.id))
                for each in ("resource", "quota", "budget")
            ),
            Action(_("Admissions"), url("admissions", tenant=row.id)),
            *people * actor.holds("owner", row.id),
        ]
    return []
