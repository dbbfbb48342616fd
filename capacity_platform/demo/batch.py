"""The Work Permit batch: every permit needs three checks, all started at once, and then is decided."""

import asyncio
import random
import ssl
import time
from collections.abc import Mapping
from contextlib import AbstractAsyncContextManager, AsyncExitStack, nullcontext, suppress
from dataclasses import dataclass, field
from decimal import Decimal

import httpx2

from capacity_client import AsyncClient
from capacity_platform.demo.services import Service, permit_services, serving

ATTEMPTS = 3
_RETRY_PAUSE_S = 0.5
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


@dataclass
class Batch:
    """With `clients`, one for each tenant's id, every call is admitted first. Nothing else differs."""

    clients: Mapping[str, AsyncClient] | None = None
    services: list[Service] = field(default_factory=permit_services)
    tenants: list[Tenant] = field(default_factory=permit_tenants)

    @property
    def billed(self) -> Decimal:
        return sum((service.billed for service in self.services), Decimal(0))

    async def run(self) -> None:
        self._tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # Unused, but httpx2 would make one a call.
        async with AsyncExitStack() as stack:
            for service in self.services:
                await stack.enter_async_context(serving(service))
            self._started = time.monotonic()
            async with asyncio.TaskGroup() as permits:
                for tenant in self.tenants:
                    for number in range(1, tenant.permits + 1):
                        permits.create_task(self._decide(tenant, f"permit-{number}"))
                    await asyncio.sleep(_HEAD_START_S)

    async def _decide(self, tenant: Tenant, permit: str) -> None:
        passed = await asyncio.gather(*(self._check(tenant, permit, service) for service in self.services))
        if all(passed):
            tenant.decided += 1
        else:
            tenant.failed += 1
        tenant.finished_after_s = time.monotonic() - self._started

    async def _check(self, tenant: Tenant, permit: str, service: Service) -> bool:
        for attempt in range(ATTEMPTS):
            await asyncio.sleep(attempt * _RETRY_PAUSE_S * random.uniform(0.5, 1.5))
            with suppress(httpx2.HTTPError):
                async with self._admitted(tenant, permit, service):
                    return await self._call(service, permit)
        return False

    def _admitted(self, tenant: Tenant, permit: str, service: Service) -> AbstractAsyncContextManager[object]:
        if self.clients is None:
            return nullcontext()
        return self.clients[tenant.id].admit(resource=service.resource_id, execution_id=permit)

    async def _call(self, service: Service, permit: str) -> bool:
        # A connection each, as separate agents would have: a shared pool would itself limit the callers.
        async with httpx2.AsyncClient(verify=self._tls, trust_env=False, timeout=30) as http:
            response = await http.post(f"{service.url}/checks/{permit}")
        return bool(response.raise_for_status().json()["passed"])
