"""Adaptive concurrency by additive increase and multiplicative decrease, from 1 to the configured maximum.

    bad outcomes well above 1 in 17, of work granted since the last cut:
                                                          limit × 0.9   (× 0.7 from the third cut in a row)
    `limit` successes with at least half the slots used:  limit + 1     (the step doubles from the third rise)

Some calls fail at any load, so bad outcomes fill a leaky bucket, which successes drain. It holds three of
them, or a twentieth of the limit. A cut leaves it one short of full, so a fall that goes on is followed at
once. So is a bad outcome that can only mean overload. The steeper steps keep a large change in the real
capacity to a few rounds. A limit that fell to 1, or straight to a tenth of the maximum, has seen an outage,
which says nothing of the capacity: each success adds one, so that it doubles each round, as far as half the
maximum or the next cut (TCP's slow start).
"""

from msgspec import Struct

from apps.kernel.health.agreement import Who, is_within, shared_by

_SUCCESSES_PER_BAD = 16
_FEWEST_BAD = 3


class Aimd(Struct, omit_defaults=True):
    limit: int | None = None
    """None: the maximum, whatever that is edited to."""
    cut_number: int = 0
    run: int = 0
    """Rises in a row, or minus the cuts in a row."""
    successes: int = 0
    strain: int = 0
    """The bucket, in successes that would drain it."""
    lowered_by: Who = ()
    is_restarting: bool = False
    is_told: bool = False
    """Whether the last cut was for an outcome that can only mean overload."""

    @property
    def is_at_ease(self) -> bool:
        return self.limit is None and not self.strain

    def value(self, maximum: int) -> int:
        return maximum if self.limit is None else min(self.limit, maximum)

    def is_holding_back(self, maximum: int) -> bool:
        """By more than chance would have cut it."""
        return 4 * self.value(maximum) <= 3 * maximum

    def binds(self, who: Who) -> bool:
        """A limit that one caller's word alone has lowered leaves the others to try for themselves."""
        return is_within(who, self.lowered_by)

    def note_bad(self, who: Who, maximum: int, grant_number: int, number: int, *, is_plain: bool) -> None:
        """Numbers are those of records: of the work's grant, and the latest. A plain one needs no others."""
        self.lowered_by = who if self.is_at_ease else shared_by(self.lowered_by, who)
        if grant_number <= self.cut_number:
            return
        self.strain += _SUCCESSES_PER_BAD
        if is_plain or self.strain >= _bucket(self.value(maximum)):
            self.run = min(self.run, 0) - 1
            self.limit = max(1, int(self.value(maximum) * (0.9 if self.run > -3 else 0.7)))
            self.cut_number, self.successes, self.is_told = number, 0, is_plain
            self.is_restarting = self.limit == 1 or (self.run <= -5 and 10 * self.limit <= maximum)
            self.strain = _bucket(self.limit) - _SUCCESSES_PER_BAD

    def note_success(self, maximum: int, in_use: int) -> None:
        self.strain = max(0, self.strain - 1)
        if self.limit is None or 2 * in_use < self.limit:
            return
        if self.is_restarting and 2 * self.limit < maximum:
            self.limit += 1
            self.run = self.limit.bit_length() - 1  # Each doubling counts as a rise.
            return
        self.successes += 1
        if self.successes >= self.limit:
            self.run, self.successes = max(self.run, 0) + 1, 0
            raised = self.limit + min(2 ** max(0, self.run - 3), max(1, self.limit // 3))
            self.limit = raised if raised < maximum else None


def _bucket(limit: int) -> int:
    return max(_FEWEST_BAD, limit // 20) * _SUCCESSES_PER_BAD
