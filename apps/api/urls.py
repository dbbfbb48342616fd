"""The router's addresses, and a problem for every other under /api."""

import importlib
import pkgutil
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.urls import path, re_path
from django.views.decorators.csrf import csrf_exempt

from apps.api import documentation, routes
from apps.api.errors import WrongMethod, nothing_here, refusal
from apps.api.planner.routes import PLANNER_ROUTES
from apps.api.routing import router

for _module in pkgutil.iter_modules(routes.__path__):
    importlib.import_module(f"{routes.__name__}.{_module.name}")


@csrf_exempt
def _unserved(request: HttpRequest, planners: str = "", **_: Any) -> HttpResponse:
    """A call to a planner's address comes this far only with the wrong method."""
    allowed = [each.method for each in PLANNER_ROUTES if each.path == planners]
    response = refusal(WrongMethod(allowed) if allowed else nothing_here())
    response["Cache-Control"] = "no-store"
    return response


_planners = [
    path(each[1:].replace("{id}", "<id>"), _unserved, {"planners": each})
    for each in {route.path for route in PLANNER_ROUTES}
]
urlpatterns = [
    path("api/docs", documentation.swagger_ui),
    path("api/schema", documentation.schema),
    # A fixed step wins over an id, and a viewset over `_unserved`.
    *sorted([*router.urls, *_planners], key=lambda each: str(each.pattern).count("<")),
    re_path(r"^api(?:/|\Z)", _unserved),
]
