"""The planner's calls, each noted in the history with its answer."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from time import monotonic
from typing import Any, NamedTuple

from chaos import limits
from chaos.history import Exchange, Plan, Work
from chaos.network import Network


class Operation(NamedTuple):
    work: Work
    op: str
    body: dict[str, Any]
    cents: int | None = None


def admit(work: Work, **more: object) -> Operation:
    requirements: list[dict[str, object]] = [
        {"resourceId": name, "concurrency": slots} for name, slots in work.slots.items()
    ]
    requirements[0]["cost"] = _dollars(work.cents)
    body = {"idempotencyKey": work.key, "requirements": requirements, "leaseMs": work.lease_ms, **more}
    return Operation(work, "admit", body | ({"userId": work.user} if work.user else {}))


def report(work: Work, op: str, cents: int) -> Operation:
    usage = [{"resourceId": next(iter(work.slots)), "cost": _dollars(cents)}]
    return Operation(work, op, {"usage": usage}, cents)


class Calls:
    def __init__(self, network: Network, keys: dict[str, str]) -> None:
        """`keys` has one for each tenant, and one for `admin`."""
        self.network = network
        self.keys = keys
        self.works: list[Work] = []
        self.plans: list[Plan] = []
        self.operations = 0
        self._numbers = Counter[str]()

    def begin(
        self, tenant: str, slots: dict[str, int], cents: int, lease_ms: int, user: str | None = None
    ) -> Work:
        """Every tenant uses the same idempotency keys."""
        self._numbers[tenant] += 1
        self.works.append(Work(tenant, f"work-{self._numbers[tenant]}", slots, cents, lease_ms, user))
        return self.works[-1]

    async def send(self, operation: Operation, url: str | None = None) -> Exchange:
        exchange = await self._exchange(operation.work.tenant, operation, url)
        operation.work.exchanges.append(exchange)
        return exchange

    async def intrude(self, tenant: str, operation: Operation) -> None:
        operation.work.intrusions.append(await self._exchange(tenant, operation, None))

    async def send_batch(self, operations: Sequence[Operation]) -> None:
        """Of one tenant."""
        listed = [
            {"op": op, **body} | ({} if op == "admit" else {"admissionId": work.admission_id})
            for work, op, body, _ in operations
        ]
        key, sent = self.keys[operations[0].work.tenant], monotonic()
        status, reply = await self.network.call(key, "POST", "/batch", {"operations": listed})
        results = reply["results"] if status == 200 else [reply] * len(operations)
        for operation, result in zip(operations, results, strict=True):
            operation.work.exchanges.append(self._noted(operation, sent, result))

    async def submit(self, tenant: str, plan: Plan) -> None:
        step = {
            "requirements": [{"resourceId": "planned", "cost": _dollars(limits.STEP_CENTS)}],
            "idempotent": True,
            "retryBudget": {"maxAttempts": 1000},
        }
        steps = [step | {"id": "first"}, step | {"id": "second", "after": ["first"]}]
        body = {"idempotencyKey": plan.key, "items": plan.items, "steps": steps}
        _, reply = await self.network.call(self.keys[tenant], "POST", "/plans", body)
        self.operations += 1
        plan.ids.add(reply["planId"])
        plan.state = reply["state"]

    async def claim(self, tenant: str, plan: Plan, key: str, lease_ms: int) -> list[Work]:
        body = {"planId": min(plan.ids), "max": 2, "waitMs": 500, "leaseMs": lease_ms, "idempotencyKey": key}
        sent, works = monotonic(), []
        _, reply = await self.network.call(self.keys[tenant], "POST", "/claims", body)
        for each in reply["admissions"]:
            work = Work(tenant, each["admissionId"], {"planned": 1}, limits.STEP_CENTS, lease_ms)
            work.exchanges.append(self._noted(Operation(work, "claim", body), sent, each))
            plan.claimed.append((each["itemId"], each["stepId"], work))
            works.append(work)
        self.works += works
        return works

    async def govern(self, method: str, path: str, body: object = None) -> Any:
        return (await self.network.call(self.keys["admin"], method, path, body))[1]

    async def _exchange(self, tenant: str, operation: Operation, url: str | None) -> Exchange:
        work, op, body, _ = operation
        path, sent = "/admissions" if op == "admit" else f"/admissions/{work.admission_id}/{op}", monotonic()
        _, reply = await self.network.call(self.keys[tenant], "POST", path, body, url)
        return self._noted(operation, sent, reply)

    def _noted(self, operation: Operation, sent: float, reply: dict[str, Any]) -> Exchange:
        self.operations += 1
        expires_at = reply.get("expiresAt")
        return Exchange(
            operation.op,
            sent,
            monotonic(),
            reply.get("status", 200),
            reply.get("admissionId"),
            reply.get("state"),
            reply.get("reason") or reply.get("code"),
            round(datetime.fromisoformat(expires_at).timestamp() * 1000) if expires_at else None,
            operation.cents,
        )


def _dollars(cents: int) -> str:
    return f"{cents // 100}.{cents % 100:02}"
