"""The API's pages: `results`, and the address of the next."""

from collections.abc import Sequence
from typing import Annotated, Any, Generic, TypeVar

from msgspec import Meta, Struct
from rest_framework.pagination import BasePagination
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param

from apps.api.gate import CALLED_HOST
from apps.kernel.model.schema import Shape
from apps.kernel.model.values import Id
from apps.listing import paging

Item = TypeVar("Item")


class Paging(Shape, frozen=True, kw_only=True):
    cursor: Annotated[Id | None, Meta(description="Follow `next` instead of setting this")] = None
    limit: Annotated[int, Meta(ge=1, le=1000, description="The most rows on a page")] = 100


class Page(Struct, Generic[Item]):
    """`next` is the address of the next page, or null on the last."""

    results: list[Item]
    next: str | None


class KeysetPagination(BasePagination):
    """By the view's `ordering`, which is a unique column, for an action whose query is a `Paging`."""

    def paginate_queryset(self, queryset: Any, request: Request, view: Any = None) -> list[Any]:
        among = view.filterset and view.filterset.scanned()
        page = paging.page(queryset, [view.ordering], view.query.limit, view.query.cursor, among=among)
        self.next = address_at(request, page.next)
        return page.rows

    def get_paginated_response(self, data: Sequence[Any]) -> Response:
        return Response(Page(list(data), self.next))


def address_at(request: Request, cursor: str | None) -> str | None:
    """This call's own, for the page that starts there."""
    host = getattr(request, "scope", {}).get(CALLED_HOST) or request.get_host()
    address = f"{request.scheme}://{host}{request.get_full_path()}"
    return cursor and replace_query_param(address, "cursor", cursor)
