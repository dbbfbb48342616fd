"""The Work Permit batch: every permit needs three checks, and then a decision."""

import asyncio
import random
import ssl
import time
from abc import ABC, abstractmethod
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass, field
from decimal import Decimal

import httpx2

from capacity_platform.demo.services import CHECKS, DECISION, Service, permit_services, serving

ATTEMPTS = 3
_RETRY_PAUSE_S = 0.5
_CALL_TIMEOUT_S = 120
_HEAD_START_S = 0.25
"""Each tenant starts this long after the one before, so the small batch finds the large one in its way."""


@dataclass
class Tenant:
    name: str
    id: str
    permits: int
    decided: int = 0
    failed: int = 0
    finished_after_s: float = 0


def permit_tenants() -> list[Tenant]:
    return [Tenant("Tenant A", "tenant-a", 100), Tenant("Tenant B", "tenant-b", 10)]


def permit_ids(count: int) -> list[str]:
    return [f"permit-{number}" for number in range(1, count + 1)]


@dataclass(kw_only=True)
class Batch(ABC):
    services: list[Service] = field(default_factory=permit_services)
    tenants: list[Tenant] = field(default_factory=permit_tenants)

    @property
    def billed(self) -> Decimal:
        return sum((service.billed for service in self.services), Decimal(0))

    def service(self, resource_id: str) -> Service:
        return next(each for each in self.services if each.resource_id == resource_id)

    async def run(self) -> None:
        self._tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # Unused, but httpx2 would make one a call.
        async with AsyncExitStack() as stack:
            for service in self.services:
                await stack.enter_async_context(serving(service))
            async with asyncio.TaskGroup() as tenants:
                for tenant in self.tenants:
                    tenants.create_task(self._time(tenant))
                    await asyncio.sleep(_HEAD_START_S)

    async def _time(self, tenant: Tenant) -> None:
        started = time.monotonic()
        await self._send(tenant)
        tenant.finished_after_s = time.monotonic() - started

    @abstractmethod
    async def _send(self, tenant: Tenant) -> None:
        """Returns when each of its permits is decided or has failed."""

    async def _call(self, resource_id: str, permit: str) -> bool:
        # A connection each, as separate agents would have: a shared pool would itself limit the callers.
        async with httpx2.AsyncClient(verify=self._tls, trust_env=False, timeout=_CALL_TIMEOUT_S) as http:
            response = await http.post(f"{self.service(resource_id).url}/checks/{permit}")
        return bool(response.raise_for_status().json()["passed"])


class UncontrolledBatch(Batch):
    """Every permit's checks start at once."""

    async def _send(self, tenant: Tenant) -> None:
        await asyncio.gather(*(self._decide(tenant, permit) for permit in permit_ids(tenant.permits)))

    async def _decide(self, tenant: Tenant, permit: str) -> None:
        passed = await asyncio.gather(*(self._insist(each, permit) for each in CHECKS.values()))
        if all(passed) and await self._insist(DECISION, permit):
            tenant.decided += 1
        else:
            tenant.failed += 1

    async def _insist(self, resource_id: str, permit: str) -> bool:
        for attempt in range(ATTEMPTS):
            await asyncio.sleep(attempt * _RETRY_PAUSE_S * random.uniform(0.5, 1.5))
            with suppress(httpx2.HTTPError):
                return await self._call(resource_id, permit)
        return False
