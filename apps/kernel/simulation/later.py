"""Work for later in a simulation: streams that repeat, reservations, and batches placed by the forecast."""

from collections import defaultdict
from collections.abc import Iterator

from msgspec.structs import replace

from apps.kernel.kernel import Kernel
from apps.kernel.model.admission import Admission
from apps.kernel.model.capacity_reservations import ReservationRequest, ReservationView
from apps.kernel.model.periods import to_datetime, to_ms
from apps.kernel.model.plan_requests import Candidates, PlanRequest, Step
from apps.kernel.model.usual_hours import expected_share, pattern_of
from apps.kernel.model.values import HOUR_MS
from apps.kernel.queries.evaluation import evaluate
from apps.kernel.simulation.workload import Reservation, Stream
from apps.kernel.simulation.world import SIMULATOR


def repeats(stream: Stream, duration_ms: int | None) -> Iterator[Stream]:
    """The stream, once for each time that it sends."""
    if not (stream.every_ms and duration_ms):
        yield stream
        return
    length_ms = (stream.until_ms or stream.from_ms + stream.every_ms) - stream.from_ms
    for from_ms in range(stream.from_ms, duration_ms, stream.every_ms)[: stream.times]:
        yield replace(stream, from_ms=from_ms, until_ms=from_ms + length_ms)


def reserve(kernel: Kernel, reservation: Reservation) -> ReservationView:
    """Call at the start of the run."""
    request = ReservationRequest(
        resource_id=reservation.resource,
        starts_at=to_datetime(kernel.now + reservation.from_ms),
        ends_at=to_datetime(kernel.now + reservation.until_ms),
        capacity=reservation.capacity,
    )
    return kernel.reservations.make(SIMULATOR, reservation.tenant, request)


class History:
    """How busy each resource has been in the run, hour by hour."""

    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel
        self._used: dict[str, dict[int, float]] = defaultdict(lambda: defaultdict(float))

    def note(self, admission: Admission, duration_ms: float) -> None:
        """Work takes the time of its resource's tightest limit."""
        hour = admission.started_at - admission.started_at % HOUR_MS
        for line in admission.lines:
            limits = self._kernel.catalog.resources[line.resource].limits
            busy_ms = (
                limit.amount_in(line) * (limit.window_ms or duration_ms) / limit.amount
                for limit in limits
                if limit.amount and not limit.period
            )
            self._used[line.resource][hour] += max(busy_ms, default=0)

    def proposed_start(self, stream: Stream) -> int:
        """What evaluating its `count` jobs as a plan proposes. If nothing, then now."""
        kernel, request, demand = self._kernel, stream.request, {}
        for resource_id, hourly in self._used.items():
            spec, platform_zone, _ = kernel.catalog.resources[resource_id].source
            zone = spec.time_zone or platform_zone
            if pattern := pattern_of(hourly, zone, kernel.now):
                demand[resource_id] = expected_share(pattern, zone, HOUR_MS)
        plan = PlanRequest(
            steps=(Step(id="job", requirements=request.requirements, capability=request.capability),),
            items=max(1, stream.count),
            deadline=to_datetime(kernel.now + (stream.deadline_ms or 0)),
            priority=request.priority,
            user_id=request.user_id,
            agent_id=request.agent_id,
            workflow_id=request.workflow_id,
            labels=request.labels,
        )
        asked = Candidates(candidates=(plan,))
        [judged] = kernel.look(evaluate(SIMULATOR, stream.tenant, asked, [None], demand)).candidates
        return to_ms(judged.proposed_start_at) if judged.proposed_start_at else kernel.now
