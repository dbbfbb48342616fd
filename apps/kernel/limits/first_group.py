"""The first second's worth of a burst on a model, which the rest of that burst waits for.

Those calls have connections to open, and may reach the provider most of a second after their grants. Only
a call's end proves that it has arrived. So their callers go on a second after the last of them has ended,
or else after the longest lag that is allowed for. Other tenants' work, and more urgent work, does not wait
for this.

A short burst cannot afford that whole lag, so it waits only as long as lets it end within 1.3 times the
least time that its provider allows.
"""

from math import ceil

from msgspec import Struct

from apps.kernel.model.admission import Admission
from apps.kernel.model.values import RANK, SECOND_MS

SHORTEST_MS, NEXT_GROUP_MS = SECOND_MS + 301, SECOND_MS + 100
"""How soon the second group follows first calls that have not ended, and any other work the group before."""
_TOGETHER_MS = 500
_AFTER_END_MS, _SOONEST_MS, _LONGEST_MS = SECOND_MS + 1, SECOND_MS + 201, SECOND_MS + 925
_AFFORDED, _START_UP_MS = 0.3, 450
"""The part by which a burst may outlast the least time, and what a cold caller has used of that already."""
_UNKNOWN_MS = 525
"""Between the shortest wait and the longest, for calls of which no duration is known."""
_FEW = 4


class FirstGroup(Struct, array_like=True):
    filled_at: int
    running: int
    ranks: dict[str, int]
    """The tenants that have a good part of the group, each with the rank of its priority."""
    until: int
    lasts_ms: int
    """How long its calls are expected to take, and then how long they took."""

    @classmethod
    def among(
        cls,
        granted: list[tuple[Admission, int]],
        worth: float,
        usual: dict[tuple[str, int], float],
        typical_ms: float | None,
        now: int,
    ) -> "FirstGroup | None":
        """Of the open grants that have just filled a second. None if they have waited, as a backlog's have,
        or came together only by chance. A caller with earlier calls running has its connections.

        `usual` is the part of the rate that each caller of light work has been taking.
        """
        warm = {_caller_of(each) for each, _ in granted if each.granted_at < now - _LONGEST_MS}
        group = [(each, amount) for each, amount in granted if each.granted_at >= now - _TOGETHER_MS]
        sent: dict[tuple[str, int], list[int]] = {}
        for each, amount in group:
            if each.decided_at >= now - _TOGETHER_MS and _caller_of(each) not in warm:
                sent.setdefault(_caller_of(each), []).append(amount)
        total = sum(map(sum, sent.values()))
        callers = [
            caller
            for caller, amounts in sent.items()
            if amounts[1:] and sum(amounts) >= max(total / 3, 2 * worth * usual.get(caller, 0))
        ]
        if not callers or total < (worth if len(group) < _FEW else worth / 2):
            return None
        ranks = dict(sorted(callers, reverse=True))
        return cls(now, len(group), ranks, now + _LONGEST_MS, round(typical_ms or _UNKNOWN_MS))

    def includes(self, admission: Admission | None) -> bool:
        """Whether that work waits for it. With no admission, that is the burst's own work."""
        return not admission or RANK[admission.priority] >= self.ranks.get(admission.tenant, len(RANK))

    def goes_on_at(self, seconds: float) -> int:
        """For a burst of which that many seconds' worth wait."""
        return self._goes_on_at(seconds, SHORTEST_MS if self.running else self.lasts_ms)

    def expected_at(self, seconds: float, now: int) -> int:
        """A burst that is still arriving is taken to be half sent."""
        at = min(self._proved_at(), self._goes_on_at(2 * seconds + 1, self.lasts_ms))
        return at if now < at else self.goes_on_at(seconds)

    def note_end(self, admission: Admission) -> None:
        if self.filled_at - _TOGETHER_MS <= admission.granted_at <= self.filled_at:
            self.running -= 1
            if not self.running:
                self.lasts_ms = admission.ended_at - self.filled_at
                self.until = self._proved_at()

    def step_back(self, shift_ms: int) -> None:
        self.filled_at -= shift_ms
        self.until -= shift_ms

    def _proved_at(self) -> int:
        return min(self.until, self.filled_at + max(_SOONEST_MS, self.lasts_ms + _AFTER_END_MS))

    def _goes_on_at(self, seconds: float, lasts_ms: int) -> int:
        groups = ceil(seconds)
        longest_ms = (1 + _AFFORDED) * (groups * SECOND_MS + lasts_ms) - _START_UP_MS
        afforded_ms = round(longest_ms - lasts_ms - (groups - 1) * NEXT_GROUP_MS)
        return min(self.until, self.filled_at + max(SHORTEST_MS, afforded_ms))


def _caller_of(admission: Admission) -> tuple[str, int]:
    return admission.tenant, RANK[admission.priority]
