"""Which of a provider's calls are metered, and which are free."""

import re
from typing import Literal

from capacity_client.errors import Unmetered

Endpoint = Literal["completions", "embeddings", "responses", "messages"]

TIERS = ("flex", "scale", "priority", "fast", "ultrafast")
"""Those with prices of their own."""

_METERED: dict[Endpoint, re.Pattern[str]] = {
    "completions": re.compile(r"/completions$"),
    "embeddings": re.compile(r"/embeddings$"),
    "responses": re.compile(r"/responses(/compact)?$"),
    "messages": re.compile(r"/v1/messages$"),
}
_FREE = re.compile(
    r"/(count_tokens|input_tokens|moderations|cancel|oauth/token)$|/(files|uploads|conversations)(/|$)"
)


def endpoint_of(method: str, path: str) -> Endpoint | None:
    """None for a call that costs nothing. One that may cost something that we cannot count is an error."""
    if method != "POST":
        return None
    for endpoint, pattern in _METERED.items():
        if pattern.search(path):
            return endpoint
    if _FREE.search(path):
        return None
    raise Unmetered(f"POST {path}")
