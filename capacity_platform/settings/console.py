"""Settings of the admin."""

CONSOLE_APPS: list[str] = ["unfold", "apps.console"]
CONSOLE_MIDDLEWARE: list[str] = []
