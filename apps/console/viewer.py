"""What every admin response gets: the viewer's time zone, and a ban on loading from other hosts."""

from collections.abc import Callable
from functools import cache
from zoneinfo import available_timezones

from django.http import HttpRequest, HttpResponse
from django.utils import timezone

CHOSEN_ZONE_COOKIE = "time_zone"
BROWSER_ZONE_COOKIE = "browser_zone"

# Alpine, which Unfold runs on, evaluates its attributes as code.
_POLICY = (
    "default-src 'self'; script-src 'self' 'unsafe-eval'; style-src 'self' 'unsafe-inline'; "
    "img-src 'self' data:; base-uri 'none'; frame-ancestors 'none'"
)

zones = cache(available_timezones)


class ViewerMiddleware:
    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        if not request.path_info.startswith("/admin/"):
            return self.get_response(request)
        wanted = (request.COOKIES.get(cookie) for cookie in (CHOSEN_ZONE_COOKIE, BROWSER_ZONE_COOKIE))
        with timezone.override(next((zone for zone in wanted if zone in zones()), None)):
            response = self.get_response(request)
        response["Content-Security-Policy"] = _POLICY
        return response
