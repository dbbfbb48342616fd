from collections import Counter
from random import Random
from typing import get_args

import pytest

from apps.admission.models import Record
from apps.configuration.models import Resource
from apps.insights.history.recording import Call
from apps.insights.models import Flow, Load, Waiter
from apps.insights.reports import impact, overload, strain
from apps.insights.reports.spans import Span
from apps.insights.rollups import grains, keeper
from apps.kernel.model.periods import to_datetime
from apps.kernel.model.requests import Report
from apps.kernel.model.values import HOUR_MS, MINUTE_MS
from tests.console.scene import admit, complete
from tests.factories import EventFactory
from tests.insights.past import ACME, ADMIN, asking


class Counting(Call):
    """Keeps its own count of what it is told."""

    def started(self, admission):
        self.told[self.tenant, "reduced" if admission.omitted else "admitted"] += 1
        super().started(admission)

    def refused(self, admission):
        outcomes = {"DEFERRED": "deferred", "SHED": "deferred", "REJECTED": "refused", "EXPIRED": "expired"}
        self.told[self.tenant, outcomes[admission.state]] += 1
        super().refused(admission)


def last_hours(past):
    return overload.whole_minutes(Span(past.now - 3 * HOUR_MS, past.now + MINUTE_MS), past.now)


def test_received_is_the_sum_of_the_outcomes_that_callers_were_told(past, monkeypatch):
    monkeypatch.setattr(keeper, "BATCH_RECORDS", 211)
    start, random, told = past.now - 2 * HOUR_MS, Random(2), Counter()
    world = past.world(start)
    for _ in range(600):
        terms = random.choice([{}, {"maxWaitMs": 2000}, {"maxLatencyMs": 4000}, {"priority": "LOW"}])
        tenant = random.choice(["acme", "acme", "globex"])
        call = Counting(world, tenant, asking(capability="read", **terms), random.randrange(2000), retries=2)
        call.told, call.collects = told, random.random() > 0.1
        call.ask_at(start + random.randrange(150_000))
    past.store(world)
    span = last_hours(past)
    with keeper.reading():
        totals = overload.totals(ADMIN, span, {})
        assert totals.received == Record.objects.filter(action="admit").count() == told.total()
        assert min(totals.admitted, totals.reduced, totals.deferred, totals.refused, totals.expired) > 0
        for (tenant,), counts in overload.groups(ADMIN, span, {}, ["tenant"], 10):
            assert all(getattr(counts, each) == told[tenant, each] for each in Flow.outcomes)
        for by in set(get_args(overload.Dimension)) - {"resource"}:
            assert (
                sum(each.counts.received for each in overload.groups(ADMIN, span, {}, [by], 99))
                == totals.received
            )
        assert {each.values[0] for each in overload.groups(ADMIN, span, {}, ["point"], 9)} == {
            "",
            "ARRIVAL",
            "QUEUE",
            "OFFER",
        }
        assert overload.totals(ADMIN, span, {"resource": "llm"}).received == totals.received
        assert (
            sum(each.received for each in overload.series(ADMIN, span, {}, grains.HOUR).values())
            == totals.received
        )
        assert [each.values for each in overload.groups(ACME, span, {}, ["tenant"], 9)] == [("acme",)]
        assert overload.totals(ACME, span, {"tenant": "globex"}).received == 0
    demand = Load.objects.filter(grain="forever", resource="llm")
    assert sum(each.asked for each in demand) == 600 < totals.received
    assert not Waiter.objects.exists()


def test_open_work_is_counted_as_waiting_until_it_has_its_outcome(past):
    running = admit("acme", "ocr")
    admit("acme", "ocr")
    with keeper.reading():
        before = overload.totals(ACME, last_hours(past), {})
    complete(running)
    with keeper.reading():
        after = overload.totals(ACME, last_hours(past), {})
    assert (before.received, before.admitted, before.waiting, before.good) == (2, 1, 1, 0)
    assert (after.received, after.admitted + after.waiting + after.expired, after.good) == (2, 2, 1)


def test_goodput_and_the_time_in_each_band(past):
    start = grains.HOUR.floor(past.now) - 2 * HOUR_MS
    world, request = past.world(start), asking("llm", leaseMs=HOUR_MS)
    Call(world, "acme", request, 30 * MINUTE_MS).ask_at(start)
    Call(world, "acme", request, 10 * MINUTE_MS, Report(outcome="FAILURE")).ask_at(start)
    late = asking("llm", leaseMs=HOUR_MS, maxLatencyMs=15 * MINUTE_MS)
    Call(world, "globex", late, 20 * MINUTE_MS).ask_at(start + 11 * MINUTE_MS)
    past.store(world)
    for minutes, band in ((-5, "ATTENTION"), (10, "PROTECTION"), (25, "NORMAL"), (70, "ATTENTION")):
        at = to_datetime(start + minutes * MINUTE_MS)
        EventFactory(
            tenant="", at=at, type="BAND_CHANGED", subject="llm", data={"band": band, "previous": ""}
        )
    keeper.require_complete()
    span = Span(start, start + HOUR_MS)
    [llm] = strain.of(ADMIN, Resource.objects.filter(id="llm"), span, {}, past.now)
    totals = overload.totals(ADMIN, span, {})
    assert (totals.finished, totals.good, llm.goodput_share) == (3, 1, pytest.approx(0.25))
    minutes = {band: ms / MINUTE_MS for band, ms in llm.time_in_band_ms.items() if ms}
    assert minutes == {"ATTENTION": 10, "PROTECTION": 15, "NORMAL": 35}


def test_it_tells_of_retries_latency_who_was_affected_and_what_was_spared(past):
    start = past.now - 2 * HOUR_MS
    world, told = past.world(start), Counter()
    for number in range(300):
        tenant, is_late = ("globex", True) if number < 5 else ("acme", False)
        call = Counting(world, tenant, asking(capability="read", maxWaitMs=0), 1000, retries=1)
        call.told = told
        call.ask_at(start + is_late * (HOUR_MS + number * MINUTE_MS))
    past.store(world)
    span = last_hours(past)
    with keeper.reading():
        totals, found = overload.totals(ADMIN, span, {}), impact.of(ADMIN, span, {})
        assert not impact.of(ADMIN, span, {"tenant": "globex"}).affected
    assert totals.retries == totals.received - 300 > 0
    assert 1000 <= found.accepted_latency.p50_ms <= found.accepted_latency.p99_ms <= 1100
    [affected] = found.affected
    assert (affected.tenant, affected.turned_away, affected.capabilities) == (
        "acme",
        told["acme", "deferred"],
        ["read"],
    )
    never_ran = 300 - totals.finished
    assert (never_ran, 1000 * never_ran) in [
        (each.requests, each.slot_ms) for each in found.capacity_preserved
    ]
