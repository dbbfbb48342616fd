"""The slots of an adaptive resource: its gate's condition says how many of them to use."""

from collections import Counter

from apps.kernel.limits.gates import Gate
from apps.kernel.limits.light_use import MOST_PART, Group, group_of, passes
from apps.kernel.limits.slots import MANY_JOBS, Gauge
from apps.kernel.model.admission import Admission, Verdict
from apps.kernel.model.limits import Limit
from apps.kernel.structures.cells import Cells


class AdaptiveGauge(Gauge):
    def __init__(self, limit: Limit, gate: Gate, cells: Cells) -> None:
        super().__init__(limit, (), cells)
        self._gate = gate

    def room(self, now: int) -> int:
        """Work wider than the adapted limit still runs, alone."""
        self.ceiling = self._gate.condition.adapted_slots(self.limit.amount, now)
        return self.ceiling - self.held if self.held else self.limit.amount

    def makes_way(self, admission: Admission, amount: int, now: int) -> bool:
        aimd, knee, most = self._gate.condition.aimd, self._gate.condition.knee, self.limit.amount
        if knee and knee.binds(admission.who):
            is_spared = knee.is_trial and self.held > self.ceiling and self._is_light(admission)
            most = min(most, knee.limit_before or most) if is_spared else knee.value(most, now)
        return self.held + amount <= (aimd.value(most) if aimd.binds(admission.who) else most)

    def refusal(self, amount: int, now: int) -> Verdict | None:
        return super().refusal(amount, now) if amount > self.limit.amount else None

    def _is_light(self, admission: Admission) -> bool:
        """Beside a batch that holds most of the slots. It need not wait while a trial drains that batch."""
        if len(self.holders) > MANY_JOBS:
            return False
        held, own = Counter[Group](), group_of(admission)
        for holder, amount in self.holders.items():
            held[group_of(holder.admission)] += amount
        [(heaviest, most)] = held.most_common(1)
        return 2 * most > self.held and passes(own, heaviest) and held[own] < MOST_PART * self.held
