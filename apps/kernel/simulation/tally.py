"""Counting what happens in a simulation, and the report made from the counts."""

from collections import Counter, defaultdict
from math import log10

from msgspec import Struct

from apps.kernel.model.admission import Admission
from apps.kernel.model.money import to_decimal

_PARTS = 10_000
_STRETCHES = 64


class StreamReport(Struct, rename="camel"):
    """Every job received is in exactly one of `outcomes`: its last state, or OPEN."""

    id: str
    tenant: str
    received: int
    requests: int
    """With retries."""
    started: int
    on_time: int
    """Succeeded, and within its deadline if it had one."""
    outcomes: dict[str, int]
    wait_p50_ms: int | None
    wait_p95_ms: int | None
    wait_p99_ms: int | None
    wait_max_ms: int | None
    wait_total_ms: int
    waits_over_time: list[tuple[int, int]]
    """The start of each of up to 64 equal stretches, and the longest wait of a job that was sent in it."""
    last_end_ms: int | None
    cost: dict[str, str]
    """Of the jobs that ended, by currency."""


class ResourceReport(Struct, rename="camel"):
    """Utilisation and goodput are shares of the slot time that it could really give, if it has slots."""

    id: str
    started: int
    peak: int
    utilisation: float | None
    goodput: float | None
    shares: dict[str, float]
    """Of the slot time used, by tenant."""
    mean_duration_ms: int | None = None
    """Of the jobs that started in the time measured."""


class SimulationReport(Struct, rename="camel"):
    seed: int
    streams: list[StreamReport]
    total: StreamReport
    """Of all the streams together, without `waitsOverTime`."""
    resources: list[ResourceReport]
    estimate_error: float | None
    """The median of |estimated wait - real wait| / real wait, over queued jobs."""
    events: list[tuple[int, str, str]]
    """Milliseconds from the start, type and subject."""


class Histogram:
    """Whole numbers, kept to four significant digits so that any number of them fit."""

    def __init__(self) -> None:
        self.counts: Counter[int] = Counter()
        self.most: int | None = None
        self.sum = 0

    def add(self, value: int) -> None:
        self.counts[value if value < 10_000 else round(value, 3 - int(log10(value)))] += 1
        self.most = max(value, self.most or 0)
        self.sum += value

    def merge(self, other: "Histogram") -> None:
        self.counts += other.counts
        self.sum += other.sum
        if other.most is not None:
            self.most = max(other.most, self.most or 0)

    def percentile(self, part: float) -> int | None:
        before = int(self.counts.total() * part)
        for value in sorted(self.counts):
            before -= self.counts[value]
            if before < 0:
                return min(value, self.most or 0)
        return None


class StreamTally:
    def __init__(self) -> None:
        self.received = self.requests = self.on_time = 0
        self.outcomes: Counter[str] = Counter()
        self.waits_ms = Histogram()
        self.last_end_ms: int | None = None
        self.cost: Counter[str] = Counter()
        self._stretch_ms, self._longest = 1250, [-1] * _STRETCHES

    def note_wait(self, asked_ms: int, wait_ms: int) -> None:
        self.waits_ms.add(wait_ms)
        while asked_ms >= _STRETCHES * self._stretch_ms:
            self._stretch_ms *= 2
            self._longest = [*map(max, self._longest[::2], self._longest[1::2]), *[-1] * (_STRETCHES // 2)]
        index = asked_ms // self._stretch_ms
        self._longest[index] = max(self._longest[index], wait_ms)

    def merge(self, other: "StreamTally") -> None:
        self.received += other.received
        self.requests += other.requests
        self.on_time += other.on_time
        self.outcomes += other.outcomes
        self.waits_ms.merge(other.waits_ms)
        self.last_end_ms = max(self.last_end_ms or 0, other.last_end_ms or 0) or None
        self.cost += other.cost

    def report(self, stream_id: str, tenant: str) -> StreamReport:
        waits = self.waits_ms
        outcomes = dict(sorted((self.outcomes + Counter(OPEN=self.received - self.outcomes.total())).items()))
        return StreamReport(
            stream_id,
            tenant,
            self.received,
            self.requests,
            waits.counts.total(),
            self.on_time,
            outcomes,
            waits.percentile(0.5),
            waits.percentile(0.95),
            waits.percentile(0.99),
            waits.most,
            waits.sum,
            [(index * self._stretch_ms, each) for index, each in enumerate(self._longest) if each >= 0],
            self.last_end_ms,
            {currency: to_decimal(nanos) for currency, nanos in sorted(self.cost.items()) if nanos},
        )


class ResourceTally:
    def __init__(self) -> None:
        self.started = self.running = self.peak = 0
        self.useful_ms = 0.0
        self.measured = self.measured_ms = 0
        self.used_ms: Counter[str] = Counter()

    def report(self, resource_id: str, possible_ms: float | None) -> ResourceReport:
        used_ms = self.used_ms.total()
        return ResourceReport(
            resource_id,
            self.started,
            self.peak,
            round(used_ms / possible_ms, 4) if possible_ms else None,
            round(self.useful_ms / possible_ms, 4) if possible_ms else None,
            {tenant: round(each / used_ms, 4) for tenant, each in sorted(self.used_ms.items()) if used_ms},
            self.measured_ms // self.measured if self.measured else None,
        )


class Tally:
    def __init__(self, measured: tuple[int, int]) -> None:
        self.streams: dict[str, StreamTally] = defaultdict(StreamTally)
        self.resources: dict[str, ResourceTally] = defaultdict(ResourceTally)
        self._estimate_errors = Histogram()
        self._measured = measured

    def start(self, admission: Admission, tenant: str, ends_at: int, useful: float) -> None:
        """`useful` is the part of its time that counts as goodput."""
        held_ms = max(0, min(ends_at, self._measured[1]) - max(admission.started_at, self._measured[0]))
        for line in admission.lines:
            resource = self.resources[line.resource]
            resource.started += 1
            resource.running += line.slots
            resource.peak = max(resource.peak, resource.running)
            resource.used_ms[tenant] += held_ms * line.slots
            resource.useful_ms += held_ms * line.slots * useful
            if admission.started_at >= self._measured[0]:
                resource.measured += 1
                resource.measured_ms += ends_at - admission.started_at

    def end(self, admission: Admission) -> None:
        for line in admission.lines:
            self.resources[line.resource].running -= line.slots

    def note_estimate(self, estimated_ms: int, waited_ms: int) -> None:
        self._estimate_errors.add(round(_PARTS * abs(estimated_ms - waited_ms) / waited_ms))

    def median_estimate_error(self) -> float | None:
        error = self._estimate_errors.percentile(0.5)
        return None if error is None else error / _PARTS

    def total(self) -> StreamReport:
        total = StreamTally()
        for each in self.streams.values():
            total.merge(each)
        return total.report("total", "")
