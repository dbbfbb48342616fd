"""How callers reach the service: like a load balancer, repeating a call until some process answers it."""

import asyncio
import random
from collections import Counter
from time import monotonic
from typing import Any

import aiohttp
import msgspec

PATIENCE_SECONDS = 180
_ATTEMPT_SECONDS = 4
"""Shorter than a freeze, so that a process wakes to calls that were since repeated elsewhere."""


class UnansweredError(Exception):
    """The service did not come back."""


class Network:
    """Create it, and use it, on one running event loop."""

    def __init__(self, urls: list[str], seed: int) -> None:
        self.urls = urls
        self.is_losing_replies = False
        self.mishaps = Counter[str]()
        self._random = random.Random(seed)
        self._open_calls = dict.fromkeys(urls, 0)
        self._attempts: set[asyncio.Timeout] = set()
        self._session = aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0))

    async def close(self) -> None:
        await self._session.close()

    def hang_up(self) -> None:
        """Close the connection of every call that is under way."""
        for attempt in self._attempts:
            if not attempt.expired():
                attempt.reschedule(0)

    async def call(
        self, key: str, method: str, path: str, body: object = None, url: str | None = None
    ) -> tuple[int, Any]:
        """`url` is the process to try first."""
        content = None if body is None else msgspec.json.encode(body)
        give_up_at = monotonic() + PATIENCE_SECONDS
        while monotonic() < give_up_at:
            url = url or min(self._random.sample(self.urls, 2), key=self._open_calls.__getitem__)
            try:
                status, reply = await self._attempt(url, key, method, path, content)
            except (aiohttp.ClientError, TimeoutError):
                mishap = "no reply"
            else:
                if status in (429, 503):
                    mishap = str(status)
                elif self.is_losing_replies and self._random.random() < 0.5:
                    mishap = "reply lost"
                else:
                    return status, msgspec.json.decode(reply)
            self.mishaps[mishap] += 1
            url = None
            await asyncio.sleep(self._random.uniform(0, 0.3))
        raise UnansweredError(f"{method} {path} had no answer in {PATIENCE_SECONDS} s.")

    async def _attempt(
        self, url: str, key: str, method: str, path: str, content: bytes | None
    ) -> tuple[int, bytes]:
        headers = {"Authorization": f"Bearer {key}"}
        async with asyncio.timeout(_ATTEMPT_SECONDS) as attempt:
            self._attempts.add(attempt)
            self._open_calls[url] += 1
            try:
                address = f"{url}/api/v1{path}"
                async with self._session.request(method, address, data=content, headers=headers) as reply:
                    return reply.status, await reply.read()
            finally:
                self._attempts.remove(attempt)
                self._open_calls[url] -= 1
