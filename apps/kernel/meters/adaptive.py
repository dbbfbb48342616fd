"""The slots of an adaptive resource: its gate's condition says how many of them to use."""

from apps.kernel.admission import Verdict
from apps.kernel.cells import Cells
from apps.kernel.limits import Limit
from apps.kernel.meters.gate import Gate
from apps.kernel.meters.gauge import Gauge


class AdaptiveGauge(Gauge):
    def __init__(self, limit: Limit, gate: Gate, cells: Cells) -> None:
        super().__init__(limit, (), cells)
        self._gate = gate

    def room(self, now: int) -> int:
        """Work wider than the adapted limit still runs, alone."""
        self.ceiling = self._gate.condition.aimd.value(self.limit.amount)
        return self.ceiling - self.held if self.held else self.limit.amount

    def refusal(self, amount: int, now: int) -> Verdict | None:
        return super().refusal(amount, now) if amount > self.limit.amount else None
