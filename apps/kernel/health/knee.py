"""Adaptive concurrency by latency: a search for the knee, past which more at once only slows each call.

    elasticity = change in log(duration) / change in log(concurrency)
    2/3 or more: the lower of the two levels is the better.  Less: the higher.

Longer work raises the concurrency just as a crowded resource does, so watching cannot tell the two apart.
Each step is therefore a trial: the limit is moved, the work from before is left to end, and the durations
that follow are compared with those before, over as many as their spread calls for. A trial that succeeds is
repeated with a longer step. One that fails is undone, and a shorter step is tried the other way.

A resource that shows no knee gets no limit, and is tried again ever more rarely, or when it becomes slower.
"""

from math import exp, log

from msgspec import Struct, field

from apps.kernel.health.agreement import Who
from apps.kernel.health.latency_samples import Round, mark_of, new_round, pooled
from apps.kernel.model.values import MINUTE_MS

_ELASTICITY = 2 / 3
_SHORTEST_STEP, _FIRST_STEP, _LONGEST_STEP = 0.1, 0.35, 0.7
_FEWEST_SAMPLES, _MOST_SAMPLES = 16, 400
_FEWEST_IN_USE = 3
_NEW_PACE = 0.3
"""A change in the logarithm of the duration that ends a rest."""
_ROUNDS_AT_THE_KNEE = 3
_ROUNDS_WITH_NO_KNEE = 10
_MOST_FUTILE = 4
_KEPT_FOR_MS = 5 * MINUTE_MS


