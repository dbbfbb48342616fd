"""HTTP to the service: one attempt at a time, and one shared record of how long it has been away."""

import asyncio
import random
import ssl
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from urllib.request import getproxies, proxy_bypass

import aiohttp
import httpx2
import msgspec
from yarl import URL

from capacity_client.errors import ApiError, Unreachable
from capacity_client.wire import Json

MAX_CONNECTIONS = 10
RETRIED_STATUSES = frozenset({408, 429, 502, 503, 504})

_READ_CONNECTIONS = 2
_NOT_SENT = (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError, aiohttp.ClientHttpProxyError)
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
        self._url = URL(settings.url).with_user(None)
        self._api = str(self._url / "api/v1")
        self._on_outage = on_outage
        self._down_since: float | None = None
        self._last_cause = "no reply"
        self.attempt_s = min(max(settings.retry_for_s, _MIN_ATTEMPT_S), _MAX_ATTEMPT_S)
        self._reading = asyncio.Semaphore(_READ_CONNECTIONS)
        self._settings = settings
        self._proxy = _proxy_for(self._url)
        self._http: aiohttp.ClientSession | None = None

    async def attempt(self, path: str, body: bytes | None = None, wait_s: float = 0) -> Json:
        """POSTs `body`, or GETs without one. `wait_s` is how long the service may hold the reply."""
        http = self._http = self._http or self._connect()
        method, url = "GET" if body is None else "POST", URL(f"{self._api}/{path}", encoded=True)
        try:
            async with (
                asyncio.timeout(self.attempt_s + wait_s),
                http.request(method, url, data=body, proxy=self._proxy, allow_redirects=False) as response,
            ):
                status, content = response.status, await response.read()
        except (aiohttp.ClientError, OSError) as error:
            # The text of a response's error has the proxy's address, with any password in it.
            cause = f"HTTP {error.status}" if isinstance(error, aiohttp.ClientResponseError) else str(error)
            raise NoAnswer(
                cause or type(error).__name__, delivered=not isinstance(error, _NOT_SENT)
            ) from None
        if status in RETRIED_STATUSES:
            advice = response.headers.get("Retry-After", "")
            pause_s = min(int(advice), _MAX_RETRY_AFTER_S) if advice.isdecimal() else 0
            raise NoAnswer(f"HTTP {status}", retry_after_s=pause_s, status=status)
        return _read(status, content)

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
        return Unreachable(f"No answer from {self._url} ({self._last_cause}). {consequence}".strip())

    async def close(self) -> None:
        if self._http:
            await self._http.close()

    def _connect(self) -> aiohttp.ClientSession:
        """Not httpx2, which takes twice the time for a call, and every admission waits on two."""
        is_secure = self._url.scheme == "https"
        connector = aiohttp.TCPConnector(
            limit=MAX_CONNECTIONS,
            keepalive_timeout=4,
            resolver=aiohttp.ThreadedResolver(),
            ssl=self._settings.verify or not is_secure or httpx2.create_ssl_context(),
        )
        return aiohttp.ClientSession(
            connector=connector,
            headers=self._settings.headers,
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(sock_connect=self.attempt_s / 2),
        )


def _proxy_for(url: URL) -> str | None:
    """No proxy of the environment can reach this machine's loopback, and it would see the key."""
    if url.host in ("localhost", "127.0.0.1", "::1") or proxy_bypass(f"{url.host}:{url.port}"):
        return None
    proxies = getproxies()
    proxy = proxies.get(url.scheme) or proxies.get("all")
    return proxy if not proxy or "://" in proxy else f"http://{proxy}"


def _read(status: int, content: bytes) -> Json:
    try:
        answer = msgspec.json.decode(content)
    except (msgspec.DecodeError, ValueError):
        answer = None
    if isinstance(answer, dict):
        if status < 300:
            return answer
        if "code" in answer:
            raise ApiError(answer | {"status": status})
    raise unexpected_reply(status)


def unexpected_reply(status: int = 200) -> ApiError:
    detail = "The reply is not one of Capacity Platform's. Check the URL and any proxy."
    return ApiError({"status": status, "code": "UNEXPECTED_REPLY", "detail": detail})
