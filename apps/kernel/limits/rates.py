"""A strict rate: at most the limit in any window of that length.

Starts that are close together share a bucket, stamped with the latest of them. That bounds the state,
and can only delay the next grant, by less than 1/64 of the window: 1/256 once a paced rate is half full. An
offer holds its place until it is collected, and is stamped then.
"""

from bisect import bisect_left
from collections import deque
from operator import itemgetter
from typing import Any

from apps.kernel.limits.first_group import FirstGroup
from apps.kernel.limits.meter import Holder, Meter
from apps.kernel.limits.pacing import Pace
from apps.kernel.model.admission import Admission
from apps.kernel.model.limits import BUCKETS, Limit, Scope
from apps.kernel.model.values import SECOND_MS
from apps.kernel.structures.cells import Cells

_LATELY_MS = 4 * SECOND_MS
_stamp_of = itemgetter(0)


class Window(Meter):
    can_be_fenced = True
    precedence = 2

    def __init__(self, limit: Limit, scope: Scope, cells: Cells) -> None:
        self._bucket_ms = limit.window_ms // BUCKETS
        self.buckets: deque[list[int]] = deque()
        self._started = 0
        super().__init__(limit, scope, cells)

    def obey(self, limit: Limit) -> None:
        super().obey(limit)
        # Times are cut to whole milliseconds, so starts stamped a window apart may be a little closer.
        self.length_ms = limit.window_ms + limit.transit_ms + 1
        self._slides_at = 0
        """No bucket leaves before then."""
        if limit.burst is None:
            self.pace = None
        elif self.pace:
            self.pace.obey()
        else:
            self.pace = Pace(self)

    def room(self, now: int) -> int:
        if now >= self._slides_at:
            self._slide(now)
        return self.ceiling - self._started - self.held

    def used(self, now: int) -> int:
        if now >= self._slides_at:
            self._slide(now)
        return self._started + self.held

    def _slide(self, now: int) -> None:
        buckets = self.buckets
        while buckets and buckets[0][0] + self.length_ms <= now:
            self._started -= buckets.popleft()[1]
        self._slides_at = buckets[0][0] + self.length_ms if buckets else 0

    def hold(self, holder: Holder, amount: int) -> None:
        if not holder.admission.started_at:
            self.held += amount

    def release(self, holder: Holder, amount: int) -> None:
        if not holder.admission.started_at:
            self.held -= amount
        elif self.pace and self.pace.second.first_group and holder.admission.ended_at:
            self.pace.second.first_group.note_end(holder.admission)
            self._cells.changed[self.key] = self

    def start(self, amount: int, now: int) -> None:
        buckets = self.buckets
        if buckets and buckets[-1][0] >= now:
            buckets[-1][1] += amount
        elif buckets and self._shares_a_bucket(buckets[-1][0], now):
            buckets[-1] = [now, buckets[-1][1] + amount]
        else:
            buckets.append([now, amount])
        self._started += amount
        self._cells.changed[self.key] = self

    def _shares_a_bucket(self, stamp: int, now: int) -> bool:
        is_fine = self.pace and 2 * self._started > self.ceiling
        bucket_ms = self._bucket_ms // 4 if is_fine else self._bucket_ms
        return stamp // bucket_ms == now // bucket_ms

    def correct(self, change: int, admission: Admission, now: int) -> None:
        """Use above the estimate counts from now; amounts left unused return to the bucket they came from."""
        started_at = admission.started_at
        if change > 0:
            if started_at + self.length_ms > now:
                self.start(change, now)
                if self.pace:
                    self.pace.correct(admission, change, now)
        elif self.limit.unit:
            self._give_back(-change, admission, started_at, now)

    def _give_back(self, amount: int, admission: Admission, started_at: int, now: int) -> None:
        buckets = self.buckets
        index = bisect_left(buckets, started_at, key=_stamp_of)
        if index < len(buckets) and buckets[index][0] < started_at + self._bucket_ms:
            self._take_from(buckets[index], amount, admission, now)

    def take_back(self, amount: int, excess: int, admission: Admission, now: int) -> None:
        """Of `amount`, `excess` was above the estimate, and so was counted when the work ended.

        Taking from the earliest starts first can only delay later grants, whoever's starts they were.
        """
        if admission.started_at + self.length_ms > now:
            for bucket in self.buckets:
                if bucket[0] >= admission.started_at:
                    amount -= self._take_from(bucket, amount, admission, now)
        elif excess > 0 and admission.ended_at < admission.started_at + self.length_ms:
            self._give_back(excess, admission, admission.ended_at, now)

    def _take_from(self, bucket: list[int], amount: int, admission: Admission, now: int) -> int:
        returned = min(bucket[1], amount)
        bucket[1] -= returned
        self._started -= returned
        if self.pace:
            self.pace.correct(admission, -returned, now)
        self._cells.changed[self.key] = self
        return returned

    def note_grant(self, admission: Admission, amount: int, now: int) -> bool:
        """Pacing counts an offer too, or every waiter would be offered the same moment.

        Gives whether it fills the first second of a model's burst.
        """
        if not self.pace:
            return False
        self._cells.changed[self.key] = self
        return self.pace.note_grant(admission, amount, now)

    def note_burst(self, granted: list[tuple[Admission, int]], typical_ms: float | None, now: int) -> None:
        """`granted` are its latest open grants and their amounts. A busy model has no first group."""
        assert self.pace
        second = self.pace.second
        lately = sum(started for stamp, started in self.buckets if stamp > now - _LATELY_MS)
        if 2 * lately * SECOND_MS > second.worth * (_LATELY_MS + SECOND_MS):
            return
        usual = self.pace.light_use.steady(now)
        if group := FirstGroup.among(granted, second.worth, usual, typical_ms, now):
            second.wait_for(group)

    def step_back(self, shift_ms: int) -> None:
        self.buckets = deque([stamp - shift_ms, started] for stamp, started in self.buckets)
        self._slides_at = 0
        if self.pace:
            self.pace.step_back(shift_ms)
        self._cells.changed[self.key] = self

    def starts_at(self, admission: Admission | None, ahead: float, amount: int, now: int) -> int | None:
        """When that work can start, once `ahead` has."""
        at = self._has_room_at(round(ahead) + amount, now)
        return max(at, self.pace.opens_at(admission, ahead, amount, now)) if at and self.pace else at

    def reopens_at(self, amount: int, now: int) -> int | None:
        """`amount` may be a whole backlog."""
        return self.starts_at(None, max(0, amount - 1), 1, now)

    def recheck_at(self, amount: int, now: int) -> int | None:
        return self._has_room_at(amount, now)

    def _has_room_at(self, amount: int, now: int) -> int | None:
        """By the window alone, which lets a backlog pass a window at a time."""
        if not self.ceiling:
            return None
        windows, last = divmod(max(amount, 1) - 1, self.ceiling)
        missing = last + 1 - self.room(now)
        at = now
        for stamp, started in self.buckets:
            if missing <= 0:
                break
            missing -= started
            at = stamp + self.length_ms
        return (at if missing <= 0 else now + self.length_ms) + windows * self.length_ms

    def dump(self) -> Any:
        return {"starts": list(self.buckets), "pace": self.pace.dump()} if self.pace else list(self.buckets)

    def load(self, value: Any) -> None:
        if isinstance(value, dict):
            if self.pace:
                self.pace.load(value["pace"])
            value = value["starts"]
        self.buckets, self._slides_at = deque(value), 0
        self._started = sum(started for _, started in value)

    def expires_at(self, now: int) -> int:
        return now + self.length_ms
