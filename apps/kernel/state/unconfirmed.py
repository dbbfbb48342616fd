"""What shared limits have been spared of each tenant's unconfirmed charges. The tenant itself is not."""

from typing import Any

from apps.kernel.limits.holds import Needs
from apps.kernel.limits.meter import Meter
from apps.kernel.model.admission import Verdict
from apps.kernel.model.values import NEVER
from apps.kernel.structures.cells import Cells


class Unconfirmed:
    key = "unconfirmed"

    def __init__(self, cells: Cells) -> None:
        self.by_tenant: dict[str, dict[str, list[int]]] = {}
        """By the key of a meter: the amount, and until when it would have counted there."""
        self._cells = cells
        cells.attach(self)

    def add(self, tenant: str, meter: Meter, change: int, until: int, now: int) -> None:
        spared = {key: each for key, each in self.by_tenant.pop(tenant, {}).items() if now < each[1]}
        amount, earlier = spared.pop(meter.key, (0, 0))
        if amount + change > 0 and now < max(until, earlier):
            spared[meter.key] = [amount + change, max(until, earlier)]
        if spared:
            self.by_tenant[tenant] = spared
        self._cells.changed[self.key] = self

    def refusal(self, tenant: str, needs: Needs, now: int) -> Verdict | None:
        """By a shared limit that the tenant's own word has used up."""
        spared = self.by_tenant.get(tenant, {})
        for meter, amount in needs:
            excess, until = spared.get(meter.key, (0, 0))
            if now < until and meter.room(now) + meter.held - excess < (amount or 1):
                limit = meter.limit
                reason = "RESOURCE_SATURATED" if limit.kind == "RESOURCE" else f"{limit.kind}_EXCEEDED"
                if until == NEVER:
                    return Verdict("REJECTED", reason, limit.name)
                return Verdict("DEFERRED", reason, limit.name, until)
        return None

    def dump(self) -> Any:
        return self.by_tenant

    def load(self, value: Any) -> None:
        self.by_tenant = value

    def expires_at(self, now: int) -> int:
        return max((until for each in self.by_tenant.values() for _, until in each.values()), default=now)
