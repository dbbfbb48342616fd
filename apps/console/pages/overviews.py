"""What each kind adds to its list and its page."""

from typing import Any

from django.http import HttpRequest
from django.utils.translation import gettext as _

from apps.configuration import disclosure
from apps.configuration.kinds import Kind, kind_of
from apps.configuration.models import Allowance, Resource
from apps.console.blocks import Action, Block, url
from apps.console.cells import when
from apps.console.forms import summary
from apps.console.forms.outline import outline
from apps.console.pages import allowances, resources
from apps.tenancy.actor import Actor
from apps.tenancy.governed import Governed


def columns(actor: Actor, kind: Kind, rows: list[Any]) -> tuple[list[str], list[list[object]]]:
    """Headings, and each row's cells."""
    if kind.model is Resource:
        return resources.columns(actor, rows)
    if issubclass(kind.model, Allowance):
        return allowances.columns(actor, rows)
    part = outline(kind.shape)
    own = part.only(*(each.key for each in part.children or () if each.key not in ("id", "name")))
    cells = [[summary.in_brief(own, disclosure.shown(actor, row)), when(row.updated_at)] for row in rows]
    if not own.children:
        return [_("Last changed")], [[changed] for _settings, changed in cells]
    return [_("Settings"), _("Last changed")], [list(each) for each in cells]


def blocks(request: HttpRequest, actor: Actor, row: Governed, edits_it: bool) -> list[Block | None]:
    """The live figures of an object that serves."""
    if isinstance(row, Resource):
        return resources.blocks(actor, row, edits_it)
    if isinstance(row, Allowance):
        return allowances.blocks(request, actor, row, edits_it)
    return []


def actions(actor: Actor, row: Governed) -> list[Action]:
    """Where else to go from it."""
    kind = kind_of(row).name
    if kind in ("resource", "capability") and row.serves and actor.tenants() != frozenset():
        return [Action(_("Try a request"), url("try", **{kind: row.id}))]
    if kind == "tenant":
        people = [Action(_("People"), url("people", tenant=row.id)), Action(_("Keys"), url("keys", q=row.id))]
        return [
            Action(_("Admissions"), url("admissions", tenant=row.id)),
            *people * actor.holds("owner", row.id),
        ]
    return []
