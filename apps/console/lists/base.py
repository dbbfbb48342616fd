"""The ModelAdmin of every list of stored rows.

None is registered with the site, so Django's add, change, delete, history and autocomplete views have no
address. Rows come from `access.visible` alone, and an action calls the write path with the actor.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from typing import Any, ClassVar, Generic, TypeVar

from django import forms
from django.contrib.admin import ShowFacets
from django.contrib.admin.helpers import ACTION_CHECKBOX_NAME
from django.contrib.admin.views.main import ORDER_VAR
from django.core.exceptions import ValidationError
from django.db.models import Model, QuerySet
from django.http import HttpRequest, QueryDict
from django.http.response import HttpResponseBase
from django.utils.html import format_html
from django.utils.text import capfirst, slugify
from django.utils.translation import gettext as _
from unfold.admin import ModelAdmin

from apps.audit.downloads import streamed_csv
from apps.console import words
from apps.console.blocks import Action, Block, Live, Table
from apps.console.lists import inputs
from apps.console.lists.changelist import KeysetChangeList
from apps.console.page import require
from apps.console.site import site
from apps.kernel.model.problems import invalid
from apps.listing import paging
from apps.listing.filters import Filters
from apps.tenancy import access
from apps.tenancy.actor import Actor, Role

Row = TypeVar("Row", bound=Model)

MOST_EXPORTED = 100_000
MOST_SCANNED_FOR_AN_EXPORT = 1_000_000
_EXPORT_PAGE_ROWS = 1000


@dataclass(eq=False)
class Column(Generic[Row]):
    """A callable of `list_display`. It sorts if the list's `sortable_by` has its `admin_order_field`."""

    short_description: str
    cell: Callable[[Row], object]
    admin_order_field: str = ""
    is_money: bool = False

    def __post_init__(self) -> None:
        self.__name__ = "money" if self.is_money else "text"

    def __call__(self, row: Row) -> object:
        return self.cell(row) or None


class Toolbar:
    template: ClassVar = "console/lists/toolbar.html"


class Results:
    template: ClassVar = "console/lists/results.html"


