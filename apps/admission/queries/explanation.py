"""Why an admission went as it did: every step, and each limit as it stood at each decision."""

from datetime import datetime

from msgspec import Struct

from apps.admission.ledger import charges
from apps.admission.models import Admission, Record
from apps.admission.queries.versions import ObjectVersion, versions_behind
from apps.admission.storage import checks
from apps.kernel.model import records
from apps.kernel.model.answers import LimitRef
from apps.kernel.model.money import to_decimal
from apps.kernel.model.requests import AdmissionRequest
from apps.kernel.model.units import CACHED, INPUT, OUTPUT, with_passed

MOST_STEPS = 500


class LimitCheck(Struct, rename="camel"):
    """Counts are numbers and money is a decimal string."""

    kind: str
    id: str
    field: str | None
    """For a resource, the key of its `capacity`."""
    limit: int | str
    used: int | str
    """Consumed and reserved, just before the decision."""
    available: int | str
    pressure: float
    """From 0 to 1: `used` over `limit`."""
    asked: int | str
    fits: bool
    binds: bool


class Charge(Struct, rename="camel"):
    resource_id: str
    quantity: int
    input_tokens: int
    output_tokens: int
    cached_tokens: int
    cost: str
    currency: str
    amounts: dict[str, int]
    """Of every unit, those tokens included."""

    @classmethod
    def of(cls, charge: records.Charge) -> "Charge":
        amounts = with_passed(charge.amounts)
        tokens = (amounts.get(INPUT, 0), amounts.get(OUTPUT, 0), amounts.get(CACHED, 0))
        return cls(
            charge.resource, charge.quantity, *tokens, to_decimal(charge.money), charge.currency, amounts
        )


class PassedOver(Struct, rename="camel"):
    resource_id: str
    reason: str


class TimelineEntry(Struct, rename="camel"):
    at: datetime
    action: str
    state: str
    actor: str
    reason: str | None
    limited_by: LimitRef | None
    note: str | None
    configuration_version: int | None
    limits: list[LimitCheck]
    charges: list[Charge]
    """What this step added to the ledger. A correction may be negative."""
    estimated: bool
    chosen: tuple[str, ...]
    """Of a pool, or between a resource and its fallback."""
    passed_over: list[PassedOver]


class Explanation(Struct, rename="camel"):
    admission_id: str
    tenant_id: str
    request: AdmissionRequest
    configuration_version: int
    limited_by: LimitRef | None
    """The limit that last held it back."""
    limits: list[LimitCheck]
    """As they stood at the last decision."""
    resource_pressure: float | None
    """Of those, the highest `pressure` on a resource."""
    resources: list[str]
    passed_over: list[PassedOver]
    omitted: tuple[str, ...]
    asked_at: datetime
    queue_time_ms: int | None
    execution_time_ms: int | None
    timeline: list[TimelineEntry]
    """The first and the latest steps, if there are more than 500."""
    work_class: str | None
    versions: list[ObjectVersion]
    """Of each object that the decision rested on, as it stood at `configurationVersion`."""


def explain(row: Admission) -> Explanation:
    admission = row.decoded()
    rows = Record.objects.filter(admission_id=row.id)
    first = list(rows[: MOST_STEPS // 2])
    latest = rows.filter(number__gt=first[-1].number).reverse()[: MOST_STEPS // 2] if first else []
    steps = [*first, *reversed(list(latest))]
    timeline = list(map(_step, steps, checks.details_of(steps)))
    limits = next((step.limits for step in reversed(timeline) if step.limits), [])
    limits_named = {
        (each.kind, each.id) for each in (*limits, *(step.limited_by for step in timeline)) if each
    }
    has_run = admission.started_at and admission.ended_at
    return Explanation(
        admission.id,
        admission.tenant,
        admission.request,
        admission.revision,
        next((step.limited_by for step in reversed(timeline) if step.limited_by), None),
        limits,
        max((each.pressure for each in limits if each.kind == "RESOURCE"), default=None),
        [line.resource for line in admission.lines],
        next((step.passed_over for step in reversed(timeline) if step.passed_over), []),
        admission.omitted,
        row.created_at,
        admission.granted_at - admission.decided_at if admission.granted_at else None,
        admission.ended_at - admission.started_at if has_run else None,
        timeline,
        admission.work_class,
        versions_behind(admission, limits_named),
    )


def _step(record: Record, detail: records.Detail) -> TimelineEntry:
    return TimelineEntry(
        record.at,
        record.action,
        record.state,
        record.actor,
        record.reason,
        LimitRef.named(detail.limit),
        detail.note,
        detail.revision,
        [_check(records.Check(*check), detail.limit) for check in detail.checks or ()],
        list(map(Charge.of, charges.decode(record.charges))),
        detail.estimated,
        detail.chosen,
        [PassedOver(*each) for each in detail.passed_over or ()],
    )


def _check(check: records.Check, binding: str | None) -> LimitCheck:
    kind, id_, *field = check.limit.split("/")
    available = max(0, check.ceiling - check.used)
    shown = to_decimal if kind == "BUDGET" else int
    return LimitCheck(
        kind,
        id_,
        field[0] if field else None,
        shown(check.ceiling),
        shown(check.used),
        shown(available),
        round(1 - available / check.ceiling, 4) if check.ceiling else 1,
        shown(check.amount),
        available >= (check.amount or 1),
        check.limit == binding,
    )
