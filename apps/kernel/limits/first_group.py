"""The first second's worth of a burst on a model, which the rest of that burst waits for.

Those calls have connections to open, and may reach the provider most of a second after their grants. Only
a call's end proves that it has arrived. So their callers go on a second after the last of them has ended,
or else after the longest lag that is allowed for. Other tenants' work, and more urgent work, does not wait
for this.
"""

from msgspec import Struct

from apps.kernel.model.admission import Admission
from apps.kernel.model.values import RANK, SECOND_MS

_TOGETHER_MS = 500
_AFTER_END_MS, _LONGEST_MS = SECOND_MS + 1, SECOND_MS + 925
_UNKNOWN_MS = 640
"""Between the shortest wait and the longest, for calls of which no duration is known."""
_FEW = 4


class FirstGroup(Struct, array_like=True):
    filled_at: int
    running: int
    ranks: dict[str, int]
    """The tenants that have a good part of the group, each with the rank of its priority."""
    until: int
    expected_until: int

    @classmethod
    def among(
        cls, granted: list[tuple[Admission, int]], worth: float, typical_ms: float | None, now: int
    ) -> "FirstGroup | None":
        """Of the open grants that have just filled a second. None if they have waited, as a backlog's have,
        or came together only by chance. A caller with earlier calls running has its connections."""
        warm = {_caller_of(each) for each, _ in granted if each.granted_at < now - _LONGEST_MS}
        group = [(each, amount) for each, amount in granted if each.granted_at >= now - _TOGETHER_MS]
        sent: dict[tuple[str, int], list[int]] = {}
        for each, amount in group:
            if each.decided_at >= now - _TOGETHER_MS and _caller_of(each) not in warm:
                sent.setdefault(_caller_of(each), []).append(amount)
        total = sum(map(sum, sent.values()))
        callers = [caller for caller, amounts in sent.items() if amounts[1:] and 3 * sum(amounts) >= total]
        if not callers or total < (worth if len(group) < _FEW else worth / 2):
            return None
        ranks = dict(sorted(callers, reverse=True))
        expected_ms = min(_LONGEST_MS, round(typical_ms or _UNKNOWN_MS) + _AFTER_END_MS)
        return cls(now, len(group), ranks, now + _LONGEST_MS, now + expected_ms)

    def holds_back(self, admission: Admission | None, now: int) -> bool:
        """With no admission, that is the burst's own work."""
        if now >= self.until:
            return False
        return not admission or RANK[admission.priority] >= self.ranks.get(admission.tenant, len(RANK))

    def expected_at(self, now: int) -> int:
        return self.expected_until if now < self.expected_until else self.until

    def note_end(self, admission: Admission) -> None:
        if self.filled_at - _TOGETHER_MS <= admission.granted_at <= self.filled_at:
            self.running -= 1
            if not self.running:
                self.until = self.expected_until = min(self.until, admission.ended_at + _AFTER_END_MS)

    def step_back(self, shift_ms: int) -> None:
        self.filled_at -= shift_ms
        self.until -= shift_ms
        self.expected_until -= shift_ms


def _caller_of(admission: Admission) -> tuple[str, int]:
    return admission.tenant, RANK[admission.priority]
