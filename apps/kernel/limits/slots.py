"""Slots, compute units and memory: taken at the grant, and given back whole at the end."""

from collections import Counter

from apps.kernel.limits.meter import Holder, Meter
from apps.kernel.model.admission import Admission
from apps.kernel.model.limits import Limit, Scope
from apps.kernel.structures.cells import Cells


class Gauge(Meter):
    is_timed = True

    def __init__(self, limit: Limit, scope: Scope, cells: Cells) -> None:
        super().__init__(limit, scope, cells)
        self.holders: dict[Holder, int] = {}
        self._by_tenant: Counter[str] | None = None
        if limit.kind == "RESOURCE" and limit.measure != "entry":
            self.can_be_fenced = True
            self.precedence = 3

    def size_class(self, amount: int) -> int:
        return amount

    def hold(self, holder: Holder, amount: int) -> None:
        self.held += amount
        self.holders[holder] = amount
        if self._by_tenant is not None:
            self._by_tenant[holder.admission.tenant] += amount

    def release(self, holder: Holder, amount: int) -> None:
        self.held -= amount
        del self.holders[holder]
        if self._by_tenant is not None:
            self._by_tenant[holder.admission.tenant] -= amount

    def held_by(self, tenant: str) -> int:
        """Counted from the first time that it is called for."""
        if self._by_tenant is None:
            self._by_tenant = Counter()
            for holder, amount in self.holders.items():
                self._by_tenant[holder.admission.tenant] += amount
        return self._by_tenant[tenant]


class RetryGauge(Gauge):
    """The retries running on a resource."""

    def makes_way(self, admission: Admission, amount: int, now: int) -> bool:
        """Other tenants' retries never keep one from running its first."""
        return all(holder.admission.tenant != admission.tenant for holder in self.holders)
