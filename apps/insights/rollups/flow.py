"""Following each request from its receipt to its one outcome, and each lease to its end.

A request that was deferred and is decided afresh is received again, but it is demand only the first time.
A plan asks for a step anew until it starts, so a step is demand when it does.
Scheduled work is received when its time comes.
"""

import logging
from bisect import bisect_left
from collections import Counter, defaultdict
from functools import lru_cache
from math import ceil, log
from typing import Any

import msgspec
from msgspec.structs import replace

from apps.insights.models import Flow, Load, Waiter
from apps.insights.rollups import adding
from apps.insights.rollups.bodies import Outline, Use, Uses
from apps.insights.rollups.steps import Step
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
_NO_PART_OF_IT = frozenset({"book", "confirm", "correct", "renew", "schedule"})


class Receipt(msgspec.Struct, array_like=True, gc=False):
    at: int
    tenant: str
    priority: str
    capability: str
    resources: tuple[str, ...]
    is_offered: bool = False

    def key(self, refusal: tuple[str, str, str] = _NO_REFUSAL, waited_up_to_ms: int = 0) -> tuple[Any, ...]:
        minute = self.at - self.at % MINUTE_MS
        return (
            minute,
            self.tenant,
            self.priority,
            self.capability,
            self.resources,
            *refusal,
            waited_up_to_ms,
        )


class _Runs(msgspec.Struct):
    """Of work that is alike, and ended alike in one minute."""

    lengths_ms: list[int] = []
    latencies_ms: list[int] = []


