"""How fast a plan can go as time passes, and how much it is then in others' way.

    speed = the least, over its limits, of (what is left of it) / (what the plan takes of it), at most 1
    disturbance = the sum, over its limits and its time, of (what the plan takes) × (what the others want)

Nothing is left while its window is closed. Otherwise it has what others have not reserved and are not
expected to ask for, and at least a fair share of what is not reserved.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, TypeAlias

from apps.kernel.admitting.timing import hours_of
from apps.kernel.limits.meter import Meter
from apps.kernel.model.capacity_reservations import Booked, kept_at
from apps.kernel.model.values import HOUR_MS, NEVER
from apps.kernel.plans.outlook import outlook_of
from apps.kernel.state.plan import Plan
from apps.kernel.state.state import State

ExpectedDemand: TypeAlias = Mapping[str, Callable[[int], float]]
"""By resource: given the start of an hour, the part of its capacity that is expected to be asked for."""

EVEN_SHARE = 1 / 2
_MOST_STRETCHES = 1500
"""Past these, the plan is taken to go on at its average speed."""


class Rival(NamedTuple):
    """Another plan that is yet to start, and the part of each limit that it will take."""

    starts_at: int
    ends_at: int
    takes: Mapping[Meter, float]


class Others(NamedTuple):
    """What a plan is expected to meet, beyond what is certain."""

    demand: ExpectedDemand = {}
    plans: Sequence[Rival] = ()
    fair_share: float = EVEN_SHARE


CERTAIN = Others()
"""Only reservations and windows."""


def may_be_slowed(state: State, others: Others) -> bool:
    return bool(state.reservations.room or state.catalog.windows or others.demand or others.plans)


def taken_by(state: State, plan: Plan, length_ms: float) -> dict[Meter, float]:
    """The part of each of its resources' slots and rates that it takes, if it runs for that long."""
    takes: dict[Meter, float] = defaultdict(float)
    for index, step in enumerate(outlook_of(state, plan).steps):
        left = plan.count(index, "PENDING", "READY", "OPEN")
        for meter, amount, ceiling in step.draws:
            held_ms = step.duration_ms if meter.is_timed else meter.limit.window_ms
            if meter.can_be_fenced and left and held_ms and ceiling:
                takes[meter] = min(1, takes[meter] + left * amount * held_ms / ceiling / max(length_ms, 1))
    return takes


class Leeway:
    """Of a plan that would take `length_ms` with nothing in its way, from `first` on."""

    def __init__(self, state: State, plan: Plan, first: int, length_ms: int, others: Others) -> None:
        steps = outlook_of(state, plan).steps
        self._tenant, self._others = plan.tenant, others
        self._takes = taken_by(state, plan, length_ms)
        self._bookings = {meter: state.reservations.room.on(meter) for meter in self._takes}
        self._hours = next(filter(None, (hours_of(state, each.way.work) for each in steps if each.way)), None)
        # Once started, the last run goes on whatever comes.
        self._last_run_ms = min(length_ms, max(each.duration_ms or 0 for each in steps))
        self._length_ms = max(1, length_ms - self._last_run_ms)
        spans: list[Rival | Booked] = [
            *others.plans,
            *(each for own in self._bookings.values() for each in own),
        ]
        self._changes = [*sorted({at for each in spans for at in (each.starts_at, each.ends_at)}), NEVER]
        self._times, self._done_ms, self._disturbance = [first], [0.0], [0.0]

    def run_from(self, start_at: int) -> tuple[float, float]:
        """When it would end, which may be NEVER, and its disturbance."""
        times, done_ms = self._times, self._done_ms
        while times[-1] <= start_at and self._extend():
            pass
        begun_ms = self._so_far(done_ms, start_at)
        goal_ms = begun_ms + self._length_ms
        while done_ms[-1] < goal_ms and self._extend():
            pass
        if not done_ms[-1]:
            return NEVER, 0
        after = min(bisect_left(done_ms, goal_ms), len(times) - 1)
        before = after - 1 if done_ms[after] >= goal_ms else 0
        slowness = (times[after] - times[before]) / (done_ms[after] - done_ms[before])
        last_start = min(NEVER, times[before] + (goal_ms - done_ms[before]) * slowness)
        ends_at = last_start + self._last_run_ms
        while times[-1] < ends_at and self._extend():
            pass
        return ends_at, self._so_far(self._disturbance, ends_at) - self._so_far(self._disturbance, start_at)

    def _so_far(self, sums: list[float], at: float) -> float:
        index, times = bisect_right(self._times, at), self._times
        if index == len(times):
            return sums[-1]
        part = (at - times[index - 1]) / (times[index] - times[index - 1])
        return sums[index - 1] + part * (sums[index] - sums[index - 1])

    def _extend(self) -> bool:
        """By a stretch of time in which nothing changes."""
        at = self._times[-1]
        if at >= NEVER or len(self._times) > _MOST_STRETCHES:
            return False
        opens_at, closes_at, _ = self._hours.opening(at) if self._hours else (at, NEVER, None)
        if opens_at > at:
            until, speed, disturbance = opens_at, 0.0, 0.0
        else:
            next_hour = at - at % HOUR_MS + HOUR_MS if self._others.demand else NEVER
            until = min(closes_at, next_hour, self._changes[bisect_right(self._changes, at)])
            speed, disturbance = self._rates_at(at)
        self._times.append(until)
        self._done_ms.append(self._done_ms[-1] + speed * (until - at))
        self._disturbance.append(self._disturbance[-1] + disturbance * (until - at))
        return True

    def _rates_at(self, at: int) -> tuple[float, float]:
        others, speed, disturbance = self._others, 1.0, 0.0
        rivals = [each.takes for each in others.plans if each.starts_at <= at < each.ends_at]
        for meter, takes in self._takes.items():
            kept, ceiling = kept_at(self._bookings[meter], at), max(meter.ceiling, 1)
            own = kept.pop(self._tenant, 0) / ceiling
            reserved = min(1, kept.total() / ceiling)
            demand = others.demand.get(meter.limit.id)
            wanted = (demand(at - at % HOUR_MS) if demand else 0) + sum(each.get(meter, 0) for each in rivals)
            left = max(1 - reserved - wanted, (1 - reserved) * others.fair_share, own)
            speed = min(speed, left / takes)
            disturbance += max(0, takes - own) * (reserved + wanted)
        return speed, disturbance
