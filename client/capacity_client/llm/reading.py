"""The usage that a provider reports, in our terms."""

from dataclasses import dataclass, field

from capacity_client.llm.endpoints import Endpoint
from capacity_client.llm.loose_json import count_in, object_in, objects_in
from capacity_client.wire import Json

_LAST_EVENTS = ("message_stop", "response.completed", "response.incomplete", "response.failed")


@dataclass
class Reading:
    """What a reply has said so far. A stream says it in pieces."""

    endpoint: Endpoint
    usage: Json = field(default_factory=dict)
    tier: str | None = None
    searches: int = 0
    is_whole: bool = False
    has_failed: bool = False
    error: str = ""
    """The type and the code of an error event."""
    _has_drawn: bool = False

    def read_reply(self, reply: Json) -> None:
        self._read(reply)
        self.is_whole = True

    def read_event(self, event: Json) -> None:
        kind = event.get("type")
        self._read(object_in(event, "response") or object_in(event, "message") or event)
        self.is_whole |= kind in _LAST_EVENTS
        if error := object_in(event, "error") or (event if kind == "error" else None):
            self.error = f"{error.get('type')} {error.get('code')}"

    def tokens(self) -> dict[str, int]:
        """As `Lease.add_usage` takes them; empty if the provider has reported none."""
        usage = self.usage
        if not any(type(usage.get(name)) is int for name in ("input_tokens", "prompt_tokens")):
            return {}
        if self.endpoint != "messages":
            return _openai_tokens(usage)
        turns = [_anthropic_tokens(each) for each in (usage, *self._side_turns())]
        return {name: sum(turn[name] for turn in turns) for name in turns[0]}

    def has_other_prices(self) -> bool:
        """Whether some is billed otherwise than as this model's text: sound, pictures, another model."""
        details = (object_in(self.usage, f"{side}_tokens_details") for side in ("prompt", "completion"))
        has_audio = any(count_in(each, "audio_tokens") for each in details)
        turns = (each.get("type") for each in objects_in(self.usage, "iterations"))
        return has_audio or self._has_drawn or any(kind not in ("message", "compaction") for kind in turns)

    def _side_turns(self) -> list[Json]:
        """Anthropic bills these, and leaves them out of the totals."""
        turns = objects_in(self.usage, "iterations")
        return [each for each in turns if each.get("type") in ("compaction", "advisor_message")]

    def _read(self, reply: Json) -> None:
        # Anthropic's later figures are cumulative, and null where the earlier ones stand.
        self.usage |= {name: value for name, value in object_in(reply, "usage").items() if value is not None}
        self.tier = reply.get("service_tier") or self.tier
        self.has_failed |= reply.get("status") == "failed"
        output = [each.get("type") for each in objects_in(reply, "output")]
        self._has_drawn |= "image_generation_call" in output
        searches = object_in(object_in(reply, "tool_usage"), "web_search")
        self.searches = max(
            count_in(searches, "num_requests") if searches else output.count("web_search_call"),
            count_in(object_in(self.usage, "server_tool_use"), "web_search_requests"),
        )


def _openai_tokens(usage: Json) -> dict[str, int]:
    """Its input includes what was read from the cache and written to it."""
    details = object_in(usage, "prompt_tokens_details") or object_in(usage, "input_tokens_details")
    long_writes = count_in(object_in(details, "cache_write_tokens_details"), "ttl_12h_tokens")
    whole = count_in(usage, "prompt_tokens") or count_in(usage, "input_tokens")
    return _parts(
        whole,
        count_in(usage, "completion_tokens") or count_in(usage, "output_tokens"),
        count_in(details, "cached_tokens"),
        count_in(details, "cache_write_tokens"),
        long_writes,
    )


def _anthropic_tokens(usage: Json) -> dict[str, int]:
    """Its input leaves out what was read from the cache and written to it."""
    reads, writes = count_in(usage, "cache_read_input_tokens"), count_in(usage, "cache_creation_input_tokens")
    long_writes = count_in(object_in(usage, "cache_creation"), "ephemeral_1h_input_tokens")
    whole = count_in(usage, "input_tokens") + reads + writes
    return _parts(whole, count_in(usage, "output_tokens"), reads, writes, long_writes)


def _parts(whole: int, output: int, reads: int, writes: int, long_writes: int) -> dict[str, int]:
    """Kept within the whole, or the service would refuse the report."""
    reads = min(reads, whole)
    writes = min(writes, whole - reads)
    long_writes = min(long_writes, writes)
    return {
        "input_tokens": whole,
        "output_tokens": output,
        "cached_tokens": reads,
        "cache_write_tokens": writes - long_writes,
        "long_cache_write_tokens": long_writes,
    }