class Knee(Struct, omit_defaults=True):
    limit: int | None = None
    until: int = 0
    """A limit that work no longer reaches is forgotten then."""
    only_caller: int | None = None
    to_skip: int = 0
    seen: Round = field(default_factory=new_round)
    before: Round | None = None
    """What `seen` is compared with."""
    is_trial: bool = False
    limit_before: int | None = None
    step: float = -_FIRST_STEP
    rest: int = 0
    """Rounds until the next trial."""
    rested: int = 0
    futile: int = 0
    """Trials in a row that found no knee, or no better level next to the limit."""

    def value(self, maximum: int, now: int) -> int:
        return maximum if self.limit is None or now >= self.until else min(self.limit, maximum)

    def binds(self, who: Who) -> bool:
        """A limit that one caller's durations alone have set leaves the others to try for themselves."""
        return self.only_caller in (None, mark_of(who))

    def has_lapsed(self, now: int) -> bool:
        return self.limit is not None and now >= self.until

    def note(self, who: Who, duration_ms: int, in_use: int, now: int, *, has_waiters: bool) -> None:
        if self.limit is None or 2 * in_use > self.limit:
            self.until = max(self.until, now + max(_KEPT_FOR_MS, 10 * duration_ms))
        if self.to_skip:
            self.to_skip -= 1
        else:
            self.seen.add(who, duration_ms, in_use, has_waiters=has_waiters)

    def judge(self, maximum: int, *, is_found_by_outcomes: bool) -> None:
        """No search begins while the limit `is_found_by_outcomes`."""
        seen = self.seen
        if seen.count < max(_FEWEST_SAMPLES, seen.in_use.mean / 2):
            return
        if self.is_trial:
            self._judge_trial(maximum)
        elif seen.count >= max(self._samples_needed(seen), seen.in_use.mean):
            self._end_round(maximum, is_found_by_outcomes)

    def _samples_needed(self, seen: Round) -> float:
        return min(_MOST_SAMPLES, (8 * seen.deviation / self.step) ** 2)

    def _end_round(self, maximum: int, is_found_by_outcomes: bool) -> None:
        seen, self.seen = self.seen, new_round()
        self.rested += 1
        change = pooled(seen.changes_since(self.before) if self.before else [])
        has_changed = abs(change.size) > max(_NEW_PACE, 3 * change.error)
        is_due = self.rested > self.rest
        if self.limit is not None:
            if has_changed:
                self.step = -_FIRST_STEP if change.size > 0 else _FIRST_STEP
            is_called_for = (is_due or has_changed) and 5 * seen.in_use.mean >= 4 * self.limit
        elif is_found_by_outcomes:
            is_called_for = False
        elif has_changed and change.size > 0:
            is_called_for = self.rested >= 2**self.futile or change.size > 2 * _NEW_PACE
        else:
            is_called_for = is_due and (seen.is_queued or seen.is_steady)
        if is_called_for and (self.limit is not None or seen.in_use.mean >= _FEWEST_IN_USE):
            self._try(seen, maximum)
        elif self.before is None or (has_changed and change.size < 0):
            self.before = seen

    def _try(self, before: Round, maximum: int) -> None:
        level = min(self.limit or maximum, round(before.in_use.mean))
        if self.limit is None:  # The wider the spread, the sooner a long step shows what there is to see.
            self.step = min(self.step, -min(_LONGEST_STEP, before.deviation / 2.5))
        elif level == 1:
            self.step = abs(self.step)
        stepped = round(level * exp(self.step))
        self.before, self.is_trial, self.limit_before = before, True, self.limit
        if self.limit is None or self.only_caller != before.only_caller:
            self.only_caller = before.only_caller if self.limit is None else None
        if self.step < 0:
            self._move(max(1, min(stepped, level - 1)), level)
        else:
            self._move(min(maximum, max(stepped, (self.limit or level) + 1)), level)

    def _judge_trial(self, maximum: int) -> None:
        seen, before = self.seen, self.before
        assert before
        direction = 1 if self.step > 0 else -1
        moved = direction * log(seen.in_use.mean / before.in_use.mean)
        changes = seen.changes_since(before)
        size, error = pooled(changes)
        beyond = direction * size - _ELASTICITY * moved
        is_sure = direction * size > 3 * error or self.limit_before is not None
        is_clear = (abs(beyond) > 2 * error and (beyond < 0 or is_sure)) or (
            self.limit_before is None and beyond < 0 and -size + 2.5 * error < moved and -size < error
        )
        if not is_clear and seen.count < 2 * self._samples_needed(before):
            return
        is_contradicted = any(direction * each.size + 3 * each.error < moved / 3 for each in changes)
        has_moved = moved > abs(self.step) / 4
        is_crowded = has_moved and beyond > -error / 2 and is_sure and not is_contradicted
        self.is_trial, self.rested = False, 0
        if self.limit_before is None and not is_crowded:
            is_doubtful = self.futile < 2 and not is_contradicted and -size > max(2 * error, moved / 4)
            self._rest_with_no_knee()
            if is_doubtful:
                self.rest, self.step = 0, -_LONGEST_STEP
        elif is_crowded != (direction < 0):
            self._undo(maximum)
        elif self.limit == maximum:
            self._rest_with_no_knee()
        elif has_moved:
            self.futile = 0
            self.step = direction * min(_LONGEST_STEP, 1.5 * abs(self.step))
            self.rest, self.before = 0, None  # What it has seen begins the next round.
        else:  # There was no more work to fill it with.
            self.rest, self.before, self.seen = _ROUNDS_AT_THE_KNEE, seen, new_round()

    def _undo(self, maximum: int) -> None:
        tried = self.limit or maximum
        assert self.limit_before
        is_shortest = abs(self.step) <= _SHORTEST_STEP or abs(tried - self.limit_before) <= 1
        self.futile = self.futile + 1 if is_shortest else 0
        self.rest = 0
        if self.futile >= 2:  # Both ways.
            self.futile, self.rest = 0, _ROUNDS_AT_THE_KNEE
        self.step = max(_SHORTEST_STEP, abs(self.step) / 2.5) * (-1 if self.step > 0 else 1)
        self._move(self.limit_before, tried)

    def _rest_with_no_knee(self) -> None:
        assert self.before
        self.to_skip = round(2 * self.before.in_use.mean)
        self.rest, self.step = _ROUNDS_WITH_NO_KNEE * 4**self.futile, -_FIRST_STEP
        self.futile = min(self.futile + 1, _MOST_FUTILE)
        self.limit, self.before, self.seen = None, None, new_round()

    def _move(self, limit: int, level: int) -> None:
        self.limit, self.seen, self.to_skip = limit, new_round(), level + limit
