"""Serving waiters as meters gain room.

Between commands, every lane is parked at a meter that blocks its first waiter. So a new request that fits
can be granted at once without passing anyone who could have used the room.
"""

from collections.abc import Iterator
from itertools import islice

from apps.kernel.admitting.fitting import refit
from apps.kernel.admitting.lifecycle import Lifecycle
from apps.kernel.limits.meter import Meter
from apps.kernel.limits.quotas_and_budgets import Counter
from apps.kernel.model.admission import Admission, Verdict
from apps.kernel.model.records import SYSTEM, Detail
from apps.kernel.monitoring.reviews import review
from apps.kernel.plans.engine import Engine
from apps.kernel.routing.router import reroute, rescue
from apps.kernel.scheduler.fit import blocker_of, is_paced, kept_out_until, leaves_headroom_until, refusal_of
from apps.kernel.scheduler.open_work import Lane, OpenWork
from apps.kernel.state.reconfiguration import settle
from apps.kernel.state.state import State
from apps.kernel.structures.timers import Timers

_BACKFILL_DEPTH = 16
"""How many blocked lanes are passed over in search of work that fits."""
_SOONEST_RECHECK_MS = 50
_MOST_STEPS = 100_000
"""Whatever is left then is due at once, in the next turn."""


class Dispatcher:
    def __init__(self, state: State, lifecycle: Lifecycle, engine: Engine) -> None:
        self._engine = engine
        self.timers: Timers[Meter] = Timers()
        self._state = state
        self._lanes = state.lanes
        self._fences = state.fences
        self._lifecycle = lifecycle

    def run(self) -> None:
        """Bring the queue, and what is said of each resource, up to date with whatever has just changed."""
        state, lanes = self._state, self._lanes
        while True:
            if state.plans.running or state.journal.steps:
                self._engine.before_serving()
            if lanes.queues or lanes.woken:
                self._serve_woken()
            if state.freed or state.to_reroute:
                reroute(state, self._serve_woken)
            if state.plans.running and self._engine.after_serving():
                continue
            if not state.reviews.is_due(state.now) or state.journal.is_full:
                return
            for gate in state.reviews.due(state.now):
                review(state, gate)

    def settle(self, waiter: OpenWork) -> bool:
        """Whether an edit had outdated it, so that this `waiter` has been replaced."""
        if is_outdated := settle(self._state, waiter):
            self.end_stranded()
        return is_outdated

    def end_stranded(self) -> None:
        state = self._state
        while state.stranded and not state.journal.is_full:
            self._end_unless_rescued(*state.stranded.pop(next(iter(state.stranded))))

    def _end_unless_rescued(self, admission: Admission, verdict: Verdict) -> None:
        if not (refit(self._state, admission) or rescue(self._state, admission)):
            self._lifecycle.end_unstarted(
                admission, verdict, "end", SYSTEM, Detail(self._state.catalog.revision)
            )

    def _grant(self, work: OpenWork) -> None:
        if not self.settle(work):
            self._lifecycle.grant_waiter(work)

    def _refuse(self, work: OpenWork, verdict: Verdict) -> None:
        if not self.settle(work):
            self._state.dequeue(work)
            self._end_unless_rescued(work.admission, verdict)

    def _serve_woken(self) -> None:
        lanes, now = self._lanes, self._state.now
        for _ in range(_MOST_STEPS):
            if not (lanes.unparked or lanes.woken) or self._state.journal.is_full:
                break
            for lane in list(lanes.unparked):
                self._place(lane, now)
            if self._serve_fences(now):
                continue
            # Meters with no line go in one pass: a rebuild or a new month wakes thousands of them.
            unlined = [each for each in lanes.woken if not lanes.is_blocking(each)]
            for meter in unlined or [min(lanes.woken, key=self._serving_order)]:
                if self._refuse_the_hopeless(meter, now) or (not unlined and self._serve(meter, now)):
                    break
                del lanes.woken[meter]
        lanes.end_empty_queues(now)

    def _place(self, lane: Lane, now: int) -> None:
        work = lane.places[0][4]
        needs = work.hold.binding
        meter = (
            blocker_of(self._fences, work, needs, now)
            or min(needs, key=lambda need: need[0].room(now) / (need[1] or 1))[0]
        )
        self._move(lane, meter)

    def _move(self, lane: Lane, meter: Meter) -> None:
        self._lanes.park(lane, meter)
        self._lanes.wake(meter)

    def _serve_fences(self, now: int) -> bool:
        for meter in self._lanes.woken:
            for fence in self._fences.at.get(meter, ()):
                work = fence.work
                blocker = blocker_of(self._fences, work, work.hold.binding, now)
                if blocker is None:
                    self._grant(work)
                elif not blocker.can_be_fenced or self._is_kept_out(work, now):
                    self._state.lower_fence(work)
                else:
                    self._watch(blocker, work, now)
                    continue
                return True
        return False

    def _serve(self, meter: Meter, now: int) -> bool:
        """Grant, refuse or move one waiter of this meter. False if there was nothing to do."""
        is_first = True
        for work in islice(self._heads(meter), _BACKFILL_DEPTH):
            lane, needs = work.lane, work.hold.binding
            amount = work.hold.amount_of(meter) or 0
            has_room = meter.room(now) > 0
            if has_room and self._state.to_recheck and self.settle(work):
                return True
            if is_first and has_room:
                lane.turns.add(meter)
            if blocker_of(self._fences, work, [(meter, amount)], now):
                if verdict := meter.refusal(amount, now):
                    self._refuse(work, verdict)
                    return True
                self._watch(meter, work, now)
                if not has_room:
                    return False
                if meter.can_be_fenced and (own := self._unfenceable_blocker(work, now)):
                    self._move(lane, own)
                    return True
                if meter.is_timed and leaves_headroom_until(self._fences, work, meter, now):
                    is_first = False
                    continue
                if meter.pace and now < meter.pace.spaced_until() and self._is_only_paced(work, meter, now):
                    self.timers.set_earlier(meter, meter.pace.spaced_until())
                    return False
                if is_first:
                    self._fence(work, meter, meter, now)
                is_first = False
                continue
            blocker = blocker_of(self._fences, work, needs, now)
            if blocker and (verdict := refusal_of(needs, now)):
                self._refuse(work, verdict)
            elif blocker:
                self._move(lane, blocker)
                self._fence(work, meter, blocker, now)
                lane.turns.add(meter)  # Though it passed others here, or it might be sent back for ever.
            elif rival := self._unserved_rival(work, meter):
                self._lanes.park(lane, rival)
            else:
                self._grant(work)
            return True
        return False

    def _refuse_the_hopeless(self, counter: Meter, now: int) -> bool:
        """Once a quota or budget is spent, all who need it are told, wherever they are parked."""
        queue = self._lanes.queues.get(counter)
        if (
            queue is None
            or not isinstance(counter, Counter)
            or counter.room(now) >= (queue.largest or 1)
            or not counter.refusal(queue.largest, now)
        ):
            return False
        if self._state.to_recheck and sum(map(self.settle, queue.waiters())):
            return True
        amounts = {work: work.hold.amount_of(counter) or 0 for work in queue.waiters()}
        verdicts = {work: counter.refusal(amount, now) for work, amount in amounts.items()}
        for work, verdict in verdicts.items():
            if verdict and self._state.journal.is_full:
                return True
            if verdict:
                self._refuse(work, refusal_of(work.hold.binding, now) or verdict)
        queue.largest = max((amount for work, amount in amounts.items() if not verdicts[work]), default=0)
        return any(verdicts.values())

    def _unserved_rival(self, work: OpenWork, meter: Meter) -> Meter | None:
        """Another meter that it needs, whose own waiters have yet to be served, and may come before it."""
        for other, _ in work.hold.binding:
            if (
                other.precedence > meter.precedence
                and other in self._lanes.woken
                and self._lanes.is_blocking(other)
                and other not in work.lane.turns
            ):
                return other
        return None

    def _fence(self, work: OpenWork, meter: Meter, blocker: Meter, now: int) -> None:
        """Fence for a waiter that has had its turn at `meter` and is, or has been, first at its blocker."""
        fences = self._fences
        if (
            not (meter.can_be_fenced and blocker.can_be_fenced)
            or meter in fences.at
            or blocker in fences.at
            or work in fences.by_owner
            or self._is_kept_out(work, now)
        ):
            return
        if (
            not meter.is_timed
            and meter.limit.id == blocker.limit.id
            and self._is_only_paced(work, blocker, now)
        ):
            return  # The line at that rate keeps its place.
        turns = work.lane.turns
        is_first = meter in turns and (blocker in turns or next(self._heads(blocker)) is work)
        if is_first and not self._unfenceable_blocker(work, now):
            fences.put_up(work, now)

    def _is_kept_out(self, work: OpenWork, now: int) -> bool:
        """By a capacity reservation, or by headroom. A fence would only idle the room that others can use."""
        return any(self._kept_out_until(work, meter, now) for meter, _ in work.hold.binding)

    def _kept_out_until(self, work: OpenWork, meter: Meter, now: int) -> int:
        fences = self._fences
        if fences.reserved and (until := kept_out_until(fences, work, meter, now)):
            return until
        return leaves_headroom_until(fences, work, meter, now) if meter.is_timed else 0

    def _is_only_paced(self, work: OpenWork, meter: Meter, now: int) -> bool:
        amount = work.hold.amount_of(meter) or 1
        return meter.room(now) >= amount and is_paced(self._fences, work, meter, amount, now)

    def _watch(self, meter: Meter, work: OpenWork, now: int) -> None:
        """Have the meter looked at again when time alone may have let the waiter through."""
        amount, room = work.hold.amount_of(meter) or 1, meter.room(now)
        if room < amount:  # A full meter's first room may be fenced, or go to smaller work.
            at = meter.recheck_at(amount if room > 0 else 1, now)
        elif until := self._kept_out_until(work, meter, now):
            at = until
        elif meter.pace and self._is_only_paced(work, meter, now):
            at = meter.pace.next_look_at(work.admission, amount, now)
        else:
            at = now + max(_SOONEST_RECHECK_MS, (now - self._fences.at[meter][0].raised_at) // 2)
        if at is not None:
            self.timers.set_earlier(meter, max(at, now + 1))

    def _unfenceable_blocker(self, work: OpenWork, now: int) -> Meter | None:
        """Nobody fences while blocked by a quota or a shut gate."""
        needs = [need for need in work.hold.binding if not need[0].can_be_fenced]
        return blocker_of(self._fences, work, needs, now)

    def _heads(self, meter: Meter) -> Iterator[OpenWork]:
        queue = self._lanes.queues.get(meter)
        return queue.in_order(self._state.now) if queue else iter(())

    def _serving_order(self, meter: Meter) -> tuple[int, float]:
        """Gates and quotas first, so that the work they let go meets the others at the resource's line."""
        return (meter.precedence, self._lanes.queues[meter].standings[0][1][0] != 0)
