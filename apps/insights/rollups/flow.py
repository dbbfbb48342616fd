"""Following each request from its receipt to its one outcome, and each lease to its end.

A request that was deferred and is decided afresh is received again, but it is demand only the first time.
A plan asks for a step anew until it starts, so a step is demand when it does.
Scheduled work is received when its time comes.
"""

import logging
from bisect import bisect_left
from collections import Counter, defaultdict
from math import ceil, log
from typing import Any, NamedTuple

import msgspec
from django.db import connection

from apps.insights.models import Flow, Load, Waiter
from apps.insights.rollups import adding, spend
from apps.insights.rollups.bodies import Outline, Use, Uses, outline_of
from apps.kernel.model.periods import to_datetime
from apps.kernel.model.records import Detail
from apps.kernel.model.requests import Report
from apps.kernel.model.values import MINUTE_MS, NEVER

logger = logging.getLogger("capacity.admissions")

WAIT_BOUNDS_MS = (0, 10, 50, 250, 1000, 5000, 15_000, 60_000, 300_000, 3_600_000, 86_400_000, NEVER)
_LATENCY_STEP = 1.1

_WAITING = ("QUEUED", "OFFERED")
_REFUSALS = {
    "DEFERRED": "deferred",
    "SHED": "deferred",
    "REJECTED": "refused",
    "EXPIRED": "expired",
    "CANCELLED": "cancelled",
}
_NO_REFUSAL = ("", "", "")
_WORTH_A_WARNING = ("LEASE_EXPIRED", "UNKNOWN")

_IN_RANGE = (
    f"tier {spend.DETAILED} AND number > %s AND number <= %s AND admission_id IS NOT NULL"
    " AND action NOT IN ('book', 'confirm', 'correct', 'renew', 'schedule')"
)
_STEPS = f"""
SELECT admission_id::text, (extract(epoch FROM at) * 1000)::bigint, tenant, action, state, reason,
    charged_at IS NOT NULL, CASE WHEN reason IS NOT NULL THEN detail END
FROM admission_record WHERE {_IN_RANGE} ORDER BY number
"""
_BODIES = f"""
SELECT id::text, (SELECT body FROM admission_admission a WHERE a.id = named.id),
    (SELECT receipt FROM insights_waiter WHERE admission_id = named.id)
FROM (SELECT DISTINCT admission_id AS id FROM admission_record WHERE {_IN_RANGE}) named
"""


class Transition(NamedTuple):
    admission_id: str
    at: int
    tenant: str
    action: str
    state: str
    reason: str | None
    is_charge: bool
    detail: str | None


class Receipt(NamedTuple):
    at: int
    tenant: str
    priority: str
    capability: str
    resources: tuple[str, ...]
    is_offered: bool = False

    def key(self, refusal: tuple[str, str, str] = _NO_REFUSAL, waited_up_to_ms: int = 0) -> tuple[Any, ...]:
        return (self.at - self.at % MINUTE_MS, *self[1:5], *refusal, waited_up_to_ms)


def add(after: int, through: int) -> None:
    with connection.cursor() as cursor:
        cursor.execute(_STEPS, [after, through])
        steps = list(map(Transition._make, cursor.fetchall()))
        cursor.execute(_BODIES, [after, through])
        named = cursor.fetchall()
    admissions = {id_: outline_of(body) for id_, body, _ in named if body}
    before = {id_: msgspec.json.decode(receipt, type=Receipt) for id_, _, receipt in named if receipt}
    tally = Tally(dict(before))
    for step in steps:
        if admission := admissions.get(step.admission_id):
            tally.count(step, admission)
    adding.add(Flow, {key: {**sums, **tally.by_name[key]} for key, sums in tally.flow.items()})
    adding.add(Load, tally.load())
    Waiter.objects.filter(pk__in=before).delete()
    Waiter.objects.bulk_create(
        Waiter(id_, msgspec.json.encode(receipt).decode()) for id_, receipt in tally.waiters.items()
    )
    _log(steps)


