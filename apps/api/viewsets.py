"""The base of every governance viewset. Its policies are in `REST_FRAMEWORK`, in the settings."""

import re
from collections.abc import Callable, Iterable
from typing import Any, TypeVar, cast

from django.db.models import QuerySet
from django.http.response import HttpResponseBase
from rest_framework import decorators
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.viewsets import GenericViewSet

from apps.api.errors import WrongMethod, nothing_here
from apps.api.pagination import Item, Page
from apps.api.planner.routes import PLANNER_ROUTES
from apps.api.routing import PREFIX, path_of, plural, routed
from apps.api.signatures import Signature, signature_of
from apps.configuration import shapes
from apps.configuration.kinds import Kind
from apps.kernel.model.problems import invalid
from apps.kernel.model.values import Text
from apps.listing.configuration import filters_of
from apps.listing.filters import Filters
from apps.tenancy import access
from apps.tenancy.actor import ALL, Actor, Role

_Action = TypeVar("_Action", bound=Callable[..., Any])


def action(method: str, *, detail: bool = True, **attributes: Any) -> Callable[[_Action], _Action]:
    """DRF's `action`, for a method that returns a Struct. `end_lease` is served at `{id}/end-lease`."""

    def mark(handle: Any) -> Any:
        url_path = handle.__name__.strip("_").replace("_", "-")
        return decorators.action([cast(Any, method)], detail, url_path, **attributes)(handle)

    return mark


class ViewSet(GenericViewSet[Any]):
    """An action's docstring is its summary in the OpenAPI document. Its heading there is the first step
    of its path, unless `tag` names another.

    `filterset_class` narrows what is read of the whole list. `written` is the body as JSON, for a patch, in
    which a null differs from a key left out.
    """

    tag = ""
    lookup_url_kwarg = "id"
    filterset_class: type[Filters] | None = None
    ordering = "id"
    seen_by: Role = "viewer"

    @property
    def actor(self) -> Actor:
        return cast(Actor, self.request.auth)

    @property
    def only_tenant(self) -> str | None:
        """The one tenant that the key has, or that `Capacity-Tenant` names."""
        tenants = list(self.actor.roles)
        return tenants[0] if len(tenants) == 1 and tenants != [ALL] else None

    def tenant(self, named: str | None) -> str:
        if tenant := named or self.only_tenant:
            return tenant
        raise invalid("tenant", "This key spans several tenants: name one here, or in Capacity-Tenant.")

    def idempotency_key(self, in_body: str | None) -> str | None:
        if not (header := self.request.headers.get("Idempotency-Key")):
            return in_body
        if in_body not in (None, header):
            raise invalid("idempotencyKey", "It differs from the Idempotency-Key header.")
        return shapes.read(header, Text, "Idempotency-Key")

    def get_object(self, role: Role = "viewer") -> Any:
        return access.get(self.actor, self.get_queryset(), self.kwargs["id"], role)

    def page(self, show: Callable[[Any], Item], rows: QuerySet[Any] | None = None) -> Page[Item]:
        """Of the viewset's own rows, unless others are given."""
        found = self.paginate_queryset(self.filter_queryset(self.get_queryset() if rows is None else rows))
        return cast(Page[Item], self.get_paginated_response([show(row) for row in found or ()]).data)

    def created(self, answer: object, id_: object) -> Response:
        return Response(answer, 201, headers={"Location": f"{self.request.path}/{id_}"})

    @property
    def signature(self) -> Signature:
        method = "GET" if self.request.method == "HEAD" else str(self.request.method)
        has_own = "filterset_class" in vars(self)  # given to `action`
        filters: Any = self.filterset_class if method == "GET" and (has_own or not self.detail) else None
        return signature_of(type(self), self.action, method, filters)

    @property
    def default_response_headers(self) -> dict[str, str]:
        return {"Cache-Control": "no-store"}

    def initial(self, request: Request, *args: Any, **path: Any) -> None:
        if str(request.method).lower() not in self.action_map:
            raise WrongMethod(self._methods())
        super().initial(request, *args, **path)
        if not all(each.isprintable() for each in path.values()):
            raise nothing_here()
        self.query, body, self.written = self.signature.read(request)
        read = {"query": self.query, "body": body}
        self.kwargs |= {name: read[name] for name in read.keys() & self.signature.arguments}  # for the action

    def finalize_response(self, request: Request, response: Any, *args: Any, **kwargs: Any) -> Response:
        response = response if isinstance(response, HttpResponseBase) else Response(response)
        return super().finalize_response(request, response, *args, **kwargs)

    def _methods(self) -> set[str]:
        """With those that the planner's routes answer at the same address."""
        own = {method.upper() for method in self.action_map} - {"HEAD"}
        here = re.sub("<.*?>", "{id}", f"/{getattr(self.request.resolver_match, 'route', '')}")
        return own | {each.method for each in PLANNER_ROUTES if each.path == here}


class KindViewSet(ViewSet):
    """Actions that several kinds of configuration have."""

    kind: Kind

    @classmethod
    def route(
        cls, kinds: Iterable[Kind], rest: str = "", *, under: str = PREFIX, filtered: bool = False
    ) -> None:
        """Registers a subclass at each kind's path, or at `rest` below that."""
        for kind in kinds:
            own = {
                "kind": kind,
                "plural": plural(kind),
                "queryset": kind.model.objects.all(),
                "filterset_class": filters_of(kind) if filtered else None,
            }
            routed(path_of(kind) + rest, under=under)(type(cls.__name__, (cls,), own))
