"""A workload file, and the configuration that it runs against."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from msgspec.structs import asdict, replace

from apps.admission.simulating import traces
from apps.configuration import currencies, dependencies, published, rules, shapes
from apps.configuration.index import Index
from apps.configuration.kinds import LISTED
from apps.kernel.kernel import Kernel
from apps.kernel.model.periods import to_ms
from apps.kernel.model.problems import Problem, invalid
from apps.kernel.model.requests import AdmissionRequest
from apps.kernel.model.schema import Configuration, Published
from apps.kernel.simulation import later
from apps.kernel.simulation.workload import MOST_REPEATS, Columns, Row, Stream, Workload
from apps.kernel.simulation.world import SIMULATOR

MOST_JOBS = 20_000_000


class _File(Workload, frozen=True, kw_only=True):
    configuration: Configuration | None = None


def read(data: Any, folder: Path = Path()) -> tuple[Configuration, Workload]:
    """With no `configuration` of its own, the file runs against the one that serves.

    Its traces are found from `folder`.
    """
    fields = asdict(shapes.read(data, _File))
    configuration = fields.pop("configuration")
    if configuration is None:
        configuration = published.load(None).configuration
    else:
        for field, detail in _faults(configuration):
            raise invalid(f"configuration.{field}", detail)
    fields["streams"] = tuple(_located(each, folder) for each in fields["streams"])
    workload = Workload(**fields)
    _check(configuration, workload)
    return configuration, workload


def scaled(workload: Workload, load: float) -> Workload:
    """The same workload with `load` times the arrivals."""
    streams = tuple(
        replace(
            each,
            per_second=each.per_second * load,
            count=round(each.count * load),
            trace=each.trace and replace(each.trace, traffic=each.trace.traffic * load),
        )
        for each in workload.streams
    )
    workload = replace(workload, streams=streams)
    _check_size(workload)
    return workload


def rows_of(stream: Stream, field: str = "trace.file") -> Iterator[Row]:
    assert stream.trace
    return traces.rows_in_file(Path(stream.trace.file), stream.trace, field)


def check_request(
    kernel: Kernel, tenant: str, request: AdmissionRequest, columns: Columns, field: str
) -> None:
    """That a trace's rows can fill it in."""
    if columns.amounts and not request.requirements:
        raise invalid(f"{field}.amounts", "They go in the request's first requirement, and it has none.")
    filled = Row(0, 0, dict.fromkeys(columns.amounts, 0), None).request(request)
    for place, each in ((field, request), (f"{field}.amounts", filled)):
        try:
            kernel.dry_run(SIMULATOR, tenant, each)
        except Problem as problem:
            raise invalid(place, problem.detail) from None


def _located(stream: Stream, folder: Path) -> Stream:
    return replace(stream, trace=stream.trace and replace(stream.trace, file=str(folder / stream.trace.file)))


def _check_arrivals(kernel: Kernel, workload: Workload, stream: Stream, path: str) -> None:
    trace = stream.trace
    if not (stream.lasts or (trace and trace.lasts_ms)):
        raise invalid(f"{path}.lasts", "It is required, unless a trace has a column `lastsMs`.")
    if not workload.duration_ms and not (trace and stream.retries != "AT_ONCE"):
        raise invalid("durationMs", "It is required, unless every stream is a trace that comes to an end.")
    if trace and (stream.count or stream.per_second or stream.backlog):
        raise invalid(f"{path}.trace", "It stands in place of `count`, `perSecond` and `backlog`.")
    if trace:
        check_request(kernel, stream.tenant, stream.request, trace, f"{path}.trace")


def _check_timing(workload: Workload, stream: Stream, path: str) -> None:
    if stream.start == "PROPOSED" and not (stream.count and stream.deadline_ms):
        raise invalid(f"{path}.start", "A start is proposed for a `count` of jobs with a `deadlineMs`.")
    if stream.times and not stream.every_ms:
        raise invalid(f"{path}.times", "It needs `everyMs`.")
    if (
        stream.every_ms
        and not 0 < (stream.times or (workload.duration_ms or 0) / stream.every_ms) <= MOST_REPEATS
    ):
        raise invalid(
            f"{path}.everyMs", f"It needs a `durationMs`, and repeats at most {MOST_REPEATS:,} times."
        )


def _faults(configuration: Configuration) -> Iterator[tuple[str, str]]:
    catalog, paths = Index(configuration), {}
    for kind in LISTED:
        for index, entity in enumerate(getattr(configuration, kind.attribute)):
            path = f"{kind.key}[{index}]"
            if (kind, entity.id) in paths:
                yield f"{path}.id", f"{entity.id!r} appears twice."
            paths[kind, entity.id] = path
            for fault in (*rules.faults_alone(entity), *rules.faults_among(entity, catalog)):
                yield shapes.joined(path, fault.field), fault.detail
    for check in (dependencies.faults, currencies.faults):
        for key, fault in check(catalog):
            yield shapes.joined(paths[key], fault.field), fault.detail


def _check(configuration: Configuration, workload: Workload) -> None:
    kernel = Kernel(Published(1, configuration), to_ms(workload.starts_at))
    names: set[str] = set()
    for index, stream in enumerate(workload.streams):
        if stream.id in names:
            raise invalid(f"streams[{index}].id", f"{stream.id!r} appears twice.")
        names.add(stream.id)
        requests = {
            "request": stream.request,
            "children.request": stream.children and stream.children.request,
        }
        for field, request in requests.items():
            try:
                if request:
                    kernel.dry_run(SIMULATOR, stream.tenant, request)
            except Problem as problem:
                place = f"{field}.{problem.field}" if problem.field else "tenant"
                raise invalid(f"streams[{index}].{place}", problem.detail) from None
        _check_arrivals(kernel, workload, stream, f"streams[{index}]")
        _check_timing(workload, stream, f"streams[{index}]")
    for index, reservation in enumerate(workload.reservations):
        try:
            answer = later.reserve(kernel, reservation)
        except Problem as problem:
            raise invalid(f"reservations[{index}]", str(problem)) from None
        if answer.reason:
            raise invalid(f"reservations[{index}]", f"It would be refused: {answer.reason}.")
    _check_size(workload)
    named = {
        "incidents": [each.resource for each in workload.incidents],
        "edits": [each.resource for each in workload.edits],
    }
    for key, resource_ids in named.items():
        for index, resource_id in enumerate(resource_ids):
            if resource_id not in kernel.catalog.resources:
                raise invalid(f"{key}[{index}].resource", f"There is no resource {resource_id!r}.")


def _check_size(workload: Workload) -> None:
    """It reads each trace through, so that a bad row is found before anything is played."""
    jobs = 0.0
    for index, each in enumerate(workload.streams):
        per_ms = each.per_second / 1000 + (each.backlog / 100 / each.lasts.mean_ms if each.lasts else 0)
        repeats = list(later.repeats(each, workload.duration_ms))
        sending_ms = (each.until_ms or each.from_ms + each.every_ms) - each.from_ms if each.every_ms else None
        sent = each.count + (sending_ms or workload.duration_ms or 0) * per_ms
        if each.trace:
            sent = each.trace.traffic * sum(1 for _ in rows_of(each, f"streams[{index}].trace.file"))
        jobs += len(repeats) * sent * (1 + (each.children.count if each.children else 0))
    if jobs > MOST_JOBS:
        raise invalid("durationMs", f"This would be about {jobs:,.0f} jobs; the most is {MOST_JOBS:,}.")
