"""How a line of waiters is being topped up, as by a pool of workers who each ask again when they are done."""

_MEMORY, _MOST_AT_ONCE = 32, 4


class Inflow:
    __slots__ = ("_arrivals", "ratio", "served")

    def __init__(self) -> None:
        self.served = self._arrivals = 0
        self.ratio = 0.0
        """New waiters for each one that leaves, over the `served` that have left since the line began."""

    def note_arrival(self) -> None:
        self._arrivals += 1

    def note_departure(self) -> None:
        if self.served:
            self.ratio += (min(self._arrivals, _MOST_AT_ONCE) - self.ratio) / min(self.served, _MEMORY)
        self.served, self._arrivals = self.served + 1, 0

    def during(self, turns: float, trusted_times: int = 1) -> float:
        """How many will join in that many of its turns. It is trusted for only so many times as long as it
        has been seen, so that a burst is not taken for a flow."""
        return min(self.ratio, 1) * min(turns, trusted_times * self.served)
