"""A period's traffic, read from the records in short queries that take no lock."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from random import Random
from typing import Any, NamedTuple

import msgspec
from django.db import connection
from msgspec import Struct
from msgspec.structs import replace

from apps.admission import models
from apps.admission.ledger import sums, wallets
from apps.admission.storage.ids import first_id_at
from apps.insights.reports.spans import Span
from apps.insights.what_if import reservations
from apps.kernel.model.admission import Admission
from apps.kernel.model.capacity_reservations import CapacityReservation
from apps.kernel.model.catalog import Catalog
from apps.kernel.model.ledger import Totals, UsageIndex, span_of
from apps.kernel.model.limits import BUCKETS, Limit, Scope
from apps.kernel.model.periods import to_datetime
from apps.kernel.model.plans import Terms
from apps.kernel.model.requests import Report
from apps.kernel.model.top_ups import TopUp
from apps.kernel.model.values import MINUTE_MS, NEVER, SECOND_MS
from apps.kernel.model.wallet import Wallet

MOST_REQUESTS = 200_000
LEAD_IN_MS = 5 * MINUTE_MS
"""Replayed before the period, and not counted, so that it does not begin with every queue empty."""

_READ_AT_ONCE = 5000
_SUCCESS = Report()

# An admission's id begins with the time of its first ask.
_PAGE = f"""
SELECT id::text, body, (
    SELECT json_agg(json_build_array(number, (extract(epoch FROM at) * 1000)::bigint, action, state,
        charged_at IS NOT NULL) ORDER BY number)::text
    FROM admission_record WHERE admission_id = a.id AND action NOT IN ('renew', 'correct', 'confirm')
)
FROM admission_admission a WHERE id > %s::uuid AND id < %s::uuid ORDER BY id LIMIT {_READ_AT_ONCE}
"""


class Ask(NamedTuple):
    at: int
    number: int
    """Of its record: the order within one millisecond."""
    state: str
    """As it was decided."""


class Ending(NamedTuple):
    """A lease's end, or a later correction. A run is a list of them, timed from its grant."""

    action: str
    after_ms: int
    report: Report | None = None
    number: int = 0


class Request(Struct, gc=False):
    admission: Admission
    asks: list[Ask]
    run: list[Ending] = []
    is_guessed: bool = False
    cancelled: tuple[int, int] | None = None
    """The time and the number of its withdrawal from the queue."""
    collects: bool = True


class RecordedPlan(NamedTuple):
    id: str
    terms: Terms
    steps: list[Request]
    """Those that started. The others were asked for again."""

    @property
    def number(self) -> int:
        return min(each.asks[0].number for each in self.steps)


class Recording(NamedTuple):
    """The steps of a plan that was submitted earlier are among `requests`."""

    span: Span
    requests: list[Request]
    plans: list[RecordedPlan]
    reservations: Sequence[CapacityReservation] = ()

    def everything(self) -> list[Request]:
        return [*self.requests, *(step for plan in self.plans for step in plan.steps)]

    @property
    def begins_at(self) -> int:
        return self.span.start - LEAD_IN_MS


_encode = msgspec.json.encode
_decode_admission = msgspec.json.Decoder(Admission).decode
_decode_steps = msgspec.json.Decoder(list[tuple[int, int, str, str, bool]]).decode


def is_too_much(span: Span, traffic: float, tenants: frozenset[str] | None) -> bool:
    """Everyone's work and the asker's multiplied work are bounded apart: their sum would tell of the rest."""
    rows = models.Admission.objects.filter(
        id__gt=first_id_at(span.start - LEAD_IN_MS), id__lt=first_id_at(span.end)
    )
    own = rows if tenants is None else rows.filter(tenant__in=tenants)
    return rows[MOST_REQUESTS:].exists() or (traffic > 1 and own[int(MOST_REQUESTS / traffic) :].exists())


def read(span: Span, now: int, on_page: Callable[[], None]) -> Recording:
    requests: list[Request] = []
    shared: dict[object, Any] = {}
    after, end = first_id_at(span.start - LEAD_IN_MS), first_id_at(span.end)
    while True:
        with connection.cursor() as cursor:
            cursor.execute(_PAGE, [after, end])
            rows = cursor.fetchall()
        requests += [_request(_slim(body, shared), steps, now) for _id, body, steps in rows if steps]
        on_page()
        if len(rows) < _READ_AT_ONCE:
            break
        after = rows[-1][0]
    # Work whose time never came was never decided, and was no load.
    requests = [each for each in requests if each.asks and (each.run or not each.admission.step)]
    _guess_runs(requests)
    booked = reservations.made_before(span.start - LEAD_IN_MS, span.end)
    return _with_plans(span, requests)._replace(reservations=booked)


