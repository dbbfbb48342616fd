"""Pacing a long rate, so that it is a flow and not a prize for whoever asks first.

The window stays strict. These rules only keep work from taking its room too early:

    burst     While less than the burst is in use, work starts at once.
    spacing   Beyond it, each start is paid for at the limit's own rate before the next one (GCRA).
    headway   Work leaves enough room for others to go on until the window slides: 40% of the rate if it is a
              flood's, and half of that otherwise. A large request leaves what light work has been using.
    second    A model has no burst but a second's worth, since providers check a minute's limit by the second.
              That cannot apply to a request which is itself larger, and is first in line.

A rate of one second is all burst, except for a while after light work has had to wait behind a backlog.
"""

from collections import deque
from math import ceil
from typing import Any, Protocol

from apps.kernel.limits.front_runners import FrontRunners, group_name
from apps.kernel.limits.last_second import LastSecond
from apps.kernel.limits.light_use import LightUse
from apps.kernel.model.admission import Admission
from apps.kernel.model.limits import Limit
from apps.kernel.model.values import SECOND_MS

_HEADWAY, _MARGIN = 0.4, 0.03
_MOST_OF_THE_REST = 0.75
_OVERDRAFT = 0.05
"""The part of the limit by which light work that is first in line may pass the spacing, beside a flood."""
_FEW = 3
_KEPT_MS = 150
"""The credit that a backlog keeps, with which short requests make up for the time that long ones lose."""
_SPREAD_MS = 30 * SECOND_MS


class Rate(Protocol):
    ceiling: int
    length_ms: int
    limit: Limit
    buckets: deque[list[int]]

    def room(self, now: int) -> int: ...

    def used(self, now: int) -> int: ...


