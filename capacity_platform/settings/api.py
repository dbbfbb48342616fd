"""Settings of the governance API."""

API_APPS: list[str] = ["apps.api"]
