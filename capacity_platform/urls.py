from django.urls import include, path

from capacity_platform.static_files import serve

urlpatterns = [
    path("static/<path:name>", serve),
    path("", include("apps.api.urls")),
    path("", include("apps.console.urls")),
]
