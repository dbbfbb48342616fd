"""HTTP to the service: one attempt at a time, and one shared record of how long it has been away."""

import asyncio
import random
import ssl
import time
from collections.abc import Callable
from dataclasses import dataclass, field

import httpx2

from capacity_client.errors import ApiError, Unreachable
from capacity_client.wire import Json

MAX_CONNECTIONS = 10
RETRIED_STATUSES = frozenset({408, 429, 502, 503, 504})

_READ_CONNECTIONS = 2
_MIN_PAUSE_S, _MAX_PAUSE_S, _MAX_RETRY_AFTER_S = 0.02, 1.0, 30
_MIN_ATTEMPT_S, _MAX_ATTEMPT_S = 2.0, 15.0
_SAME_OUTAGE_WITHIN_S = 60
"""Longer than any attempt and its pause. Of a longer silence, nothing is known."""

# Not the shared generator: callers who seed that one would all retry in step.
jitter = random.SystemRandom().uniform


@dataclass(frozen=True)
class Settings:
    url: str
    headers: dict[str, str] = field(repr=False)
    retry_for_s: float
    verify: ssl.SSLContext | None


class NoAnswer(Exception):
    """An attempt that may be repeated. `delivered` is false only if the service cannot have seen it."""

    def __init__(
        self, cause: str, *, delivered: bool = True, retry_after_s: float = 0, status: int | None = None
    ) -> None:
        super().__init__(cause)
        self.status = status
        self.delivered = delivered
        self.retry_after_s = retry_after_s


class Link:
    def __init__(self, settings: Settings, on_outage: Callable[[], None]) -> None:
        self.retry_for_s = settings.retry_for_s
        self.failures = 0
        self.is_throttled = False
        """The service is there, and says that this key calls too fast."""
        self._failed_at = 0.0
        self._url = settings.url
        self._on_outage = on_outage
        self._down_since: float | None = None
        self._last_cause = "no reply"
        self.attempt_s = min(max(settings.retry_for_s, _MIN_ATTEMPT_S), _MAX_ATTEMPT_S)
        self._reading = asyncio.Semaphore(_READ_CONNECTIONS)
        self._http = httpx2.AsyncClient(
            headers=settings.headers,
            # No proxy of the environment can reach this machine's loopback, and it would see the key.
            mounts=dict.fromkeys(("all://localhost", "all://127.0.0.1", "all://[::1]")),
            verify=settings.verify or True,
            timeout=httpx2.Timeout(None, connect=self.attempt_s / 2),
            limits=httpx2.Limits(max_connections=MAX_CONNECTIONS, keepalive_expiry=4),
        )

    async def attempt(self, path: str, body: bytes | None = None, wait_s: float = 0) -> Json:
        """POSTs `body`, or GETs without one. `wait_s` is how long the service may hold the reply."""
        method = "GET" if body is None else "POST"
        try:
            async with asyncio.timeout(self.attempt_s + wait_s):
                response = await self._http.request(method, f"{self._url}/api/v1/{path}", content=body)
        except (httpx2.RequestError, OSError) as error:
            delivered = not isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout)
            raise NoAnswer(str(error) or type(error).__name__, delivered=delivered) from error
        if response.status_code in RETRIED_STATUSES:
            advice = response.headers.get("Retry-After", "")
            pause_s = min(int(advice), _MAX_RETRY_AFTER_S) if advice.isdecimal() else 0
            raise NoAnswer(f"HTTP {response.status_code}", retry_after_s=pause_s, status=response.status_code)
        return _read(response)

    async def call(self, path: str, body: bytes | None = None) -> Json:
        """Repeats an attempt for `retry_for_s`."""
        started = time.monotonic()
        while True:
            try:
                async with self._reading:
                    answer = await self.attempt(path, body)
            except NoAnswer as failure:
                await self.back_off(failure)
                if time.monotonic() - started >= self.retry_for_s:
                    raise self.unreachable() from failure
            else:
                self.note_answer()
                return answer

    def note_answer(self) -> None:
        self._down_since, self.is_throttled = None, False

    def down_for_s(self) -> float:
        return 0 if self._down_since is None else time.monotonic() - self._down_since

    async def back_off(self, failure: NoAnswer) -> None:
        """Pauses for about half the outage so far, and never so long that a lease's grace would pass."""
        self.failures += 1
        self._last_cause = str(failure)
        self.is_throttled = failure.status == 429
        now = time.monotonic()
        if self._down_since is None or now - self._failed_at > _SAME_OUTAGE_WITHIN_S:
            self._down_since = now
        self._failed_at = now
        self._on_outage()
        pause_s = min(max(self.down_for_s() / 2, _MIN_PAUSE_S), _MAX_PAUSE_S)
        await asyncio.sleep(failure.retry_after_s + pause_s * jitter(0.5, 1))

    def unreachable(self, consequence: str = "") -> Unreachable:
        where = httpx2.URL(self._url).copy_with(userinfo=b"")
        return Unreachable(f"No answer from {where} ({self._last_cause}). {consequence}".strip())

    async def close(self) -> None:
        await self._http.aclose()


def _read(response: httpx2.Response) -> Json:
    try:
        answer = response.json()
    except ValueError:
        answer = None
    if isinstance(answer, dict):
        if response.is_success:
            return answer
        if "code" in answer:
            raise ApiError(answer | {"status": response.status_code})
    raise unexpected_reply(response.status_code)


def unexpected_reply(status: int = 200) -> ApiError:
    detail = "The reply is not one of Capacity Platform's. Check the URL and any proxy."
    return ApiError({"status": status, "code": "UNEXPECTED_REPLY", "detail": detail})
