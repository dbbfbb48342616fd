"""Adaptive concurrency by additive increase and multiplicative decrease, from 1 to the configured maximum.

    a bad outcome, of work granted since the last cut:   limit × 0.9   (× 0.7 from the third cut in a row)
    `limit` successes with at least half the slots used:  limit + 1     (the step doubles from the third rise)

The steeper steps keep a large change in the real capacity to a few rounds.
"""

from msgspec import Struct


class Aimd(Struct, omit_defaults=True):
    limit: int | None = None
    """None: the maximum, whatever that is edited to."""
    cut_number: int = 0
    run: int = 0
    """Rises in a row, or minus the cuts in a row."""
    successes: int = 0

    def value(self, maximum: int) -> int:
        return maximum if self.limit is None else min(self.limit, maximum)

    def note_bad(self, maximum: int, grant_number: int, number: int) -> None:
        """Numbers are those of records: of the work's grant, and the latest."""
        if grant_number > self.cut_number:
            self.run = min(self.run, 0) - 1
            self.limit = max(1, int(self.value(maximum) * (0.9 if self.run > -3 else 0.7)))
            self.cut_number, self.successes = number, 0

    def note_success(self, maximum: int, in_use: int) -> None:
        if self.limit is None or 2 * in_use < self.limit:
            return
        self.successes += 1
        if self.successes >= self.limit:
            self.run, self.successes = max(self.run, 0) + 1, 0
            raised = self.limit + min(2 ** max(0, self.run - 3), max(1, self.limit // 3))
            self.limit = raised if raised < maximum else None
