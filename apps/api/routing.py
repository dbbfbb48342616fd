"""The router. Each module of `apps.api.routes` registers its viewsets with `@routed`."""

from collections.abc import Callable
from typing import Any, TypeVar

from rest_framework.routers import SimpleRouter

from apps.configuration.kinds import Kind

PREFIX = "/api/v1"

_ViewSet = TypeVar("_ViewSet", bound=type[Any])


class Router(SimpleRouter):
    """A list's own address also takes PATCH and DELETE."""

    _list: Any = SimpleRouter.routes[0]
    routes = [
        _list._replace(mapping=_list.mapping | {"patch": "update_list", "delete": "destroy_list"}),
        *SimpleRouter.routes[1:],
    ]


router = Router(trailing_slash=False, use_regex_path=False)


def routed(path: str, *, under: str = PREFIX) -> Callable[[_ViewSet], _ViewSet]:
    """Several viewsets may share a path, each with actions of its own. A nested list's path has `<id>`."""

    def register(viewset: _ViewSet) -> _ViewSet:
        router.register(f"{under}{path}"[1:], viewset, f"{viewset.__name__}{path}")
        return viewset

    return register


def path_of(kind: Kind) -> str:
    return "/" + kind.attribute.replace("_", "-")


def plural(kind: Kind) -> str:
    return kind.attribute.replace("_", " ")