class Tally:
    def __init__(self, waiters: dict[str, Receipt]) -> None:
        self.waiters = waiters
        self.flow: dict[tuple[Any, ...], Counter[str]] = defaultdict(Counter)
        self.by_name: dict[tuple[Any, ...], dict[str, Counter[str]]] = defaultdict(
            lambda: defaultdict(Counter)
        )
        self._uses = Uses()
        self._asked: Counter[tuple[int, str, tuple[Use, ...]]] = Counter()
        self._runs: dict[tuple[int, str, tuple[Use, ...], str, str | None], list[int]] = defaultdict(list)
        self._ended: set[str] = set()

    def count(self, step: Transition, admission: Outline) -> None:
        if step.is_charge:
            # A correction comes after the end, or in the same instant but behind it.
            if step.at == admission.ended_at and step.admission_id not in self._ended:
                self._ended.add(step.admission_id)
                self._finish(step, admission)
            return
        if receipt := self.waiters.pop(step.admission_id, None):
            self.flow[receipt.key()]["waiting"] -= 1
            point = "OFFER" if receipt.is_offered else "QUEUE"
        elif step.action == "admit" or step.state in _WAITING:
            receipt, point = self._receive(step, admission), "ARRIVAL"
        else:
            return
        if step.state in _WAITING:
            self.waiters[step.admission_id] = receipt._replace(is_offered=step.state == "OFFERED")
            self.flow[receipt.key()]["waiting"] += 1
        elif step.state == "ADMITTED":
            wait_ms = max(0, step.at - receipt.at)
            key = receipt.key(_NO_REFUSAL, WAIT_BOUNDS_MS[bisect_left(WAIT_BOUNDS_MS, wait_ms)])
            sums = self.flow[key]
            sums["reduced" if admission.omitted or admission.mode else "admitted"] += 1
            if admission.mode:
                self.by_name[key]["modes"][admission.mode.id] += 1
            sums["wait_ms"] += wait_ms
            if admission.step:
                self._asked[receipt.key()[0], step.tenant, self._uses.granted(admission)] += 1
        else:
            refusal = (step.reason or "", point, _limit_in(step))
            self.flow[receipt.key(refusal)][_REFUSALS.get(step.state, "refused")] += 1

    def load(self) -> adding.Amounts:
        amounts: dict[tuple[Any, ...], Counter[str]] = defaultdict(Counter)
        for (minute, tenant, uses), times in self._asked.items():
            for use in uses:
                amounts[minute, tenant, use.resource]["asked"] += times * use.quantity
        for (minute, tenant, uses, result, blamed), lengths_ms in self._runs.items():
            times, run_ms = len(lengths_ms), sum(lengths_ms)
            for use in uses:
                sums = amounts[minute, tenant, use.resource]
                sums.update(finished=times, served=times * use.quantity, slot_ms=run_ms * use.slots)
                if result == "good":
                    sums.update(good=times * use.quantity, good_slot_ms=run_ms * use.slots)
                elif result and blamed in (None, use.resource):
                    sums[result] += times
        return amounts

    def _receive(self, step: Transition, admission: Outline) -> Receipt:
        is_whole = step.state == "ADMITTED" and not admission.omitted
        uses = self._uses.granted(admission) if is_whole else self._uses.asked(admission)
        if (step.at == admission.created_at or step.action == "due") and not admission.step:
            self._asked[step.at - step.at % MINUTE_MS, step.tenant, uses] += 1
        receipt = _receipt(step, admission, uses)
        if step.action == "admit" and step.at > admission.created_at:
            self.flow[receipt.key()]["retries"] += 1
        return receipt

    def _finish(self, step: Transition, admission: Outline) -> None:
        if step.state == "CANCELLED":
            return
        uses, result, blamed = self._uses.granted(admission), "", None
        if step.state == "COMPLETED" and step.at <= (admission.deadline or NEVER):
            result = "good"
        elif step.reason in ("FAILURE", "RATE_LIMITED", "TIMEOUT"):
            result = "timed_out" if step.reason == "TIMEOUT" else "failed"
            report = msgspec.json.decode(admission.report, type=Report | None)
            blamed = report.resource_id if report else None
        key = _receipt(step, admission, uses).key()
        sums = self.flow[key]
        sums["finished"] += 1
        sums["good"] += result == "good"
        self.by_name[key]["latencies"][_latency_bound(step.at - admission.decided_at)] += 1
        self._runs[key[0], step.tenant, uses, result, blamed].append(max(0, step.at - admission.started_at))


def _receipt(step: Transition, admission: Outline, uses: tuple[Use, ...]) -> Receipt:
    resources = tuple(sorted([use.resource for use in uses]))
    return Receipt(step.at, step.tenant, admission.priority, admission.request.capability, resources)


def _latency_bound(took_ms: int) -> str:
    return str(ceil(_LATENCY_STEP ** ceil(log(max(took_ms, 1), _LATENCY_STEP))))


def _limit_in(step: Transition) -> str:
    return msgspec.json.decode(step.detail or "{}", type=Detail).limit or ""


def _log(steps: list[Transition]) -> None:
    """Here rather than in the turn, so that no caller waits for a line to be written."""
    logs_all = logger.isEnabledFor(logging.INFO)
    for step in steps:
        is_worrying = step.is_charge and step.state in _WORTH_A_WARNING
        if logs_all or is_worrying:
            fields = {"admissionId": step.admission_id, "tenant": step.tenant, "at": to_datetime(step.at)}
            fields |= {"action": step.action, "state": step.state, "reason": step.reason or ""}
            level = logging.WARNING if is_worrying else logging.INFO
            logger.log(level, "Admission is %s.", step.state, extra=fields)
