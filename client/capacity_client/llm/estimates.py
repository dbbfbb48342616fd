"""What to hold for a call, from its request alone and with no tokenizer.

Money is held for a worst case: a token is never shorter than a byte. Token limits hold a likely figure,
since holding four times too much would leave most of a rate unused. It is the request's bytes times the
most tokens a byte that the model's recent calls have shown.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from capacity_client.llm.endpoints import Endpoint
from capacity_client.llm.loose_json import count_in, object_in, objects_in
from capacity_client.wire import Json

_FIRST_TOKENS_A_BYTE, _LEAST_TOKENS_A_BYTE = 1 / 3, 1 / 4
_TELLING_BYTES = 1000
"""A shorter request is mostly JSON, and says little about its language."""
_RECENT_CALLS = 32
_TOKENS_UNSEEN = 5000
"""For each input that the request only points to, or holds as a picture, a sound or a file."""
_TOKENS_FOR_TOOLS = 1000
"""The provider's own instructions on using tools."""
_TOKENS_WITH_NO_MAXIMUM = 4096
_SEARCHES_WITH_NO_MAXIMUM = 5

_ATTACHMENTS = ("image", "image_url", "input_image", "input_audio", "file", "input_file", "item_reference")
_POINTERS = ("previous_response_id", "conversation", "mcp_servers", "web_search_options")
_MAXIMUMS = ("max_tokens", "max_completion_tokens", "max_output_tokens")


@dataclass(frozen=True)
class Size:
    """`most_output` is None if the request sets no maximum. `writes` is the kind that it may be billed as."""

    text_bytes: int
    unseen: int
    has_tools: bool
    most_output: int | None
    answers: int
    searches: int
    writes: str | None


def size_of(endpoint: Endpoint, body: Json, content: bytes) -> Size:
    attachments = list(_attachments_in([body.get("messages"), body.get("input")]))
    tools = objects_in(body, "tools")
    hosted = [each for each in tools if each.get("type", "custom") not in ("function", "custom")]
    searches = sum(
        count_in(each, "max_uses") or count_in(body, "max_tool_calls") or _SEARCHES_WITH_NO_MAXIMUM
        for each in hosted
        if str(each["type"]).startswith("web_search")
    )
    pointers = sum(bool(body.get(name)) for name in _POINTERS) + bool(object_in(body, "prompt"))
    # A list is several prompts, unless it is one prompt's token numbers.
    listed = body["prompt"] if isinstance(body.get("prompt"), list) else []
    prompts = max(1, sum(not isinstance(each, int) for each in listed))
    return Size(
        text_bytes=len(content) - sum(map(_text_length, attachments)),
        unseen=len(attachments) + len(hosted) + searches + pointers,
        has_tools=bool(tools),
        most_output=0
        if endpoint == "embeddings"
        else max(count_in(body, each) for each in _MAXIMUMS) or None,
        answers=max(1, count_in(body, "n"), count_in(body, "best_of")) * prompts,
        searches=searches,
        writes=_writes(endpoint, content),
    )


class Estimates:
    """For one model. Threads share it without a lock: a lesson lost in a race does no harm."""

    def __init__(self) -> None:
        self._tokens_a_byte: tuple[float, ...] = ()
        self._unseen: tuple[int, ...] = ()
        self._outputs: tuple[int, ...] = ()

    def requirement(self, size: Size) -> Json:
        unseen = max((_TOKENS_UNSEEN * size.unseen, *self._unseen)) if size.unseen else 0
        longest = max((_TOKENS_WITH_NO_MAXIMUM, *self._outputs))
        output = size.answers * (longest if size.most_output is None else size.most_output)
        most_input = size.text_bytes + unseen + _TOKENS_FOR_TOOLS * size.has_tools
        worst_case = {"input_tokens": most_input, "output_tokens": output, "searches": size.searches}
        return {
            "input_tokens": self._text_tokens(size) + unseen,
            "output_tokens": output,
            "worst_case": worst_case | ({size.writes: most_input} if size.writes else {}),
        }

    def learn(self, size: Size, input_tokens: int, output_tokens: int) -> None:
        if size.unseen:
            self._unseen = (input_tokens - self._text_tokens(size), *self._unseen)[:_RECENT_CALLS]
        elif size.text_bytes >= _TELLING_BYTES:
            density = max(_LEAST_TOKENS_A_BYTE, min(1, input_tokens / size.text_bytes))
            self._tokens_a_byte = (density, *self._tokens_a_byte)[:_RECENT_CALLS]
        if size.most_output is None:
            self._outputs = (output_tokens // size.answers, *self._outputs)[:_RECENT_CALLS]

    def _text_tokens(self, size: Size) -> int:
        return math.ceil(size.text_bytes * max(self._tokens_a_byte, default=_FIRST_TOKENS_A_BYTE))


def _writes(endpoint: Endpoint, content: bytes) -> str | None:
    """OpenAI caches unasked; Anthropic only what is marked."""
    if endpoint == "embeddings" or (endpoint == "messages" and b'"cache_control"' not in content):
        return None
    is_long = b'"1h"' in content or b'"12h"' in content
    return "long_cache_write_tokens" if is_long else "cache_write_tokens"


def _attachments_in(value: Any) -> Iterator[Json]:
    if isinstance(value, dict):
        kind, source = value.get("type"), object_in(value, "source").get("type")
        if kind in _ATTACHMENTS or (kind == "document" and source not in ("text", "content")):
            yield value
            return
        # The arguments of a call to a tool are text, whatever they look like.
        value = [value.get(key) for key in ("content", "output", "source")]
    for each in value if isinstance(value, list) else ():
        if isinstance(each, dict | list):
            yield from _attachments_in(each)


def _text_length(value: Any) -> int:
    if isinstance(value, dict):
        return sum(map(_text_length, value.values()))
    return len(value) if isinstance(value, str) else 0
