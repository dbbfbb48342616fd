"""Reads environment variables. An empty one counts as not set."""

import os
from ipaddress import IPv4Network, IPv6Network, ip_network

from django.core.exceptions import ImproperlyConfigured


def whole_number(variable: str, default: int, *, least: int, most: int) -> int:
    text = os.environ.get(variable, "").strip() or str(default)
    if not (text.isdecimal() and least <= int(text) <= most):
        raise ImproperlyConfigured(f"{variable} must be a whole number from {least} to {most}, not {text!r}")
    return int(text)


def names(variable: str) -> list[str]:
    return os.environ.get(variable, "").replace(",", " ").split()


def networks(variable: str) -> list[IPv4Network | IPv6Network]:
    try:
        return [ip_network(name) for name in names(variable)]
    except ValueError as error:
        raise ImproperlyConfigured(f"{variable} must list networks such as 10.1.0.0/16: {error}") from None
