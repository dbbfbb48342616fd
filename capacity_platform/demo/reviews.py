"""A plan that is left under way: its checks are done, and its permits wait for a person."""

import asyncio
from datetime import timedelta

from capacity_client import AsyncClient
from capacity_platform.demo.batch import Tenant
from capacity_platform.demo.planned import PlannedBatch, check_steps
from capacity_platform.demo.services import CHECKS

_PERMITS = ["welding-tank-4", "grinding-pump-house", "cutting-pipe-rack-2", "brazing-boiler-room"]
_REVIEW = {
    "id": "sign-off",
    "resource": "safety-officers",
    "after": list(CHECKS),
    "references": {"question": "Training, Risk and Compliance have passed. May this hot work begin?"},
}


class _ChecksBeforeReview(PlannedBatch):
    async def _send(self, tenant: Tenant) -> None:
        client = self.clients[tenant.id]
        plan = await client.submit(
            id="hot-work-permits", items=_PERMITS, steps=[*check_steps(), _REVIEW], deadline=timedelta(days=2)
        )
        worker = self._worker(tenant, plan.plan_id, list(CHECKS))
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(worker.run())
            while plan.steps[-1].pending:
                await asyncio.sleep(0.1)
                plan = await client.plan(plan.plan_id)
            worker.stop()


async def leave_reviews(url: str, key: str) -> None:
    tenant = Tenant("Tenant B", "tenant-b", len(_PERMITS))
    async with AsyncClient(url, key, tenant=tenant.id) as client:
        await _ChecksBeforeReview(clients={tenant.id: client}, tenants=[tenant]).run()