class Tally:
    def __init__(self) -> None:
        self._waiters: dict[str | None, Receipt] = {}
        self._stored_waiters: set[str] = set()
        self._flow: dict[tuple[Any, ...], dict[str, Any]] = defaultdict(lambda: defaultdict(int))
        self._uses = Uses()
        self._asked: dict[tuple[int, str, tuple[Use, ...]], int] = defaultdict(int)
        self._runs: dict[tuple[int, str, str, str, tuple[Use, ...], str, str | None], _Runs] = defaultdict(
            _Runs
        )
        self._ended: set[str | None] = set()

    def count(self, steps: list[Step], admissions: dict[str | None, Outline]) -> None:
        steps = [each for each in steps if each.admission_id and each.action not in _NO_PART_OF_IT]
        self._recall({each.admission_id for each in steps if each.action != "admit" and not each.charged_at})
        for step in steps:
            if (admission := admissions.get(step.admission_id)) is None:
                continue
            if step.charged_at is None:
                self._follow(step, admission)
            # A correction comes after the end, or in the same instant but behind it.
            elif step.at == admission.ended_at and step.admission_id not in self._ended:
                self._ended.add(step.admission_id)
                self._finish(step, admission)
        _log(steps)

    def store(self) -> None:
        for (minute, tenant, priority, capability, uses, result, _), runs in self._runs.items():
            sums = self._flow[Receipt(minute, tenant, priority, capability, _resources(uses)).key()]
            sums["finished"] += len(runs.lengths_ms)
            sums["good"] += len(runs.lengths_ms) * (result == "good")
            sums.setdefault("latencies", Counter()).update(map(_latency_bound, runs.latencies_ms))
        adding.add(Flow, self._flow)
        adding.add(Load, self._load())
        Waiter.objects.filter(pk__in=self._stored_waiters).delete()
        Waiter.objects.bulk_create(
            Waiter(str(id_), msgspec.json.encode(receipt).decode()) for id_, receipt in self._waiters.items()
        )

    def _recall(self, ids: set[Any]) -> None:
        """Those that earlier batches left waiting."""
        stored = Waiter.objects.filter(pk__in=ids - self._stored_waiters - self._waiters.keys())
        for id_, receipt in stored.values_list():
            self._stored_waiters.add(str(id_))
            self._waiters[str(id_)] = msgspec.json.decode(receipt, type=Receipt)

    def _follow(self, step: Step, admission: Outline) -> None:
        if receipt := self._waiters.pop(step.admission_id, None):
            self._flow[receipt.key()]["waiting"] -= 1
            point = "OFFER" if receipt.is_offered else "QUEUE"
        elif step.action == "admit" or step.state in _WAITING:
            receipt, point = self._receive(step, admission), "ARRIVAL"
        else:
            return
        if step.state == "ADMITTED":
            wait_ms = step.at - receipt.at if step.at > receipt.at else 0
            key = receipt.key(_NO_REFUSAL, wait_ms and WAIT_BOUNDS_MS[bisect_left(WAIT_BOUNDS_MS, wait_ms)])
            sums = self._flow[key]
            sums["reduced" if admission.omitted or admission.mode else "admitted"] += 1
            if admission.mode:
                sums.setdefault("modes", Counter())[admission.mode.id] += 1
            sums["wait_ms"] += wait_ms
            if admission.step:
                self._asked[key[0], step.tenant, admission.lines] += 1
        elif step.state in _WAITING:
            self._waiters[step.admission_id] = replace(receipt, is_offered=step.state == "OFFERED")
            self._flow[receipt.key()]["waiting"] += 1
        else:
            refusal = (step.reason or "", point, _limit_in(step))
            self._flow[receipt.key(refusal)][_REFUSALS.get(step.state, "refused")] += 1

    def _load(self) -> adding.Amounts:
        amounts: dict[tuple[Any, ...], Counter[str]] = defaultdict(Counter)
        for (minute, tenant, uses), times in self._asked.items():
            for use in uses:
                amounts[minute, tenant, use.resource]["asked"] += times * use.quantity
        for (minute, tenant, _, _, uses, result, blamed), runs in self._runs.items():
            times, run_ms = len(runs.lengths_ms), sum(each for each in runs.lengths_ms if each > 0)
            for use in uses:
                sums = amounts[minute, tenant, use.resource]
                sums.update(finished=times, served=times * use.quantity, slot_ms=run_ms * use.slots)
                if result == "good":
                    sums.update(good=times * use.quantity, good_slot_ms=run_ms * use.slots)
                elif result and blamed in (None, use.resource):
                    sums[result] += times
        return amounts

    def _receive(self, step: Step, admission: Outline) -> Receipt:
        at, is_whole = step.at, step.state == "ADMITTED" and not admission.omitted
        uses = admission.lines if is_whole else self._uses.asked(admission)
        if (at == admission.created_at or step.action == "due") and not admission.step:
            self._asked[at - at % MINUTE_MS, step.tenant, uses] += 1
        receipt = Receipt(at, step.tenant, admission.priority, admission.request.capability, _resources(uses))
        if at > admission.created_at and step.action == "admit":
            self._flow[receipt.key()]["retries"] += 1
        return receipt

    def _finish(self, step: Step, admission: Outline) -> None:
        if step.state == "CANCELLED":
            return
        at, result, blamed = step.at, "", None
        if step.state == "COMPLETED" and at <= (admission.deadline or NEVER):
            result = "good"
        elif step.reason in ("FAILURE", "RATE_LIMITED", "TIMEOUT"):
            result = "timed_out" if step.reason == "TIMEOUT" else "failed"
            report = msgspec.json.decode(admission.report, type=Report | None)
            blamed = report.resource_id if report else None
        minute, capability = at - at % MINUTE_MS, admission.request.capability
        runs = self._runs[
            minute, step.tenant, admission.priority, capability, admission.lines, result, blamed
        ]
        runs.lengths_ms.append(at - admission.started_at)
        runs.latencies_ms.append(at - admission.decided_at)


@lru_cache(maxsize=1000)
def _resources(uses: tuple[Use, ...]) -> tuple[str, ...]:
    return tuple(sorted(use.resource for use in uses))


@lru_cache(maxsize=10_000)
def _latency_bound(took_ms: int) -> str:
    return str(ceil(_LATENCY_STEP ** ceil(log(max(took_ms, 1), _LATENCY_STEP))))


def _limit_in(step: Step) -> str:
    return msgspec.json.decode(step.detail or "{}", type=Detail).limit or ""


def _log(steps: list[Step]) -> None:
    """Here rather than in the turn, so that no caller waits for a line to be written."""
    logs_all = logger.isEnabledFor(logging.INFO)
    for step in steps:
        is_worrying = step.state in _WORTH_A_WARNING and step.charged_at is not None
        if logs_all or is_worrying:
            fields = {"admissionId": step.admission_id, "tenant": step.tenant, "at": to_datetime(step.at)}
            fields |= {"action": step.action, "state": step.state, "reason": step.reason or ""}
            level = logging.WARNING if is_worrying else logging.INFO
            logger.log(level, "Admission is %s.", step.state, extra=fields)
