"""The links between a list's pages, and counts that stop early."""

from typing import TypeVar
from urllib.parse import urlencode

from django.db.models import Model, QuerySet
from django.http import HttpRequest
from django.utils.translation import gettext as _

from apps.console.blocks import Action
from apps.listing.paging import page

Row = TypeVar("Row", bound=Model)

PAGE_ROWS = 50
MOST_COUNTED = 99
CURSORS = ("before", "after")


def paged(
    request: HttpRequest, rows: QuerySet[Row], *order: str, among: QuerySet[Row] | None = None
) -> tuple[list[Row], list[Action]]:
    """One page, and the links to its neighbours."""
    backwards = "before" in request.GET
    cursor = request.GET.get("before" if backwards else "after")
    shown, *neighbours = page(rows, order, PAGE_ROWS, cursor, backwards=backwards, among=among)
    kept = [(name, each) for name, given in request.GET.lists() if name not in CURSORS for each in given]
    ways = zip((_("Previous"), _("Next")), CURSORS, neighbours, strict=True)
    return shown, [
        Action(label, f"?{urlencode([*kept, (way, key)])}", "small") for label, way, key in ways if key
    ]


def few(rows: QuerySet[Row]) -> str:
    """How many, for a badge: empty for none, and never a count of a large table."""
    count = rows.order_by()[: MOST_COUNTED + 1].count()
    return f"{MOST_COUNTED}+" if count > MOST_COUNTED else str(count or "")
