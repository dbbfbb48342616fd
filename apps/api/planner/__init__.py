"""The calls on every task's path: Starlette routes in front of Django, which long-poll without a thread."""
