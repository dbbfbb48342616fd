"""One call to a provider, from what is held for it to what it is charged. It does no I/O."""

import json
import math
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime

import httpx2

from capacity_client.errors import Unmetered
from capacity_client.lease import Lease, Outcome
from capacity_client.llm.endpoints import TIERS, Endpoint
from capacity_client.llm.estimates import Estimates, size_of
from capacity_client.llm.events import Events, data_of
from capacity_client.llm.loose_json import object_in, parse
from capacity_client.llm.reading import Reading
from capacity_client.wire import Json

_REST_MS, _LONGEST_REST_MS = 1000, 3_600_000
_NEVER_SENT = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError)
_OUR_OWN_FAULT = (httpx2.PoolTimeout, httpx2.UnsupportedProtocol, httpx2.LocalProtocolError)
_GATEWAY_TIMEOUTS = (504, 524)
_BY_ERROR: dict[str, Outcome] = {"rate_limit": "RATE_LIMITED", "invalid": "CALLER_ERROR"}
"""By a word in the type or the code of an error within a stream."""


class Exchange:
    def __init__(self, endpoint: Endpoint, request: httpx2.Request) -> None:
        self._request = request
        try:
            self._body = body = parse(request.content)
        except httpx2.RequestNotRead:
            self._body = body = {}
        if not isinstance(body.get("model"), str):
            raise Unmetered("A call that names no model")
        if body.get("background"):
            raise Unmetered("A background response")
        self.tier = next(
            (each for each in (body.get("service_tier"), body.get("speed")) if each in TIERS), None
        )
        self.model: str = f"{body['model']}@{self.tier}" if self.tier else body["model"]
        self.size = size_of(endpoint, body, request.content)
        self.reading = Reading(endpoint)
        self._is_stream = bool(body.get("stream"))
        self._hides_usage = (
            endpoint == "completions"
            and self._is_stream
            and not object_in(body, "stream_options").get("include_usage")
        )
        self._events = Events()
        self._has_output = False
        self._status: int | None = None
        self._headers: Mapping[str, str] = {}

    def outgoing(self, stand_in: str | None) -> httpx2.Request:
        """The SDK's own request, unless a stream must be asked for its usage or another model stands in."""
        changes: Json = {"model": stand_in.removesuffix(f"@{self.tier}")} if stand_in else {}
        if self._hides_usage:
            changes["stream_options"] = object_in(self._body, "stream_options") | {"include_usage": True}
        request = self._request
        if not changes:
            return request
        headers = request.headers.copy()
        headers.pop("Content-Length", None)
        content = json.dumps(self._body | changes, ensure_ascii=False, separators=(",", ":")).encode()
        return httpx2.Request(
            "POST", request.url, headers=headers, content=content, extensions=request.extensions
        )

    def begins_stream(self, response: httpx2.Response) -> bool:
        """Takes note of the status and headers."""
        self._status, self._headers = response.status_code, response.headers
        return (
            self._is_stream and response.is_success and "json" not in response.headers.get("Content-Type", "")
        )

    def read_reply(self, content: bytes) -> None:
        self.reading.read_reply(parse(content))

    def pass_on(self, chunk: bytes | None) -> bytes:
        """Reads the events that the chunk completes, and gives those asked for. None is the stream's end."""
        events = [self._events.rest()] if chunk is None else self._events.feed(chunk)
        return b"".join(event for event in events if self._read_event(event))

    def report(self, lease: Lease, resource: str, estimates: Estimates, error: BaseException | None) -> None:
        if isinstance(error, _OUR_OWN_FAULT) and self._status is None:
            lease.cancel()
            return
        outcome = self._outcome(error)
        rest_ms = _rest_ms(self._headers) if outcome in ("RATE_LIMITED", "FAILURE") else None
        rest_ms = rest_ms or (_REST_MS if outcome == "RATE_LIMITED" else None)
        lease.set_outcome(outcome, resource=resource, retry_after_ms=rest_ms)
        reading, tokens = self.reading, self.reading.tokens()
        if tokens and reading.is_whole:
            estimates.learn(self.size, tokens["input_tokens"], tokens["output_tokens"])
            is_other_tier = reading.tier is not None and self._tier_served() != self.tier
            is_inexact = is_other_tier or reading.has_other_prices()
        elif outcome in ("SUCCESS", "TIMEOUT", "UNKNOWN") or self._has_output:
            # Reasoning is billed and not shown, so what was received says nothing of the output.
            held = estimates.requirement(self.size)
            tokens = {"input_tokens": held["input_tokens"], **tokens, "output_tokens": held["output_tokens"]}
            is_inexact = True
        elif tokens:
            is_inexact = True  # It failed before any output, and may or may not be billed its input.
        else:
            return
        lease.add_usage(resource, searches=reading.searches or None, estimated=is_inexact, **tokens)

    def _tier_served(self) -> str | None:
        served = self.reading.tier
        if {served, self.tier} == {"priority", "fast"}:
            return self.tier
        return served if served in TIERS else None

    def _read_event(self, event: bytes) -> bool:
        data = data_of(event)
        self._has_output = self._has_output or b'"delta"' in data or b'"choices"' in data
        if data == b"[DONE]":
            self.reading.is_whole |= self.reading.endpoint == "completions"
        elif b'"usage"' in data or b'"message_stop"' in data or b'"error"' in data:
            parsed = parse(data)
            self.reading.read_event(parsed)
            is_usage_alone = object_in(parsed, "usage") and not parsed.get("choices")
            if is_usage_alone and self.reading.endpoint == "completions":
                self.reading.is_whole = True
                return not self._hides_usage  # Code that reads `choices[0]` would fail on it.
        return True

    def _outcome(self, error: BaseException | None) -> Outcome:
        status = self._status
        if status is None and isinstance(error, _NEVER_SENT):
            return "FAILURE"
        if status == 429:
            return "RATE_LIMITED"
        if status is not None and status >= 300:
            return (
                "TIMEOUT" if status in _GATEWAY_TIMEOUTS else "FAILURE" if status >= 500 else "CALLER_ERROR"
            )
        if kind := self.reading.error:
            return next((outcome for word, outcome in _BY_ERROR.items() if word in kind), "FAILURE")
        if self.reading.is_whole:
            return "FAILURE" if self.reading.has_failed else "SUCCESS"
        return "TIMEOUT" if isinstance(error, httpx2.TimeoutException) else "UNKNOWN"


def _rest_ms(headers: Mapping[str, str]) -> int | None:
    """From `retry-after-ms`, or `Retry-After` in seconds or as a date."""
    advice = headers.get("Retry-After", "")
    readers: tuple[Callable[[], float], ...] = (
        lambda: float(headers.get("retry-after-ms", "")),
        lambda: 1000 * float(advice),
        lambda: 1000 * (parsedate_to_datetime(advice).timestamp() - time.time()),
    )
    for read in readers:
        with suppress(ValueError, OverflowError):
            if (rest_ms := read()) > 0:
                return math.ceil(min(rest_ms, _LONGEST_REST_MS))
    return None