class ListAdmin(ModelAdmin, Generic[Row]):  # type: ignore[misc]
    """One is made for each request, so it may hold the actor. Route `view` to it."""

    model: type[Row]
    title: Any
    advice: Any
    """What an empty list says to do next."""
    filterset_class: type[Filters] = Filters
    list_filter: Sequence[str] = ()
    """The filters that have an input. The others are read from the address all the same."""
    ordering: Sequence[str] = ("-id",)
    """One unique column, which also breaks the ties of any other sort."""
    sortable_by: Sequence[str] = ("id",)
    """In a table that grows with use, each needs an index that ends in the unique column."""
    exported: Sequence[str] = ()
    """The attributes that an export has, unless `records` says otherwise."""
    viewed_by: Role = "viewer"
    acted_on_by: Role = "owner"
    refresh_ms = 0
    trail: Sequence[Action] = ()

    change_list_template = "console/page.html"
    list_display_links = None
    list_filter_submit = True
    show_facets = ShowFacets.NEVER

    def __init__(self, actor: Actor) -> None:
        super().__init__(self.model, site)
        self.actor, self.tickable = actor, set[object]()

    @classmethod
    def view(cls, request: HttpRequest, actor: Actor, **arguments: Any) -> HttpResponseBase:
        return cls(actor, **arguments).changelist_view(request)

    def columns(self, rows: Sequence[Row]) -> list[Column[Row]]:
        """It is given the page's rows, to load at once whatever else their cells need."""
        raise NotImplementedError

    def narrow(self, rows: QuerySet[Row], given: Mapping[str, Any]) -> QuerySet[Row]:
        """Leaves out what the list hides unless one of the `given` filters asks, and joins what it shows."""
        return rows

    def worded(self) -> Mapping[str, Mapping[str, object]]:
        """By filter, words for its values where those of `cells.state_name` will not do."""
        return {}

    def buttons(self, request: HttpRequest) -> Sequence[Action | None]:
        return ()

    def blocks(self, results: Block) -> Sequence[Block | None]:
        return [Toolbar(), Live([results], self.refresh_ms) if self.refresh_ms else results]

    def exports(self, query: str) -> list[Action]:
        return [Action(_("Export %(format)s") % {"format": "CSV"}, f"{query}&export=csv", "small")]

    def records(self, rows: Sequence[Row]) -> list[list[Any]]:
        return [[getattr(row, name) for name in self.exported] for row in rows]

    def table(self, title: str, rows: Sequence[Row], actions: Sequence[Action] = ()) -> Table:
        """A few of its rows, for another page."""
        columns = self.columns(rows)
        cells = [[column(row) for column in columns] for row in rows]
        return Table(title, [column.short_description for column in columns], cells, actions=actions)

    def get_queryset(self, request: HttpRequest | None = None) -> QuerySet[Row]:
        return access.visible(self.actor, self.model)

    def to_act_on(self, rows: QuerySet[Row]) -> QuerySet[Row]:
        return access.visible(self.actor, rows, self.acted_on_by)

    def ids_to_act_on(self, rows: Sequence[Row]) -> set[object]:
        shown = self.get_queryset().filter(pk__in=[row.pk for row in rows])
        return set(self.to_act_on(shown).values_list("pk", flat=True))

    def filtered(self, query: QueryDict) -> tuple[forms.Form, QuerySet[Row]]:
        """The filters' form, and the rows that match. A faulty filter matches nothing."""
        require(self.actor, self.viewed_by)
        found, worded = self._filterset(query), self.worded()
        for name, field in found.form.fields.items():
            if name in self.list_filter:
                field.widget = inputs.widget_for(name, found.filters[name], worded.get(name, {}))
            elif not field.widget.is_hidden:
                field.widget = forms.HiddenInput()
        if not found.is_valid():
            return found.form, self.get_queryset().none()
        return found.form, self.narrow(found.qs, found.form.cleaned_data)

    def matching(self, query: QueryDict) -> QuerySet[Row]:
        """For a file, which has no place to show that a filter is faulty."""
        form, rows = self.filtered(query)
        for field in form:
            if field.errors:
                raise invalid(None, f"{field.label}: {field.errors[0]}")
        return rows

    def scanned(self, query: QueryDict) -> QuerySet[Row] | None:
        return self._filterset(query).scanned()

    def _filterset(self, query: QueryDict) -> Filters:
        """Pasting, and a phone's keyboard, leave spaces around what was meant."""
        typed = QueryDict(mutable=True)
        for name, given in query.lists():
            typed.setlist(name, [each.strip() for each in given])
        return self.filterset_class(typed, self.get_queryset(), actor=self.actor)

    def order(self, query: QueryDict) -> Sequence[str]:
        wanted, unique = query.get(ORDER_VAR, ""), self.ordering[0].removeprefix("-")
        name = wanted.removeprefix("-")
        if name not in self.sortable_by:
            return self.ordering
        return [wanted] if name == unique else [wanted, "-" * (wanted != name) + unique]

    def changelist_view(self, request: HttpRequest, extra_context: None = None) -> HttpResponseBase:
        if "export" in request.GET:
            return self.export(request)
        require(self.actor, self.viewed_by)
        reply: HttpResponseBase = super().changelist_view(request)
        if context := getattr(reply, "context_data", None):
            buttons = list(filter(None, self.buttons(request)))
            context.update(title=self.title, trail=self.trail, actions=buttons, blocks=self.blocks(Results()))
            reply.render()  # type: ignore[attr-defined]
        return reply

    def export(self, request: HttpRequest) -> HttpResponseBase:
        rows, among = self.matching(request.GET), self.scanned(request.GET)
        if among is not None and among.order_by()[MOST_SCANNED_FOR_AN_EXPORT:].exists():
            advice = _("This filter would search over %(most)s records. Export a shorter period at a time.")
            raise invalid(None, advice % {"most": words.number(MOST_SCANNED_FOR_AN_EXPORT)})
        if rows.order_by()[MOST_EXPORTED:].exists():
            advice = _("Over %(most)s records match. Export a shorter period at a time.")
            raise invalid(None, advice % {"most": words.number(MOST_EXPORTED)})
        name = " ".join(step for step in request.path.split("/")[2:] if not step.startswith("_"))
        return streamed_csv(self.sheet(rows, self.order(request.GET)), slugify(name))

    def sheet(self, rows: QuerySet[Row], order: Sequence[str]) -> Iterator[Sequence[Any]]:
        """Headed in the API's camel case. Each page is a short query of its own."""
        yield [name[0] + "".join(map(capfirst, name.split("_")))[1:] for name in self.exported]
        cursor = None
        while True:
            shown, _previous, cursor = paging.page(rows, order, _EXPORT_PAGE_ROWS, cursor)
            yield from ([_cell(value) for value in record] for record in self.records(shown))
            if cursor is None:
                return

    def response_action(self, request: HttpRequest, queryset: QuerySet[Row]) -> HttpResponseBase | None:
        try:
            for ticked in request.POST.getlist(ACTION_CHECKBOX_NAME):
                self.opts.pk.to_python(forms.CharField().clean(ticked))
        except ValidationError:
            raise invalid(None, _("Tick the rows first.")) from None
        reply: HttpResponseBase | None = super().response_action(request, self.to_act_on(queryset))
        return reply

    def action_checkbox(self, row: Row) -> str:
        box = '<input type="checkbox" class="action-select" name="{}" value="{}" aria-label="{}">'
        return format_html(box, ACTION_CHECKBOX_NAME, str(row.pk), row) if row.pk in self.tickable else ""

    def get_changelist(self, request: HttpRequest, **options: Any) -> type[KeysetChangeList]:
        return KeysetChangeList

    def has_view_permission(self, request: HttpRequest, row: Row | None = None) -> bool:
        return self.actor.holds_anywhere(self.viewed_by)

    def has_change_permission(self, request: HttpRequest, row: Row | None = None) -> bool:
        """Not even for a superuser: this would let Django save or delete rows by itself."""
        return False

    has_add_permission = has_delete_permission = has_change_permission


def money_cells(amounts: Mapping[str, str]) -> tuple[object, ...]:
    """An export's amount, exact and as a number, and its currency. Several are listed, never added."""
    if len(amounts) == 1:
        [(currency, amount)] = amounts.items()
        return Decimal(amount), currency
    return list(amounts.values()), list(amounts)


def _cell(value: Any) -> Any:
    if isinstance(value, datetime):
        return value.isoformat()
    if isinstance(value, list):
        return "; ".join(value)
    return words.labels(value) if isinstance(value, dict) else value
