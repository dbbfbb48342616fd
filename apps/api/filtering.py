"""A list has the rows that its caller may see, and that the query's filters match."""

from typing import Any

import msgspec
from django_filters.rest_framework import DjangoFilterBackend
from rest_framework.filters import BaseFilterBackend

from apps.tenancy import access


class VisibleRows(BaseFilterBackend):
    def filter_queryset(self, request: Any, queryset: Any, view: Any) -> Any:
        return access.visible(view.actor, queryset, view.seen_by)


class QueryFilters(DjangoFilterBackend):  # type: ignore[misc]
    """Takes the values from the query's Struct, which has refused unknown and faulty ones."""

    def get_filterset(self, request: Any, queryset: Any, view: Any) -> Any:
        view.filterset = super().get_filterset(request, queryset, view)  # for the pagination
        return view.filterset

    def get_filterset_class(self, view: Any, queryset: Any = None) -> Any:
        return view.signature.filters

    def get_filterset_kwargs(self, request: Any, queryset: Any, view: Any) -> dict[str, Any]:
        return {"data": msgspec.structs.asdict(view.query), "queryset": queryset, "actor": view.actor}
