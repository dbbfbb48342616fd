"""The batch as one plan for each tenant, with a worker that calls whichever service a step is granted."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from decimal import Decimal
from functools import partial
from typing import Any

import httpx2

from capacity_client import AsyncClient, AsyncWorker, Plan, Step
from capacity_platform.demo.batch import Batch, Tenant, permit_ids
from capacity_platform.demo.services import CHECKS, DECISION, INTERNAL

Clients = Mapping[str, AsyncClient]
"""By tenant's id."""


def check_steps() -> list[dict[str, Any]]:
    alternatives = {"compliance": [{"resource": INTERNAL}]}
    return [
        {"id": name, "resource": resource_id, "alternatives": alternatives.get(name), "idempotent": True}
        for name, resource_id in CHECKS.items()
    ]


def permit_plan(permits: int) -> dict[str, Any]:
    decision = {"id": "decision", "resource": DECISION, "after": list(CHECKS), "idempotent": True}
    steps = [*check_steps(), decision]
    return {
        "id": "work-permits",
        "items": permit_ids(permits),
        "steps": steps,
        "deadline": timedelta(minutes=5),
    }


@dataclass(kw_only=True)
class PlannedBatch(Batch):
    clients: Clients
    plans: dict[str, Plan] = field(default_factory=dict)
    """By tenant's id, as each ended."""
    ledger: Decimal = Decimal(0)
    """What the tenants' budgets were charged meanwhile."""

    async def run(self) -> None:
        before = await self._charged()
        await super().run()
        self.ledger = await self._charged() - before

    async def _send(self, tenant: Tenant) -> None:
        client = self.clients[tenant.id]
        plan = await client.submit(**permit_plan(tenant.permits))
        await self._work(tenant, plan.plan_id)
        ended = self.plans[tenant.id] = await client.plan(plan.plan_id)
        tenant.failed = ended.counts.failed

    async def _work(self, tenant: Tenant, plan_id: str) -> None:
        await self._worker(tenant, plan_id, [*CHECKS, "decision"]).run()

    def _worker(self, tenant: Tenant, plan_id: str, step_ids: list[str]) -> AsyncWorker:
        handlers = dict.fromkeys(step_ids, partial(self._handle, tenant))
        return self.clients[tenant.id].worker(handlers, plan_id=plan_id)

    async def _handle(self, tenant: Tenant, step: Step) -> None:
        try:
            passed = await self._call(step.grants[0].resource_id, step.item_id)
        except httpx2.HTTPError:
            step.set_outcome("FAILURE")
            return
        if not passed:
            step.decline(f"It did not pass {step.step_id}.")
        elif step.step_id == "decision":
            tenant.decided += 1

    async def _charged(self) -> Decimal:
        balances = [await client.budget_balance(f"{name}-permits") for name, client in self.clients.items()]
        return Decimal(sum(balance.consumed for balance in balances))
