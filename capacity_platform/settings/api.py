"""Settings of the governance API. Its one view class names its own authentication and formats."""

API_APPS = ["drf_spectacular_sidecar", "apps.api"]  # the first holds Swagger UI's files