class Pace:
    def __init__(self, window: Rate) -> None:
        self._window = window
        self._charged_at = 0
        self._debt = 0.0
        """The amount that was unpaid at `_charged_at`. Time pays it off, and then earns a little credit."""
        self._largest = 0
        """Of the starts in that debt."""
        self._debtor = ""
        """Whose work at which priority that was, if it was a backlog or a lump."""
        self._refunded_at = self._spread_until = self._trickle_until = 0
        self.second = LastSecond()
        self._runners = FrontRunners()
        self.light_use = LightUse()
        self.obey()

    def obey(self) -> None:
        window = self._window
        limit, ceiling = window.limit, max(window.ceiling, 1)
        self.light_use.window_ms = limit.window_ms
        self._burst = ceiling if limit.burst is None else limit.burst
        self._is_all_burst = self._burst >= ceiling
        self._ms_each = window.length_ms / ceiling
        self._credit_ms = limit.window_ms / 60
        self._least_debt = -self._credit_ms / self._ms_each
        self._a_second = ceiling * SECOND_MS / limit.window_ms if limit.is_by_the_second else 0
        self.second.worth = self._a_second
        self._sure_burst = self._burst / 4 if limit.unit and not self._a_second else self._burst
        """What may start at once while others use it steadily, were the estimates far too low."""
        self._large = max(1, self._a_second)
        self._lump = -self._a_second / 2
        self._most_light = max(1, _MARGIN * ceiling)
        self._long_wait_ms = max(limit.window_ms / 12, 3 * self._ms_each)
        self._headway = min(_HEADWAY * ceiling, ceiling - self._burst) / window.length_ms

    def is_idle(self, spare: int, now: int) -> bool:
        """The quick test that it lets pass work which leaves that room. If this fails, it still may."""
        if self._is_all_burst:
            return now >= self._spread_until
        return self._window.ceiling - spare <= self._sure_burst and (
            not self._a_second
            or (
                self.second.taken < self._a_second
                and self._debt * self._ms_each <= now - self._charged_at
                and not self.second.first_group
            )
        )

    def holds_back(self, admission: Admission, amount: int, now: int, *, is_first: bool) -> bool:
        """For work that the window has room for. It `is_first` if no waiter stands before it."""
        if self._is_all_burst and now >= self._spread_until:
            return False
        used = self._window.used(now)
        if not self._is_burst(amount, used, now) or (self._a_second and not is_first):
            if self._a_second and (self.second.is_full(now) or self.second.held_until(admission, now)):
                return True
            if now < self._paid_at() and now < self._spaced_at(admission, amount, now, is_first):
                return True
        own = self._own_weight(admission, amount, now)
        if used + own < self._burst:
            return False
        return self._headway_at(self._headway_of(admission, own, 0, now), own, now) > now

    def spread(self, now: int) -> None:
        """Light work has waited behind a backlog, which must therefore no longer go in lumps."""
        if self._is_all_burst:
            self._spread_until = now + _SPREAD_MS
        elif now < self.second.opening_until:
            self.second.opening_until = 0
            self._debt = max(-_KEPT_MS / self._ms_each, self._charge(0, now))

    def leaves_room_for(self, wide: int, admission: Admission, amount: int, now: int) -> bool:
        """Whether it is light work, of which the window holds too little to keep that wide request out."""
        if amount > self._most_light or self._is_flood(admission, 0, now):
            return False
        return sum(self.light_use.parts(now).values()) + wide / self._window.ceiling < 1

    def is_ahead(self, admission: Admission, now: int) -> bool:
        return self._is_flood(admission, 0, now)

    def note_backlog(self, admission: Admission, backlog: int, now: int) -> None:
        """Its caller has that amount waiting."""
        self._runners.note_backlog(admission, backlog * self._ms_each, self._window.length_ms, now)

    def count_as_flood(self, admission: Admission, now: int) -> None:
        self._runners.note_excess(admission, self._window.length_ms, now)

    def spaced_until(self) -> int:
        """Until then it holds back whoever is not first in line."""
        return ceil(self._paid_at())

    def opens_at(self, admission: Admission | None, ahead: float, amount: int, now: int) -> int:
        """When it lets the work start, once `ahead` has. With no admission, that is a flood's work."""
        if self._is_all_burst and now >= self._spread_until:
            return now
        used = self._window.used(now)
        free = max(0, self._burst - used) if self._is_burst(amount, used, now) else 0
        if ahead < free:
            at = float(now)
        elif ahead:
            at = max(self._paid_at(), now - self._credit_ms * bool(free)) + (ahead - free) * self._ms_each
        else:
            at = self._spaced_at(admission, amount, now, is_first=True)
        if self._a_second and not free:
            at = max(at, self.second.starts_at(admission, ahead, amount or 1, self._ms_each, now))
        own = self._own_weight(admission, amount, now) if admission else 0
        if used + ahead + own >= self._burst:
            headway = self._headway_of(admission, own, max(0, at - now), now) if admission else self._headway
            at = max(at, self._headway_at(headway, ahead + own, now))
        return max(now, ceil(at))

    def next_look_at(self, admission: Admission, amount: int, now: int) -> int:
        """For a waiter that it holds back. One that is not first in line has no overdraft."""
        at = self.second.held_until(admission, now) or self.opens_at(admission, 0, amount, now)
        return at if at > now else max(now + 1, self.spaced_until())

    def note_grant(self, admission: Admission, amount: int, now: int) -> bool:
        """Call before the window holds it. Gives whether it fills the first second of a model's burst."""
        if self._is_all_burst and now >= self._spread_until:
            return False
        window = self._window
        used = window.used(now)
        if 60 * (used + amount) > window.ceiling:  # An idle rate keeps no account of its callers.
            if 6 * (used + amount) > self._burst:
                self._runners.note(admission, amount * self._ms_each, window.length_ms, now)
            if amount <= self._most_light:
                self.light_use.note(admission, amount * self._ms_each, now)
            elif self._most_light < used <= self._burst / 3 and len(window.buckets) > _FEW:
                self._trickle_until = now + window.length_ms // 4  # Too little to have been measured.
        if self._is_burst(amount, used, now):
            if not self._is_burst(amount, used + amount, now):
                self._charged_at, self._debt, self._largest = now, amount, amount  # The burst is over.
            return False
        debt = self._charge(amount, now)
        if debt <= amount or amount > self._largest:
            self._largest = amount
            self._debtor = group_name(admission) if self.second.waiting > 3 * amount else ""
        if debt > self._lump and self._a_second and not self.second.waiting:
            self._pay_for_lump(admission, amount, now)
        elif debt > 0 and self.second.waiting:
            self.second.note_full(now)  # A backlog of unequal requests seldom fills it, yet is no new burst.
        if self._a_second and amount <= self._large:
            self.second.count(amount, now)
            if self.second.taken >= self._a_second:
                self._forfeit_credit(now)
                return self.second.note_full(now)
        return False

    def correct(self, admission: Admission, change: int, now: int) -> None:
        """Real use was that much above the estimate, or below."""
        if self._is_all_burst and now >= self._spread_until:
            return
        self.light_use.correct(admission, change * self._ms_each)
        if change < 0:
            self._charge(change, now)
            self._runners.refund(admission, -change * self._ms_each)
            self._refunded_at = now
            if self._a_second:
                self.second.count(change, now)
        elif not self._is_burst(change, self._window.used(now) - change, now):
            # Overruns come in a run, and light work need wait for none of them.
            self._largest = max(change, min(self._largest + change, round(self._charge(change, now))))
            self._runners.note(admission, change * self._ms_each, self._window.length_ms, now)

    def step_back(self, shift_ms: int) -> None:
        self._charged_at -= shift_ms
        self._spread_until -= shift_ms
        self._trickle_until -= shift_ms
        self.second.step_back(shift_ms)
        self._runners.step_back(shift_ms)
        self.light_use.step_back(shift_ms)

    def dump(self) -> list[Any]:
        return [
            self._charged_at,
            self._debt,
            self._largest,
            self._spread_until,
            self._trickle_until,
            self.second.dump(),
            *self._runners.dump(),
            self.light_use.dump(),
            self._debtor,
        ]

    def load(self, value: list[Any]) -> None:
        self._charged_at, self._debt, self._largest, self._spread_until, self._trickle_until = value[:5]
        second, *runners, use = value[5:9]
        self._debtor = value[9] if value[9:] else ""
        self.second.load(second)
        self._runners.load(runners)
        self.light_use.load(use)

    def _is_burst(self, amount: int, used: int, now: int) -> bool:
        """A large request is not, if most of it lies beyond the burst and most of the burst is taken."""
        if 2 * used + amount > 2 * self._burst and 6 * used > 5 * self._burst:
            return False
        if not self._a_second:
            is_shared = used >= self._sure_burst and self.light_use.has_steady_beside_latest(now)
            return used < self._burst and not (self._is_all_burst or is_shared)
        return amount > self._large and self._paid_at() <= now - self._credit_ms / 4

    def _own_weight(self, admission: Admission, amount: int, now: int) -> int:
        """What a start itself takes from the headway: a large one counts while light work is passing."""
        if amount <= self._most_light:
            return 0
        return amount if self._light_part(admission, now) > _MARGIN else 0

    def _light_part(self, admission: Admission, now: int) -> float:
        passing = self.light_use.passing(admission, now)
        return max(sum(part for _, part in passing), _HEADWAY / 2 * (now < self._trickle_until))

    def _paid_at(self) -> float:
        return self._charged_at + self._debt * self._ms_each

    def _charge(self, amount: int, now: int) -> float:
        debt = self._debt - (now - self._charged_at) / self._ms_each
        if debt < self._least_debt and now != self._refunded_at:
            debt = self._least_debt
        debt += amount
        self._charged_at, self._debt = now, debt if debt < self._window.ceiling else self._window.ceiling
        return self._debt

    def _spaced_at(self, admission: Admission | None, amount: int, now: int, is_first: bool) -> float:
        """Light work need not wait while a flood's request, or a far larger one, is paid for."""
        overdraft = 0.0
        if admission and is_first and not self._is_flood(admission, 0, now):
            is_owed_by_other = self._a_second and self._debtor not in ("", group_name(admission))
            overdraft = self._largest * (is_owed_by_other or 4 * amount <= self._largest)
            if not self._a_second and self._runners.has_any(now):
                overdraft += _OVERDRAFT * self._window.ceiling
        if admission and admission.priority == "CRITICAL":
            overdraft = max(overdraft, self._window.limit.reserved)
        return self._paid_at() - overdraft * self._ms_each

    def _is_flood(self, admission: Admission, more_ms: float, now: int) -> bool:
        """Among several floods none runs ahead, but their work waits long, or will have in `more_ms`."""
        waited_ms = now + more_ms - admission.decided_at
        return waited_ms > self._long_wait_ms or self._runners.includes(admission, now)

    def _headway_of(self, admission: Admission, own: int, more_ms: float, now: int) -> float:
        window = self._window
        if not (own or self._is_flood(admission, more_ms, now)):
            return self._headway / 2
        if admission.priority == "CRITICAL" and window.limit.reserved:
            return 0
        if not own:
            return self._headway
        needed = (self._light_part(admission, now) + _HEADWAY / 3) * window.ceiling
        # A request that had to leave more than it does not take would wait for ever.
        return min(self._headway, min(needed, _MOST_OF_THE_REST * (window.ceiling - own)) / window.length_ms)

    def _headway_at(self, headway: float, ahead: float, now: int) -> float:
        """When, after `ahead`, the room will last at that rate until each start has left the window."""
        window, at = self._window, float(now)
        short, most = ahead - window.room(now), headway * window.length_ms
        margin = int(_MARGIN * window.ceiling)
        for stamp, started in window.buckets:
            if -short > most + margin or not headway:
                break
            leaves_at = stamp + window.length_ms
            # Others come at random, so they need a margin in the last moments before a burst leaves.
            lacking = short + (min(margin, started // 4) if headway == self._headway else 0)
            later_ms = (
                (lacking + 0.5) / headway
                if lacking < 0
                else self._refill_ms(max(0, min(short, ahead)), started)
            )
            at = max(at, leaves_at + later_ms)
            short -= started
        return at

    def _refill_ms(self, amount: float, freed: int) -> float:
        """How long an amount takes once a full window has freed some room: a burst again, if it is enough."""
        ceiling = self._window.ceiling
        burst = 0 if self._a_second else max(0, self._burst - ceiling + freed)
        if burst and amount < ceiling:
            amount = max(0, amount - burst) * ceiling / max(1, ceiling - burst)
        return amount * self._ms_each

    def _pay_for_lump(self, admission: Admission, amount: int, now: int) -> None:
        """Beside light work, calls that come together get half of a second's worth, and leave it the rest."""
        lump = round(self._debt + self._credit_ms / self._ms_each)
        if (
            2 * amount < lump <= self.second.taken + amount
            and self._debt < 0
            and self._light_part(admission, now) > _MARGIN
        ):
            self._debt = self._largest = lump
            self._debtor, self.second.opening_until = group_name(admission), 0

    def _forfeit_credit(self, now: int) -> None:
        """Time spent waiting for the second to pass earns none, or a backlog would go in lumps."""
        opens_at = self.second.opens_at(now)
        if not self.second.goes_in_groups(opens_at, self.second.waiting):
            self._debt = max(self._debt, (opens_at - now - _KEPT_MS) / self._ms_each)
