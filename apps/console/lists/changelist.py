"""One page of a list. Django's own would count the table, page by offset, and take any lookup or sort
that an address names. This takes only the FilterSet's filters, and one sort that the list allows."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from django import forms
from django.contrib.admin.views.main import ORDER_VAR, SEARCH_VAR
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.html import format_html, format_html_join
from django.utils.http import urlencode
from django.utils.translation import gettext as _
from unfold.templatetags.unfold_list import result_headers
from unfold.views import ChangeList

from apps.console.lists import inputs
from apps.console.paging import CURSORS, PAGE_ROWS, paged


class FilterSheet:
    """The FilterSet's form, as the one filter of Unfold's sheet."""

    template, title = "console/lists/filters.html", ""

    def __init__(self, form: forms.Form) -> None:
        self.form, self.used_parameters = form, {*form.fields, *CURSORS} - {SEARCH_VAR}

    def choices(self, changelist: ChangeList) -> tuple[()]:
        return ()


class KeysetChangeList(ChangeList):  # type: ignore[misc]
    filter_params: dict[str, list[str]]
    list_display: list[Any]

    def get_queryset(self, request: HttpRequest, exclude_parameters: object = None) -> QuerySet[Any]:
        self.form, rows = self.model_admin.filtered(request.GET)
        self.order = self.model_admin.order(request.GET)
        self.filter_params = {
            name: given for name, given in self.form.data.lists() if name not in CURSORS and any(given)
        }
        return rows  # type: ignore[no-any-return]

    def get_results(self, request: HttpRequest) -> None:
        listed, has_actions = self.model_admin, "action_checkbox" in self.list_display
        is_acting = has_actions and "action" in request.POST
        among = listed.scanned(request.GET)
        self.result_list, self.paging = (
            ([], []) if is_acting else paged(request, self.queryset, *self.order, among=among)
        )
        self.stopped_short = among is not None and self.paging and len(self.result_list) < PAGE_ROWS
        self.result_count = self.full_result_count = len(self.result_list)
        listed.tickable = listed.ids_to_act_on(self.result_list) if has_actions else set()
        columns = listed.columns(self.result_list)
        self.list_display = [*["action_checkbox"] * bool(listed.tickable), *columns]
        self.sortable_by = [each for each in columns if each.admin_order_field in listed.sortable_by]
        self.search_fields = self.form.fields.keys() & {SEARCH_VAR}
        self.search_help_text = self.form[SEARCH_VAR].label if self.search_fields else ""
        self.chips = [
            (f"{field.label}: {said}", self.get_query_string({field.name: None}))
            for field in self.form
            if (said := inputs.in_words(field))
        ]
        self.has_active_filters, self.clear_all_filters_qs = bool(self.chips), request.path
        self.form.fields = {ORDER_VAR: self._sort_field(), **self.form.fields}
        self.filter_specs = [FilterSheet(self.form)]
        self.exports = listed.exports(self.get_query_string())

    def headers(self) -> list[dict[str, Any]]:
        return list(result_headers(self))

    def rows(self) -> Iterator[str]:
        """Each row's cells. Unfold's tag for them works out all the headers again for every row."""
        columns = [each for each in self.list_display if callable(each)]
        for row in self.result_list:
            tick = format_html('<td class="action-checkbox">{}</td>', self.model_admin.action_checkbox(row))
            cells = format_html_join(
                "",
                '<td class="field-{}" data-label="{}">{}</td>',
                ((each.__name__, each.short_description, each(row) or "—") for each in columns),
            )
            yield tick + cells if self.model_admin.tickable else cells

    def get_ordering_field_columns(self) -> dict[int, str]:
        name = self.order[0].removeprefix("-")
        return {
            index: "asc" if name == self.order[0] else "desc"
            for index, each in enumerate(self.list_display)
            if getattr(each, "admin_order_field", None) == name
        }

    def get_query_string(
        self, new_params: Mapping[str, Any] | None = None, remove: Iterable[str] = ()
    ) -> str:
        """A sort goes by its name, since a column's number differs between those who may tick and others."""
        query = {**self.filter_params, **(new_params or {})}
        if new_params and (numbered := new_params.get(ORDER_VAR)):
            _none, sign, index = numbered.partition(".")[0].rpartition("-")
            query[ORDER_VAR] = sign + self.list_display[int(index)].admin_order_field
        return "?" + urlencode({name: given for name, given in query.items() if given}, doseq=True)

    def _sort_field(self) -> forms.Field:
        """A phone shows no headings to press."""
        choices = [
            (sign + each.admin_order_field, way % {"column": each.short_description})
            for each in self.sortable_by
            for sign, way in (("", _("%(column)s, ascending")), ("-", _("%(column)s, descending")))
        ]
        return forms.ChoiceField(label=_("Sort by"), choices=[("", _("As usual")), *choices], required=False)
