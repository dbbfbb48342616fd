"""One URL for each path of either kind of route, so that a wrong method is told what is allowed."""

from collections import defaultdict

from django.urls import URLPattern, path, re_path

from apps.api import documentation
from apps.api.endpoint import Endpoint, unknown_path
from apps.api.planner.routes import PLANNER_ROUTES
from apps.api.routing import Route, all_routes


def _endpoints() -> list[URLPattern]:
    served: dict[str, dict[str, Route]] = defaultdict(dict)
    allowed: dict[str, list[str]] = defaultdict(list)
    for route in all_routes():
        served[route.path][route.method] = route
        allowed[route.path].append(route.method)
    for planners in PLANNER_ROUTES:
        allowed[planners.path].append(planners.method)
    return [
        path(
            template[1:].replace("{", "<").replace("}", ">"),
            Endpoint.as_view(routes=served[template], allowed=sorted(allowed[template])),
        )
        for template in sorted(allowed)  # "{" sorts after letters, so a fixed step wins over an id
    ]


urlpatterns = [
    path("api/docs", documentation.swagger_ui),
    path("api/schema", documentation.schema),
    *_endpoints(),
    re_path(r"^api(?:/|\Z)", unknown_path),
]
