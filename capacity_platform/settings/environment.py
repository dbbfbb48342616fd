"""Reads environment variables. An empty one counts as not set."""

import os

from django.core.exceptions import ImproperlyConfigured


def whole_number(variable: str, default: int, *, least: int, most: int) -> int:
    text = os.environ.get(variable, "").strip() or str(default)
    if not (text.isdecimal() and least <= int(text) <= most):
        raise ImproperlyConfigured(f"{variable} must be a whole number from {least} to {most}, not {text!r}")
    return int(text)


def names(variable: str) -> list[str]:
    return os.environ.get(variable, "").replace(",", " ").split()