def unrecorded_step(admission: Admission) -> Request:
    return Request(admission, [], _as_declared(admission), is_guessed=True)


def _with_plans(span: Span, requests: list[Request]) -> Recording:
    rows = models.Plan.objects.filter(
        id__gt=first_id_at(span.start - LEAD_IN_MS), id__lt=first_id_at(span.end)
    )
    plans = {
        str(row.id): RecordedPlan(str(row.id), row.decoded().terms, [])
        for row in rows.exclude(state__in=("DEFERRED", "REJECTED")).only("body").order_by("id")
    }
    others: list[Request] = []
    for each in requests:
        plan = plans.get(each.admission.step.plan_id) if each.admission.step else None
        (plan.steps if plan else others).append(each)
    return Recording(span, others, [each for each in plans.values() if each.steps])


class Opening:
    """What each limit had counted when the replay begins."""

    def __init__(self, at: int) -> None:
        self._at = at
        self._since: dict[tuple[int, int, tuple[str, ...]], UsageIndex] = {}
        self._prepaid: dict[str, tuple[dict[Scope, Wallet], list[TopUp]]] = {}

    def prepaid(self, limit: Limit, until: int) -> tuple[dict[Scope, Wallet], list[TopUp]]:
        """Its counters, and the top-ups that follow."""
        if limit.identity not in self._prepaid:
            later = models.TopUp.objects.filter(
                identity=limit.identity, at__gte=to_datetime(self._at), at__lt=to_datetime(until)
            )
            top_ups = [row.decoded() for row in later.order_by("number")]
            self._prepaid[limit.identity] = wallets.replayed(limit, before=self._at), top_ups
        return self._prepaid[limit.identity]

    def totals(self, catalog: Catalog) -> Totals:
        found: Totals = []
        for limit in catalog.remembering.values():
            if limit.is_prepaid:
                found.append((limit, Counter()))
                continue
            start, bucket_ms = span_of(limit, self._at)[0], limit.window_ms // BUCKETS or NEVER
            key = start, bucket_ms, limit.marks
            if key not in self._since:
                self._since[key] = sums.used((start, self._at), bucket_ms=bucket_ms, marks=list(limit.marks))
            found.append((limit, self._since[key].totals(limit)))
        return found


def _slim(body: str, shared: dict[object, Any]) -> Admission:
    """Without what no decision reads, and with one copy of the parts that many have in common."""
    admission = _decode_admission(body)
    requirements = shared.setdefault(_encode(admission.request.requirements), admission.request.requirements)
    references = admission.request.references if admission.is_booking else None
    admission.request = replace(
        admission.request, requirements=requirements, references=references, idempotency_key=None
    )
    admission.lines, admission.charged = shared.setdefault(_encode(admission.lines), admission.lines), None
    return admission


def _request(admission: Admission, steps: str, now: int) -> Request:
    request = Request(admission, [])
    for number, at, action, state, is_charge in _decode_steps(steps):
        if action == "book" and request.asks:  # A correction of it.
            continue
        if action in ("admit", "book"):
            request.asks.append(Ask(at, number, state))
        elif is_charge:
            report = admission.reconciliation if action == "reconcile" else admission.report
            request.run.append(Ending(action, max(0, at - admission.granted_at), report, number))
        elif state == "CANCELLED":
            request.cancelled = (at, number)
    if admission.state == "ADMITTED":
        request.run = [Ending("complete", now - admission.granted_at, _SUCCESS)]
    request.collects = not (admission.verdict and admission.verdict.reason == "OFFER_EXPIRED")
    return request


def _guess_runs(requests: list[Request]) -> None:
    """Work that never ran borrows the run of other work like it, or else lasts as long as it declared."""
    runs, random = defaultdict(list), Random(0)
    for each in requests:
        if each.run and each.run[0].action != "cancel":
            runs[_likeness(each.admission)].append(each.run)
    for each in requests:
        if not (each.run or each.admission.is_booking):
            each.run = random.choice(runs[_likeness(each.admission)] or [_as_declared(each.admission)])
            each.is_guessed = True


def _as_declared(admission: Admission) -> list[Ending]:
    declared = (wanted.estimated_duration_ms or 0 for wanted in admission.request.requirements or ())
    return [Ending("complete", max(declared, default=0) or SECOND_MS, _SUCCESS)]


def _likeness(admission: Admission) -> object:
    request = admission.request
    return request.capability or tuple(
        each.resource_id or each.pool_id or each.resource_type for each in request.requirements or ()
    )
