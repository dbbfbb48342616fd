"""The second act: Compliance dies in mid-batch, and comes back.

It dies and returns after so many calls, not seconds, so the story is the same on a slow machine. All that
is told of the circuit and the plan is read from the service.
"""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field

from capacity_platform.demo.batch import Tenant
from capacity_platform.demo.planned import PlannedBatch
from capacity_platform.demo.services import CHECKS, INTERNAL, Service, internal_source, permit_services

_DIES_AFTER_CALLS = 5
_RETURNS_AFTER_INTERNAL_CALLS = 12
_LOOK_EVERY_S = 0.15
_COMPLIANCE = CHECKS["compliance"]
_CIRCUITS = {
    "OPEN": "Its circuit is open: nothing more is sent to it.",
    "HALF_OPEN": "Its circuit is half open: one call tries it.",
    "CLOSED": "Its circuit is closed again.",
}


@dataclass(kw_only=True)
class OutageBatch(PlannedBatch):
    tell: Callable[[str], object]
    services: list[Service] = field(default_factory=lambda: [*permit_services(), internal_source()])
    tenants: list[Tenant] = field(default_factory=lambda: [Tenant("Tenant A", "tenant-a", 80)])
    served_at_death: dict[str, int] = field(default_factory=dict)
    served_at_return: dict[str, int] = field(default_factory=dict)
    _has_opened: bool = False

    def served(self, service: Service) -> tuple[int, int, int]:
        """Before the outage, during it and after it."""
        before = self.served_at_death.get(service.resource_id, service.served)
        until_return = self.served_at_return.get(service.resource_id, service.served)
        return before, until_return - before, service.served - until_return

    async def _work(self, tenant: Tenant, plan_id: str) -> None:
        async with asyncio.TaskGroup() as tasks:
            watching = tasks.create_task(self._watch(tenant, plan_id))
            await super()._work(tenant, plan_id)
            watching.cancel()

    async def _call(self, resource_id: str, permit: str) -> bool:
        passed, compliance = await super()._call(resource_id, permit), self.service(_COMPLIANCE)
        is_mended = self._has_opened and self.service(INTERNAL).served >= _RETURNS_AFTER_INTERNAL_CALLS
        if not self.served_at_death and compliance.served >= _DIES_AFTER_CALLS:
            compliance.is_down, self.served_at_death = True, self._served_so_far()
            self.tell("Compliance dies.")
        elif compliance.is_down and is_mended:
            compliance.is_down, self.served_at_return = False, self._served_so_far()
            self.tell("Compliance comes back.")
        return passed

    def _served_so_far(self) -> dict[str, int]:
        return {service.resource_id: service.served for service in self.services}

    async def _watch(self, tenant: Tenant, plan_id: str) -> None:
        client, told_circuit, told_route = self.clients[tenant.id], "CLOSED", _COMPLIANCE
        while True:
            snapshot, plan = await asyncio.gather(client.snapshot(), client.plan(plan_id))
            circuit = next(each.circuit for each in snapshot.resources if each.resource_id == _COMPLIANCE)
            step = next(each for each in plan.steps if each.id == "compliance")
            route = step.routes[step.route].requirements[0].resource_id
            self._has_opened |= circuit != "CLOSED"
            if circuit != told_circuit:
                self.tell(_CIRCUITS[circuit])
            if route != told_route:
                self.tell(f"The plan is {plan.state}: its compliance step has moved to {route}.")
            told_circuit, told_route = circuit, route
            await asyncio.sleep(_LOOK_EVERY_S)
