"""Adaptive concurrency by latency: a search for the knee, past which more at once only slows each call.

    log(duration) = log(unloaded duration) + steepness × max(0, log(concurrency / knee))
    limit = knee × 1.35, or less where a steepness above 1 would make that cost goodput

Longer work raises the concurrency just as a crowded resource does, so watching cannot tell the two apart.
Each step is therefore a trial: the limit is moved, the work from before is left to end, and the durations
that follow are compared with those before, over as many as their spread calls for. The difference says how
far the higher of the two levels is past the knee. If the knee may lie beyond both, the next trial follows
at once. The limit stands above the knee because an error there costs some latency, and below it goodput.

A resource that shows no knee gets no limit, and is tried again ever more rarely, or when it becomes slower.
"""

from math import copysign, exp, log, sqrt

from msgspec import Struct, field

from apps.kernel.health.agreement import Who
from apps.kernel.health.latency_samples import Change, Round, mark_of, new_round, pooled
from apps.kernel.model.values import MINUTE_MS

# Steps, changes and errors are all of logarithms.
_LEAST_STEEPNESS = 2 / 3
"""For a knee to be believed in."""
_FIRST_STEP, _LONGEST_STEP = 0.35, 0.7
_MOST_HEADROOM, _GOODPUT_FOR_HEADROOM = 0.3, 0.02
_FEWEST_SAMPLES, _MOST_SAMPLES = 16, 400
_ERROR_AT_THE_KNEE = 0.05
_FEWEST_IN_USE = 3
_NEW_PACE, _NEW_PACE_AT_THE_KNEE = 0.3, 0.2
"""A change in the duration that ends a rest."""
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
    """Trials in a row that found no knee, or found it where it was."""
    steepness: float = 1
    """The most that a trial has shown."""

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
        if not self.is_trial:
            if seen.count >= max(self._samples_needed(seen), seen.in_use.mean):
                self._end_round(maximum, is_found_by_outcomes)
        elif self.limit_before is None:
            self._judge_first_trial()
        else:
            self._judge_trial(maximum)

    @property
    def _headroom(self) -> float:
        return min(_MOST_HEADROOM, _GOODPUT_FOR_HEADROOM / max(self.steepness - 1, 1e-9))

    def _samples_needed(self, seen: Round) -> float:
        error = _ERROR_AT_THE_KNEE if self.limit and self.futile else self.step / 8
        return min(_MOST_SAMPLES, (seen.deviation / error) ** 2)

    def _end_round(self, maximum: int, is_found_by_outcomes: bool) -> None:
        seen, self.seen = self.seen, new_round()
        self.rested += 1
        change = pooled(seen.changes_since(self.before) if self.before else [])
        new_pace = _NEW_PACE_AT_THE_KNEE if self.limit else _NEW_PACE
        has_changed = abs(change.size) > max(new_pace, 3 * change.error)
        is_due = self.rested > self.rest
        if self.limit is not None:
            if has_changed:
                self.futile, self.step = 0, copysign(max(abs(self.step), _FIRST_STEP), -change.size)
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

    def _compared(self) -> tuple[float, Change, bool]:
        """How much higher one level is, how much slower, and whether some callers found it no slower."""
        assert self.before
        low, high = (self.before, self.seen) if self.step > 0 else (self.seen, self.before)
        span, changes = log(high.in_use.mean / low.in_use.mean), high.changes_since(low)
        return span, pooled(changes), any(each.size + 3 * each.error < span / 3 for each in changes)

    def _judge_first_trial(self) -> None:
        """Whether there is a knee at all."""
        assert self.before
        span, (rise, error), is_contradicted = self._compared()
        beyond, is_sure = rise - _LEAST_STEEPNESS * span, rise > 3 * error
        is_flat = beyond < 0 and rise + 3 * error < span and rise < max(error, span / 3)
        is_clear = is_flat or (is_sure and beyond > 2 * error)
        if not is_clear and self.seen.count < 2 * self._samples_needed(self.before):
            return
        self.is_trial, self.rested = False, 0
        if span > abs(self.step) / 4 and beyond > -error / 2 and is_sure and not is_contradicted:
            self.steepness = 1  # This trial ended as soon as it looked steep, so it overstates that.
            self._go_on()
            return
        is_doubtful = self.futile < 2 and not is_contradicted and rise > max(2 * error, span / 4)
        self._rest_with_no_knee()
        if is_doubtful:
            self.rest, self.step = 0, -_LONGEST_STEP

    def _judge_trial(self, maximum: int) -> None:
        """Where the knee is."""
        assert self.before
        assert self.limit
        assert self.limit_before
        span, (rise, error), is_contradicted = self._compared()
        is_clear = rise - 3 * error > _LEAST_STEEPNESS * self.steepness * span
        if not is_clear and self.seen.count < self._samples_needed(self.before):
            return
        self.is_trial, self.rested = False, 0
        if span < abs(self.step) / 4 and self.limit < maximum:  # There was no more work to fill it with.
            self._settle(max(self.limit, self.limit_before), maximum)
            return
        self.steepness = max(self.steepness, (rise - error) / max(span, _FIRST_STEP))
        past = 0 if is_contradicted else min(max(0, rise / self.steepness), span)
        is_all_past = not is_contradicted and max(past, rise - 2 * error) > 0.8 * span
        is_none_past = past < max(self._headroom / 3, error / self.steepness)
        if is_all_past and self.step < 0 and self.limit > 1:
            self._go_on()
        elif is_none_past and self.step > 0:
            if self.limit < maximum:
                self._go_on()
            else:
                self._rest_with_no_knee()
        elif is_none_past:
            self.limit, self.step = self.limit_before, min(-self.step, _FIRST_STEP + self._headroom)
            self._try(self.before, maximum)
        else:
            high = max(self.seen.in_use.mean, self.before.in_use.mean)
            found = high * exp(self._headroom - past)
            if self.futile:  # Half way, so that one trial's chance does not undo the earlier ones.
                found = sqrt(found * self.limit_before)
            self._settle(round(found), maximum)

    def _go_on(self) -> None:
        """What it has seen begins the next round."""
        self.step = max(-_LONGEST_STEP, min(_LONGEST_STEP, 1.5 * self.step))
        self.futile, self.rest, self.before = 0, 0, None

    def _settle(self, limit: int, maximum: int) -> None:
        assert self.limit
        self.rest, self.futile = _ROUNDS_AT_THE_KNEE * 2**self.futile, min(self.futile + 1, _MOST_FUTILE - 1)
        margin = min(0.25, max(0.1, self.seen.deviation / 4))
        self.step, self.before = -(self._headroom + margin), None
        self._move(max(1, min(limit, maximum)), self.limit)

    def _rest_with_no_knee(self) -> None:
        assert self.before
        self.to_skip = round(2 * self.before.in_use.mean)
        self.rest, self.step = _ROUNDS_WITH_NO_KNEE * 4**self.futile, -_FIRST_STEP
        self.futile = min(self.futile + 1, _MOST_FUTILE)
        self.limit, self.before, self.seen = None, None, new_round()

    def _move(self, limit: int, level: int) -> None:
        self.limit, self.seen, self.to_skip = limit, new_round(), level + limit
